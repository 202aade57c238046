"""The tail of a sentence: its final stops, and the closing quotes and brackets after them."""

import unicodedata

import numpy as np

from mrtools.kernels import helper, kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import previous_character, read_character

_STOP, _CLOSER = 1, 2


def _character_kinds() -> Bytes:
    """By code point. Unicode has closing punctuation (Pe, Pf) in these ranges only."""
    kinds = np.zeros(0x10000, np.uint8)
    punctuation = (*range(0x3100), *range(0xFD00, 0x10000))
    kinds[[code for code in punctuation if unicodedata.category(chr(code)) in ("Pe", "Pf")]] = _CLOSER
    kinds[list(map(ord, "\"'"))] = _CLOSER
    kinds[list(map(ord, ".!?…。．！？؟।"))] = _STOP
    return kinds


_KINDS = _character_kinds()


def body_lengths(words: Tokens, rows: Mask) -> Ints:
    """For each line of `rows`, how many words come before a tail made of whole words. For the others, 0."""
    lengths = words.counts * rows
    _cut_tails(words, _KINDS, lengths)
    return lengths


def attached_tails(words: Column) -> Ints:
    """The bytes of tail at the end of each word, as in `읽었다."`. 0 if there is none, or no word before it."""
    sizes = np.zeros(len(words.starts), np.int64)
    _measure_tails(words, _KINDS, sizes)
    return sizes


@kernel
def _cut_tails(words: Tokens, kinds: Bytes, lengths: Ints) -> None:
    for line in range(len(lengths)):
        first = words.offsets[line]
        end = _skip_words(words.text, first, first + lengths[line], kinds, _CLOSER)
        start = _skip_words(words.text, first, end, kinds, _STOP)
        if start < end:
            lengths[line] = start - first


@kernel
def _measure_tails(words: Column, kinds: Bytes, sizes: Ints) -> None:
    for word in range(len(sizes)):
        first, last = words.starts[word], words.ends[word]
        end = _skip_characters(words.data, first, last, kinds, _CLOSER)
        start = _skip_characters(words.data, first, end, kinds, _STOP)
        if first < start < end:
            sizes[word] = last - start


@helper
def _skip_words(words: Column, first: int, end: int, kinds: Bytes, kind: int) -> int:
    """Go back from `end` over words made only of one kind of character."""
    while end > first:
        start = words.starts[end - 1]
        if _skip_characters(words.data, start, words.ends[end - 1], kinds, kind) > start:
            break
        end -= 1
    return end


@helper
def _skip_characters(data: Bytes, first: int, end: int, kinds: Bytes, kind: int) -> int:
    while end > first:
        start = previous_character(data, end)
        code = read_character(data, start)[0]
        if code >= len(kinds) or kinds[code] != kind:
            break
        end = start
    return end
