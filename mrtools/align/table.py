"""The one table of word pairs that serves both directions.

A pair is kept in the row of its rarer word. Rows are then short, since a rare word meets few others and a frequent
one has few above it, and reading a sentence's rows from end to end is cheaper than looking up each of its cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.align.numbering import Ids
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import Floats, clear, matrix
from mrtools.stream.column import Ints, Mask


class Table(NamedTuple):
    """The pairs of word `w` are at `offsets[w]:offsets[w + 1]`."""

    offsets: Ints
    partners: Ids
    counts: Floats

    def select(self, keep: Mask) -> "Table":
        kept = np.flatnonzero(keep)
        return Table(np.searchsorted(kept, self.offsets), self.partners[kept], self.counts[kept])

    def word_totals(self) -> NDArray[np.float64]:
        totals = np.zeros(len(self.offsets) - 1)
        _add_totals(self, totals)
        return totals


@kernel
def _add_totals(table: Table, totals: NDArray[np.float64]) -> None:
    for word in range(len(totals)):
        for pair in range(table.offsets[word], table.offsets[word + 1]):
            totals[word] += table.counts[pair]
            totals[table.partners[pair]] += table.counts[pair]


class Search(NamedTuple):
    """Room for `find_pairs`."""

    place: Ids  # by word; all zeros between calls
    source_columns: Ids
    target_columns: Ids
    by_source: Ids
    by_target: Ids

    @classmethod
    def make(cls, words: int, longest: int, cells: int) -> "Search":
        return cls(np.zeros(words, np.int32), *np.empty((2, longest), np.int32), *np.empty((2, cells), np.int32))


@helper
def find_pairs(table: Table, source: Ids, target: Ids, room: Search, pairs: Ids) -> None:
    """For each source and target position, 1 + the place of their pair in the table, or 0."""
    n, m = len(source), len(target)
    by_source, by_target = matrix(room.by_source, n, m + 1), matrix(room.by_target, m, n + 1)
    clear(room.by_source[: by_source.size])
    clear(room.by_target[: by_target.size])
    _read_rows(table, source, target, room.place, room.target_columns, by_source)
    _read_rows(table, target, source, room.place, room.source_columns, by_target)
    for i in range(n):
        column = np.uint32(room.source_columns[i])
        for j in range(m):
            pairs[i, j] = by_source[i, np.uint32(room.target_columns[j])] | by_target[j, column]


@helper
def _read_rows(table: Table, words: Ids, others: Ids, place: Ids, columns: Ids, found: Ids) -> None:
    """Set `found[i, columns[j]]` where the row of `words[i]` has `others[j]`. Equal words share a column."""
    for j in range(len(others)):
        place[others[j]] = j + 1
    for i in range(len(words)):
        first, row = table.offsets[words[i]], found[i]
        partners = table.partners[first : table.offsets[words[i] + 1]]
        for k in range(len(partners)):  # no branch: absent partners all land in column 0
            row[np.uint32(place[np.uint32(partners[k])])] = first + k + 1
    for j in range(len(others)):
        columns[j] = place[others[j]]
    for word in others:
        place[word] = 0
