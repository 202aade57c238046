"""Which cells of a pair are links, by a small network that sees the posteriors around a cell and how its words behave.

Posteriors alone miss what people link without a counterpart, such as the endings after a verb. The network sees no
word and no language, and treats both sides alike. bench/classifier.py fits its weights. Saved aligners hold the
weights, so a change to the features needs a new format version.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mrtools.align.corpus import Side, WordIndex
from mrtools.align.lexicon import Lexicon
from mrtools.align.numbering import Ids
from mrtools.align.word_hashes import bigram_similarity
from mrtools.runtime.kernels import helper
from mrtools.runtime.simd import (
    LANES,
    Floats,
    Lanes,
    above,
    add_up,
    aligned,
    clear,
    load,
    lowest,
    positive,
    store,
    zeros,
)
from mrtools.stream.column import Ints

FEWEST_PAIRS = 100  # fewer show too little of how words behave, and a threshold does better

TRAITS = 6  # of a word in the vocabulary
_FITTED_RANGE = -4.5, (1, 1.5, 2, 2, 2, 1)  # a larger corpus has more extreme traits than the network has seen
_SEEN = TRAITS + 1  # in a sentence, it also has the sum of its posteriors
WORD_FEATURES, CELL_FEATURES = 3 * _SEEN, 9  # the first are of a word and its two neighbours
FEATURES = WORD_FEATURES + CELL_FEATURES  # of each side
# A row for each feature of one side, then of the other; the hidden units' biases; their weights; the output's bias.
_BIASES, _OUTPUT, _OUTPUT_BIAS = range(2 * FEATURES, 2 * FEATURES + 3)
WEIGHTS_SHAPE = (_OUTPUT_BIAS + 1, LANES)

# The network judges the cells that are possible, and those beside a likely one whose own word is not yet taken.
_POSSIBLE, _LIKELY, _TAKEN = np.float32(0.04), np.float32(0.4), np.float32(0.6)
_ZERO, _ONE, _TWO = map(np.float32, range(3))


class Classifier(NamedTuple):
    traits: Floats  # [word, trait]
    weights: Floats  # empty if there is no classifier

    @classmethod
    def of(cls, vocabulary: WordIndex, lexicon: Lexicon, weights: Floats) -> "Classifier":
        occurrences, sides = np.append(vocabulary.occurrences, 1), np.append(vocabulary.sides, 0)
        opens, closes, marks = np.pad(vocabulary.places, ((0, 1), (0, 0))).T

        def liking(counts: Ints) -> Floats:
            usual = np.bincount(sides[:-1], counts[:-1], 2) / np.bincount(sides[:-1], occurrences[:-1], 2).clip(min=1)
            logs: Floats = np.log((counts + 1) / (occurrences * usual[sides] + 1)) / 2
            return logs

        rarity, nulls = np.log([lexicon.rarity, lexicon.null_odds], dtype=np.float64)
        traits = 1 / occurrences, rarity / 5 - 1.5, nulls, liking(opens), liking(closes), marks / occurrences
        return cls(np.stack(traits, axis=1).clip(*_FITTED_RANGE).astype(np.float32), weights)


NO_CLASSIFIER = Classifier(np.empty((0, TRAITS), np.float32), np.empty((0, LANES), np.float32))


def weights_for(pairs: int) -> Floats | None:
    """For an aligner that has learnt from so many pairs."""
    return np.loadtxt(Path(__file__).with_name("classifier.txt"), np.float32) if pairs >= FEWEST_PAIRS else None


class Desk(NamedTuple):
    """Room for the work on one pair. The first index is the side."""

    totals: Floats  # [side, word]: the sum of its posteriors
    seen: Floats  # [side, (1 + word) * _SEEN + feature], between the zeros of two absent words
    hidden: Floats  # [side, (2 * word + role) * LANES + unit]
    cell: Floats  # [side, feature]
    candidates: Ids

    @classmethod
    def make(cls, longest: int, cells: int) -> "Desk":
        sizes = longest, (longest + 2) * _SEEN, 2 * longest * LANES, CELL_FEATURES
        totals, seen, hidden, cell = (aligned(2 * size)[: 2 * size].reshape(2, size) for size in sizes)
        return cls(totals, seen, hidden, cell, np.empty(cells, np.int32))


class Grids(NamedTuple):
    """One pair. The rows of the posteriors are padded."""

    source: Side
    target: Side
    mean: Floats  # [source, target]
    of_source: Floats  # the same, by the model that explains the source
    of_target: Floats  # [target, source]
    pairs: Ids
    counts: Floats


@helper
def classify(classifier: Classifier, grids: Grids, desk: Desk, first: int, cells: Ids, size: int) -> int:
    """Append the cells that are links, numbered from `first`."""
    weights, (n, m) = classifier.weights, grids.pairs.shape
    count = _survey(classifier.traits, grids, desk)
    for side in range(2):
        for word in range(m if side else n):
            for role in range(2):
                units = _weigh(desk.seen[side, word * _SEEN :], WORD_FEATURES, weights[role * FEATURES :])
                store(desk.hidden[side], (2 * word + role) * LANES, units)
    for cell in desk.candidates[:count]:
        i, j = cell >> 16, cell & 0xFFFF
        _describe(classifier.traits, grids, desk, i, j)
        units = _units(weights, desk, 0, i, j) + _units(weights, desk, 1, j, i)
        cells[size] = first + i * m + j
        size += add_up(units * load(weights[_OUTPUT], 0) + load(weights[_OUTPUT_BIAS], 0)) > 0
    return size


@helper
def put_features(traits: Floats, grids: Grids, desk: Desk, first: int, cells: Ids, rows: Floats, size: int) -> int:
    """Append the cells that `classify` would judge, and the features of each side of them, for fitting."""
    for cell in desk.candidates[: _survey(traits, grids, desk)]:
        i, j = cell >> 16, cell & 0xFFFF
        _describe(traits, grids, desk, i, j)
        for side in range(2):
            row, start = rows[(2 * size + side) * FEATURES :], (j if side else i) * _SEEN
            for k in range(FEATURES):
                row[k] = desk.seen[side, start + k] if k < WORD_FEATURES else desk.cell[side, k - WORD_FEATURES]
        cells[size] = first + i * grids.pairs.shape[1] + j
        size += 1
    return size


@helper
def _weigh(features: Floats, count: int, weights: Floats) -> Lanes:
    """Of the first `count` features, a multiple of 3. Three sums, so that an addition need not wait."""
    first = second = third = zeros()
    for k in range(0, count, 3):
        first += features[k] * load(weights[k], 0)
        second += features[k + 1] * load(weights[k + 1], 0)
        third += features[k + 2] * load(weights[k + 2], 0)
    return first + second + third


@helper
def _units(weights: Floats, desk: Desk, side: int, word: int, other: int) -> Lanes:
    """The hidden layer, with `side` in the first role."""
    words = load(desk.hidden[side], 2 * word * LANES) + load(desk.hidden[1 - side], (2 * other + 1) * LANES)
    own = _weigh(desk.cell[side], CELL_FEATURES, weights[WORD_FEATURES:])
    others = _weigh(desk.cell[1 - side], CELL_FEATURES, weights[FEATURES + WORD_FEATURES :])
    return positive(words + load(weights[_BIASES], 0) + (own + others))


@helper
def _survey(traits: Floats, grids: Grids, desk: Desk) -> int:
    """Describe the words, and list the candidates as `i << 16 | j`. Returns their number."""
    mean, totals, candidates, (n, m) = grids.mean, desk.totals, desk.candidates, grids.pairs.shape
    clear(totals[0, :n])
    clear(totals[1, :m])
    count = 0
    for i in range(n):
        for j in range(0, m, LANES):
            lanes = above(load(mean[i], j), _POSSIBLE)
            while lanes:
                candidates[count] = i << 16 | j + lowest(lanes)
                count, lanes = count + 1, lanes & lanes - 1
    for cell in candidates[:count]:
        i, j = cell >> 16, cell & 0xFFFF
        totals[0, i] += mean[i, j]
        totals[1, j] += mean[i, j]
    _see(traits, grids.source.words, totals[0], desk.seen[0])
    _see(traits, grids.target.words, totals[1], desk.seen[1])
    for cell in candidates[:count]:
        i, j = cell >> 16, cell & 0xFFFF
        if mean[i, j] > _LIKELY:
            for down, right in (1, 0), (0, 1):
                count = _add_run(grids, desk, i, j, down, right, 3, count)
                count = _add_run(grids, desk, i, j, -down, -right, 1, count)
    for cell in candidates[:count]:
        mean[cell >> 16, cell & 0xFFFF] = abs(mean[cell >> 16, cell & 0xFFFF])
    return count


@helper
def _add_run(grids: Grids, desk: Desk, i: int, j: int, down: int, right: int, most: int, count: int) -> int:
    """List up to `most` cells in one direction, while their words are free. A minus sign marks those listed here."""
    n, m = grids.pairs.shape
    for _ in range(most):
        i, j = i + down, j + right
        if not (0 <= i < n and 0 <= j < m) or (desk.totals[0, i] if down else desk.totals[1, j]) > _TAKEN:
            break
        if grids.mean[i, j] <= _POSSIBLE and not np.signbit(grids.mean[i, j]):
            grids.mean[i, j], desk.candidates[count] = -grids.mean[i, j], i << 16 | j
            count += 1
    return count


@helper
def _see(traits: Floats, words: Ids, totals: Floats, seen: Floats) -> None:
    for k in range(_SEEN):
        seen[k] = seen[(len(words) + 1) * _SEEN + k] = 0
    for at, word in enumerate(words):
        own = seen[(at + 1) * _SEEN :]
        for k in range(TRAITS):
            own[k] = traits[word, k]
        own[TRAITS] = min(totals[at], _TWO)


@helper
def _describe(traits: Floats, grids: Grids, desk: Desk, i: int, j: int) -> None:
    mean, pair = grids.mean[i, j], grids.pairs[i, j]
    elsewhere = max(grids.counts[pair - 1] - mean, _ZERO) if pair else _ZERO  # the pair's count in other lines
    diagonal = _at(grids, i - 1, j - 1) + _at(grids, i + 1, j + 1)
    crossing = _at(grids, i - 1, j + 1) + _at(grids, i + 1, j - 1)
    spelling = bigram_similarity(grids.source.bigrams[i], grids.target.bigrams[j])
    for side in range(2):
        features, totals, down, right = desk.cell[side], desk.totals[side], 1 - side, side
        at, word = (j, grids.target.words[j]) if side else (i, grids.source.words[i])
        own = grids.of_target[j, i] if side else grids.of_source[i, j]
        features[0], features[1], features[2] = own, np.sqrt(own), np.sqrt(elsewhere * traits[word, 0])
        features[3], features[4] = _at(grids, i - down, j - right), _at(grids, i + down, j + right)
        # A link two or three words back, as far as the words between are free.
        further = _at(grids, i - 3 * down, j - 3 * right) * _free(totals, at - 2)
        features[5] = max(_at(grids, i - 2 * down, j - 2 * right), further) * _free(totals, at - 1)
        features[6], features[7], features[8] = diagonal, crossing, spelling


@helper
def _at(grids: Grids, i: int, j: int) -> np.float32:
    n, m = grids.pairs.shape
    posterior: np.float32 = grids.mean[np.uint64(i), np.uint64(j)] if 0 <= i < n and 0 <= j < m else _ZERO
    return posterior


@helper
def _free(totals: Floats, word: int) -> np.float32:
    share: np.float32 = max(_ONE - totals[max(word, 0)], _ZERO)
    return share
