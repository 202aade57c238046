"""Telling a spreadsheet's quotation marks from those of the text.

A spreadsheet puts them only around a whole cell, and doubles those inside it. One mark anywhere else clears a file.
"""

import re
from dataclasses import dataclass

_ENOUGH_DOUBLED, _ENOUGH_COMMAS, _MOST_BREAKS = 3, 10, 20
_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TABLE = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)\r?[\t\n])*+(?:"(?:[^"]++|"")*+)?')


def is_quoted(cell: str) -> bool:
    return bool(_CELL.fullmatch(cell))


def is_export(text: str) -> bool:
    """Whether these tab-separated lines have quotation marks, and only as a spreadsheet writes them."""
    if '"' not in text or not _TABLE.fullmatch(text):
        return False
    cells = [cell[1:-1] for cell in _CELL.findall(text)]
    needed = [bool(re.search('[",\t\n]', cell)) for cell in cells]
    return bool(cells) and (all(needed) or '""' in "\n".join(cells) or len(cells) >= text.count("\n") / 2)


@dataclass
class Quoting:
    """Follows a file for cells that are quoted only where they need it, which may be far from its start."""

    cleared: bool = False
    first_line: int = 0  # of the cells below
    doubled: int = 0  # quoted cells with "" or a line break inside
    commas: int = 0  # quoted cells with a comma, which Excel quotes even between tabs
    needless: int = 0  # other quoted cells
    _open: tuple[int, str] | None = None  # a line whose last cell is not closed, and its number

    def read(self, data: bytes, number: int) -> int | None:
        """The line that leaves no doubt, if it is among these, which start at line `number`."""
        end = 0
        while not self.cleared and (mark := data.find(b'"', end)) >= 0:
            start = data.rfind(b"\n", 0, mark) + 1
            number += data.count(b"\n", end, start)
            end = data.find(b"\n", mark)
            self._follow(data[start:end].decode(errors="replace").strip("\r\ufeff"), number)
            if not self.cleared and (
                self.doubled >= _ENOUGH_DOUBLED or (self.commas >= _ENOUGH_COMMAS and not self.needless)
            ):
                return number
        return None

    def _follow(self, line: str, number: int) -> None:
        if self._open:
            # A quotation over several sentences looks like this too, but there each line has a tab, or none has.
            (first, start), self._open = self._open, None
            self.cleared = ("\t" in start) == ("\t" in line) or number - first > _MOST_BREAKS
            line, number = f"{start}\n{line}", first
        cells = [cell.strip("\r\ufeff") for cell in line.split("\t")]
        if is_quoted(cells[-1] + '"'):
            self._open = number, line
            return
        for cell in cells[:2]:
            self._count(cell, number)

    @property
    def consistent(self) -> bool:
        return not self.cleared and not self._open

    def _count(self, cell: str, number: int) -> None:
        if not is_quoted(cell):
            self.cleared |= '"' in cell
        elif re.search('[",\n]', cell[1:-1]):
            self.doubled += '"' in cell[1:-1] or "\n" in cell
            self.commas += "," in cell
            self.first_line = self.first_line or number
        else:
            self.needless += 1
