"""The one token rule: split at U+0020, and at nothing else."""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, owners, put_byte, put_bytes


class Tokens(NamedTuple):
    """The tokens of many lines. Those of line `i` are the rows `offsets[i]:offsets[i + 1]` of `text`."""

    text: Column
    offsets: Ints

    @property
    def counts(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def lines(self) -> Ints:
        """For each token, its line."""
        return owners(self.offsets)

    def of_line(self, line: int) -> list[str]:
        return [self.text.at(row).decode() for row in range(self.offsets[line], self.offsets[line + 1])]

    def joined(self) -> Column:
        """Each line's tokens with one space between them. Empty ones are left out."""
        return Column.written(len(self.counts), self.text.sizes.sum() + len(self.text.starts), _join, self)


def split_tokens(column: Column) -> Tokens:
    most = (column.sizes.sum() + len(column.starts)) // 2 + 1
    starts, ends = np.empty(most, np.int64), np.empty(most, np.int64)
    offsets = np.zeros(len(column.starts) + 1, np.int64)
    _split(column, starts, ends, offsets)
    return Tokens(Column(column.data, starts[: offsets[-1]], ends[: offsets[-1]]), offsets)


@kernel
def _split(column: Column, starts: Ints, ends: Ints, offsets: Ints) -> None:
    count = np.uint64(0)
    for line in range(len(column.starts)):
        first, inside = column.starts[line], False
        text, start = column.data[first : column.ends[line]], first
        # Without branches, since no processor predicts word lengths: a slot is rewritten until its token ends.
        for i in range(len(text)):
            space = text[i] == SPACE
            starts[count], ends[count] = start, first + i
            count += np.uint64(space & inside)
            start = first + i + 1 if space else start
            inside = not space
        starts[count], ends[count] = start, column.ends[line]
        count += np.uint64(inside)
        offsets[line + 1] = count


@kernel
def _join(tokens: Tokens, out: Bytes, offsets: Ints) -> None:
    data, starts, ends = tokens.text
    at = 0
    for line in range(len(offsets) - 1):
        for token in range(tokens.offsets[line], tokens.offsets[line + 1]):
            if at > offsets[line] and ends[token] > starts[token]:
                at = put_byte(out, at, SPACE)
            at = put_bytes(out, at, data, starts[token], ends[token])
        offsets[line + 1] = at


def split_line(line: str) -> list[str]:
    return list(filter(None, line.split(" ")))


def squeeze(line: str) -> str:
    """With one space between its tokens."""
    return " ".join(split_line(line))
