from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, counted, read_input, write
from mrtools.runtime.atomic import replacing
from mrtools.show.paths import check_destination, name_streams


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
@click.option("-k", "ks", type=options.KS, default="1-12", metavar="K,...", help="The k of each k-AR.")
@options.rate("auto")
@options.ties
@options.on_error
@options.threads
def main(
    streams: list[str], output: str, ks: list[int], rate: Fraction | None, ties: Any, on_error: Any, threads: int
) -> None:
    """Compare the word order of streams on one HTML page, which needs no other file and no network.

    Each FILE, or standard input, is a stream with links, and is named after its file unless you give a NAME. The page
    has the measures of mr-tau and mr-seqrep as a table and as plots, chunk sizes, the share of pairs reordered, and the
    least monotonic pairs as grids. -o replaces an earlier report, but no other file.

    The page also shows text: 20 pairs that differ from their mr:ref, drawn at random with a fixed seed, and the 20
    pairs with the lowest mr:fit if the stream comes from mr-align --score.

    k-AR is given twice: at each stream's own emission rate, or at --rate, and at the literature's rate of 1.

    \b
    Examples:
      mr-report -o order.html before=aligned.tsv after=monotonic.tsv
      mr-report ko.tsv ja.tsv de.tsv > languages.html
    """
    try:
        paths = name_streams(streams or ["-"])
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    inputs = {name: read_input([path]) for name, path in paths.items()}
    if output != "-":
        check_destination(Path(output))
    from mrtools.measure.order import Settings
    from mrtools.show.profile import Profile, profile_stream
    from mrtools.show.report import page

    settings, tally = Settings(tuple(sorted(ks)), rate, ties), Counter[str]()
    profiles = {
        name: Profile.add_up(count_lines(profile_stream(batches, settings, on_error, threads), tally))
        for name, batches in inputs.items()
    }
    html = page(profiles, settings).encode()
    if output == "-":
        write(html)
    else:
        check_destination(Path(output))
        with replacing(Path(output)) as file:
            file.write(html)
    close_with(tally, counted(len(profiles), "stream"))
