"""Which side of a trained aligner a text is like, by how often its words were seen on each."""

from collections.abc import Sequence

import numpy as np

from mrtools.align.corpus import WordIndex
from mrtools.align.word_hashes import hash_words
from mrtools.stream.column import Column
from mrtools.stream.tokens import split_tokens

_MOST_FOR_A_WORD = 3  # in log odds
_VOTE = 5  # summed log odds
_LEAST_MEAN = 0.7  # for each word; two sides in one language differ by less


def leaning(vocabulary: WordIndex, texts: Sequence[str]) -> list[float]:
    """A `Leaning` (stream/checks/swaps.py)."""
    tokens = split_tokens(Column.of(text.encode() for text in texts))
    totals = np.bincount(vocabulary.sides, vocabulary.occurrences, 2).clip(min=1)
    occurrences = np.append(vocabulary.occurrences, 0)
    source, target = (
        occurrences[vocabulary.number(hash_words(tokens.text, side))] / totals[side] + 2 / totals.min()
        for side in (0, 1)
    )
    odds = np.log(source / target).clip(-_MOST_FOR_A_WORD, _MOST_FOR_A_WORD)
    sums, known = (np.bincount(tokens.lines, weights, len(texts)) for weights in (odds, odds != 0))
    leanings: list[float] = (sums / _VOTE * (np.abs(sums) >= _LEAST_MEAN * known)).tolist()
    return leanings
