"""Many strings as spans of one buffer, so that a block of lines is handled without a Python loop."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.runtime.kernels import helper, kernel

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = Ints | Mask | slice

SPACE = ord(" ")


def as_array(data: bytes) -> Bytes:
    """Writable, because a read-only array is another type to numba and would compile every kernel twice."""
    return np.frombuffer(bytearray(data), np.uint8)


def offsets_of(sizes: NDArray[Any]) -> Ints:
    """Where each of several adjacent groups starts, and then where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners(offsets: Ints) -> Ints:
    """For each member of adjacent groups, the number of its group."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def divide(offsets: Ints, size: int) -> list[tuple[int, int]]:
    """Ranges of adjacent groups with about `size` members each."""
    return list(pairwise(sorted(set(np.searchsorted(offsets, [*range(0, offsets[-1], size), offsets[-1]]).tolist()))))


class Column(NamedTuple):
    """String `i` is `data[starts[i]:ends[i]]`."""

    data: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, strings: Iterable[bytes]) -> "Column":
        strings = list(strings)
        return cls.packed(as_array(b"".join(strings)), offsets_of(np.fromiter(map(len, strings), np.int64)))

    @classmethod
    def packed(cls, data: Bytes, offsets: Ints) -> "Column":
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def written(cls, rows: int, most_bytes: int, write: Callable[..., None], *arguments: Any) -> "Column":
        """What a kernel writes. After `arguments`, it gets the bytes and the offsets to fill in."""
        data, offsets = np.empty(most_bytes, np.uint8), np.zeros(rows + 1, np.int64)
        write(*arguments, data, offsets)
        return cls.packed(data[: offsets[-1]], offsets)

    @classmethod
    def constant(cls, text: bytes, mask: Mask) -> "Column":
        """`text` in the rows of `mask`, nothing in the others."""
        return cls(as_array(text), np.zeros(len(mask), np.int64), mask * len(text))

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def take(self, rows: Rows) -> "Column":
        return Column(self.data, self.starts[rows], self.ends[rows])

    def only(self, mask: Mask) -> "Column":
        """The same rows, emptied where `mask` is false."""
        return Column(self.data, self.starts, np.where(mask, self.ends, self.starts))

    def at(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]].tobytes()

    def to_list(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def to_words(self) -> list[list[str]]:
        """Each string's tokens, for code that is not compiled. Lines tagged `mr:skip` may not be UTF-8."""
        return [list(filter(None, text.decode(errors="replace").split(" "))) for text in self.to_list()]


def concatenate(*parts: Column | bytes) -> Column:
    """Join row by row into a packed column. Plain bytes stand in every row."""
    every_row = np.ones(next(len(part.starts) for part in parts if isinstance(part, Column)), bool)
    columns = [part if isinstance(part, Column) else Column.constant(part, every_row) for part in parts]
    offsets = offsets_of(np.sum([column.sizes for column in columns], axis=0))
    data, cursors = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for column in columns:
        _append(column, data, cursors)
    return Column.packed(data, offsets)


def choose(mask: Mask, chosen: Column, otherwise: Column) -> Column:
    if mask.all():
        return chosen
    return concatenate(chosen.only(mask), otherwise.only(~mask))


def differ(a: Column, b: Column) -> Mask:
    different: Mask = a.sizes != b.sizes
    _compare(a, b, different)
    return different


@kernel
def _compare(a: Column, b: Column, different: Mask) -> None:
    for row in range(len(different)):
        if not different[row]:
            different[row] = not starts_with(a.data, a.starts[row], a.ends[row], b.data[b.starts[row] : b.ends[row]])


@kernel
def _append(column: Column, out: Bytes, cursors: Ints) -> None:
    for row in range(len(cursors)):
        cursors[row] = put_bytes(out, cursors[row], column.data, column.starts[row], column.ends[row])


@helper
def put_bytes(out: Bytes, at: int, data: Bytes, start: int, end: int) -> int:
    """Like every `put_`, writes at `at` and returns the position after what it wrote."""
    source, target = data[start:end], out[at:]
    for i in range(len(source)):
        target[i] = source[i]
    return at + len(source)


@helper
def put_byte(out: Bytes, at: int, byte: int) -> int:
    out[at] = byte
    return at + 1


@helper
def find_byte(data: Bytes, byte: int, at: int, end: int) -> int:
    """The first position of `byte` in [at, end), or `end`."""
    rest = data[at:end]
    for i in range(len(rest)):
        if rest[i] == byte:
            return at + i
    return end


@helper
def starts_with(data: Bytes, at: int, end: int, prefix: Bytes) -> bool:
    matched = 0
    while matched < len(prefix) and at + matched < end and data[at + matched] == prefix[matched]:
        matched += 1
    return matched == len(prefix)
