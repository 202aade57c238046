"""Grids as SVG. Words stay text, so the viewer's fonts draw every script."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from mrtools.errors import DataError
from mrtools.runtime.notices import escape_controls
from mrtools.show.grid import Grid, label, width

COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#6a3d9a"
_CELL, _COLUMN, _GAP = 18, 8, 24  # pixels; a column is what a narrow letter takes


def draw(pairs: Iterable[tuple[str, list[Grid]]], most: int = 1) -> str:
    """One picture: each pair under its heading, with its grids side by side."""
    parts, top, right = [], 0, 0
    for number, (heading, grids) in enumerate(pairs):
        if number == most:
            raise DataError(f"a picture holds up to {most} pairs; choose some with -n")
        parts.append(f'<text x="{_GAP // 2}" y="{top + _GAP}" fill="#555">{escape(escape_controls(heading))}</text>')
        left, bottom, right = _GAP // 2, top + _GAP, max(right, _GAP + _COLUMN * width(escape_controls(heading)))
        for grid in grids:
            x, y = left + _room(grid.target), top + _GAP + _room(grid.source)
            parts += f'<g transform="translate({x} {y})">', *_grid(grid, len(grids) > 1), "</g>"
            left, bottom = x + _CELL * len(grid.source) + _GAP, y + _CELL * len(grid.target) + _GAP
        top, right = bottom + _GAP // 2, max(right, left + (_room(grids[0].source) // 2 if grids else 0))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{top}" viewBox="0 0 {right} {top}" '
        f'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "".join(part + "\n" for part in parts)
        + "</svg>\n"
    )


def _room(words: list[str]) -> int:
    return _COLUMN * (1 + max(width(label(word)) for word in words))


def _grid(grid: Grid, titled: bool) -> Iterator[str]:
    across, down = _CELL * len(grid.source), _CELL * len(grid.target)
    sources = {chunk: (start, size) for chunk, start, size in _runs(grid.source_chunks)}
    for chunk, start, size in _runs(grid.target_chunks):
        if chunk >= 0:
            x, wide = sources[chunk]
            box = f'x="{_CELL * x}" y="{_CELL * start}" width="{_CELL * wide}" height="{_CELL * size}"'
            yield f'<rect {box} fill="{COLOURS[chunk % len(COLOURS)]}" opacity="0.35"/>'
    rules = [f"M{x} 0v{down}" for x in range(0, across + 1, _CELL)]
    rules += [f"M0 {y}h{across}" for y in range(0, down + 1, _CELL)]
    yield f'<path d="{"".join(rules)}" stroke="black" opacity="0.15"/>'
    for s, t in sorted(grid.links):
        yield f'<circle cx="{_CELL * s + _CELL // 2}" cy="{_CELL * t + _CELL // 2}" r="5.5" fill="#222"/>'
    for s, word in enumerate(grid.source):
        yield f'<text transform="translate({_CELL * s + 11} -5) rotate(-60)">{escape(label(word))}</text>'
    for t, word in enumerate(grid.target):
        yield f'<text x="-5" y="{_CELL * t + 14}" text-anchor="end">{escape(label(word))}</text>'
    if titled:
        yield f'<text x="{across // 2}" y="{down + 18}" text-anchor="middle" font-weight="bold">{grid.title}</text>'


def _runs(chunks: list[int]) -> Iterator[tuple[int, int, int]]:
    """Chunk, start and size."""
    start = 0
    for chunk, run in groupby(chunks):
        size = len(list(run))
        yield chunk, start, size
        start += size
