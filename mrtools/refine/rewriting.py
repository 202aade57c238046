"""A side's chunks as people write them, and the way back from rewritten chunks to the stream's tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

import regex

from mrtools.stream.tokens import split_line
from mrtools.text.detokenize import detokenize
from mrtools.text.pair import Pair
from mrtools.text.preparation import Form, apparent_form, words_of
from mrtools.text.spans import spans_of
from mrtools.text.subwords import CONTINUES, OPENS, join_subwords, subword_marker
from mrtools.text.unsegmented import WORD_GAP
from mrtools.text.words import SPACED_LETTER, ZERO_WIDTH_SPACE, tokenize

_GAP = " " + ZERO_WIDTH_SPACE
_STEM_BYTES = 5  # two Hangul or Han characters, or five Latin letters
_INSIDE_WORD = regex.compile(f"{SPACED_LETTER}{{2}}")


class Token(NamedTuple):
    text: str
    origins: Sequence[int]  # the draft's tokens that it stands for
    chunk: int


class _Word(NamedTuple):
    text: str
    tokens: range


class NaturalText:
    def __init__(self, pair: Pair, side: int) -> None:
        """`side` is a position in `pair.texts`."""
        self.pair, self.tokens = pair, split_line(pair.column(side))
        self.marker = subword_marker([pair.column(side)])
        self.text = join_subwords(pair.texts[side], self.marker)
        # Reordering may leave a full stop apart in raw text, so the original shows best whether it is tokenised.
        witness = join_subwords((pair.ref if side else None) or pair.texts[side], self.marker)
        form = apparent_form([witness]) or (Form.TOKENS if WORD_GAP.search(witness) else Form.RAW)
        self.users_tokens = form is Form.TOKENS and not pair.is_split(side)
        self.is_split = self.users_tokens or pair.is_split(side)
        self.text = detokenize(self.text) if self.users_tokens else self.text
        self.spans = spans_of(self.text, [join_subwords(token, self.marker) for token in self.tokens])
        ends = [chunk[side][-1] + 1 for chunk in pair.chunks or ()] if side < 2 else []
        self.ranges = [range(*ends) for ends in pairwise([0, *ends[:-1], len(self.tokens)])]
        self._starts = [self.spans[own.start][0] for own in self.ranges]
        parts = [self.text[start:end] for start, end in pairwise([*self._starts, len(self.text)])]
        self.chunks = [part.rstrip(_GAP) for part in parts]
        self._gaps = [part[len(chunk) :] for part, chunk in zip(parts, self.chunks, strict=True)]

    def join(self, chunks: Sequence[str]) -> str:
        """With the gaps that the draft has between its chunks, unless two words would then run together."""
        text = gap = ""
        for number, chunk in enumerate(chunks):
            if chunk:
                start = self._starts[number]
                was_inside = _INSIDE_WORD.fullmatch(self.text[max(start - 1, 0) : start + 1])
                gap = gap or " " * bool(_INSIDE_WORD.fullmatch(text[-1:] + chunk[0]) and not was_inside)
                text, gap = text + gap * bool(text) + chunk, ""
            gap = gap or self._gaps[number]
        return text

    def split(self, chunks: Sequence[str]) -> list[Token]:
        """A word that the draft has keeps its tokens, whichever tokeniser made them."""
        return [token for number, chunk in enumerate(chunks) for token in self._split_chunk(number, chunk)]

    def rewritten(self, chunks: Sequence[str], tokens: Sequence[Token]) -> Pair:
        words, origins, chunk_of = zip(*tokens, strict=True)
        pair = self.pair.edited(words, origins, chunk_of)
        return pair if self.users_tokens or self.marker else replace(pair, target=self.join(chunks))

    def _split_chunk(self, number: int, text: str) -> Iterator[Token]:
        if text == self.chunks[number]:
            yield from (Token(self.tokens[at], [at], number) for at in self.ranges[number])
            return
        old = list(self._words(number))
        spans = list(self._cut(text, {word.text for word in old}))
        new = [text[start:end] for start, end in spans]
        for (start, _), word, origin in zip(spans, new, _origins(old, new), strict=True):
            if origin and origin.text == word:
                yield from (Token(self.tokens[at], [at], number) for at in origin.tokens)
                continue
            opens = text[start - 1] == " " if start else self.tokens[self.ranges[number].start].startswith(OPENS)
            mark = OPENS * (self.marker == OPENS and (opens or self.users_tokens))
            yield Token(mark + word, origin.tokens if origin else (), number)

    def _words(self, number: int) -> Iterator[_Word]:
        """The shortest runs of a chunk's tokens that end where we would end a word."""
        own, offset = self.ranges[number], self._starts[number]
        ends, first = {offset + end for _, end in self._breaks(self.chunks[number])}, own.start
        for at in own:
            goes_on = self.marker == CONTINUES and self.tokens[at].endswith(CONTINUES)
            if at == own[-1] or (self.spans[at][1] in ends and not goes_on):
                yield _Word(self.text[self.spans[first][0] : self.spans[at][1]], range(first, at + 1))
                first = at + 1

    def _cut(self, text: str, known: set[str]) -> Iterator[tuple[int, int]]:
        """Our words, but several as one where that is `known`."""
        spans, at = self._breaks(text), 0
        while at < len(spans):
            start = spans[at][0]
            lasts = (last for last in range(at, min(at + 20, len(spans))) if text[start : spans[last][1]] in known)
            at = max(lasts, default=at) + 1
            yield start, spans[at - 1][1]

    def _breaks(self, text: str) -> list[tuple[int, int]]:
        return spans_of(text, split_line(tokenize(text)) if self.is_split else words_of(text))


def _origins(old: Sequence[_Word], new: Sequence[str]) -> list[_Word | None]:
    """For each new word, the old one that it is, or that it is another form of: one that begins in the same way."""
    ours, theirs = [_letters(word) for word in new], [_letters(word.text) for word in old]
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    found = {at + step: origin + step for at, origin, size in blocks for step in range(size)}
    unused = set(range(len(old))) - set(found.values())
    likeness = [
        (-len(stem) / max(len(word), len(theirs[origin])), at, origin)
        for at, word in enumerate(ours)
        if at not in found
        for origin in unused
        if (stem := commonprefix([word, theirs[origin]]))
        and (len(stem.encode()) >= _STEM_BYTES or 2 * len(stem) >= min(len(word), len(theirs[origin])))
    ]
    for _, at, origin in sorted(likeness):
        if at not in found and origin in unused:
            found[at] = origin
            unused.remove(origin)
    return [old[found[at]] if at in found else None for at in range(len(new))]


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold())) or word
