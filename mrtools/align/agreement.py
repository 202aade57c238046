"""Both directions on the same pairs: the counts that they agree on, or their links."""

from typing import NamedTuple

import numpy as np

from mrtools.align import hmm
from mrtools.align.classifier import FEATURES, NO_CLASSIFIER, Classifier, Desk, Grids, classify, put_features
from mrtools.align.corpus import Side
from mrtools.align.jumps import JUMPS_SHAPE, Transitions
from mrtools.align.lexicon import Lexicon, damp_crowded, model_one, to_odds, weigh_evidence
from mrtools.align.linking import put_links
from mrtools.align.numbering import Ids
from mrtools.align.table import Search, find_pairs
from mrtools.align.word_hashes import Keys
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import LANES, Floats, above, aligned, load, lowest, matrix, padded, store, zeros

MEAN_SHARE = np.float32(0.25)  # an HMM count is the product of the two posteriors, mixed with this much of their mean
MIN_PRODUCT, MIN_MIXED = np.float32(0.0003), np.float32(0.003)  # a pair that never counts this much leaves the table
THRESHOLD = np.float32(0.55)  # without a classifier: for a mean posterior, after its best neighbour has raised it
NEIGHBOUR_BONUS = np.float32(0.8)

MODEL_ONE_COUNTS, HMM_COUNTS, LINKS, POSTERIORS, CANDIDATES = range(5)
_HALF, _ONE = np.float32(0.5), np.float32(1)


class ExpectedCounts(NamedTuple):
    """Counts have a place in the table and a value. Links have the number of a cell, counted through all pairs.

    Posteriors are a value for every cell. Candidates are cells too, with the features of both sides as their values.
    """

    places: Ids
    values: Floats
    jump_counts: Floats


class Room(NamedTuple):
    """Flat arrays that will do for the largest of some pairs."""

    search: Search
    trellis: hmm.Trellis
    desk: Desk
    pairs: Ids
    bigrams: Keys
    scale: Floats
    source_odds: Floats
    target_odds: Floats
    source_posteriors: Floats
    target_posteriors: Floats

    @classmethod
    def make(cls, lexicon: Lexicon, source: Side, target: Side) -> "Room":
        n, m = np.diff(source.offsets), np.diff(target.offsets)
        longest, cells = int(np.maximum(n, m).max(initial=0)), int(((n + LANES) * (m + LANES)).max(initial=0))
        return cls(
            Search.make(len(lexicon.scale), longest, cells),
            hmm.make_room(longest, cells),
            Desk.make(longest, cells),
            np.empty(cells, np.int32),
            np.ones(longest + LANES, np.uint64),
            *(aligned(cells) for _ in range(5)),
        )


def infer(
    lexicon: Lexicon,
    jumps: tuple[Transitions, Transitions],
    source: Side,
    target: Side,
    goal: int,
    classifier: Classifier = NO_CLASSIFIER,
) -> ExpectedCounts:
    n, m = np.diff(source.offsets), np.diff(target.offsets)
    directions, rows, columns = JUMPS_SHAPE
    jump_counts = np.zeros((directions, rows * (goal == HMM_COUNTS), columns), np.float32)
    cells, width = n @ m + 1, 2 * FEATURES if goal == CANDIDATES else 1
    found = ExpectedCounts(np.empty(cells, np.int32), np.empty(cells * width, np.float32), jump_counts)
    size = _infer(lexicon, jumps, classifier, source, target, goal, Room.make(lexicon, source, target), found)
    return ExpectedCounts(found.places[:size], found.values[: size * width], jump_counts)


