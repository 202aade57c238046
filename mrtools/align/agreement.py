"""Both directions on the same pairs: the counts that they agree on, or their links."""

from typing import NamedTuple

import numpy as np

from mrtools.align.corpus import Side
from mrtools.align.hmm import forward_backward
from mrtools.align.jumps import JUMPS_SHAPE, Transitions
from mrtools.align.lanes import Floats, padded
from mrtools.align.lexicon import Lexicon, damp_crowded, find_pairs, model_one, to_odds, weigh_evidence
from mrtools.align.numbering import Ids
from mrtools.kernels import allocating_helper, helper, kernel

import os
MEAN_SHARE = np.float32(0.25)  # a count is the product of the two posteriors, mixed with this much of their mean
MIN_COUNT = np.float32(os.environ.get("MINC", 0.001))
THRESHOLD = np.float32(os.environ.get("TH", 0.55))  # for a link's mean posterior, after its best neighbour has raised it
NEIGHBOUR_BONUS = np.float32(0.8)

MODEL_ONE_COUNTS, HMM_COUNTS, LINKS = range(3)
_HALF, _ONE = np.float32(0.5), np.float32(1)


class Findings(NamedTuple):
    """Counts have a place in the table and a value. Links have the number of a cell, counted through all pairs."""

    places: Ids
    values: Floats
    jump_counts: Floats


def infer(lexicon: Lexicon, jumps: tuple[Transitions, Transitions], source: Side, target: Side, goal: int) -> Findings:
    most = np.diff(source.offsets) @ np.diff(target.offsets) + 1
    directions, rows, columns = JUMPS_SHAPE
    jump_counts = np.zeros((directions, rows * (goal == HMM_COUNTS), columns), np.float32)
    found = Findings(np.empty(most, np.int32), np.empty(most, np.float32), jump_counts)
    size = _infer(lexicon, jumps, source, target, goal, np.zeros(len(lexicon.scale), np.int32), found)
    return Findings(found.places[:size], found.values[:size], jump_counts)


@kernel
def _infer(
    lexicon: Lexicon, jumps: tuple[Transitions, Transitions], source: Side, target: Side, goal: int, place: Ids, found: Findings
) -> int:
    size, first_cell = 0, 0
    for pair in range(len(source.offsets) - 1):
        x, y = slice(source.offsets[pair], source.offsets[pair + 1]), slice(target.offsets[pair], target.offsets[pair + 1])
        e, f = source.words[x], target.words[y]
        n, m = len(e), len(f)
        pairs = find_pairs(lexicon.table, e, f, place)
        source_odds, target_odds = np.zeros((n, padded(m)), np.float32), np.zeros((m, padded(n)), np.float32)
        bigrams = np.zeros(padded(m), np.uint64)
        for j in range(m):
            bigrams[j] = target.bigrams[y.start + j]
        weigh_evidence(lexicon.table.counts, pairs, source.bigrams[x], bigrams, source_odds)
        _transpose(source_odds, target_odds)
        one = _explain(lexicon, jumps[0], e, f, goal, source_odds, found.jump_counts[0])
        other = _explain(lexicon, jumps[1], f, e, goal, target_odds, found.jump_counts[1])
        _transpose(other, source_odds)
        if goal == LINKS:
            size = _put_links(one, source_odds, m, first_cell, found.places, size)
        else:
            size = _put_counts(one, source_odds, pairs, goal, found, size)
        first_cell += n * m
    return size


@helper
def _transpose(matrix: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(matrix)):
            out[i, j] = matrix[j, i]


@allocating_helper
def _explain(
    lexicon: Lexicon, jumps: Transitions, words: Ids, given: Ids, goal: int, odds: Floats, jump_counts: Floats
) -> Floats:
    """One direction: from the evidence in `odds`, the posterior that `words[j]` comes from `given[i]`."""
    posteriors, room = np.empty(odds.shape, np.float32), np.empty(odds.shape[1], np.float32)
    to_odds(lexicon, words, given, odds, room)
    model_one(lexicon, words, len(given), odds, posteriors)
    damp_crowded(odds, posteriors)
    if goal == MODEL_ONE_COUNTS:
        model_one(lexicon, words, len(given), odds, posteriors)
    else:
        forward_backward(lexicon, jumps, words, len(given), odds, posteriors, jump_counts)
    return posteriors


@helper
def _put_counts(one: Floats, other: Floats, pairs: Ids, goal: int, found: Findings, size: int) -> int:
    mean_share = MEAN_SHARE if goal == HMM_COUNTS else np.float32(0)
    least = MIN_COUNT * np.float32(3 if goal == HMM_COUNTS else 0.3)
    at = np.uint64(size)
    for i in range(len(pairs)):
        for j in range(pairs.shape[1]):
            count = (_ONE - mean_share) * (one[i, j] * other[i, j]) + mean_share * _HALF * (one[i, j] + other[i, j])
            found.places[at], found.values[at] = pairs[i, j] - 1, count
            at += np.uint64((count >= least) & (pairs[i, j] > 0))
    return np.int64(at)


@helper
def _put_links(one: Floats, other: Floats, m: int, first_cell: int, cells: Ids, size: int) -> int:
    n = len(one)
    for i in range(n):
        for j in range(one.shape[1]):
            one[i, j] = _HALF * (one[i, j] + other[i, j])
    for i in range(n):
        for j in range(m):
            if one[i, j] * (_ONE + NEIGHBOUR_BONUS) > THRESHOLD:
                best = np.float32(0)
                for a, b in (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1):
                    if 0 <= a < n and 0 <= b < m:
                        best = max(best, one[a, b])
                if one[i, j] * (_ONE + NEIGHBOUR_BONUS * best) > THRESHOLD:
                    cells[size] = first_cell + i * m + j
                    size += 1
    return size
