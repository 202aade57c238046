"""The filter's two passes over a stream: give each candidate its score, then keep those that score well enough."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import compress
from typing import NamedTuple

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
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch, smaller
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output, tally_of
from mrtools.stream.reader import map_blocks, read_blocks
from mrtools.stream.spool import Spool
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs, write_pairs

_BATCH_BYTES = 1 << 18  # an encoder's vectors for so much text take about 200 MB


class _Scored(NamedTuple):
    lines: Lines
    pairs: list[Pair]
    tally: Counter[str]


class _Kept(NamedTuple):
    lines: Lines
    ranks: list[Rank | None]
    tally: Counter[str]


@dataclass
class StreamFilter:
    """Reads the stream with `Rules(needs="ref")`."""

    scorer: CandidateScorer | None  # without one, the guards alone decide
    guards: Sequence[Guard] = ()
    again: bool = False  # score the lines that have a score too
    mean_of_all: bool = False  # also of the pairs that were not reordered
    all_variants: bool = False  # or else only the best of a pair's
    workers: int = 1  # processes for the guards, which hold the GIL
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
        """Keep what reaches `least`, or else the mean. Skipped lines pass."""
        best, last = BestVariants(self.all_variants), Counter[str]()
        for kept in self._passing(smaller(batches, _BATCH_BYTES), rules, least):
            yield Output(best.choose(*kept), kept.tally)
        yield Output(best.settle(last), last)

    def _passing(self, batches: Iterable[Batch], rules: Rules, least: Fraction | None) -> Iterator[_Kept]:
        if not self.scorer:
            with in_processes(partial(_keep_unscored, self.guards), self.workers) as work:
                yield from map_blocks(work, batches, rules, self.workers)
        elif least is not None:
            for block in read_blocks(batches, rules):
                yield _keep(self._score(block), [ScoreGuard(least), *self.guards], TAG)
        else:  # the lines wait on disk for the mean
            with closing(Spool()) as spool, in_processes(_keep_scored, self.workers) as rework:
                for block in read_blocks(batches, rules):
                    lines, _, tally = self._score(block)
                    spool.add(block, lines.to_bytes())
                    yield _Kept(Lines.cut(b""), [], tally)
                guards = [ScoreGuard(self.mean or Fraction(0)), *self.guards]
                yield from spool.map(lambda block: rework((guards, block)), self.workers)

    def _score(self, block: Block) -> _Scored:
        assert self.scorer
        scored = _with_scores(block, partial(score_pairs, scorer=self.scorer, again=self.again), TAG)
        counted = [pair for pair in scored.pairs if TAG in pair.tags and (self.mean_of_all or not is_unchanged(pair))]
        self._total, self._count = self._total + sum(map(score_of, counted)), self._count + len(counted)
        return scored


def _with_scores(block: Block, score: Callable[[list[Pair]], Iterable[Pair]], tag: str) -> _Scored:
    """`score` gives each candidate the `tag`, unless it is too long."""
    # An empty output is a bad candidate, whatever stage gave up on it.
    lost = (block.target.counts == 0) & (block.lines.tag("ref")[0].sizes > 0) & ~block.malformed
    rows, given = np.flatnonzero(block.workable | lost).tolist(), read_pairs(block)
    scored = dict(zip(rows, score([given[row] for row in rows]), strict=True))
    pairs = [
        scored[row] if row in scored else pair.with_tags(**{TAG: None, FLUENCY: None}) for row, pair in enumerate(given)
    ]
    lines = block.lines.with_tag("skip", b"filter:empty", block.empty & ~lost)
    lines = write_pairs(lines.with_tag("skip", b"filter:too-long", block.too_long), given, pairs)
    tally = tally_of(block)
    tally.subtract({"empty": int((block.empty & lost).sum()), "tagged": int((block.skipped & lost).sum())})
    tally.update(too_long=sum(tag not in pair.tags for pair in scored.values()))
    return _Scored(lines, pairs, tally)


def _keep(scored: _Scored, guards: Sequence[Guard], tag: str) -> _Kept:
    lines, pairs, tally = scored
    rows, keep = [row for row, pair in enumerate(pairs) if tag in pair.tags], np.ones(len(pairs), bool)
    reasons = verdicts([pairs[row] for row in rows], guards)
    keep[rows] = [reason is None for reason in reasons]
    tally.update(filter(None, reasons))
    ranks = [Rank.of(pair) if tag in pair.tags else None for pair in compress(pairs, keep)]
    return _Kept(lines.take(keep), ranks, tally)


def _keep_unscored(guards: Sequence[Guard], block: Block) -> _Kept:
    return _keep(_with_scores(block, partial(map, with_fluency), FLUENCY), guards, FLUENCY)


def _keep_scored(job: tuple[Sequence[Guard], Block]) -> _Kept:
    guards, block = job
    return _keep(_Scored(block.lines, read_pairs(block), Counter()), guards, TAG)
