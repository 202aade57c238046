"""Subwords grouped into words. `@@` ends a subword that goes on; `▁` starts a word."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask, as_array, concatenate, offsets_of, starts_with
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import CLASSES, UNSPACED, class_at, class_before

CONTINUES, OPENS, AUTO = "@@", "▁", "auto"
CONTINUES_BYTES, OPENS_BYTES = as_array(CONTINUES.encode()), as_array(OPENS.encode())
# WordPiece and OpenNMT: what joining removes. `## Title` is a Markdown heading.
_JOINTS = {"##": re.compile(r"(?:^| )##(?=[^ #])"), "￭": re.compile(" ?￭ ?")}


class Words(NamedTuple):
    text: Tokens  # the words, without markers
    of_subword: Ints  # for each subword, its row in `text`
    marked: Mask  # the lines that are in subwords


def subword_marker(texts: Sequence[str]) -> str | None:
    """The marker that these lines are written with, if they are in subwords. A marker on its own is a word."""
    if 2 * sum(text.startswith(OPENS) and text != OPENS for text in texts) > sum(map(bool, texts)):
        return OPENS
    return CONTINUES if any(CONTINUES in text and re.search(f"[^ ]{CONTINUES} ", text) for text in texts) else None


def scoring_marker(texts: Sequence[str], references: Sequence[str] = ()) -> str | None:
    """Like `subword_marker`, but also WordPiece's or OpenNMT's. If the references have such a marker, it is text."""

    def has(lines: Sequence[str], marker: str) -> bool:
        return any(marker in line and _JOINTS[marker].search(line, 1) for line in lines)

    return subword_marker(texts) or next((m for m in _JOINTS if has(texts, m) and not has(references, m)), None)


def join_subwords(text: str, marker: str | None) -> str:
    """A line in whole words."""
    if marker in _JOINTS:
        return _JOINTS[marker].sub("", text)
    if marker == OPENS:
        return " ".join(filter(None, text.replace(" ", "").split(OPENS)))
    return re.sub(f"(?<=[^ ]){CONTINUES}(?: |$)", "", text) if marker else text


def in_whole_words(text: str) -> str:
    """A line that shows its own marker, if it has one."""
    return join_subwords(text, subword_marker([text]))


def group_subwords(tokens: Tokens, marker: str | None, rows: Mask) -> Words:
    """Without a marker, and outside `rows`, each token is a word. With AUTO, each line shows its own marker."""
    data, starts, ends = tokens.text
    marked, first = np.zeros(len(tokens.counts), bool), np.ones(len(starts), bool)
    bare = Column(data, starts.copy(), ends.copy())
    if marker is not None:
        _group(tokens, np.flatnonzero(rows), marker != OPENS, marker != CONTINUES, CLASSES, bare, first, marked)
    if marker in (None, AUTO) and not marked.any():
        return Words(tokens, np.arange(len(starts)), marked)
    packed, words_before = concatenate(bare), offsets_of(first)
    text = Column.packed(packed.data, np.append(packed.starts[first], len(packed.data)))
    return Words(Tokens(text, words_before[tokens.offsets]), words_before[1:] - 1, marked)


@kernel
def _group(
    tokens: Tokens, lines: Ints, bpe: bool, spm: bool, classes: Bytes, bare: Column, first: Mask, marked: Mask
) -> None:
    data, starts, ends = tokens.text
    auto = bpe and spm
    for line in lines:
        begin, end = tokens.offsets[line], tokens.offsets[line + 1]
        if begin < end and spm and (not auto or starts_with(data, starts[begin], ends[begin], OPENS_BYTES)):
            openings = 0
            for token in range(begin, end):
                first[token] = starts_with(data, starts[token], ends[token], OPENS_BYTES)
                bare.starts[token] += len(OPENS_BYTES) * first[token]
                openings += first[token]
            marked[line], first[begin] = first[begin], True
            if auto and 3 * openings <= end - begin:  # in text without spaces, SentencePiece marks no words
                for token in range(begin + 1, end):
                    first[token] |= _is_unspaced(tokens.text, token, classes)
        elif bpe:
            for token in range(begin, end):
                at = ends[token] - len(CONTINUES_BYTES)
                if at >= starts[token] + auto and starts_with(data, at, ends[token], CONTINUES_BYTES):
                    marked[line], bare.ends[token] = True, at
                    if token + 1 < end:
                        first[token + 1] = False


@helper
def _is_unspaced(tokens: Column, token: int, classes: Bytes) -> bool:
    """Whether the gap before a token lies in such a script."""
    before = class_before(tokens.data, tokens.ends[token - 1], classes)
    return bool((before | class_at(tokens.data, tokens.starts[token], classes)) & UNSPACED)
