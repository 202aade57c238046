"""Column 3: word links in Pharaoh's form, `s-t`."""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, Mask, offsets_of, owners, put_byte
from mrtools.stream.digits import MAX_NUMBER, NUMBER_BITS, put_number, read_number
from mrtools.stream.tokens import Tokens

_DASH = ord("-")
_POSSIBLE = (ord("?"), ord("p"))


class Links(NamedTuple):
    """The links of many lines, sorted and unique. Those of line `i` are at `offsets[i]:offsets[i + 1]`."""

    source: Ints
    target: Ints
    offsets: Ints

    @classmethod
    def collect(cls, lines: Ints, source: Ints, target: Ints, line_count: int) -> "Links":
        """From links in any order, with repeats."""
        lines, source, target = unpack_keys(sorted_once(_pack(lines, source, target)))
        return cls(source, target, offsets_of(np.bincount(lines, minlength=line_count)))

    @property
    def lines(self) -> Ints:
        """For each link, its line."""
        return owners(self.offsets)

    def keys(self, first_line: int = 0) -> Ints:
        """One number for each link, to compare sets of them."""
        return _pack(self.lines + first_line, self.source, self.target)

    def of_line(self, line: int) -> list[tuple[int, int]]:
        span = slice(self.offsets[line], self.offsets[line + 1])
        return list(zip(self.source[span].tolist(), self.target[span].tolist(), strict=True))

    def to_column(self, mark: str = "-") -> Column:
        most = len(self.source) * 2 * (len(str(MAX_NUMBER)) + 1)
        return Column.written(len(self.offsets) - 1, most, _format, self, ord(mark))


def _pack(lines: Ints, source: Ints, target: Ints) -> Ints:
    return (lines << NUMBER_BITS | source) << NUMBER_BITS | target


def sorted_once(keys: Ints) -> Ints:
    """`np.unique`, which hashes, takes many times as long on keys that are nearly in order."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def unpack_keys(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """Line, source position and target position."""
    return keys >> 2 * NUMBER_BITS, keys >> NUMBER_BITS & MAX_NUMBER, keys & MAX_NUMBER


def parse_links(written: Tokens) -> tuple[Ints, Ints, Mask]:
    """For each token: its two numbers, both -1 if it is no link, and whether it is sure (`-`, not `?` or `p`)."""
    count = len(written.text.starts)
    source, target, sure = np.full(count, -1), np.full(count, -1), np.zeros(count, bool)
    _parse(written.text, source, target, sure)
    return source, target, sure


@kernel
def _parse(written: Column, source: Ints, target: Ints, sure: Mask) -> None:
    data = written.data
    for link in range(len(source)):
        end = written.ends[link]
        s, middle = read_number(data, written.starts[link], end)
        t, after = read_number(data, middle + 1, end)
        if s >= 0 and t >= 0 and after == end:
            mark = data[middle]
            if mark == _DASH or mark == _POSSIBLE[0] or mark == _POSSIBLE[1]:
                source[link], target[link], sure[link] = s, t, mark == _DASH


@kernel
def _format(links: Links, mark: int, out: Bytes, offsets: Ints) -> None:
    at = 0
    for line in range(len(offsets) - 1):
        for link in range(links.offsets[line], links.offsets[line + 1]):
            if link > links.offsets[line]:
                at = put_byte(out, at, SPACE)
            at = put_byte(out, put_number(out, at, links.source[link]), mark)
            at = put_number(out, at, links.target[link])
        offsets[line + 1] = at
