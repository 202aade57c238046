"""How far a translation lags behind its source, as SimulEval 1.1.4 and OmniSTEval 0.1.10 define it."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_DEGENERATE = 20  # percentage points


class Timed(NamedTuple):
    """The arguments of `latency`."""

    delays: Sequence[float]
    source: float
    reference: int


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


def yaal(delays: Sequence[float], source: float, reference: int) -> float | None:
    """LAAL over the words that were written before the source ended, if there are any."""
    early = bisect_left(delays, source)
    return sum(delays[:early]) / early - (early - 1) / 2 * source / max(reference, len(delays)) if early else None


def corpus_latency(sentences: Sequence[Timed]) -> dict[str, float | bool | None]:
    """The mean of each latency, and the test for a degenerate policy: does YAAL predict the share of early words?"""
    if not sentences:
        return dict.fromkeys([*Latency._fields, "yaal", "swf", "efsw", "dsptv", "degenerate_policy"])
    means = Latency(*map(fmean, zip(*(latency(*own) for own in sentences), strict=True)))
    lags = [(lag, own.source) for own in sentences if (lag := yaal(*own)) is not None]
    early = sum(bisect_left(own.delays, own.source) for own in sentences)
    found = 100 * early / sum(len(own.delays) for own in sentences)
    expected = 100 * sum(source - lag for lag, source in lags) / sum(source for _, source in lags) if lags else None
    return means._asdict() | {
        "yaal": fmean(lag for lag, _ in lags) if lags else None,
        "swf": found,
        "efsw": expected,
        "dsptv": None if expected is None else expected - found,
        "degenerate_policy": expected is not None and abs(expected - found) > _DEGENERATE,
    }
