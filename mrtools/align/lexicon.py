"""From counts of word pairs to the odds that a word of one sentence gives a word of the other.

Odds are p(word | given) / p(word). Dividing by p(word) changes no posterior, and lets both directions share a count.
"""

from typing import NamedTuple

import numpy as np

from mrtools.align.corpus import WordIndex
from mrtools.align.jumps import CLASSES
from mrtools.align.numbering import Ids
from mrtools.align.table import Table
from mrtools.align.word_hashes import Keys, bigram_similarity
from mrtools.runtime.kernels import helper
from mrtools.runtime.simd import LANES, Floats, add_up, load, store, zeros

SMOOTHING = np.float32(1)  # pseudo-counts that a word spreads over the other side's words by their frequency
DISCOUNT = np.float32(0.3)  # shrinks small counts, which are mostly a sentence vouching for itself
SPELLING = np.float32(0.3)  # the pseudo-count for equal spellings
UNLINKED_WEIGHT = 0.3  # how much an occurrence without a link counts against a word's pairs
CROWDING = np.float32(2)  # how much a word that is claimed already repels further claims
NULL = np.float32(0.1)  # the prior of having no link

_ONE = np.float32(1)
_USUAL_CROWDING = 1 + CROWDING / 2


class Lexicon(NamedTuple):
    table: Table
    rarity: Floats  # 1 / p(word)
    scale: Floats  # 1 / the word's smoothed total count
    null_odds: Floats
    classes: Ids

    @classmethod
    def of(cls, vocabulary: WordIndex, table: Table) -> "Lexicon":
        # An unknown word is taken for one that was seen once, on the source side, and not linked.
        occurrences, sides = np.append(vocabulary.occurrences, 1), np.append(vocabulary.sides, 0)
        linked = table.word_totals()
        unlinked = np.maximum(occurrences - linked, 0.05 * occurrences)
        tokens = np.bincount(sides[:-1], occurrences[:-1], 2).clip(min=1)
        usual = (np.bincount(sides[:-1], unlinked[:-1], 2).clip(min=0.05) / tokens)[sides]
        null_odds = (unlinked + usual) / (occurrences + 1) / usual
        scale = 1 / (linked + UNLINKED_WEIGHT * unlinked + SMOOTHING)
        rank = np.where(sides, np.cumsum(sides), np.cumsum(1 - sides)) - 1
        rank[-1], null_odds[-1] = CLASSES, 1
        rarity, scale, null_odds = np.array([tokens[sides] / occurrences, scale, null_odds], np.float32)
        return cls(table, rarity, scale, null_odds, rank.clip(max=CLASSES - 1).astype(np.int32))


@helper
def weigh_evidence(counts: Floats, pairs: Ids, source: Keys, target: Keys, evidence: Floats) -> None:
    """For each source and target position: the discounted count of the pair, plus that for a like spelling."""
    for i in range(len(source)):
        row, found = evidence[i], pairs[i]
        store(row, len(row) - LANES, zeros())
        for j in range(len(found)):  # no branch on `found`, which no processor predicts
            row[j] = counts[np.uint32(max(found[j] - 1, 0))] * np.float32(found[j] > 0) if len(counts) else 0
        bigrams = source[i]
        for j in range(len(row)):
            row[j] = row[j] * row[j] / (row[j] + DISCOUNT) + SPELLING * bigram_similarity(bigrams, target[j])


@helper
def to_odds(lexicon: Lexicon, words: Ids, given: Ids, odds: Floats, scale: Floats) -> None:
    """Turn the evidence for `words[j]` and `given[i]` in `odds[j, i]` into odds, and the padding into zeros."""
    for i in range(len(scale)):
        scale[i] = lexicon.scale[given[i]] if i < len(given) else 0
    for j in range(len(words)):
        for i in range(0, len(scale), LANES):
            store(odds[j], i, (load(odds[j], i) * lexicon.rarity[words[j]] + SMOOTHING) * load(scale, i))


@helper
def model_one(lexicon: Lexicon, words: Ids, n: int, odds: Floats, posteriors: Floats) -> None:
    """Posteriors that ignore word order: a prior for the diagonal raises the error rate."""
    null_weight = np.float32(n) * NULL / (_ONE - NULL)
    for j in range(len(words)):
        sums = zeros()
        for i in range(0, odds.shape[1], LANES):
            sums += load(odds[j], i)
        share = _ONE / (add_up(sums) + null_weight * lexicon.null_odds[words[j]])
        for i in range(0, odds.shape[1], LANES):
            store(posteriors[j], i, load(odds[j], i) * share)


@helper
def damp_crowded(odds: Floats, posteriors: Floats) -> None:
    """Lower the odds of a given word as far as other words claim it: a cheap stand-in for fertility."""
    for i in range(0, odds.shape[1], LANES):
        claims = zeros()
        for j in range(len(odds)):
            claims += load(posteriors[j], i)
        for j in range(len(odds)):
            crowding = _ONE + CROWDING * (claims - load(posteriors[j], i))
            store(odds[j], i, load(odds[j], i) * _USUAL_CROWDING / crowding)
