"""How far a translation lags behind its source, in source words, as SimulEval 1.1.4 defines it."""

from collections.abc import Sequence
from typing import NamedTuple


class Latency(NamedTuple):
    al: float
    laal: float
    ap: float
    dal: float


def latency(delays: Sequence[float], source: float, reference: int) -> Latency:
    """`delays` has the source words read before each target word; it and the two lengths are above 0."""
    until_end = next((i + 1 for i, delay in enumerate(delays) if delay >= source), len(delays))

    def lagging(target: int) -> float:
        return sum(delays[:until_end]) / until_end - (until_end - 1) / 2 * source / target

    # Under DAL a word takes as long to say as an ideal system would give it, so a lag is never made up.
    pace, lag, lags = source / len(delays), 0.0, 0.0
    for i, delay in enumerate(delays):
        lag = max(lag, delay - i * pace)
        lags += lag
    proportion = sum(delays) / (source * reference)
    return Latency(lagging(reference), lagging(max(reference, len(delays))), proportion, lags / len(delays))
