"""Expectation maximisation: co-occurrence, one pass of Model 1, then the HMMs."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from mrtools.align.agreement import HMM_COUNTS, MODEL_ONE_COUNTS, ExpectedCounts, infer
from mrtools.align.cooccurrence import count_cooccurrences
from mrtools.align.corpus import AlignmentCorpus
from mrtools.align.jumps import Transitions, estimate_jumps, first_jumps, lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.align.table import Table
from mrtools.runtime.kernels import kernel
from mrtools.runtime.notices import Progress, no_progress
from mrtools.runtime.parallel import ordered_map
from mrtools.runtime.simd import Floats
from mrtools.stream.column import divide, offsets_of

PASSES = MODEL_ONE_COUNTS, HMM_COUNTS, HMM_COUNTS  # a third HMM pass costs time and gains nothing on average
_CELLS_PER_TASK = 1 << 19


def train(corpus: AlignmentCorpus, threads: int, progress: Progress = no_progress) -> tuple[Table, Floats]:
    """The pair counts and both directions' jumps.

    Tasks depend on the corpus alone and are summed in order, so the result is the same for any number of threads.
    """
    table, jumps = count_cooccurrences(corpus, threads, progress), first_jumps()
    tasks = _divide(corpus)
    for number, goal in enumerate(PASSES, 1):
        work = partial(_expect, corpus, Lexicon.of(corpus.vocabulary, table), lay_out(jumps), goal)
        counts, jump_counts = np.zeros(len(table.counts)), np.zeros(jumps.shape)
        for found in progress(ordered_map(work, tasks, threads), f"pass {number} of {len(PASSES)}", len(tasks)):
            _add_counts(found, counts)
            jump_counts[:, : found.jump_counts.shape[1]] += found.jump_counts
        table.counts[:] = counts
        table = table.select(counts > 0)
        if goal == HMM_COUNTS:
            jumps = estimate_jumps(jump_counts)
    return table, jumps


def _divide(corpus: AlignmentCorpus) -> list[tuple[int, int]]:
    lengths = np.diff(corpus.offsets)
    cells = offsets_of(lengths[: len(corpus)] * lengths[len(corpus) :])
    return divide(cells, _CELLS_PER_TASK)


def _expect(
    corpus: AlignmentCorpus, lexicon: Lexicon, jumps: tuple[Transitions, Transitions], goal: int, task: tuple[int, int]
) -> ExpectedCounts:
    return infer(lexicon, jumps, *corpus.pairs(*task), goal)


@kernel
def _add_counts(found: ExpectedCounts, counts: NDArray[np.float64]) -> None:
    for i in range(len(found.places)):
        counts[found.places[i]] += found.values[i]
