"""A block of lines as columns of text: cut from bytes, given tags, and joined into bytes again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import (
    SPACE,
    Bytes,
    Column,
    Ints,
    Mask,
    Rows,
    as_array,
    choose,
    concatenate,
    find_byte,
    starts_with,
)
from mrtools.stream.tags import STALE_AFTER, Change

_TAB, _LF, _CR = b"\t\n\r"
_BOM = tuple("\ufeff".encode())


@dataclass(frozen=True)
class Lines:
    source: Column
    target: Column
    links: Column
    extras: Column  # all that follows column 3, each field with the tab before it
    width: Ints  # how many of the first three columns the line has

    @classmethod
    def cut(cls, data: bytes) -> "Lines":
        """`data` holds whole lines, each with its LF."""
        array = as_array(data)
        line_ends = np.flatnonzero(array == _LF)
        starts, ends = np.empty((2, 4, len(line_ends)), np.int64)
        width = np.ones(len(line_ends), np.int64)
        _cut(array, line_ends, starts, ends, width)
        source, target, links, extras = (Column(array, *span) for span in zip(starts, ends, strict=True))
        return cls(source, target, links, extras, width)

    def to_bytes(self) -> bytes:
        has_links = (self.width > 2) | (self.links.sizes > 0) | (self.extras.sizes > 0)
        target_tab = Column.constant(b"\t", has_links | (self.width > 1))
        links_tab = Column.constant(b"\t", has_links)
        return concatenate(
            self.source, target_tab, self.target, links_tab, self.links, self.extras, b"\n"
        ).data.tobytes()

    def fields_to_bytes(self, names: Sequence[str]) -> bytes:
        parts: list[Column | bytes] = []
        for name in names:
            parts += self.field(name), b"\t"
        return concatenate(*parts[:-1], b"\n").data.tobytes()

    def field(self, name: str) -> Column:
        """`source`, `target`, `links`, `mr:name`, or the number of a column after those three. Empty where absent."""
        if name.isdigit():
            data, first, last = self.extras
            tabs = np.append(np.flatnonzero(data == _TAB), len(data))
            before = np.searchsorted(tabs, first) + int(name) - 4
            starts, ends = tabs.take(before, mode="clip") + 1, tabs.take(before + 1, mode="clip")
            return Column(data, np.minimum(starts, last), np.minimum(ends, last))
        columns = {"source": self.source, "target": self.target, "links": self.links}
        return columns[name] if name in columns else self.tag(name.removeprefix("mr:"))[0]

    def __len__(self) -> int:
        return len(self.width)

    @property
    def text(self) -> Column:
        """The target, or the whole of a line without tabs."""
        return choose(self.width > 1, self.target, self.source)

    def take(self, rows: Rows) -> "Lines":
        source, target, links, extras = (c.take(rows) for c in (self.source, self.target, self.links, self.extras))
        return Lines(source, target, links, extras, self.width[rows])

    def tag(self, name: str) -> tuple[Column, Mask]:
        """The values of `mr:name`, and which lines have it."""
        starts, ends = self._find(name)
        present = ends > starts
        return Column(self.extras.data, starts + present * len(_opening(name)), ends), present

    def with_tag(self, name: str, values: Column | bytes, rows: Mask) -> "Lines":
        """Set `mr:name` in `rows`: where it stands already, or else at the end of the line."""
        values = values.only(rows) if isinstance(values, Column) else Column.constant(values, rows)
        return self._replace_tag(name, rows, Column.constant(_opening(name), rows), values)

    def without_tag(self, name: str, rows: Mask) -> "Lines":
        return self._replace_tag(name, rows & self.tag(name)[1])

    def with_field(self, name: str, values: Column, rows: Mask) -> "Lines":
        """Set `source`, `target` or a tag in `rows`."""
        if name in ("source", "target"):
            return replace(self, **{name: choose(rows, values, self.field(name))})  # type: ignore[arg-type]
        return self.with_tag(name, values, rows)

    def after(self, change: Change, rows: Mask, but: tuple[str, ...] = ()) -> "Lines":
        """Without the tags that `change` makes stale in `rows`. The caller renews those in `but`."""
        lines = self
        if self.extras.sizes[rows].any():
            for name, causes in STALE_AFTER.items():
                lines = lines.without_tag(name, rows) if change & causes and name not in but else lines
        return lines

    def with_ref(self, rows: Mask) -> "Lines":
        """Keep the target of `rows` in `mr:ref`, with its spacing, unless an earlier one is there."""
        rows, (spacing, is_split) = rows & ~self.tag("ref")[1], self.tag("target-spacing")
        return self.with_tag("ref", self.target, rows).with_tag("ref-spacing", spacing, rows & is_split)

    def with_target(self, rows: Mask, target: Column, but: tuple[str, ...] = ()) -> "Lines":
        """Give `rows` another target. The caller renews the links."""
        return self.with_field("target", shield_edges(target), rows).after(Change.TARGET, rows, but)

    def with_variant(self, labels: Column) -> "Lines":
        earlier, present = self.tag("variant")
        joined = concatenate(earlier, Column.constant(b",", present), labels)
        return self.with_tag("variant", joined, np.ones(len(self), bool))

    def _replace_tag(self, name: str, rows: Mask, *field: Column) -> "Lines":
        if not rows.any():
            return self
        data, first, last = self.extras
        starts, ends = np.where(rows, self._find(name), last)
        return replace(self, extras=concatenate(Column(data, first, starts), *field, Column(data, ends, last)))

    def _find(self, name: str) -> tuple[Ints, Ints]:
        """The span of the field with its tab; for a line without it, an empty span at the end."""
        starts, ends = self.extras.ends.copy(), self.extras.ends.copy()
        _find_field(self.extras, as_array(_opening(name)), starts, ends)
        return starts, ends


def _opening(name: str) -> bytes:
    return f"\tmr:{name}=".encode()


def shield_edges(column: Column) -> Column:
    """Pad with a space where a rewrite has left a token's CR or BOM at an edge, or the next reader would drop it."""
    before, after = np.zeros((2, len(column.starts)), bool)
    _find_marks(column, before, after)
    if not (before | after).any():
        return column
    return concatenate(Column.constant(b" ", before), column, Column.constant(b" ", after))


