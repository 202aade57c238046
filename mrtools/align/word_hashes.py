"""What the aligner sees of a token, looking through case, width and attached punctuation.

Saved models hold these hashes, so a change to them needs a new format version.
"""

import threading
import unicodedata
from typing import Any, NamedTuple

import numpy as np
from anyascii import anyascii
from numba.extending import intrinsic
from numpy.typing import NDArray

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import Bytes, Column, Mask
from mrtools.text.characters import previous_character, read_character

Keys = NDArray[np.uint64]

STEM_WEIGHT = 4  # four letters, or two Han characters; a stem also goes on to the word's last digit
FINAL_MARK, ONLY_MARKS = 1, 2
_DIGIT = -1
_HAN = range(0x3400, 0xA000)
_MIX = np.uint64(0x9E3779B97F4A7C15)

# A row for each code point, filled in when it is first met: its folded letters, their weights, its romanisation.
_KNOWN, _IS_LETTER, _FOLDED, _WEIGHTS, _ROMAN, _ROW = 0, 1, 2, 5, 8, 12
_characters = np.zeros((0x110000, _ROW), np.int32)
_filling = threading.Lock()


class WordHashes(NamedTuple):
    word: Keys  # a hash of the folded letters; the lowest bit is the side
    stem: Keys  # the same, of the first few
    bigrams: Keys  # one bit for each pair of neighbouring letters, romanised
    marks: Keys  # 0, or one of the two kinds of punctuation


def hash_words(tokens: Column, side: int) -> WordHashes:
    present = np.zeros(len(_characters), bool)
    _mark_new_characters(tokens, _characters, present)
    with _filling:
        for code in np.flatnonzero(present).tolist():
            _characters[code, 1:] = _describe(chr(code))
            _characters[code, _KNOWN] = 1  # last: other threads read without the lock
    hashes = WordHashes(*np.empty((4, len(tokens.starts)), np.uint64))
    _hash_words(tokens, _characters, np.uint64(side), hashes)
    return hashes


def _describe(character: str) -> list[int]:
    # Decomposing also splits Hangul syllables into their letters.
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    letters = [c for c in folded if unicodedata.category(c)[0] in "LMN"]
    kept = letters or list(folded)
    roman = kept if ord(folded[0]) in _HAN or not letters else list(filter(str.isalnum, anyascii(character).lower()))
    parts = (
        (map(ord, kept), _WEIGHTS - _FOLDED),
        (map(_weight, kept), _ROMAN - _WEIGHTS),
        (map(ord, roman), _ROW - _ROMAN),
    )
    return [bool(letters), *(value for values, size in parts for value in [*values, *[0] * size][:size])]


def _weight(letter: str) -> int:
    if letter.isdigit():
        return _DIGIT
    return 2 if ord(letter) in _HAN else int(not unicodedata.combining(letter))


@kernel
def _mark_new_characters(tokens: Column, characters: NDArray[np.int32], present: Mask) -> None:
    for token in range(len(tokens.starts)):
        at = tokens.starts[token]
        while at < tokens.ends[token]:
            code, at = read_character(tokens.data, at)
            if not characters[code, _KNOWN]:
                present[code] = True


@kernel
def _hash_words(tokens: Column, characters: NDArray[np.int32], side: np.uint64, out: WordHashes) -> None:
    for token in range(len(tokens.starts)):
        start, end = tokens.starts[token], tokens.ends[token]
        word, stem, bigrams = _hash(tokens.data, start, end, characters, 1)
        last = read_character(tokens.data, previous_character(tokens.data, end))[0]
        out.marks[token] = ONLY_MARKS if not word else 0 if characters[last, _IS_LETTER] else FINAL_MARK
        if not word:  # punctuation counts only in a token without letters
            word, stem, bigrams = _hash(tokens.data, start, end, characters, 0)
        out.word[token] = word << np.uint64(1) | side
        out.stem[token] = stem << np.uint64(1) | side
        out.bigrams[token] = bigrams


@helper
def _hash(data: Bytes, at: int, end: int, characters: NDArray[np.int32], is_letter: int) -> tuple[Any, Any, Any]:
    word, stem, bigrams = np.uint64(0), np.uint64(0), np.uint64(0)
    weight, previous = 0, 0
    while at < end:
        code, at = read_character(data, at)
        row = characters[code]
        if row[_IS_LETTER] != is_letter:
            continue
        for i in range(_WEIGHTS - _FOLDED):
            if row[_FOLDED + i]:
                word = _mix(word + np.uint64(row[_FOLDED + i]))
                stem = word if weight < STEM_WEIGHT or row[_WEIGHTS + i] == _DIGIT else stem
                weight += max(row[_WEIGHTS + i], 0)
        for column in range(_ROMAN, _ROW):
            if row[column]:
                bigrams |= _bigram_bit(previous, row[column])
                previous = row[column]
    return word, stem, bigrams | _bigram_bit(previous, 0)


@helper
def _mix(value: np.uint64) -> np.uint64:
    value *= _MIX
    return value ^ value >> np.uint64(32)


@helper
def _bigram_bit(first: int, second: int) -> np.uint64:
    return np.uint64(1) << (_mix(np.uint64(first << 21 | second)) * _MIX >> np.uint64(58))


@intrinsic
def _count_bits(typing_context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_CHANCE = np.float32(0.4)


@helper
def bigram_similarity(a: np.uint64, b: np.uint64) -> np.float32:
    """From 0, for words that share no more bigrams than chance allows, to 1 for equal spellings."""
    shared, total = np.int32(_count_bits(a & b)), np.int32(_count_bits(a) + _count_bits(b))
    excess = max(np.float32(shared + shared) / np.float32(total) - _CHANCE, np.float32(0))
    return excess * excess * np.float32(1 / (1 - _CHANCE) ** 2)
