import os
from collections import Counter
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write

_MOST_IN_A_PICTURE = 100


@click.command("mr-show", Filter, short_help="draw the alignment grid of sentence pairs")
@options.files
@click.option(
    "-n",
    "--lines",
    "spans",
    type=options.CommaList(options.span, "a line's number from 1, or a range like 3-5"),
    metavar="N,N-M,...",
    help="The lines to draw, counted through all input. By default all.",
)
@click.option("--svg", "as_svg", is_flag=True, help=f"Write one SVG picture, of up to {_MOST_IN_A_PICTURE} pairs.")
@options.on_error
def main(files: list[str], spans: list[range] | None, as_svg: bool, on_error: Any) -> None:
    """Draw the alignment grid of sentence pairs, with their chunks, before and after reordering.

    Reads the stream of mr-align, mr-chunk or mr-reorder from FILES or standard input. A row is a target word and a
    column a source word; ## is a link, and :: lies in a chunk. On a terminal each chunk has a colour, unless NO_COLOR
    is set.

    \b
    Examples:
      mr-show -n 7 monotonic.tsv
      mr-show -n 7,20-22 --svg monotonic.tsv > pairs.svg
    """
    batches = read_input(files)
    from mrtools.show import svg, terminal
    from mrtools.show.grid import choose_pairs

    tally: Counter[str] = Counter()
    pairs = choose_pairs(batches, spans, on_error, tally)
    if as_svg:
        write(svg.draw(pairs, _MOST_IN_A_PICTURE).encode())
    else:
        colour = os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        for heading, grids in pairs:
            write(f"{terminal.draw(heading, grids, colour)}\n".encode())
    close_with(tally, f"{tally['drawn']:,} drawn")
