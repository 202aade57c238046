"""Plots as SVG for the report's page. Each stream keeps its colour in all of them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mrtools.show.grid import label
from mrtools.show.svg import COLOURS

_DASHES = "solid", "dashed", "dotted"  # for more streams than colours
# Text stays text, for the browser's fonts to draw, and the same input gives the same bytes.
_STYLE = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "mrtools",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
}


def style_of(stream: int) -> tuple[str, str]:
    return COLOURS[stream % len(COLOURS)], _DASHES[stream // len(COLOURS) % len(_DASHES)]


def lines(x_name: str, y_name: str, series: Sequence[tuple[Any, Any]], from_zero: bool = True) -> str:
    """A line through the (xs, ys) of each stream. None leaves a gap."""
    with _plot(page := StringIO()) as axes:
        for stream, (xs, ys) in enumerate(series):
            colour, dashes = style_of(stream)
            axes.plot(xs, np.array(ys, float), color=colour, linestyle=dashes, marker="o", markersize=3)
        axes.set(xlabel=x_name, ylabel=y_name)
        axes.set_ylim(bottom=0 if from_zero else None)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=4, steps=[1, 2, 5, 10]))
        axes.grid()
    return _inline(page)


def bars(x_name: str, names: Sequence[str], values: Sequence[Sequence[float | None]]) -> str:
    """A bar for each stream, from its value and the two ends of that value's interval."""
    middle, low, high = np.array(values, float).T
    with _plot(page := StringIO()) as axes:
        colours = [style_of(stream)[0] for stream in range(len(names))]
        axes.barh(range(len(names)), middle, xerr=np.abs([middle - low, high - middle]), color=colours, capsize=3)
        axes.set_yticks(range(len(names)), map(label, names))
        axes.set(xlabel=x_name, ylim=(len(names) - 0.5, -0.5))
        axes.set_xlim(right=1)
        axes.grid(axis="x")
    return _inline(page)


@contextmanager
def styled_figure(inches: tuple[float, float]) -> Iterator[Figure]:
    """To be saved within the block."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(inches, layout="constrained")


@contextmanager
def _plot(page: StringIO) -> Iterator[Axes]:
    with styled_figure((5, 3.2)) as figure:
        yield figure.subplots()
        figure.savefig(page, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


def _inline(page: StringIO) -> str:
    return "<svg" + page.getvalue().partition("<svg")[2]
