"""Expectation maximisation: co-occurrence, one pass of Model 1, then one of the HMMs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mrtools.align.agreement import HMM_COUNTS, MODEL_ONE_COUNTS, ExpectedCounts, infer
from mrtools.align.cooccurrence import count_cooccurrences
from mrtools.align.corpus import AlignmentCorpus
from mrtools.align.jumps import Transitions, estimate_jumps, first_jumps, lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.align.numbering import Ids
from mrtools.align.table import Table
from mrtools.runtime.kernels import kernel
from mrtools.runtime.notices import Progress, no_progress
from mrtools.runtime.parallel import ordered_map
from mrtools.runtime.simd import Floats
from mrtools.stream.column import Ints, divide, offsets_of

PASSES = MODEL_ONE_COUNTS, HMM_COUNTS
STAGES = 4  # of a pass. With an update after each, one pass of the HMMs does as well as two plain ones.
INERTIA = 5  # the occurrences of a word that its counts from the pass before are worth
_FEWEST_TASKS, _CELLS_PER_TASK = 8 * STAGES, 1 << 19


def train(corpus: AlignmentCorpus, threads: int, progress: Progress = no_progress) -> tuple[Table, Floats]:
    """The pair counts and both directions' jumps.

    Tasks depend on the corpus alone and are summed in order, so the result is the same for any number of threads.
    """
    table, jumps = count_cooccurrences(corpus, threads, progress), first_jumps()
    tasks = _divide(corpus)
    for number, goal in enumerate(PASSES, 1):
        steps = _improve(corpus, table, jumps, goal, tasks, threads)
        for _ in progress(steps, f"pass {number} of {len(PASSES)}", len(tasks)):
            pass
        table = table.select(table.counts > 0)
    return table, jumps


def _improve(
    corpus: AlignmentCorpus, table: Table, jumps: Floats, goal: int, tasks: list[tuple[int, int]], threads: int
) -> Iterator[None]:
    """One pass, which updates the counts and the jumps in place. It yields after each task."""
    occurrences, before = corpus.vocabulary.occurrences, table.counts.copy()
    counts, jump_counts, seen = np.zeros(len(before)), np.zeros(jumps.shape), np.zeros_like(occurrences)
    for stage in range(min(STAGES, len(tasks))):
        work = partial(_expect, corpus, Lexicon.of(corpus.vocabulary, table), lay_out(jumps), goal)
        for found, words in ordered_map(work, tasks[stage::STAGES], threads):
            _add_counts(found, words, counts, seen)
            jump_counts[:, : found.jump_counts.shape[1]] += found.jump_counts
            yield
        _extrapolate(counts, before, seen, occurrences, table)
        if goal == HMM_COUNTS:
            jumps[:] = estimate_jumps(jump_counts)


def _divide(corpus: AlignmentCorpus) -> list[tuple[int, int]]:
    lengths = np.diff(corpus.offsets)
    cells = offsets_of(lengths[: len(corpus)] * lengths[len(corpus) :])
    return divide(cells, min(_CELLS_PER_TASK, cells[-1] // _FEWEST_TASKS + 1))


def _expect(
    corpus: AlignmentCorpus, lexicon: Lexicon, jumps: tuple[Transitions, Transitions], goal: int, task: tuple[int, int]
) -> tuple[ExpectedCounts, Ids]:
    sides = corpus.pairs(*task)
    return infer(lexicon, jumps, *sides, goal), np.concatenate([side.words for side in sides])


@kernel
def _add_counts(found: ExpectedCounts, words: Ids, counts: NDArray[np.float64], seen: Ints) -> None:
    for i in range(len(found.places)):
        counts[found.places[i]] += found.values[i]
    for word in words:
        seen[word] += 1


@kernel
def _extrapolate(counts: NDArray[np.float64], before: Floats, seen: Ints, occurrences: Ints, table: Table) -> None:
    """The counts so far, and a guess of those that the rarer word's other occurrences will add."""
    for word in range(len(seen)):
        rest, inertia = (occurrences[word] - seen[word]) / (seen[word] + INERTIA), INERTIA / occurrences[word]
        row = slice(table.offsets[word], table.offsets[word + 1])
        own, earlier, guess = counts[row], before[row], table.counts[row]
        for k in range(len(own)):
            guess[k] = own[k] + rest * (own[k] + inertia * earlier[k])
