"""The wait-k schedule. Chunking, k-AR, training, decoding and refining all take it from here."""

from fractions import Fraction
from functools import lru_cache
from typing import Any


def visible(k: int, written: Any, read: Any, position: Any) -> Any:
    """The source tokens read before a target position, at a rate of `written` for `read`. Any may be an array."""
    return k + position * read // written


@lru_cache(256)
def window(k: int | None, rate: Fraction, length: int, most: int) -> tuple[int, ...]:
    """For each of `length` target positions, how many source tokens are read before it is written, up to `most`.

    `rate` is target tokens per source token. A `k` of None waits for the whole sentence.
    """
    written, read = rate.as_integer_ratio()
    return tuple(most if k is None else min(visible(k, written, read, at), most) for at in range(length))
