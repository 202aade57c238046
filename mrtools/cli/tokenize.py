from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs


@click.command("mr-tokenize", Filter, short_help="split raw text into words, in any script")
@options.files
@click.option("--undo", is_flag=True, help="Join the words again, as people write them.")
@options.on_error
@options.threads
def main(files: list[str], undo: bool, on_error: Any, threads: int) -> None:
    """Split raw text into words and punctuation, in any script, with no language option.

    Reads plain text, or sentence pairs, from FILES or standard input. Only spaces are added or removed. A pair gets
    tags that remember its spacing, so --undo gives it back exactly, after any stage. Text without these tags is joined
    by the conventions of its script. Links and chunks follow their words, and other columns pass as they are.

    The other commands take raw text, so this is only needed to make punctuation into tokens of its own.

    \b
    Examples:
      paste raw.en raw.ja | mr-tokenize | mr-align
      mr-tokenize --undo monotonic.tsv | cut -f1,2
    """
    from mrtools.text.tokenizing import tokenize_stream

    close_with(write_outputs(tokenize_stream(read_input(files), undo, on_error, threads)), skips=False)
