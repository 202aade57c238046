from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs


@click.command("mr-reorder", Filter, short_help="put the target's chunks in source order")
@options.files
@click.option("--changed", is_flag=True, help="Drop the pairs whose target stays as it was.")
@click.option("--unique", is_flag=True, help="Keep one of each distinct target among a pair's variants.")
@click.option("--no-pin", is_flag=True, help="Let all punctuation move with its words, as the paper does.")
@options.on_error
@options.threads
def main(files: list[str], changed: bool, unique: bool, no_pin: bool, on_error: Any, threads: int) -> None:
    """Put the chunks of each target in the order of their source words.

    Reads the output of mr-chunk from FILES or standard input. Rewrites the target, the links and mr:chunks, and keeps
    the original target in mr:ref. mr:order records the moves. No word is added or dropped. Final punctuation stays at
    the end of the sentence. A comma that would come first, last or beside another one moves to where two chunks meet,
    or is dropped. For the paper's method, give --no-pin to both mr-chunk and mr-reorder.

    \b
    Examples:
      paste src tgt | mr-align | mr-chunk | mr-reorder > monotonic.tsv
      mr-reorder --changed --unique chunked.tsv | cut -f1,2
    """
    from mrtools.chunk.variants import reorder_stream

    tally = write_outputs(reorder_stream(read_input(files), not no_pin, changed, unique, on_error, threads))
    written = [f"{tally['written']:,} written"] if changed or unique else []
    close_with(tally, f"{tally['changed']:,} reordered ({tally['changed'] / max(tally['read'], 1):.1%})", *written)
