"""One translation to score, with all that its file says about it."""

from typing import Any, Literal, NamedTuple

import numpy as np

from mrtools.errors import DataError
from mrtools.stream.block import Block
from mrtools.stream.column import Ints
from mrtools.stream.links import Links

MAX_CHARACTERS = 500_000  # a document fits; MeCab and the n-grams take a kilobyte for each


class Timing(NamedTuple):
    delays: list[Any]
    source: float  # its length, in the unit of the delays
    unit: Literal["words", "ms"] = "words"
    per: Literal["word", "character", "subword"] = "word"  # what has a delay
    eos: bool = False  # the last delay is that of `</s>`


class LinkCounts(NamedTuple):
    """Of the words of a line with links."""

    unlinked: int  # in the target
    target: int
    source: int
    rate: bytes  # mr:rate


class Sentence(NamedTuple):
    place: str
    text: str
    source: str | None = None
    reference: str | None = None
    delays: str | Timing | None = None  # a string is mr:delays as written
    links: LinkCounts | None = None


def check_length(place: str, *texts: str | None) -> None:
    if any(text and len(text) > MAX_CHARACTERS for text in texts):
        raise DataError(f"{place}: the translation or its reference has over {MAX_CHARACTERS:,} characters")


def count_unlinked(block: Block, links: Links) -> Ints:
    """The target words without a link, in each line."""
    lines = np.unique(np.array([links.lines, links.target]), axis=1)[0]
    return block.target.counts - np.bincount(lines, minlength=len(block))