@kernel
def _find_marks(column: Column, before: Mask, after: Mask) -> None:
    for row in range(len(before)):
        before[row] = _leading_mark(column.data, column.starts[row], column.ends[row]) > 0
        after[row] = _trailing_mark(column.data, column.starts[row], column.ends[row]) > 0


@kernel
def _cut(data: Bytes, line_ends: Ints, starts: Ints, ends: Ints, width: Ints) -> None:
    for line in range(len(line_ends)):
        at, end = line_ends[line - 1] + 1 if line else 0, line_ends[line]
        for column in range(3):
            tab = find_byte(data, _TAB, at, end)
            starts[column, line], ends[column, line] = _trim(data, at, tab)
            width[line] += column < 2 and tab < end
            at = min(tab + 1, end)
        while end > tab and data[end - 1] == _CR:
            end -= 1
        starts[3, line], ends[3, line] = tab, end


@helper
def _trim(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Drop what Windows files leave at the edges of a column: CRs and BOMs, and spaces before a CR."""
    while _leading_mark(data, start, end):
        start += _leading_mark(data, start, end)
    while _trailing_mark(data, start, end):
        end -= _trailing_mark(data, start, end)
        while end > start and data[end - 1] == SPACE:
            end -= 1
    return start, end


@helper
def _leading_mark(data: Bytes, start: int, end: int) -> int:
    if end - start >= 3 and _is_bom(data, start):
        return 3
    return int(end > start and data[start] == _CR)


@helper
def _trailing_mark(data: Bytes, start: int, end: int) -> int:
    if end - start >= 3 and _is_bom(data, end - 3):
        return 3
    return int(end > start and data[end - 1] == _CR)


@helper
def _is_bom(data: Bytes, at: int) -> bool:
    return bool(data[at] == _BOM[0] and data[at + 1] == _BOM[1] and data[at + 2] == _BOM[2])


@kernel
def _find_field(extras: Column, opening: Bytes, starts: Ints, ends: Ints) -> None:
    for line in range(len(starts)):
        at, end = extras.starts[line], extras.ends[line]
        while at < end and not starts_with(extras.data, at, end, opening):
            at = find_byte(extras.data, _TAB, at + 1, end)
        if at < end:
            starts[line], ends[line] = at, find_byte(extras.data, _TAB, at + 1, end)
