"""Sums of per-sentence scores that are the same however the lines were divided into blocks."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.stream.column import Ints

LineValues = NDArray[np.float64]  # from -1 to 1, and NaN where undefined

_UNIT = 1 << 32  # whole numbers add up alike in any order; floats do not


def moments(scores: LineValues) -> Ints:
    """For each score, what it adds to the count, the sum and the sum of squares."""
    defined = ~np.isnan(scores)
    values = np.where(defined, scores, 0)
    return np.array([defined, np.rint(values * _UNIT), np.rint(values * values * _UNIT)], np.int64)


class Mean(NamedTuple):
    """The sum of some `moments`."""

    size: int
    total: int
    squares: int

    @property
    def value(self) -> float | None:
        return round(self.total / self.size / _UNIT, 9) if self.size else None

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """Student's 95% confidence interval."""
        if self.size < 2:
            return None, None
        mean = self.total / self.size / _UNIT
        variance = max(self.squares / _UNIT - self.size * mean * mean, 0) / (self.size - 1)
        margin = _student(self.size - 1) * sqrt(variance / self.size)
        return round(max(mean - margin, -1.0), 9), round(min(mean + margin, 1.0), 9)


def _student(freedom: int) -> float:
    if freedom > 10_000:  # exact to seven digits, and SciPy takes as long to import as 80,000 lines to measure
        return 1.959964 + 2.372272 / freedom
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
