from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs
from mrtools.parallel import in_processes


@click.command("mr-tokenize", Filter, short_help="split raw text into words, in any script")
@options.files
@click.option("--undo", is_flag=True, help="Join words into running text again, by the usual spacing conventions.")
@options.on_error
@options.threads
def main(files: list[str], undo: bool, on_error: Any, threads: int) -> None:
    """Split raw text into words and punctuation, in any script, with no language option.

    Reads plain text, or sentence pairs, from FILES or standard input. Only spaces are added or removed. Links in column
    3 follow their words, mr:chunks is removed where the tokens change, and other columns pass as they are.

    \b
    Examples:
      paste raw.en raw.ja | mr-tokenize | mr-align
      mr-cut target monotonic.tsv | mr-tokenize --undo
    """
    from mrtools.stream.block import Rules
    from mrtools.stream.output import Output
    from mrtools.stream.reader import map_blocks
    from mrtools.text.respace import respace_block
    from mrtools.text.words import detokenize, tokenize

    batches, rules = read_input(files), Rules("tokenize", on_error, bare="text")
    with in_processes(detokenize if undo else tokenize, threads) as respacer:
        tally = write_outputs(map_blocks(lambda b: Output.of(b, respace_block(b, respacer)), batches, rules, threads))
    close_with(tally, skips=False)
