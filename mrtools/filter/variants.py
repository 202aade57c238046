"""Keeping the best of a pair's variants, which may lie in two blocks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from mrtools.chunk.variants import PairBounds
from mrtools.filter.selection import TAG, fluency_of, is_unchanged, score_of
from mrtools.stream.lines import Lines
from mrtools.text.pair import Pair

WORSE = "worse than another variant"


class Rank(NamedTuple):
    reordered: bool  # or else the result would depend on `mr-reorder --changed`
    fluency: Fraction
    score: Fraction

    @classmethod
    def of(cls, pair: Pair) -> "Rank":
        return cls(not is_unchanged(pair), fluency_of(pair), score_of(pair) if TAG in pair.tags else Fraction(0))


@dataclass
class BestVariants:
    keeps_all: bool = False
    _bounds: PairBounds = field(default_factory=PairBounds)
    _waiting: list[tuple[bytes, Rank | None]] = field(default_factory=list)

    def choose(self, lines: Lines, ranks: Sequence[Rank | None], tally: Counter[str]) -> bytes:
        """The lines that are settled. One without a rank passes, and the first of equals wins."""
        settled, labelled = [], lines.tag("variant")[1].tolist()
        rows = lines.to_bytes().split(b"\n")
        for row, rank, starts, waits in zip(rows, ranks, self._bounds.starts(lines), labelled, strict=False):
            if starts:
                settled.append(self.settle(tally))
            self._waiting.append((row + b"\n", rank))
            if self.keeps_all or not waits:
                settled.append(self.settle(tally))
        return b"".join(settled)

    def settle(self, tally: Counter[str]) -> bytes:
        waiting, self._waiting = self._waiting, []
        ranks = [rank for _, rank in waiting if rank]
        if not ranks:
            return b"".join(row for row, _ in waiting)
        best = max(ranks)
        tally.update({"kept" if best.reordered else "unchanged": 1, WORSE: len(ranks) - 1})
        return b"".join(row for row, rank in waiting if rank is None or rank is best)
