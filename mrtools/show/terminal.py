"""Grids as text. A row is a target word, and a column, two characters wide, a source word."""

from itertools import groupby, zip_longest

from mrtools.runtime.notices import escape_controls
from mrtools.show.grid import Grid, graphemes, label, width

_LINK, _INSIDE, _OUTSIDE = "##", "::", ". "  # ASCII, which has one width on every terminal
_COLOURS = 34, 33, 32, 35, 36, 31
_TALLEST_LABEL = 14


def draw(heading: str, grids: list[Grid], colour: bool) -> str:
    def paint(text: str, chunk: int) -> str:
        return f"\x1b[{_COLOURS[chunk % len(_COLOURS)]}m{text}\x1b[0m" if colour and chunk >= 0 else text

    def sentence(name: str, words: list[str], chunks: list[int]) -> str:
        runs = groupby(zip(chunks, words, strict=True), lambda word: word[0])
        return f"{name:<8}" + " | ".join(
            paint(" ".join(escape_controls(word) for _, word in run), c) for c, run in runs
        )

    if not grids:
        return escape_controls(heading) + "\n"
    source, source_chunks = grids[0].source, grids[0].source_chunks
    lines = [escape_controls(heading), sentence("source", source, source_chunks)]
    lines += [sentence(grid.title, grid.target, grid.target_chunks) for grid in grids]
    lines.append("")
    margin = max(width(label(word)) for grid in grids for word in [*grid.target, grid.title])
    # Source words run downwards, and end just above their column.
    columns = [[_cell(letter) for letter in graphemes(label(word, _TALLEST_LABEL))][::-1] for word in source]
    for letters in reversed(list(zip_longest(*columns, fillvalue="  "))):
        lines.append(" " * (margin + 1) + "".join(map(paint, letters, source_chunks)))
    for grid in grids:
        if len(grids) > 1:
            lines.append(f"{grid.title:-<{margin + 1 + 2 * len(source)}}")
        for t, (word, chunk) in enumerate(zip(map(label, grid.target), grid.target_chunks, strict=True)):
            cells = (
                paint(_LINK if (s, t) in grid.links else _INSIDE, chunk)
                if (s, t) in grid.links or 0 <= own == chunk
                else _OUTSIDE
                for s, own in enumerate(source_chunks)
            )
            lines.append(" " * (margin - width(word)) + paint(word, chunk) + " " + "".join(cells))
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def _cell(letter: str) -> str:
    return letter + " " * (2 - width(letter)) if width(letter) <= 2 else "? "
