from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs


@click.command("mr-cut", Filter, short_help="print fields and tags as plain columns, by name")
@click.argument("fields", type=options.CommaList(options.field, options.FIELDS))
@options.files
@click.option("--raw", is_flag=True, help="Print source, target and ref as they were written, if we have split them.")
@options.on_error
@options.threads
def main(fields: list[str], files: list[str], raw: bool, on_error: Any, threads: int) -> None:
    """Print fields and tags as plain columns, by name.

    FIELDS is a list, between commas and in any order, of: source, target, links, the name of a tag of ours, such
    as chunks, ref or skip, mr:NAME for any tag, or a column's number. A field that a line lacks gives an empty column.
    Reads FILES or standard input.

    \b
    Examples:
      mr-cut --raw source,ref,target monotonic.tsv
      mr-cut skip aligned.tsv | sort | uniq -c
    """
    from mrtools.text.cut import cut_stream

    close_with(write_outputs(cut_stream(read_input(files), fields, raw, on_error, threads)), skips=False)
