import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write
from mrtools.errors import DataError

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
    from mrtools.show.grid import Grid, grids_of
    from mrtools.stream.block import Rules
    from mrtools.stream.reader import read_blocks

    tally: Counter[str] = Counter()
    last = max(span[-1] for span in spans) if spans else None

    def pairs() -> Iterator[tuple[str, list[Grid]]]:
        # Dropping a line would shift the numbers.
        rules = Rules("show", "stop" if on_error == "stop" else "pass", needs="links", shows_chunks=True)
        for block in read_blocks(batches, rules):
            workable, reasons = block.workable, block.tagged_lines().tag("skip")[0]
            for row in range(len(block)):
                tally["read"] += 1
                if not spans or any(tally["read"] in span for span in spans):
                    heading = f"{block.name}:{block.numbers[row]}"
                    tally["drawn"] += int(workable[row])
                    if workable[row]:
                        yield heading, grids_of(block, row)
                    else:
                        yield f"{heading}: skipped as {reasons.at(row).decode(errors='replace')[:40]}", []
                if tally["read"] == last:
                    return
        if last:
            raise DataError(f"there is no line {last}: the input ends at line {tally['read']}")

    if as_svg:
        chosen = [pair for _, pair in zip(range(_MOST_IN_A_PICTURE + 1), pairs(), strict=False)]
        if len(chosen) > _MOST_IN_A_PICTURE:
            raise DataError(f"a picture holds up to {_MOST_IN_A_PICTURE} pairs; choose some with -n")
        write(svg.draw(chosen).encode())
    else:
        colour = os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        for heading, grids in pairs():
            write(f"{terminal.draw(heading, grids, colour)}\n".encode())
    close_with(tally, f"{tally['drawn']:,} drawn")
