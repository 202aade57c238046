"""The target words that wait-k would have to guess.

A word's lead is how many source words its last link is ahead of wait-0. Wait-k guesses those with a lead of k or more.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.column import Ints, Mask, offsets_of
from mrtools.stream.links import Links
from mrtools.stream.rate import read_rates
from mrtools.waitk import window

LENGTH_EDGES = (*range(0, 51, 5), 60, 80, 100, MAX_TOKENS)  # a group of lengths runs from after one edge to the next

# For each target position, the histogram has a cell for each source position of each group of lengths.
_GROUP_STARTS = offsets_of(np.array(LENGTH_EDGES[1:]))
_WIDTH = int(_GROUP_STARTS[-1])
CELLS = MAX_TOKENS * _WIDTH


class LastLinks(NamedTuple):
    """For each linked target word of the workable lines: its line, its position, and the last source word it needs."""

    line: Ints
    target: Ints
    source: Ints

    @classmethod
    def of(cls, block: Block) -> "LastLinks":
        found = np.empty((3, len(block.links.source)), np.int64)
        count = _find_last_links(block.links, block.workable, np.full(MAX_TOKENS, -1), found)
        return cls(*found[:, :count])


@kernel
def _find_last_links(links: Links, rows: Mask, seen_in: Ints, found: Ints) -> int:
    count = 0
    for line in range(len(rows)):
        if rows[line]:
            for link in range(links.offsets[line + 1] - 1, links.offsets[line] - 1, -1):  # they are sorted by source
                t = links.target[link]
                found[0, count], found[1, count], found[2, count] = line, t, links.source[link]
                count += seen_in[t] != line
                seen_in[t] = line
    return count


class Histogram(NamedTuple):
    """Target words by position, group of lengths and last link, so that the rate can be chosen after the last line."""

    cells: Ints
    words: Ints

    @classmethod
    def of(cls, links: LastLinks, groups: Ints) -> "Histogram":
        """`groups` has each line's group of lengths."""
        cells = links.target * _WIDTH + _GROUP_STARTS[groups][links.line] + links.source
        return cls(cells, np.ones_like(cells))

    def leads(self, rate: Fraction) -> Ints:
        """For each group of lengths, the number of words with each lead. Negative leads count as 0."""
        target, column = np.divmod(self.cells, _WIDTH)
        group = np.searchsorted(_GROUP_STARTS, column, "right") - 1
        lead = column - _GROUP_STARTS[group] - _wait_0(rate)[target]
        words = np.zeros((len(LENGTH_EDGES) - 1, MAX_TOKENS), np.int64)
        np.add.at(words, (group, lead.clip(0)), self.words)
        return words


def guessed_by_line(block: Block, links: LastLinks, ks: Sequence[int], rate: Fraction | None) -> list[Ints]:
    """For each k, the guessed words of each line. Without a `rate`, each line has its own."""
    if rate is None:
        written, read = read_rates(block.lines, block.workable, block.source.counts, block.target.counts)
        lead = links.source - links.target * read[links.line] // written[links.line]  # `window`, for many rates at once
    else:
        lead = links.source - _wait_0(rate)[links.target]
    return [np.bincount(links.line[lead >= min(k, MAX_TOKENS)], minlength=len(block)) for k in ks]


def _wait_0(rate: Fraction) -> Ints:
    return np.array(window(0, rate, MAX_TOKENS, MAX_TOKENS))
