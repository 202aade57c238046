"""The words of a side after which a turn may end."""

import re

import numpy as np

from mrtools.exchange.sides import Side, decoded
from mrtools.stream.column import Mask, as_array
from mrtools.stream.tokens import split_tokens
from mrtools.text.brackets import find_enclosed
from mrtools.text.nesting import INSIDE
from mrtools.text.phrases import find_phrases
from mrtools.text.spacing import describe

_LONG_PHRASE = re.compile(b"%c{8,}" % INSIDE)  # gaps


def phrase_ends(side: Side, rows: Mask) -> Mask:
    """Only `rows` are tagged, since that takes far longer than all the rest."""
    text = side.text.only(rows)
    unspaced = side.words.counts > split_tokens(text).counts
    spacings = describe(text.only(unspaced), side.words).take(rows)
    lines = list(zip(decoded(side.words.joined().take(rows)), decoded(spacings), strict=True))
    ends = np.zeros(len(side.lettered), bool)
    ends[rows[side.words.lines]] = as_array(b"".join(map(_depths, lines))) < INSIDE
    return ends


def _depths(line: tuple[str, str]) -> bytes:
    """A quotation moves as one phrase, but a long one is read and written in several."""
    depths = find_phrases([line])[0]
    if not _LONG_PHRASE.search(depths):
        return depths
    opened, words = bytearray(depths), line[0].split(" ")
    for start, end in find_enclosed(line[0]).pairs:
        first, last = line[0].count(" ", 0, start), line[0].count(" ", 0, end)
        if last - first > 2 and _LONG_PHRASE.search(depths, first, last):
            opened[first + 1 : last - 1] = find_phrases([(" ".join(words[first + 1 : last]), "")])[0][:-1]
    return bytes(opened)
