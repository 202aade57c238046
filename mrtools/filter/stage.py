"""The filter's two passes over a stream: give each candidate its score, then keep those that score well enough."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress

import numpy as np

from mrtools.filter.selection import (
    FLUENCY,
    TAG,
    CandidateScorer,
    Guard,
    ScoreGuard,
    is_unchanged,
    score_of,
    score_pairs,
    verdicts,
    with_fluency,
)
from mrtools.filter.variants import BestVariants, Rank
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch, smaller
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output, tally_of
from mrtools.stream.reader import read_blocks
from mrtools.stream.spool import Spool
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs, write_pairs

_BATCH_BYTES = 1 << 18  # an encoder's vectors for so much text take about 200 MB


@dataclass
class StreamFilter:
    """Reads the stream with `Rules(needs="ref")`."""

    scorer: CandidateScorer | None  # without one, the guards alone decide
    guards: Sequence[Guard] = ()
    again: bool = False  # score the lines that have a score too
    mean_of_all: bool = False  # also of the pairs that were not reordered
    all_variants: bool = False  # or else only the best of a pair's
    _total: Fraction = Fraction(0)
    _count: int = 0

    @property
    def mean(self) -> Fraction | None:
        return self._total / self._count if self._count else None

    def score(self, batches: Iterable[Batch], rules: Rules) -> Iterator[Output]:
        for block in read_blocks(smaller(batches, _BATCH_BYTES), rules):
            lines, _, tally = self._score(block)
            yield Output(lines.to_bytes(), tally)

    def select(self, batches: Iterable[Batch], rules: Rules, least: Fraction | None) -> Iterator[Output]:
        """Keep what reaches `least`, or else the mean, for which the lines wait on disk. Skipped lines pass."""
        best, last = BestVariants(self.all_variants), Counter[str]()
        least = least if self.scorer else Fraction(0)  # there is no mean to wait for

        def from_spool(block: Block) -> Output:
            return self._select(block.lines, read_pairs(block), self.mean or Fraction(0), best, Counter())

        with closing(Spool()) as spool:
            for block in read_blocks(smaller(batches, _BATCH_BYTES), rules):
                lines, pairs, tally = self._score(block)
                if least is None:
                    spool.add(block, lines.to_bytes())
                yield Output(b"", tally) if least is None else self._select(lines, pairs, least, best, tally)
            yield from spool.map(from_spool, 1)
        yield Output(best.settle(last), last)

    def _score(self, block: Block) -> tuple[Lines, list[Pair], Counter[str]]:
        # An empty output is a bad candidate, whatever stage gave up on it.
        lost = (block.target.counts == 0) & (block.lines.tag("ref")[0].sizes > 0) & ~block.malformed
        rows, given = np.flatnonzero(block.workable | lost).tolist(), read_pairs(block)
        candidates = [given[row] for row in rows]
        found = score_pairs(candidates, self.scorer, self.again) if self.scorer else map(with_fluency, candidates)
        scored = dict(zip(rows, found, strict=True))
        pairs = [
            scored[row] if row in scored else pair.with_tags(**{TAG: None, FLUENCY: None})
            for row, pair in enumerate(given)
        ]
        lines = block.lines.with_tag("skip", b"filter:empty", block.empty & ~lost)
        lines = write_pairs(lines.with_tag("skip", b"filter:too-long", block.too_long), given, pairs)
        counted = [pair for pair in pairs if TAG in pair.tags and (self.mean_of_all or not is_unchanged(pair))]
        self._total, self._count = self._total + sum(map(score_of, counted)), self._count + len(counted)
        tally = tally_of(block)
        tally.subtract({"empty": int((block.empty & lost).sum()), "tagged": int((block.skipped & lost).sum())})
        tally.update(too_long=sum(not self._is_scored(pair) for pair in scored.values()))
        return lines, pairs, tally

    def _is_scored(self, pair: Pair) -> bool:
        return (TAG if self.scorer else FLUENCY) in pair.tags

    def _select(
        self, lines: Lines, pairs: list[Pair], least: Fraction, best: BestVariants, tally: Counter[str]
    ) -> Output:
        rows, keep = [row for row, pair in enumerate(pairs) if self._is_scored(pair)], np.ones(len(pairs), bool)
        guards = [ScoreGuard(least), *self.guards] if self.scorer else self.guards
        reasons = verdicts([pairs[row] for row in rows], guards)
        keep[rows] = [reason is None for reason in reasons]
        tally.update(filter(None, reasons))
        ranks = [Rank.of(pair) if self._is_scored(pair) else None for pair in compress(pairs, keep)]
        return Output(best.choose(lines.take(keep), ranks, tally), tally)
