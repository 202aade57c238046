"""Quality against latency, with a curve for each system, for mr-score and for a study."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mrtools.errors import DataError
from mrtools.runtime.notices import escape_controls
from mrtools.show.paths import PLOT_CREATOR
from mrtools.show.plots import style_of, styled_figure

Point = Mapping[str, Any]  # figures by their keys, and perhaps a `label`; without a latency it is a horizontal line

_TITLES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "length_ratio": "length ratio",
    "hallucination": "hallucination rate",
    "similarity": "similarity to the source",
}
_MARKERS = "osD^vPX"  # for print in grey
_METADATA = {  # without a date, the same figures give the same bytes
    "svg": {"Creator": PLOT_CREATOR, "Date": None, "Format": None, "Type": None},
    "pdf": {"Creator": PLOT_CREATOR, "CreationDate": None},
    "png": {"Software": PLOT_CREATOR},
}
_NAME_LENGTH = 40


def plot_rows(
    rows: Sequence[Point], names: Sequence[tuple[str, str]], xs: Sequence[str], ys: Sequence[str], kind: str
) -> bytes:
    """mr-score's rows, each with its system and variant. Variants that differ in their last label make one curve."""
    units = {"milliseconds" if "|unit:ms|" in row["signature"] else "source words" for row in rows if row["swf"]}
    if len(units) > 1:
        raise DataError("one plot cannot show latencies both in milliseconds and in source words")
    for key in *xs, *ys:
        if all(row[key] is None for row in rows):
            raise DataError(f"nothing to plot: {key} is undefined for every system")
    several = len({system for system, _ in names}) > 1
    series: dict[str, list[Point]] = {}
    for row, (system, variant) in zip(rows, names, strict=True):
        earlier, _, label = variant.rpartition(",")
        offline = dict.fromkeys(xs) if units and not row["swf"] else {}  # its latency is only the source's length
        name = f"{system} {earlier}".strip() if several else earlier
        series.setdefault(name, []).append({**row, **offline, "label": label})
    return draw(series, xs, ys, kind, *units)


def draw(
    series: Mapping[str, Sequence[Point]],
    xs: Sequence[str],
    ys: Sequence[str],
    kind: str = "svg",
    unit: str = "source words",
    baseline: str | None = None,
) -> bytes:
    """A panel for each pair of keys. The `baseline` is drawn in black."""
    styles = {name: _style(number) for number, name in enumerate(name for name in series if name != baseline)}
    if baseline and baseline in series:
        styles = {baseline: {"color": "black", "linewidth": 2.4, "marker": "o", "markersize": 4}} | styles
    legend = _legend(series, styles, xs[0])
    labels = [_short(name) for name, _ in legend]
    beside = 0.8 + 0.09 * max(map(len, labels)) if len(series) > 1 or legend[1:] else 0
    with styled_figure((4.6 * len(xs) + beside, max(3.6 * len(ys), 0.25 * len(legend) + 0.5))) as figure:
        panels = figure.subplots(len(ys), len(xs), sharex="col", sharey="row", squeeze=False)
        for y, row in zip(ys, panels, strict=True):
            for x, axes in zip(xs, row, strict=True):
                for name, style in styles.items():
                    _draw_system(axes, series[name], x, y, style, labelled=len(series) == 1)
                axes.set(xlabel="AP" if x == "ap" else f"{x.upper()}, in {unit}", ylabel=_TITLES[y])
                axes.margins(0.08)
                axes.grid()
                axes.label_outer()
        if beside:
            figure.legend([line for _, line in legend], labels, loc="outside right center", frameon=False)
        figure.savefig(picture := BytesIO(), format=kind, dpi=200, metadata=_METADATA[kind])
    return picture.getvalue()


def _style(number: int) -> dict[str, Any]:
    colour, dashes = style_of(number)
    marker = _MARKERS[number % len(_MARKERS)]
    return {"color": colour, "linestyle": dashes, "linewidth": 1.4, "marker": marker, "markersize": 4}


def _level(style: dict[str, Any]) -> dict[str, Any]:
    return {"color": style["color"], "linestyle": "dotted"}


def _legend(
    series: Mapping[str, Sequence[Point]], styles: Mapping[str, dict[str, Any]], x: str
) -> list[tuple[str, Line2D]]:
    entries = []
    for name, style in styles.items():
        timed = [point[x] is not None for point in series[name]]
        if any(timed):
            entries.append((name or "simultaneous", Line2D([], [], **style)))
        if not all(timed):
            label = f"{name}, full sentence" if name and any(timed) else name or "full sentence"
            entries.append((label, Line2D([], [], **_level(style))))
    return entries


def _draw_system(axes: Axes, points: Sequence[Point], x: str, y: str, style: dict[str, Any], labelled: bool) -> None:
    points = [point for point in points if point[y] is not None]
    curve = sorted((point for point in points if point[x] is not None), key=lambda point: point[x])
    axes.plot([point[x] for point in curve], [point[y] for point in curve], **style)
    for point in points:
        if point[x] is None:
            axes.axhline(point[y], **_level(style))
        elif labelled:
            text = _short(point.get("label", ""))
            axes.annotate(text, (point[x], point[y]), (4, -11), textcoords="offset points", size=8, color="#555")


def _short(name: str) -> str:
    """Paths differ at their ends."""
    name = escape_controls(name)
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH // 4]}…{name[-3 * _NAME_LENGTH // 4 :]}"
