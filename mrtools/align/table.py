"""The one table of word pairs that serves both directions, and its first counts.

A pair is kept in the row of its rarer word. Rows are then short, since a rare word meets few others and a frequent
one has few above it, and reading a sentence's rows from end to end is cheaper than looking up each of its cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.align.corpus import Corpus
from mrtools.align.lanes import Floats
from mrtools.align.numbering import Ids
from mrtools.kernels import helper, kernel
from mrtools.parallel import ordered_map
from mrtools.stream.column import Ints, Mask, offsets_of

import os
MIN_SHARE = float(os.environ.get("SHARE", 0.002))  # of the rarer word's occurrences, for a pair to enter the table
MAX_PAIRS = 50_000_000  # the share is raised until the table fits
_OCCURRENCES_PER_TASK = 1 << 16


class Table(NamedTuple):
    """The pairs of word `w` are at `offsets[w]:offsets[w + 1]`."""

    offsets: Ints
    partners: Ids
    counts: Floats

    def select(self, keep: Mask) -> "Table":
        kept = np.flatnonzero(keep)
        return Table(np.searchsorted(kept, self.offsets), self.partners[kept], self.counts[kept])

    def word_totals(self) -> NDArray[np.float64]:
        totals = np.zeros(len(self.offsets) - 1)
        _add_totals(self, totals)
        return totals


@kernel
def _add_totals(table: Table, totals: NDArray[np.float64]) -> None:
    for word in range(len(totals)):
        for pair in range(table.offsets[word], table.offsets[word + 1]):
            totals[word] += table.counts[pair]
            totals[table.partners[pair]] += table.counts[pair]


def count_cooccurrences(corpus: Corpus, threads: int) -> Table:
    """EM's first pass, from uniform odds. It goes word by word, so the many useless pairs are never stored."""
    occurrences = corpus.vocabulary.occurrences
    index = offsets_of(occurrences)
    sentences = np.empty(index[-1], np.int32)
    _index_sentences(corpus.forms, corpus.offsets, corpus.word_of_form, index[:-1].copy(), sentences)
    bounds = np.unique(np.searchsorted(index, [*range(0, index[-1], _OCCURRENCES_PER_TASK), index[-1]])).tolist()

    def count(words: tuple[int, int]) -> Table:
        rows = index[words[0] : words[1] + 1]
        return Table(*_count_rows(corpus.forms, corpus.offsets, corpus.word_of_form, words[0], rows, sentences, MIN_SHARE))

    parts: list[Table] = []
    share, size = MIN_SHARE, 0

    def thin(part: Table, first_word: int) -> Table:
        least = share * occurrences[first_word : first_word + len(part.offsets) - 1]
        return part.select(part.counts >= np.repeat(least, np.diff(part.offsets)))

    for first_word, part in zip(bounds, ordered_map(count, zip(bounds, bounds[1:], strict=False), threads), strict=False):
        parts.append(part if share == MIN_SHARE else thin(part, first_word))
        size += len(parts[-1].counts)
        while size > MAX_PAIRS:
            share *= 1.25
            for i in range(len(parts)):
                parts[i] = thin(parts[i], bounds[i])
            size = sum(len(part.counts) for part in parts)
    del sentences
    # The last row, empty, is the unknown word's.
    parts.append(Table(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)))
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    return Table(offsets, np.concatenate([p.partners for p in parts]), np.concatenate([p.counts for p in parts]))


@kernel
def _index_sentences(forms: Ids, offsets: Ints, word_of_form: Ids, cursors: Ints, sentences: Ids) -> None:
    for sentence in range(len(offsets) - 1):
        for form in forms[offsets[sentence] : offsets[sentence + 1]]:
            word = word_of_form[form]
            sentences[cursors[word]] = sentence
            cursors[word] += 1


@kernel
def _count_rows(
    forms: Ids, offsets: Ints, word_of_form: Ids, first_word: int, rows: Ints, sentences: Ids, share: float
) -> tuple[Ints, Ids, Floats]:
    row_count, pair_count = len(rows) - 1, len(offsets) // 2
    end_word, most = first_word + row_count, 0
    for sentence in sentences[rows[0] : rows[-1]]:
        other = (sentence + pair_count) % (2 * pair_count)
        most += offsets[other + 1] - offsets[other]
    most = min(most, row_count * end_word)
    row_offsets, partners, counts = np.zeros(row_count + 1, np.int64), np.empty(most, np.int32), np.empty(most, np.float32)
    sums, met, size = np.zeros(end_word), np.empty(end_word + 1, np.int32), 0
    for row in range(row_count):
        word, found = first_word + row, 0
        for sentence in sentences[rows[row] : rows[row + 1]]:
            other = sentence + pair_count if sentence < pair_count else sentence - pair_count
            others = forms[offsets[other] : offsets[other + 1]]
            weight = 1 / np.sqrt(len(others) * (offsets[sentence + 1] - offsets[sentence]))
            found = _add_partners(word, others, word_of_form, weight, sums, met, found)
        for partner in met[:found]:
            if partner < word and sums[partner] >= share * (rows[row + 1] - rows[row]):
                partners[size], counts[size] = partner, sums[partner]
                size += 1
            sums[partner] = 0
        row_offsets[row + 1] = size
    return row_offsets, partners[:size].copy(), counts[:size].copy()


@helper
def _add_partners(
    word: int, forms: Ids, word_of_form: Ids, weight: float, sums: NDArray[np.float64], met: Ids, found: int
) -> int:
    for form in forms:
        partner = np.uint32(min(word_of_form[np.uint32(form)], word))  # rarer words all land on `word`, to be ignored
        met[np.uint64(found)] = partner
        found += sums[partner] == 0
        sums[partner] += weight
    return found
