"""The tail of a sentence: its final stops, and the closing quotes and brackets after them."""

import unicodedata

import numpy as np

from mrtools.kernels import helper, kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask, as_array, starts_with
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import previous_character, read_character
from mrtools.text.subwords import CONTINUES, OPENS

STOPS = ".!?…。．！？؟।"
_STOP, _CLOSER = 1, 2
_CONTINUES, _OPENS = as_array(CONTINUES.encode()), as_array(OPENS.encode())


def _character_kinds() -> Bytes:
    """By code point. Unicode has closing punctuation (Pe, Pf) in these ranges only."""
    kinds = np.zeros(0x10000, np.uint8)
    punctuation = (*range(0x3100), *range(0xFD00, 0x10000))
    kinds[[code for code in punctuation if unicodedata.category(chr(code)) in ("Pe", "Pf")]] = _CLOSER
    kinds[list(map(ord, "\"'"))] = _CLOSER
    kinds[list(map(ord, STOPS))] = _STOP
    return kinds


_KINDS = _character_kinds()


def ends_in_stop(words: list[str]) -> bool:
    for character in reversed("".join(words[-8:])):
        if (kind := _KINDS[ord(character)] if ord(character) < len(_KINDS) else 0) != _CLOSER:
            return bool(kind == _STOP)
    return False


def body_lengths(words: Tokens, rows: Mask) -> Ints:
    """For each line of `rows`, how many words come before a tail made of whole words. For the others, 0."""
    lengths = words.counts * rows
    _cut_tails(words, _KINDS, lengths)
    return lengths


def attached_tails(tokens: Tokens, lines: Ints) -> tuple[Ints, Ints]:
    """For each of `lines`, the token and the byte at which a tail starts that is attached to the last word.

    That is the `."` of `읽었다."`, also when it is spelt in pieces: `읽었다@@ .@@ "` or `▁읽었다 . "`.
    A line without one gets its last token and its end.
    """
    holders = tokens.offsets[lines + 1] - 1
    cuts = tokens.text.ends[holders]
    _find_attached(tokens.text, tokens.offsets[lines], _KINDS, holders, cuts)
    return holders, cuts


@kernel
def _cut_tails(words: Tokens, kinds: Bytes, lengths: Ints) -> None:
    for line in range(len(lengths)):
        first = words.offsets[line]
        end = _skip_words(words.text, first, first + lengths[line], kinds, _CLOSER)
        start = _skip_words(words.text, first, end, kinds, _STOP)
        if start < end:
            lengths[line] = start - first


@kernel
def _find_attached(tokens: Column, firsts: Ints, kinds: Bytes, holders: Ints, cuts: Ints) -> None:
    for line in range(len(firsts)):
        token, end = _skip_in_word(tokens, firsts[line], holders[line], cuts[line], kinds, _CLOSER)
        token, cut = _skip_in_word(tokens, firsts[line], token, end, kinds, _STOP)
        stem = tokens.starts[token]
        stem += len(_OPENS) * starts_with(tokens.data, stem, cut, _OPENS)
        if stem < cut < end:
            holders[line], cuts[line] = token, cut


@helper
def _skip_in_word(tokens: Column, first: int, token: int, at: int, kinds: Bytes, kind: int) -> tuple[int, int]:
    """Go back from byte `at` of `token` over one kind of character, through the pieces of one word."""
    data, starts, ends = tokens
    marks_openings = starts_with(data, starts[first], ends[first], _OPENS)
    while True:
        at = _skip_characters(data, starts[token], at, kinds, kind)
        if at > starts[token] or token == first:
            return token, at
        marker = ends[token - 1] - len(_CONTINUES)
        if marker >= starts[token - 1] and starts_with(data, marker, ends[token - 1], _CONTINUES):
            token, at = token - 1, marker
        elif marks_openings:
            token, at = token - 1, ends[token - 1]
        else:
            return token, at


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
