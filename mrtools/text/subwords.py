"""Subword pieces grouped into words. `@@` ends a piece that goes on; `▁` starts a word."""

import re
from typing import NamedTuple

import numpy as np

from mrtools.stream.column import Column, Ints, Mask, concatenate, offsets_of
from mrtools.stream.tokens import Tokens

CONTINUES, OPENS = "@@", "▁"


class Words(NamedTuple):
    text: Tokens  # the words, spelt without markers
    of_piece: Ints  # for each piece, its row in `text`


def group_pieces(pieces: Tokens, marker: str | None) -> Words:
    """Without a marker, each piece is a word."""
    data, starts, ends = pieces.text
    if marker is None:
        return Words(pieces, np.arange(len(starts)))
    code = marker.encode()
    if marker == OPENS:
        first = _has(pieces.text, code, starts)
        bare = Column(data, starts + first * len(code), ends)
    else:
        marked = _has(pieces.text, code, ends - len(code))
        first, bare = np.roll(~marked, 1), Column(data, starts, ends - marked * len(code))
    first[pieces.offsets[:-1][pieces.counts > 0]] = True
    spelt, words_before = concatenate(bare), offsets_of(first)
    text = Column.packed(spelt.data, np.append(spelt.starts[first], len(spelt.data)))
    return Words(Tokens(text, words_before[pieces.offsets]), words_before[1:] - 1)


def _has(pieces: Column, code: bytes, at: Ints) -> Mask:
    found: Mask = pieces.sizes >= len(code)
    for i, byte in enumerate(code):
        found &= pieces.data.take(at + i, mode="clip") == byte
    return found


def join_pieces(candidate: list[str], reference: list[str]) -> tuple[str, str]:
    """Both as running words. The reference shows whether they are SentencePiece's; a mark on its own is a word."""
    if reference and reference[0].startswith(OPENS) and reference != [OPENS]:
        one, other = (" ".join(filter(None, "".join(side).split(OPENS))) for side in (candidate, reference))
    else:
        one, other = (re.sub(rf"(?<=[^ ]){CONTINUES}( |$)", "", " ".join(side)) for side in (candidate, reference))
    return one, other
