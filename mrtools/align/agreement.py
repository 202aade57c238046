"""Both directions on the same pairs: the counts that they agree on, or their links."""

from typing import NamedTuple

import numpy as np

from mrtools.align.corpus import Side
from mrtools.align.hmm import Lattice, forward_backward, make_lattice
from mrtools.align.lexicon import Lexicon, damp_crowded, find_pairs, model_one, to_odds, weigh_evidence
from mrtools.align.numbering import Ids
from mrtools.align.table import Floats
from mrtools.kernels import helper, kernel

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


def infer(lexicon: Lexicon, jumps: Floats, source: Side, target: Side, goal: int) -> Findings:
    n, m = np.diff(source.offsets), np.diff(target.offsets)
    lattice = make_lattice(int((n * m).max(initial=0)), int(np.maximum(n, m).max(initial=0)))
    most = n @ m + 1
    found = Findings(np.empty(most, np.int32), np.empty(most, np.float32), np.zeros_like(jumps))
    size = _infer(lexicon, jumps, source, target, goal, lattice, np.zeros(len(lexicon.scale), np.int32), found)
    return Findings(found.places[:size], found.values[:size], found.jump_counts)


@kernel
def _infer(
    lexicon: Lexicon, jumps: Floats, source: Side, target: Side, goal: int, lattice: Lattice, place: Ids, found: Findings
) -> int:
    size, first_cell = 0, 0
    for pair in range(len(source.offsets) - 1):
        x, y = slice(source.offsets[pair], source.offsets[pair + 1]), slice(target.offsets[pair], target.offsets[pair + 1])
        e, f = source.words[x], target.words[y]
        n, m = len(e), len(f)
        row, pairs, turned = np.empty(max(n, m) + 1, np.int32), np.empty((n, m), np.int32), np.zeros((m, n), np.int32)
        find_pairs(lexicon.table, f, e, place, row, turned)
        _transpose(turned, pairs)
        find_pairs(lexicon.table, e, f, place, row, pairs)

        source_odds, source_posteriors = np.empty((n, m), np.float32), np.empty((n, m), np.float32)
        target_odds, target_posteriors = np.empty((m, n), np.float32), np.empty((m, n), np.float32)
        weigh_evidence(lexicon.table.counts, pairs, source.bigrams[x], target.bigrams[y], source_odds)
        _transpose(source_odds, target_odds)
        _explain(lexicon, jumps[0], e, f, goal, source_odds, lattice, source_posteriors, found.jump_counts[0])
        _explain(lexicon, jumps[1], f, e, goal, target_odds, lattice, target_posteriors, found.jump_counts[1])
        _transpose(target_posteriors, source_odds)

        if goal == LINKS:
            size = _put_links(source_posteriors, source_odds, first_cell, found.places, size)
        else:
            size = _put_counts(source_posteriors, source_odds, pairs, goal, found, size)
        first_cell += n * m
    return size


@helper
def _transpose(matrix: Floats | Ids, out: Floats | Ids) -> None:
    for i in range(len(out)):
        for j in range(len(matrix)):
            out[i, j] = matrix[j, i]


@helper
def _explain(
    lexicon: Lexicon, jumps: Floats, words: Ids, given: Ids, goal: int, odds: Floats, lattice: Lattice,
    posteriors: Floats, jump_counts: Floats,
) -> None:
    """One direction: from the evidence in `odds`, the posterior that `words[j]` comes from `given[i]`."""
    room = lattice.reached[: len(given)]
    to_odds(lexicon, words, given, odds, room)
    model_one(lexicon, words, odds, posteriors)
    damp_crowded(odds, posteriors, room)
    if goal == MODEL_ONE_COUNTS:
        model_one(lexicon, words, odds, posteriors)
    else:
        forward_backward(lexicon, jumps, words, odds, lattice, posteriors, jump_counts)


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
def _put_links(one: Floats, other: Floats, first_cell: int, cells: Ids, size: int) -> int:
    n, m = one.shape
    for i in range(n):
        for j in range(m):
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
