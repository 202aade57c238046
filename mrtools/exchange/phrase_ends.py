"""The words of a side after which a turn may end: those that end a phrase (docs/phrases.md).

`find_phrases` also builds each line's tree, which turns do not need. Its taggers and its rules for the start of a
phrase are applied here to a whole block at once, which makes an export at least twice as fast.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
import regex

from mrtools.exchange.sides import Side, decoded
from mrtools.runtime.kernels import kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask, concatenate, offsets_of
from mrtools.stream.tokens import Tokens, split_tokens
from mrtools.text.brackets import find_enclosed
from mrtools.text.characters import CLASSES, CLOSER, OPENER, read_character
from mrtools.text.nesting import GRAMMARS, INSIDE
from mrtools.text.phrases import find_phrases
from mrtools.text.tagging import Language, language_of, tag

_SHORT_QUOTATION = 50  # bytes; a longer one is read and written in several turns
_CLOSING = r"[\p{Pe}\p{Quotation_Mark}]"
_OUTER_MARKS = regex.compile(rf"^\p{{Quotation_Mark}}+|(?<!{_CLOSING}){_CLOSING}++$")
_AFTER_ADJECTIVE = re.compile("(?<=[ra]n)n")  # in the letters of tagging.py: the last word of `an electric guitar`
# The general rule takes only short words for function words. English is on one side of most corpora.
_LONG_FUNCTION_WORDS = regex.compile(
    "(?i)about|above|across|after|against|along|among|around|before|behind|below|between|during|from|into|near|onto|over"
    "|than|through|towards?|under|until|upon|with|within|without|each|every|some|such|their|these|this|those|your"
)
_JAMO, _FIRST_IDEOGRAPHIC = 0x11, 0x2E  # rows of 256 code points; below the second, only the first has a tagger


def phrase_ends(side: Side, rows: Mask) -> Mask:
    """Only `rows` are tagged, since that takes far longer than all the rest."""
    lines, words, spaced = np.flatnonzero(rows), side.words.text, side.words.joined()
    marks, may_have_tagger = np.zeros(len(words.starts), np.uint8), np.zeros(len(rows), bool)
    _survey(side.words, lines, CLASSES, marks, may_have_tagger)
    texts: dict[Language, dict[int, str]] = {}
    for line, text, asks in zip(lines.tolist(), decoded(spaced.take(lines)), may_have_tagger[lines], strict=True):
        texts.setdefault(language_of(text) if asks else Language.OTHER, {})[line] = text
    starts = np.zeros(len(side.text.data) + 1, bool)
    for language, own in texts.items():
        starts[_phrase_starts(side.text.take(np.fromiter(own, np.int64)), list(own.values()), language)] = True
    ends = np.roll(starts[words.starts] & (side.lettered | (marks & OPENER > 0)), -1)
    _close_quotations(side, spaced, marks, ends)
    return ends


def _phrase_starts(written: Column, texts: list[str], language: Language) -> Ints:
    """As positions in the bytes of `written`."""
    tagged, offsets = split_tokens(Column.of(_tagged(text, language).encode() for text in texts))
    morphemes, letters = Tokens(tagged.take(slice(0, None, 2)), offsets // 2), tagged.take(slice(1, None, 2))
    places, opens = np.zeros(len(letters.starts), np.int64), np.zeros(len(letters.starts), bool)
    _place(written, morphemes, CLASSES, places, opens)
    letters.data[letters.starts[opens]] = ord("a")  # an opening bracket belongs to what follows, as a prefix does
    packed = concatenate(letters, Column.constant(b"\n", np.diff(morphemes.lines, append=-1) != 0))
    text, found = packed.data.tobytes().decode(), np.zeros(len(packed.data), bool)
    if language is Language.CHINESE:
        found[list(_chinese_starts(text))] = True
    else:
        found[[match.start() for match in GRAMMARS[language].start.finditer(text)]] = True
    if language is Language.OTHER:
        found[[match.start() for match in _AFTER_ADJECTIVE.finditer(text)]] = False
    return places[found[packed.starts]]


def _chinese_starts(lines: str) -> Iterator[int]:
    """Here the tree joins some phrases, such as a number, a modifier and their noun."""
    grammar, at = GRAMMARS[Language.CHINESE], 0
    for letters in lines.split("\n")[:-1]:
        cuts = [match.start() for match in grammar.start.finditer(letters, 1)]
        gaps = grammar.nest([letters[start:end] for start, end in pairwise([0, *cuts, len(letters)])])
        yield from (at + cut for cut, (depth, _) in zip(cuts, gaps, strict=False) if depth < INSIDE)
        at += len(letters) + 1


def _tagged(text: str, language: Language) -> str:
    """Each morpheme and then its letters, between spaces."""
    if language is Language.OTHER:
        return " ".join(map(_tagged_word, text.split()))
    return " ".join(chain.from_iterable(tag(text if language is Language.KOREAN else text.replace(" ", ""), language)))


@lru_cache(1 << 16)
def _tagged_word(word: str) -> str:
    if _LONG_FUNCTION_WORDS.fullmatch(word):
        return f"{word} r"
    letters = "".join(own for _, own in tag(_OUTER_MARKS.sub("", word), Language.OTHER)) or "-"
    if word[1:].endswith(".") and find_phrases([(f"{word} A", "")])[0][0] == INSIDE:  # as in `Mr. A`
        letters = letters[:-1] + "-"
    return f"{word} {letters}"


def _close_quotations(side: Side, spaced: Column, marks: Bytes, ends: Mask) -> None:
    """Pairing marks is slow, so it is done only in lines where a phrase ends between two that are near each other."""
    words, (_, starts, stops), before = np.flatnonzero(marks), side.words.text, offsets_of(ends)
    first, last, lines = words[:-1], words[1:], side.words.lines[words]
    near = (starts[last] - stops[first] < _SHORT_QUOTATION) & (before[last] > before[first]) & (lines[:-1] == lines[1:])
    lines = np.unique(lines[1:][near])
    for word, text in zip(side.words.offsets[lines].tolist(), decoded(spaced.take(lines)), strict=True):
        for start, end in find_enclosed(text).pairs:
            opens, closes = word + text.count(" ", 0, start), word + text.count(" ", 0, end)
            if starts[closes] - stops[opens] < _SHORT_QUOTATION:
                ends[opens:closes] = False


@kernel
def _survey(words: Tokens, lines: Ints, classes: Bytes, marks: Bytes, may_have_tagger: Mask) -> None:
    """For each word, whether it has a mark that opens or closes."""
    for line in lines:
        for word in range(words.offsets[line], words.offsets[line + 1]):
            at = words.text.starts[word]
            while at < words.text.ends[word]:
                code, at = read_character(words.text.data, at)
                may_have_tagger[line] |= code >> 8 >= _FIRST_IDEOGRAPHIC or code >> 8 == _JAMO
                marks[word] |= classes[code] & (OPENER | CLOSER)


@kernel
def _place(text: Column, morphemes: Tokens, classes: Bytes, places: Ints, opens: Mask) -> None:
    """A morpheme's characters stand in the text in their order, but blanks may lie between them."""
    for line in range(len(text.starts)):
        at = start = text.starts[line]
        for row in range(morphemes.offsets[line], morphemes.offsets[line + 1]):
            inside, end = morphemes.text.starts[row], morphemes.text.ends[row]
            while inside < end:
                (wanted, after), code = read_character(morphemes.text.data, inside), -1
                while at < text.ends[line] and code != wanted:
                    start = at
                    code, at = read_character(text.data, at)
                if inside == morphemes.text.starts[row]:
                    places[row], opens[row] = start, after == end and classes[wanted] & OPENER != 0
                inside = after