@kernel
def _infer(
    lexicon: Lexicon,
    jumps: tuple[Transitions, Transitions],
    classifier: Classifier,
    source: Side,
    target: Side,
    goal: int,
    room: Room,
    found: ExpectedCounts,
) -> int:
    size, first_cell = 0, 0
    for pair in range(len(source.offsets) - 1):
        x = slice(source.offsets[pair], source.offsets[pair + 1])
        y = slice(target.offsets[pair], target.offsets[pair + 1])
        e, f = source.words[x], target.words[y]
        n, m = len(e), len(f)
        pairs = matrix(room.pairs, n, m)
        source_odds, one = matrix(room.source_odds, n, padded(m)), matrix(room.source_posteriors, n, padded(m))
        target_odds, other = matrix(room.target_odds, m, padded(n)), matrix(room.target_posteriors, m, padded(n))
        find_pairs(lexicon.table, e, f, room.search, pairs)
        for j, bigrams in enumerate(target.bigrams[y]):  # a copy, since it is read to the end of the padding
            room.bigrams[j] = bigrams
        weigh_evidence(lexicon.table.counts, pairs, source.bigrams[x], room.bigrams, source_odds)
        transpose(source_odds, target_odds)
        _explain(lexicon, jumps[0], e, f, goal, source_odds, room, one, found.jump_counts[0])
        _explain(lexicon, jumps[1], f, e, goal, target_odds, room, other, found.jump_counts[1])
        transpose(other, source_odds)
        if goal < LINKS:
            size = _put_counts(one, source_odds, pairs, goal, found, size)
        else:
            mean = source_odds
            _average(mean, one)
            sides = Side(e, source.bigrams[x], source.offsets), Side(f, target.bigrams[y], target.offsets)
            grids = Grids(sides[0], sides[1], mean, one, other, pairs, lexicon.table.counts)
            if goal == POSTERIORS:
                size = _put_cells(mean, m, found.values, size)
            elif goal == CANDIDATES:
                size = put_features(classifier.traits, grids, room.desk, first_cell, found.places, found.values, size)
            elif len(classifier.weights):
                size = classify(classifier, grids, room.desk, first_cell, found.places, size)
            else:
                size = put_links(mean, m, THRESHOLD, NEIGHBOUR_BONUS, first_cell, found.places, size)
        first_cell += n * m
    return size


@helper
def transpose(values: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row = out[i]
        store(row, len(row) - LANES, zeros())
        for j in range(len(values)):
            row[j] = values[j, i]


@helper
def _explain(
    lexicon: Lexicon,
    jumps: Transitions,
    words: Ids,
    given: Ids,
    goal: int,
    odds: Floats,
    room: Room,
    posteriors: Floats,
    jump_counts: Floats,
) -> None:
    """One direction: from the evidence in `odds`, the posterior that `words[j]` comes from `given[i]`."""
    to_odds(lexicon, words, given, odds, room.scale[: odds.shape[1]])
    model_one(lexicon, words, len(given), odds, posteriors)
    damp_crowded(odds, posteriors)
    if goal == MODEL_ONE_COUNTS:
        model_one(lexicon, words, len(given), odds, posteriors)
    else:
        hmm.forward_backward(lexicon, jumps, words, len(given), odds, room.trellis, posteriors, jump_counts)


@helper
def _put_counts(one: Floats, other: Floats, pairs: Ids, goal: int, found: ExpectedCounts, size: int) -> int:
    mean_share, least = (MEAN_SHARE, MIN_MIXED) if goal == HMM_COUNTS else (np.float32(0), MIN_PRODUCT)
    at = np.uint64(size)
    for i in range(len(pairs)):
        for first in range(0, pairs.shape[1], LANES):
            a, b = load(one[i], first), load(other[i], first)
            counts = (_ONE - mean_share) * (a * b) + mean_share * _HALF * (a + b)
            store(one[i], first, counts)
            lanes = above(counts, least)
            while lanes:
                j, lanes = np.uint64(first + lowest(lanes)), lanes & lanes - 1
                found.places[at], found.values[at] = pairs[i, j] - 1, one[i, j]
                at += np.uint64(pairs[i, j] > 0)
    return int(np.int64(at))


@helper
def _average(one: Floats, other: Floats) -> None:
    for i in range(len(one)):
        for j in range(0, one.shape[1], LANES):
            store(one[i], j, _HALF * (load(one[i], j) + load(other[i], j)))


@helper
def _put_cells(grid: Floats, m: int, values: Floats, size: int) -> int:
    for i in range(len(grid)):
        for j in range(m):
            values[size + i * m + j] = grid[i, j]
    return size + len(grid) * m
