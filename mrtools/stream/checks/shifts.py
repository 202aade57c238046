"""Finding where the two sides of a corpus are out of step, as when one of two pasted files has lost a line.

A sentence's length predicts that of its translation. Where it no longer does, and predicts that of another line's
target instead, the files have drifted apart. An aligner's links, if there are any, point to shorter stretches.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.stream.column import Ints

Floats = NDArray[np.float64]

FEWEST_LINES = 20
_FEWEST_WITHOUT_SHIFT = 200  # mined corpora have shorter runs of poor pairs
_NEIGHBOURS = 12  # on each side of a line; its length is taken relative to theirs
_FARTHEST_SHIFT = 5000
_MOST_SUSPECTS = 24
_SUSPICIOUS = 10  # summed evidence
_CONVINCING = 12  # log odds against chance
_RELATED, _UNRELATED = 0.45, 0.15  # correlations of lengths; translations have 0.6 to 0.95
_RECOVERY = 60  # summed evidence that the sides have met again


class Stretch(NamedTuple):
    start: int
    end: int  # after the last line
    shift: int  # the translation of line i is on line i + shift; 0 if that is not known or varies


def find_stretches(source: Ints, target: Ints, linked: Floats | None = None) -> Iterator[Stretch]:
    """From each line's sizes, which are 0 if it is no pair, and the share of its tokens that have links."""
    lengths, present = _Lengths(source, target), source > 0
    # Each kind of evidence is positive on average where the sides are unrelated, and negative where they agree.
    evidence = (lengths.x**2 + lengths.y**2) / 8 - lengths.x * lengths.y
    if linked is not None and present.any():
        usual = max(np.sort(linked[present])[int(0.6 * present.sum())], 0.01)
        evidence += 8 * (0.8 - linked / usual) * present
    spans = [(0, len(source))]
    for _ in range(_MOST_SUSPECTS):
        if not spans:
            return
        first, last = spans.pop(0)
        start, end, total = _best_run(evidence[first:last])
        start, end = first + start, first + end
        if total < _SUSPICIOUS:
            continue
        if stretch := lengths.confirm(start, end):
            yield stretch
            start, end = stretch.start, stretch.end
        spans += (span for span in ((first, start), (end, last)) if span[1] - span[0] >= FEWEST_LINES)


class _Lengths:
    def __init__(self, source: Ints, target: Ints) -> None:
        self.x, self.y = _relative(source), _relative(target)
        self._is_new = np.diff(source, prepend=-1) != 0
        self._padded = np.pad(self.y, _FARTHEST_SHIFT)

    def confirm(self, start: int, end: int) -> Stretch | None:
        if end - start < FEWEST_LINES:
            return None
        if shift := self._find_shift(start, end):
            return self._trace(start, end, shift)
        if end - start < _FEWEST_WITHOUT_SHIFT or _correlation(self.x[start:end], self.y[start:end]) > _UNRELATED:
            return None
        # The pairs are shuffled, or line after line is lost. It counts only if lengths do agree somewhere.
        if min(np.mean(side[start:end] ** 2) for side in (self.x, self.y)) < 0.25:  # a word list, or sorted by length
            return None
        beside = ((self.x[part], self.y[part]) for part in (slice(max(start - 500, 0), start), slice(end, end + 500)))
        agrees = any(len(x) >= _FEWEST_WITHOUT_SHIFT and _correlation(x, y) > _RELATED for x, y in beside)
        if agrees or any(self._find_shift(at, at + 60) for at in range(start, min(end - 60, start + 600), 60)):
            return Stretch(start, end, 0)
        return None

    def _find_shift(self, start: int, end: int) -> int:
        """The shift at which the lengths agree beyond doubt, or 0."""
        own, around = self.x[start:end], self._padded[start : end + 2 * _FARTHEST_SHIFT]
        if (unshifted := _correlation(own, self.y[start:end])) > _RELATED:
            return 0
        count, shifts, size = len(own), np.arange(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1), 1 << len(around).bit_length()
        products = np.fft.irfft(np.fft.rfft(around, size) * np.fft.rfft(own, size).conj())[: len(shifts)]
        energy = np.concatenate([[0], np.cumsum(around**2)])
        correlations = products / np.sqrt((energy[count:] - energy[:-count]).clip(min=0.1) * max(own @ own, 0.1))
        # Lines of ordinary length tell little. Far shifts are many, and each is unlikely.
        telling = min(count, 2 * float(own @ own) ** 2 / max(float((own**4).sum()), 1e-9))
        telling *= self._is_new[start:end].mean()  # a pair's repeats and variants tell no more than the pair
        odds = -telling / 2 * np.log1p(-(correlations.clip(0, 0.95) ** 2)) - 2 * np.log1p(np.abs(shifts))
        best = odds.argmax()
        return int(shifts[best]) * bool(
            odds[best] >= _CONVINCING and correlations[best] > max(unshifted + 0.3, _RELATED)
        )

    def _trace(self, start: int, end: int, shift: int) -> Stretch:
        """How far the shift holds, both ways from where it is plainest."""
        shifted = self._padded[_FARTHEST_SHIFT + shift :][: len(self.x)]
        gain = (self.x - self.y) ** 2 - (self.x - shifted) ** 2 - 0.15
        seed = start + int(np.convolve(gain[start:end], np.ones(FEWEST_LINES), "valid").argmax()) + FEWEST_LINES // 2
        return Stretch(seed - _reach(gain[:seed][::-1]), seed + max(_reach(gain[seed:]), 1), shift)


def _relative(sizes: Ints) -> Floats:
    """How much longer each sentence is than those around it, in standard deviations. Texts differ in their average."""
    roots, present, window = np.sqrt(sizes), sizes > 0, 2 * _NEIGHBOURS + 1
    sums, counts = (np.pad(values, (_NEIGHBOURS + 1, _NEIGHBOURS)).cumsum() for values in (roots, present))
    excess = (roots - (sums[window:] - sums[:-window]) / (counts[window:] - counts[:-window]).clip(min=1)) * present
    scaled: Floats = (excess / max(float(excess.std()), 0.1)).clip(-2, 2)
    return scaled


def _best_run(values: Floats) -> tuple[int, int, float]:
    """The run that has the largest sum, and that sum."""
    sums = np.concatenate([[0], values.cumsum()])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: end + 1].argmin())
    return start, end, float(sums[end] - sums[start])


def _reach(gain: Floats) -> int:
    """The length of the best beginning before the sum falls for good."""
    sums = np.concatenate([[0], gain.cumsum(), [-np.inf]])
    return int(sums[: (np.maximum.accumulate(sums) - sums > _RECOVERY).argmax()].argmax())


def _correlation(x: Floats, y: Floats) -> float:
    return float(x @ y / max(float((x @ x) * (y @ y)) ** 0.5, 1e-9))
