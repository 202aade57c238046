"""One side of a block as people write it, and where its words lie in that text."""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask, offsets_of, starts_with
from mrtools.stream.lines import Lines
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import CLASSES, LETTER, WIDE, class_at, class_before, read_character
from mrtools.text.spacing import as_written
from mrtools.text.subwords import CONTINUES, OPENS, Words, group_subwords, join_subwords


class Side(NamedTuple):
    text: Column
    words: Tokens  # spans of `text`; in a script with spaces, all that stands between two of them is one word
    word_of: Ints  # for each token of the stream, its row in `words`
    lettered: Mask  # the words that are more than punctuation

    def cut(self, lines: Ints, last_words: Ints) -> Tokens:
        """Each line's text, in parts that end after these rows of `words`. A space goes with the part after it."""
        text, bounds = self.text, np.searchsorted(lines, np.arange(len(self.words.offsets)))
        ends = self.words.text.ends[last_words]
        starts, ends = np.insert(ends, bounds[:-1], text.starts), np.insert(ends, bounds[1:], text.ends)
        return Tokens(Column(text.data, starts, ends), bounds + np.arange(len(bounds)))


def decoded(column: Column) -> list[str]:
    """Lines tagged `mr:skip` may not be UTF-8."""
    return [text.decode(errors="replace") for text in column.to_list()]


def natural_text(lines: Lines, field: str, tokens: Tokens, marker: str | None, rows: Mask) -> tuple[Column, Words]:
    """With its subwords joined, and with the spacing that it had. Only `rows` are grouped into words."""
    words = group_subwords(tokens, marker, rows)
    if marker and (marked := words.marked | (~rows & (tokens.counts > 0))).any():
        texts = decoded(lines.field(field).only(marked))
        lines = lines.with_field(field, Column.of(_joined(text, marker).encode() for text in texts), marked)
    return as_written(lines, field)[0], words


def _joined(text: str, marker: str) -> str:
    if text.lstrip(" ").startswith(OPENS) and marker != CONTINUES:
        return join_subwords(text, OPENS)
    return text if marker == OPENS else join_subwords(text, CONTINUES)


def read_side(lines: Lines, field: str, tokens: Tokens, marker: str | None, rows: Mask) -> Side:
    """Outside `rows`, whose bytes may be anything, a line has its text but no words."""
    text, grouped = natural_text(lines, field, tokens, marker, rows)
    count = grouped.text.offsets[-1]
    spans, word_of = Column(text.data, *np.empty((2, count), np.int64)), np.zeros(count, np.int64)
    counts, lettered = np.zeros(len(lines), np.int64), np.zeros(count, bool)
    _place(text, grouped.text, np.flatnonzero(rows), CLASSES, spans, word_of, counts, lettered)
    found = slice(counts.sum())
    return Side(text, Tokens(spans.take(found), offsets_of(counts)), word_of[grouped.of_subword], lettered[found])


@kernel
def _place(
    text: Column, given: Tokens, lines: Ints, classes: Bytes, words: Column, word_of: Ints, counts: Ints, lettered: Mask
) -> None:
    """Each of `lines` gets at least one word. What is empty or not found counts with the word before it."""
    data, last = text.data, -1
    for line in lines:
        first, at, end = last + 1, text.starts[line], text.ends[line]
        last, words.starts[first], words.ends[first] = first, at, at
        for row in range(given.offsets[line], given.offsets[line + 1]):
            wanted = given.text.data[given.text.starts[row] : given.text.ends[row]]
            while at < end and not starts_with(data, at, end, wanted):
                at += 1
            if at < end and len(wanted):
                if words.starts[last] == words.ends[last]:
                    words.starts[last] = at
                elif at > words.ends[last] or (class_before(data, at, classes) | class_at(data, at, classes)) & WIDE:
                    last += 1
                    words.starts[last] = at
                words.ends[last] = at + len(wanted)
                while at < words.ends[last] and not lettered[last]:
                    code, at = read_character(data, at)
                    lettered[last] = classes[code] & LETTER != 0
                at = words.ends[last]
            word_of[row] = last
        counts[line] = last + 1 - first
