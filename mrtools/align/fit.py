"""How well the two sides of a pair translate each other: the `mr:fit` tag (docs/aligner.md)."""

import numpy as np
from numpy.typing import NDArray

from mrtools.align import hmm
from mrtools.align.agreement import POSTERIORS, Room, infer, transpose
from mrtools.align.corpus import Side
from mrtools.align.jumps import Transitions
from mrtools.align.lexicon import Lexicon, to_odds, weigh_evidence
from mrtools.align.numbering import Ids
from mrtools.align.table import find_pairs
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import Floats, clear, matrix, padded
from mrtools.stream.column import Ints

NULL_FACTOR = 3  # real translations leave more words unexplained than the aligner assumes
FEWEST_COUNTS = 5  # a word's counts are divided by at least this, or an unknown word would explain any other
HALF_WEIGHT = 10  # a word that was seen this often has half its weight
PRIOR_WEIGHT = 6.0  # of a word that fits, added to each side: a few rare words are no proof of a bad pair


class FitModel:
    def __init__(self, lexicon: Lexicon, jumps: tuple[Transitions, Transitions], occurrences: Ints) -> None:
        self._lexicon, self._jumps = lexicon, jumps
        scale = lexicon.scale.clip(max=1 / FEWEST_COUNTS)
        self._judge = lexicon._replace(scale=scale, null_odds=NULL_FACTOR * lexicon.null_odds)
        seen = np.append(occurrences, 1)
        self._weights = (np.log1p(lexicon.rarity) * seen / (seen + HALF_WEIGHT)).astype(np.float32)

    def score(self, source: Side, target: Side) -> NDArray[np.float64]:
        """From 0 to 1 for each pair."""
        posteriors = infer(self._lexicon, self._jumps, source, target, POSTERIORS).values
        room, fits = Room.make(self._lexicon, source, target), np.empty(len(source.offsets) - 1)
        no_jump_counts = np.empty((0, 0), np.float32)
        _score(self._judge, self._jumps, self._weights, source, target, posteriors, room, no_jump_counts, fits)
        return fits


@kernel
def _score(
    lexicon: Lexicon,
    jumps: tuple[Transitions, Transitions],
    weights: Floats,
    source: Side,
    target: Side,
    posteriors: Floats,
    room: Room,
    jump_counts: Floats,
    fits: NDArray[np.float64],
) -> None:
    first_cell = 0
    for pair in range(len(fits)):
        x = slice(source.offsets[pair], source.offsets[pair + 1])
        y = slice(target.offsets[pair], target.offsets[pair + 1])
        e, f = source.words[x], target.words[y]
        n, m = len(e), len(f)
        pairs, counts = matrix(room.pairs, n, m), room.target_posteriors[: n * m]
        odds = matrix(room.source_odds, n, padded(m)), matrix(room.target_odds, m, padded(n))
        find_pairs(lexicon.table, e, f, room.search, pairs)
        _leave_out(lexicon.table.counts, posteriors[first_cell:], room, pairs, counts)
        for j, bigrams in enumerate(target.bigrams[y]):
            room.bigrams[j] = bigrams
        weigh_evidence(counts, pairs, source.bigrams[x], room.bigrams, odds[0])
        transpose(odds[0], odds[1])
        total = 0.0
        for side, (words, given) in enumerate(((e, f), (f, e))):
            width = odds[side].shape[1]
            to_odds(lexicon, words, given, odds[side], room.scale[:width])
            unused = matrix(room.source_posteriors, len(words), width)
            hmm.forward_backward(lexicon, jumps[side], words, len(given), odds[side], room.trellis, unused, jump_counts)
            total += _surprise(words, weights, room.trellis.scales)
        fits[pair] = np.exp(-total / 2)
        first_cell += n * m


@helper
def _leave_out(table_counts: Floats, posteriors: Floats, room: Room, pairs: Ids, counts: Floats) -> None:
    """Point `pairs` to `counts`, which lack what this line added in training: it may not vouch for itself."""
    n, m = pairs.shape
    clear(counts)
    for i in range(n):
        for j in range(m):
            cell = (room.search.source_columns[i] - 1) * m + room.search.target_columns[j] - 1  # shared by equal words
            counts[cell] -= posteriors[i * m + j]
            if cell == i * m + j:  # the last of them
                counts[cell] = max(counts[cell] + table_counts[pairs[i, j] - 1], 0) if pairs[i, j] else 0
            pairs[i, j] = cell + 1


@helper
def _surprise(words: Ids, weights: Floats, inverse_odds: Floats) -> float:
    """The weighted mean of -log odds. Odds count up to 1, so that one shared term cannot make up for the rest."""
    total, weight = 0.0, PRIOR_WEIGHT
    for j, word in enumerate(words):
        total += weights[word] * max(np.log(inverse_odds[j]), 0)
        weight += weights[word]
    return total / weight
