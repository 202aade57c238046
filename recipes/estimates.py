"""A study's measures on resampled test sets, and intervals for gains that include the luck of training."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from mrtools.measure.adequacy import Judge, ratio
from mrtools.measure.delays import timed_sentences
from mrtools.measure.latency import Timed, latency, yaal
from mrtools.measure.quality import Scorer, normalise, resample
from mrtools.measure.system import System, read_systems
from mrtools.stream.files import read_batches

# A row for each seed: its score on the test set, and then on each resample. All systems get the same resamples.
Scores = NDArray[np.float64]
Measure = Callable[[System], NDArray[np.float64]]  # one such row

LATENCIES: dict[str, Callable[[Timed], float | None]] = {
    "laal": lambda own: latency(*own).laal,
    "yaal": lambda own: yaal(*own),
    "dal": lambda own: latency(*own).dal,
}


def read_system(path: Path) -> System:
    with path.open("rb") as file:
        return read_systems([read_batches(file, str(path))])[0][0]


def _row(statistics: NDArray[Any], score: Callable[[Any], float]) -> NDArray[np.float64]:
    return np.array([score(statistics), *resample(statistics, score)])


def by_quality(scorer: Scorer, metric: str) -> Measure:
    return lambda system: _row(scorer.statistics(system.hypotheses, metric), partial(scorer.score, metric=metric))


def by_judge(judge: Judge) -> Measure:
    """In per cent."""

    def measure(system: System) -> NDArray[np.float64]:
        sources = normalise([sentence.source or "" for sentence in system.sentences])[0]
        return 100 * _row(judge.ratios(sources, system.texts()[0]), ratio)

    return measure


def by_latency(name: str) -> Measure:
    def measure(system: System) -> NDArray[np.float64]:
        sums = np.zeros((len(system.hypotheses), 2))
        for row, (timing, reference) in enumerate(zip(system.timings, system.texts()[1], strict=False)):
            for lag in map(LATENCIES[name], timed_sentences([timing], [reference])):
                sums[row] = (0, 0) if lag is None else (lag, 1)
        return _row(sums, ratio)

    return measure


def seed_margin(systems: Iterable[Scores]) -> float:
    """How far one training may lie from the mean of many, at 95%. Systems with several seeds share their variance."""
    scores = [own[:, 0] for own in systems]
    if not (freedom := sum(len(own) - 1 for own in scores)):
        return 0
    return float(stdtrit(freedom, 0.975) * np.sqrt(sum(own.var() * len(own) for own in scores) / freedom))


def gain(ours: Scores, theirs: Scores, seeds: float) -> tuple[float, float]:
    """With its margin at 95%, from the choice of sentences and from the `seed_margin`."""
    gains = ours.mean(axis=0) - theirs.mean(axis=0)
    return gains[0], float(np.hypot(1.96 * gains[1:].std(), seeds * np.sqrt(1 / len(ours) + 1 / len(theirs))))


def at_latency(curve: Mapping[float, Scores], lag: float) -> Scores:
    """On the line through the two nearest points of a curve, whose points have the same seeds."""
    lags: Sequence[float] = sorted(curve)
    after = min(max(int(np.searchsorted(lags, lag)), 1), len(lags) - 1)
    low, high = lags[after - 1], lags[after]
    return curve[low] + (curve[high] - curve[low]) * (lag - low) / (high - low)
