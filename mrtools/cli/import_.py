import os
from collections import Counter
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, if_any, open_input, write


def _delimiter(text: str) -> str:
    if len(delimiter := "\t" if text in ("tab", "\\t", "") else text) != 1 or delimiter == '"':
        raise ValueError
    return delimiter


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise ValueError from error
    return name


@click.command("mr-import", Filter, short_help="convert CSV, JSON lines, TMX and other formats into sentence pairs")
@options.files
@click.option(
    "--from",
    "kind",
    type=click.Choice(["csv", "tsv", "jsonl", "tmx", "fast-align", "giza"], case_sensitive=False),
    required=True,
    help="The format of the input.",
)
@click.option(
    "--fields",
    type=options.CommaList(str, "a name"),
    metavar="A,B",
    help="The source and the target: names, numbers from 1, or TMX languages. By default the two that hold text.",
)
@click.option(
    "--delimiter",
    type=options.Value(_delimiter, "one character, or tab"),
    metavar="CHAR",
    help="What separates the cells of csv or tsv. By default a comma, semicolon, tab or | is found in csv.",
)
@click.option(
    "--skip", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Leave out each file's first N lines."
)
@click.option(
    "--encoding",
    type=options.Value(_encoding, "the name of an encoding, like utf-16 or cp1252"),
    metavar="NAME",
    help="By default UTF-8, or what a TMX file declares.",
)
@options.on_error
def main(
    files: list[str],
    kind: str,
    fields: list[str] | None,
    delimiter: str | None,
    skip: int,
    encoding: str | None,
    on_error: Any,
) -> None:
    """Convert a corpus from another format into "source TAB target" lines.

    Reads FILES or standard input, which may be compressed. csv is a spreadsheet's export, with quotation marks around
    some or all cells. tsv is tab-separated text whose quotation marks belong to the sentences. jsonl has a record
    on each line, and the records of mr-export come back whole. tmx is a translation memory. fast-align is
    "source ||| target", and giza is GIZA++'s A3 output.

    A header row, a title above it and columns of ids are left out. A tab or a line break inside a sentence becomes a
    space. One name in --fields gives plain text. A third name is the links, and later ones are columns of your own.

    \b
    Examples:
      mr-import --from csv --fields English,Japanese corpus.csv | mr-align
      mr-import --from jsonl --fields translation.en,translation.de train.jsonl.gz
      mr-import --from tmx --fields en,ko memory.tmx
      mr-import --from tsv --fields 3,4,,1 with-ids.tsv
    """
    if delimiter and kind not in ("csv", "tsv"):
        raise click.UsageError("--delimiter is for --from csv and --from tsv")
    if skip and kind == "tmx":
        raise click.UsageError("--skip counts lines, which mean nothing in TMX")
    if fields and not any(fields):
        raise click.UsageError("--fields needs a name or a number")
    from mrtools.exchange.importing import import_file
    from mrtools.exchange.records import Request

    request, tally = Request(fields or (), delimiter, encoding, skip), Counter[str]()
    for file, name in open_input(files):
        for data in count_lines(import_file(file, name, kind, request, on_error), tally, quiet=os.isatty(1)):
            write(data)
    why = "lacking one of the languages" if kind == "tmx" else "blank"
    close_with(tally, if_any(tally["left_out"], f"more left out as {why}"))
