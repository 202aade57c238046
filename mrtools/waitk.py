"""The wait-k schedule. Chunking, k-AR, training, decoding and refining all take it from here."""

from fractions import Fraction
from functools import lru_cache


@lru_cache(256)
def window(k: int | None, rate: Fraction, length: int, most: int) -> tuple[int, ...]:
    """For each of `length` target positions, how many source tokens are read before it is written, up to `most`.

    `rate` is target tokens per source token. A `k` of None waits for the whole sentence.
    """
    written, read = rate.as_integer_ratio()
    return tuple(most if k is None else min(k + position * read // written, most) for position in range(length))
