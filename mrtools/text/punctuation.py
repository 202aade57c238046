"""The tail of a sentence: its final punctuation, and the quotation marks, brackets and blanks after that."""

import numpy as np
import regex

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, Mask, concatenate, differ, starts_with
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import (
    BLANK,
    CLASSES,
    CLOSER,
    COMMA,
    LETTER,
    OPENER,
    TERMINAL,
    class_before,
    previous_character,
)
from mrtools.text.subwords import CONTINUES_BYTES, OPENS_BYTES

# Last words that own the punctuation at their end. They are matched backwards, from the end of a line.
_ABBREVIATIONS = "etc|Inc|Ltd|Corp|Co|Bros|Jr|Sr|St|Dr|Mrs?|Prof|Ave|vs|et al|usw|bzw|Chr|др|гг"
_END = r"[\p{Pe}\p{Quotation_Mark}\p{Zs}\p{Cf}]*"
_OWN_PUNCTUATION = regex.compile(
    rf"(?r)(?<![\p{{LC}}\d.])(?:(?:(?:\p{{Lu}}\p{{Ll}}?|\p{{Ll}})\.)+\p{{LC}}|{_ABBREVIATIONS}) ?\.{_END}"
    rf"|(?:Yahoo|Jeopardy|Joomla|Wham|Oklahoma|Mamma Mia) ?!{_END}"
)
_LONGEST_ENDING, _LONGEST_MARKUP = 24, 10  # bytes
_COLON = ord(":")
_MARKUP_OPENERS = np.array([dict(zip(b";]>", b"&[<", strict=True)).get(byte, 0) for byte in range(256)], np.uint8)
_IN_MARKUP = np.array([bytes([byte]).isalnum() or byte in b"#/" for byte in range(256)])


def ends_sentence(words: list[str]) -> bool:
    classes = (CLASSES[ord(character)] for character in reversed("".join(words[-8:])))
    return bool(next((own for own in classes if not own & (CLOSER | BLANK)), 0) & TERMINAL)


def body_lengths(words: Tokens, rows: Mask) -> Ints:
    """For each line of `rows`, how many words come before a tail made of whole words. For the others, 0."""
    lengths = words.counts * rows
    _cut_tails(words, CLASSES, lengths)
    return lengths


def tail_starts(tokens: Tokens, lines: Ints, commas: bool = False) -> Ints:
    """For each of `lines`, the byte at which its tail starts, or else where its last token ends.

    The tail of `읽었다."` is `."`. In subwords it starts with what joins it on, as in `@@ .@@ "`.
    With `commas`, one that stands there or at the end of the line belongs to it.
    """
    starts, ends = tokens.text.starts[tokens.offsets[lines]], tokens.text.ends[tokens.offsets[lines + 1] - 1]
    _find_tails(Column(tokens.text.data, starts, ends), CLASSES, COMMA * commas)
    return ends


def owns_punctuation(target: Tokens, source: Tokens, lines: Ints) -> Mask:
    """For each of `lines`, whether its final punctuation is part of a word, as in `U.S.` or `Yahoo!`."""
    last = target.offsets[lines + 1] - 1
    data, first, ends = target.text.data, target.text.starts[target.offsets[lines]], target.text.ends[last]
    text = concatenate(Column(data, np.maximum(first, ends - _LONGEST_ENDING), ends), b"\n").data.tobytes()
    endings = text.decode(errors="ignore").split("\n")[:-1]
    owned = np.array([bool(_OWN_PUNCTUATION.match(ending)) for ending in endings], bool)
    # A word that the source has in the middle of its sentence, mark and all, is a name or an abbreviation.
    row_of = np.full(len(source.counts), -1)
    row_of[lines[target.text.sizes[last] > 2]] = np.flatnonzero(target.text.sizes[last] > 2)
    inner = np.flatnonzero((row_of[source.lines] >= 0) & (np.diff(source.lines, append=-1) == 0))
    rows = row_of[source.lines[inner]]
    same = ~differ(source.text.take(inner), target.text.take(last[rows]))
    following = source.text.data[source.text.starts[inner + 1]]
    owned[rows[same & (following >= ord("a")) & (following <= ord("z"))]] = True
    return owned


@kernel
def _cut_tails(words: Tokens, classes: Bytes, lengths: Ints) -> None:
    for line in range(len(lengths)):
        first = words.offsets[line]
        end = _skip_words(words.text, first, first + lengths[line], classes, CLOSER | BLANK)
        start = _skip_words(words.text, first, end, classes, TERMINAL)
        if start < end and _skip_words(words.text, first, start, classes, OPENER) == start:
            lengths[line] = _skip_words(words.text, first, start, classes, BLANK) - first


@kernel
def _find_tails(lines: Column, classes: Bytes, commas: int) -> None:
    data = lines.data
    for line in range(len(lines.starts)):
        start, end = lines.starts[line], lines.ends[line]
        closed = skip_marks(data, start, end, classes, CLOSER)
        cut = skip_marks(data, start, closed, classes, TERMINAL)
        if not start < cut < closed or (closed < end and _is_bracketed(data, start, cut, classes)):
            cut = end
        before = skip_marks(data, start, cut, classes, commas)
        lines.ends[line] = before if start < before < skip_marks(data, start, cut, classes, BLANK) else cut


@helper
def _is_bracketed(data: Bytes, start: int, at: int, classes: Bytes) -> bool:
    """Whether a bracket opens just before `at`, or inside the word there: `(...)` and `f(x...)` end no sentence."""
    if class_before(data, at, classes) & OPENER:
        return True
    while at > start and data[at - 1] != SPACE and not class_before(data, at, classes) & CLOSER:
        opens, at = class_before(data, at, classes) & OPENER, previous_character(data, at)
        if opens and at > start and class_before(data, at, classes) & LETTER:
            return True
    return False


@helper
def skip_marks(data: Bytes, start: int, at: int, classes: Bytes, kind: int) -> int:
    """Go back from `at` over one class of characters, and over the blanks and subword markers around them."""
    while at > start:
        marker, markup = at - len(CONTINUES_BYTES) - 1, _markup_start(data, start, at)
        if marker > start and data[at - 1] == SPACE and starts_with(data, marker, at, CONTINUES_BYTES):
            at = marker
        elif markup < at and kind == CLOSER:
            at = markup
        elif markup < at or (at > start + 1 and data[at - 1] == data[at - 2] == _COLON):  # as in `std::`
            break
        elif class_before(data, at, classes) & (kind | BLANK) or starts_with(
            data, previous_character(data, at), at, OPENS_BYTES
        ):
            at = previous_character(data, at)
        else:
            break
    return at


@helper
def _markup_start(data: Bytes, start: int, at: int) -> int:
    """Where an entity, a footnote or a tag starts that ends at `at`, as in `&quot;`, `[1]` and `</b>`; else `at`."""
    opener = _MARKUP_OPENERS[data[at - 1]]
    for first in range(at - 2, max(start, at - _LONGEST_MARKUP) - 1 if opener else at, -1):
        if data[first] == opener and first < at - 2:
            return first
        if not _IN_MARKUP[data[first]]:
            break
    return at


@helper
def _skip_words(words: Column, first: int, end: int, classes: Bytes, kind: int) -> int:
    """Go back from `end` over words made only of one class of characters."""
    while end > first:
        at = words.ends[end - 1]
        while at > words.starts[end - 1] and class_before(words.data, at, classes) & kind:
            at = previous_character(words.data, at)
        if at > words.starts[end - 1]:
            break
        end -= 1
    return end
