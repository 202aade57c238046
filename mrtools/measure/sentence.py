"""One translation to score, with all that its file says about it."""

from typing import Any, Literal, NamedTuple

from mrtools.errors import DataError

MAX_CHARACTERS = 500_000  # a document fits; MeCab and the n-grams take a kilobyte for each


class Timing(NamedTuple):
    delays: list[Any]
    source: float  # its length, in the unit of the delays
    unit: Literal["words", "ms"] = "words"
    per: Literal["word", "character", "subword"] = "word"  # what has a delay


class Sentence(NamedTuple):
    place: str
    text: str
    source: str | None = None
    reference: str | None = None
    delays: str | Timing | None = None  # a string is mr:delays as written


def check_length(place: str, *texts: str | None) -> None:
    if any(text and len(text) > MAX_CHARACTERS for text in texts):
        raise DataError(f"{place}: the translation or its reference has over {MAX_CHARACTERS:,} characters")
