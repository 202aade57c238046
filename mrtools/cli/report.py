import os
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from mrtools.atomic import check_folder, head_of, replacing
from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, counted, read_input, write
from mrtools.errors import DataError


@click.command("mr-report", Filter, short_help="compare the word order of streams on one HTML page")
@click.argument("streams", nargs=-1, type=options.FILE, metavar="[[NAME=]FILE]...")
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    default="-",
    metavar="FILE",
    help="Where to write the page; - is standard output.",
)
@options.rate
@options.ties
@options.on_error
@options.threads
def main(streams: list[str], output: str, rate: Fraction, ties: Any, on_error: Any, threads: int) -> None:
    """Compare the word order of streams on one HTML page, which needs no other file and no network.

    Each FILE, or standard input, is a stream with links, and is named after its file unless you give a NAME. The page
    has the measures of mr-tau and mr-seqrep as a table and as plots, chunk sizes, the share of pairs reordered, and the
    least monotonic pairs as grids. -o replaces an earlier page, but no other kind of file.

    \b
    Examples:
      mr-report -o order.html before=aligned.tsv after=monotonic.tsv
      mr-report ko.tsv ja.tsv de.tsv > languages.html
    """
    inputs = {name: read_input([path]) for name, path in _name_streams(streams or ["-"]).items()}
    if output != "-":
        _check_destination(Path(output))
    from mrtools.measure.order import Settings
    from mrtools.show.profile import Profile
    from mrtools.show.report import KS, page
    from mrtools.stream.block import Block, Rules
    from mrtools.stream.output import lines_read
    from mrtools.stream.reader import map_blocks

    settings, tally = Settings(KS, rate, ties), Counter[str]()
    rules = Rules("report", on_error, bare="links", needs="links", shows_chunks=True)

    def measure(block: Block) -> tuple[Profile, Counter[str]]:
        return Profile.of(block, settings), lines_read(block, tagged=int(block.skipped.sum()) - block.passed)

    profiles = {
        name: sum(count_lines(map_blocks(measure, batches, rules, threads), tally), Profile.empty(settings))
        for name, batches in inputs.items()
    }
    html = page(profiles, settings).encode()
    if output == "-":
        write(html)
    else:
        with replacing(Path(output)) as file:
            file.write(html)
    close_with(tally, counted(len(profiles), "stream"))


def _name_streams(arguments: list[str]) -> dict[str, str]:
    given = [("", text) if os.path.exists(text) or "=" not in text else text.split("=", 1) for text in arguments]
    stems = ["stdin" if path == "-" else Path(path).name.removesuffix(".gz").removesuffix(".tsv") for _, path in given]
    named = {
        name or (stem if stems.count(stem) == 1 else path): path
        for stem, (name, path) in zip(stems, given, strict=True)
    }
    if len(named) < len(given) or list(named.values()).count("-") > 1:
        raise click.UsageError("two streams have the same name, or are both standard input")
    return named


def _check_destination(path: Path) -> None:
    """`mr-report -o *.tsv` must not cost a corpus."""
    check_folder(path)
    if path.exists() and not (path.is_file() and b"<!doctype html".startswith(head_of(path, 14).lower())):
        raise DataError(f"{path}: exists and is not an HTML page; choose another name, or - for standard output")
