"""EM's first pass, from uniform odds. It goes word by word, so the many useless pairs are never stored."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.align.corpus import AlignmentCorpus
from mrtools.align.numbering import Ids
from mrtools.align.table import Table
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.notices import Progress, no_progress
from mrtools.runtime.parallel import ordered_map
from mrtools.stream.column import Ints, divide, offsets_of

MIN_SHARE = 0.001  # of the rarer word's occurrences, for a pair to enter the table
MAX_PAIRS = 50_000_000  # the share is raised until the table fits
_OCCURRENCES_PER_TASK = 1 << 16


class _Index(NamedTuple):
    """A corpus, and for each word `w` the sentences that it occurs in, at `firsts[w]:firsts[w + 1]`."""

    forms: Ids
    offsets: Ints
    word_of_form: Ids
    firsts: Ints
    sentences: Ids


def count_cooccurrences(
    corpus: AlignmentCorpus, threads: int, progress: Progress = no_progress, max_pairs: int = MAX_PAIRS
) -> Table:
    occurrences = corpus.vocabulary.occurrences
    firsts = offsets_of(occurrences)
    index = _Index(corpus.forms, corpus.offsets, corpus.word_of_form, firsts, np.empty(firsts[-1], np.int32))
    _fill_index(index, firsts[:-1].copy())
    tasks = divide(firsts, _OCCURRENCES_PER_TASK)
    parts: list[Table] = []
    share, size = MIN_SHARE, 0
    counted = progress(ordered_map(partial(_count, index), tasks, threads), "counting pairs", len(tasks))
    for task, part in zip(tasks, counted, strict=True):
        parts.append(part if share == MIN_SHARE else _thin(part, share * occurrences[slice(*task)]))
        size += len(parts[-1].counts)
        while size > max_pairs:
            share *= 1.25
            for i in range(len(parts)):
                parts[i] = _thin(parts[i], share * occurrences[slice(*tasks[i])])
            size = sum(len(part.counts) for part in parts)
    del index
    parts.append(Table(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)))  # the unknown word
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    return Table(offsets, np.concatenate([p.partners for p in parts]), np.concatenate([p.counts for p in parts]))


def _thin(rows: Table, least: NDArray[np.floating]) -> Table:
    return rows.select(rows.counts >= np.repeat(least, np.diff(rows.offsets)))


def _count(index: _Index, words: tuple[int, int]) -> Table:
    first, end = words
    most = min(_count_meetings(index, first, end), (end - first) * end)
    rows = Table(np.zeros(end - first + 1, np.int64), np.empty(most, np.int32), np.empty(most, np.float32))
    _count_rows(index, first, np.zeros(end), np.empty(end + 1, np.int32), rows)
    size = rows.offsets[-1]
    return Table(rows.offsets, rows.partners[:size].copy(), rows.counts[:size].copy())


@kernel
def _fill_index(index: _Index, cursors: Ints) -> None:
    for sentence in range(len(index.offsets) - 1):
        for form in index.forms[index.offsets[sentence] : index.offsets[sentence + 1]]:
            word = index.word_of_form[form]
            index.sentences[cursors[word]] = sentence
            cursors[word] += 1


@helper
def _translation(index: _Index, sentence: int) -> int:
    pairs = len(index.offsets) // 2
    return sentence + pairs if sentence < pairs else sentence - pairs


@kernel
def _count_meetings(index: _Index, first_word: int, end_word: int) -> int:
    meetings = 0
    for sentence in index.sentences[index.firsts[first_word] : index.firsts[end_word]]:
        other = _translation(index, sentence)
        meetings += index.offsets[other + 1] - index.offsets[other]
    return meetings


@kernel
def _count_rows(index: _Index, first_word: int, sums: NDArray[np.float64], met: Ids, rows: Table) -> None:
    offsets, size = index.offsets, 0
    for row in range(len(rows.offsets) - 1):
        word, found = first_word + row, 0
        sentences = index.sentences[index.firsts[word] : index.firsts[word + 1]]
        for sentence in sentences:
            other = _translation(index, sentence)
            others = index.forms[offsets[other] : offsets[other + 1]]
            weight = 1 / np.sqrt(len(others) * (offsets[sentence + 1] - offsets[sentence]))
            found = _add_partners(word, others, index.word_of_form, weight, sums, met, found)
        for partner in met[:found]:
            if partner < word and sums[partner] >= MIN_SHARE * len(sentences):
                rows.partners[size], rows.counts[size] = partner, sums[partner]
                size += 1
            sums[partner] = 0
        rows.offsets[row + 1] = size


@helper
def _add_partners(
    word: int, forms: Ids, word_of_form: Ids, weight: float, sums: NDArray[np.float64], met: Ids, found: int
) -> int:
    """Add `weight` to the sums of the more frequent words among `forms`, and list those met for the first time."""
    for i in range(len(forms)):
        partner = np.uint32(min(word_of_form[np.uint32(forms[i])], word))  # rarer words land on `word`, to be ignored
        met[np.uint64(found)] = partner
        found += sums[partner] == 0
        sums[partner] += weight
    return found
