"""The `mr:rate` tag: the target words per source word of the corpus that a line was aligned with."""

from fractions import Fraction

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import Column, Ints, Mask
from mrtools.stream.digits import read_number
from mrtools.stream.lines import Lines

_POINT = ord(".")


def format_rate(source_words: int, target_words: int) -> bytes:
    return b"%.4f" % (target_words / max(source_words, 1))


def read_rates(lines: Lines, rows: Mask, source_words: Ints, target_words: Ints) -> Ints:
    """[2, line]: so many target words for so many source words. That is the tag in `rows`, and else the pair's own."""
    rates = np.array([target_words, source_words]).clip(min=1)
    _parse(lines.tag("rate")[0].only(rows), rates)
    return rates


def rate_of(tag: str) -> Fraction:
    """Of one line. Without a valid tag it is 1."""
    rates = np.ones((2, 1), np.int64)
    _parse(Column.of([tag.encode()]), rates)
    return Fraction(*rates[:, 0].tolist())


@kernel
def _parse(tags: Column, rates: Ints) -> None:
    for line in range(len(tags.starts)):
        end = tags.ends[line]
        whole, at = read_number(tags.data, tags.starts[line], end)
        part, scale = 0, 1
        if at < end <= at + 7 and tags.data[at] == _POINT:
            scale = 10 ** (end - at - 1)
            part, at = read_number(tags.data, at + 1, end)
        if at == end and 0 <= whole <= 1000 and part >= 0 and whole + part > 0:
            rates[0, line], rates[1, line] = whole * scale + part, scale
