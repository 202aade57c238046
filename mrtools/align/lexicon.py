"""From counts of word pairs to the odds that a word of one sentence gives a word of the other.

Odds are p(word | given) / p(word). Dividing by p(word) changes no posterior, and lets both directions share a count.
"""

from typing import NamedTuple

import numpy as np

from mrtools.align.corpus import Vocabulary
from mrtools.align.numbering import Ids
from mrtools.align.spelling import Keys, likeness
from mrtools.align.table import Floats, Table
from mrtools.kernels import helper

SMOOTHING = np.float32(1)  # pseudo-counts that a word spreads over the other side's words by their frequency
DISCOUNT = np.float32(0.3)  # shrinks small counts, which are mostly a sentence vouching for itself
SPELLING = np.float32(0.3)  # the pseudo-count for equal spellings
UNLINKED_WEIGHT = 0.3  # how much an occurrence without a link counts against a word's pairs
CROWDING = np.float32(2)  # how much a word that is claimed already repels further claims
NULL = np.float32(0.1)  # the prior of having no link
CLASSES = 256  # the most frequent words of a side have jumps of their own; the rest share the last class

_ZERO, _ONE = np.float32(0), np.float32(1)


class Lexicon(NamedTuple):
    table: Table
    rarity: Floats  # 1 / p(word)
    scale: Floats  # 1 / the word's smoothed total count
    null_odds: Floats
    classes: Ids

    @classmethod
    def of(cls, vocabulary: Vocabulary, table: Table) -> "Lexicon":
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
def find_pairs(table: Table, words: Ids, others: Ids, place: Ids, row: Ids, pairs: Ids) -> None:
    """Where the row of `words[i]` has `others[j]`, set `pairs[i, j]` to 1 + the pair's place in the table.

    `place`, by word, is all zeros before and after.
    """
    for j in range(len(others)):
        place[others[j]] = j + 1
    for i in range(len(words)):
        for j in range(len(others) + 1):
            row[j] = 0
        first = table.offsets[words[i]]
        partners = table.partners[first : table.offsets[words[i] + 1]]
        for k in range(len(partners)):  # no branch: absent partners all land on row[0]
            row[np.uint32(place[np.uint32(partners[k])])] = first + k + 1
        found = pairs[i]
        for j in range(len(others)):
            found[j] = max(found[j], row[np.uint32(place[np.uint32(others[j])])])
    for word in others:
        place[word] = 0


@helper
def weigh_evidence(counts: Floats, pairs: Ids, source: Keys, target: Keys, evidence: Floats) -> None:
    """For each source and target position: the discounted count of the pair, plus that for a like spelling."""
    for i in range(len(source)):
        row, found = evidence[i], pairs[i]
        for j in range(len(target)):
            row[j] = counts[np.uint32(found[j] - 1)] if found[j] else _ZERO
        for j in range(len(target)):
            row[j] = row[j] * row[j] / (row[j] + DISCOUNT) + SPELLING * likeness(source[i], target[j])


@helper
def to_odds(lexicon: Lexicon, words: Ids, given: Ids, odds: Floats, scale: Floats) -> None:
    """Turn the evidence for `words[j]` and `given[i]` in `odds[j, i]` into odds."""
    for i in range(len(given)):
        scale[i] = lexicon.scale[given[i]]
    for j in range(len(words)):
        row, rarity = odds[j], lexicon.rarity[words[j]]
        for i in range(len(row)):
            row[i] = (row[i] * rarity + SMOOTHING) * scale[i]


@helper
def model_one(lexicon: Lexicon, words: Ids, odds: Floats, posteriors: Floats) -> None:
    """Posteriors that ignore word order. A prior for the diagonal made them worse in every language tried."""
    for j in range(len(words)):
        row, out = odds[j], posteriors[j]
        share = _ONE / (total(row) + np.float32(len(row)) * NULL / (_ONE - NULL) * lexicon.null_odds[words[j]])
        for i in range(len(row)):
            out[i] = row[i] * share


@helper
def damp_crowded(odds: Floats, posteriors: Floats, claims: Floats) -> None:
    """Lower the odds of a given word as far as other words claim it: a cheap stand-in for fertility."""
    for i in range(len(claims)):
        claims[i] = 0
    for j in range(len(odds)):
        own = posteriors[j]
        for i in range(len(claims)):
            claims[i] += own[i]
    for j in range(len(odds)):
        row, own = odds[j], posteriors[j]
        for i in range(len(claims)):
            row[i] *= (_ONE + CROWDING * np.float32(0.5)) / (_ONE + CROWDING * (claims[i] - own[i]))


@helper
def total(values: Floats) -> np.float32:
    """Four running sums, so that no addition waits for the one before and the order is the same everywhere."""
    a = b = c = d = _ZERO
    for i in range(len(values) // 4):
        a, b, c, d = a + values[4 * i], b + values[4 * i + 1], c + values[4 * i + 2], d + values[4 * i + 3]
    for value in values[len(values) // 4 * 4 :]:
        a += value
    return (a + b) + (c + d)
