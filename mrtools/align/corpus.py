"""Sentence pairs as numbers: the vocabulary, and a training corpus at four bytes a token."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mrtools.align.numbering import Ids, Numbering
from mrtools.align.word_hashes import FINAL_MARK, ONLY_MARKS, Keys, WordHashes, hash_words
from mrtools.runtime.kernels import kernel
from mrtools.stream.block import Block
from mrtools.stream.column import Bytes, Ints, offsets_of

OWN_ENTRY = 50  # a word this frequent has its own entry; rarer ones share their stem's
# A beginning that more of the words share than this is a prefix, not a stem, and pooling them would lose them all.
MAX_STEM_WORDS, MAX_STEM_FRACTION = 8, 0.005


class HashedSide(NamedTuple):
    hashes: WordHashes
    lengths: Ints


def hash_block(block: Block) -> tuple[HashedSide, HashedSide]:
    """Source and target of the workable lines."""
    rows = block.workable
    source, target = (
        HashedSide(
            hash_words(tokens.text if rows.all() else tokens.text.take(rows[tokens.lines]), side), tokens.counts[rows]
        )
        for side, tokens in enumerate((block.source, block.target))
    )
    return source, target


class Side(NamedTuple):
    """One side of some pairs, as the kernels take it."""

    words: Ids
    bigrams: Keys
    offsets: Ints


class WordIndex:
    """The words of both sides, most frequent first. The number after the last stands for any unknown word."""

    def __init__(self, keys: Keys, occurrences: Ints, places: Ints) -> None:
        self.keys, self.occurrences = keys, occurrences
        self.places = places  # [word]: how often it opens a clause, closes one, and is itself punctuation
        self._numbering = Numbering()
        self._numbering.add(keys)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sides(self) -> Ints:
        return (self.keys & np.uint64(1)).astype(np.int64)

    def number(self, hashes: WordHashes) -> Ids:
        words = self._numbering.find(hashes.word)
        rare = words < 0
        words[rare] = self._numbering.find(hashes.stem[rare])
        words[words < 0] = len(self)
        return words

    def encode(self, side: HashedSide) -> Side:
        return Side(self.number(side.hashes), side.hashes.bigrams, offsets_of(side.lengths))


@dataclass(frozen=True)
class AlignmentCorpus:
    """All source sentences and then all target sentences. A form is a distinct folded token."""

    forms: Ids
    offsets: Ints
    word_of_form: Ids
    bigrams_of_form: Keys
    vocabulary: WordIndex

    @classmethod
    def collect(cls, blocks: Iterable[tuple[HashedSide, HashedSide]]) -> "AlignmentCorpus":
        numbering = Numbering()
        new_forms = [np.empty((4, 0), np.uint64)]
        # Buffers that grow in place: joining a list of arrays would hold the corpus twice.
        forms, marks, lengths = ([bytearray(), bytearray()] for _ in range(3))
        for block in blocks:
            for side, (hashes, sentence_lengths) in enumerate(block):
                known = numbering.size
                ids = numbering.add(hashes.word)
                fresh = np.flatnonzero(ids >= known)
                firsts = fresh[np.unique(ids[fresh], return_index=True)[1]]
                new_forms.append(np.array([keys[firsts] for keys in hashes]))
                forms[side] += ids.data
                marks[side] += hashes.marks.astype(np.uint8).data
                lengths[side] += sentence_lengths.data
        forms[0] += forms.pop()
        all_forms, hashed = np.frombuffer(forms[0], np.int32), WordHashes(*np.concatenate(new_forms, axis=1))
        marks[0] += marks.pop()
        offsets = offsets_of(np.frombuffer(lengths[0] + lengths[1], np.int64))
        counts = np.zeros((numbering.size, 4), np.int64)
        _count_forms(all_forms, np.frombuffer(marks[0], np.uint8), offsets, counts)
        vocabulary = _choose_vocabulary(hashed, counts)
        return cls(all_forms, offsets, vocabulary.number(hashed), hashed.bigrams, vocabulary)

    def __len__(self) -> int:
        return len(self.offsets) // 2

    def pairs(self, start: int, end: int) -> tuple[Side, Side]:
        return self._side(start, end), self._side(len(self) + start, len(self) + end)

    def _side(self, start: int, end: int) -> Side:
        offsets = self.offsets[start : end + 1]
        forms = self.forms[offsets[0] : offsets[-1]]
        return Side(self.word_of_form.take(forms), self.bigrams_of_form.take(forms), offsets - offsets[0])


@kernel
def _count_forms(forms: Ids, marks: Bytes, offsets: Ints, counts: Ints) -> None:
    """For each form, its occurrences and then its places. Any punctuation ends a clause."""
    for sentence in range(len(offsets) - 1):
        first, last = offsets[sentence], offsets[sentence + 1] - 1
        for at in range(first, last + 1):
            own = counts[forms[at]]
            own[0] += 1
            own[1] += at == first or marks[at - 1] != 0
            own[2] += at == last or marks[at] == FINAL_MARK or marks[at + 1] == ONLY_MARKS
            own[3] += marks[at] == ONLY_MARKS


def _choose_vocabulary(forms: WordHashes, counts: Ints) -> WordIndex:
    stem = np.unique(forms.stem, return_inverse=True)[1]
    rare = counts[:, 0] < OWN_ENTRY
    stem_words = np.bincount(stem[rare], minlength=len(stem))[stem]
    own = ~rare | (stem_words > max(MAX_STEM_WORDS, MAX_STEM_FRACTION * len(stem)))
    keys, entry = np.unique(np.where(own, forms.word, forms.stem), return_inverse=True)
    totals = np.stack([np.bincount(entry, column, len(keys)) for column in counts.T], axis=1).astype(np.int64)
    order = np.argsort(-totals[:, 0], kind="stable")
    return WordIndex(keys[order], totals[order, 0], totals[order, 1:])
