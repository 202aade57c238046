"""How far a link lies from the link before it, given the classes of the two words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.runtime.kernels import helper
from mrtools.runtime.simd import LANES, Floats, Lanes, load

CLASSES = 256  # the most frequent words of a side have jumps of their own; the rest share the last class
REACH = 24  # jumps from -REACH to REACH - 1 are learnt; longer ones are as likely as those at the edge
CLASS_PRIOR = 10  # jumps of the common distribution that each class starts with
FLAT_SHARE = 0.2  # of a flat distribution in each learnt one

# The rows of a table: p(jump | class of the word before); p(first jump); p(jump to the end); and then
# p(jump | class of the word after) / p(jump), which is how much likelier the jump makes that word.
START, END, AFTER = CLASSES, CLASSES + 1, CLASSES + 2
JUMPS_SHAPE = (2, AFTER + CLASSES, 2 * REACH)  # the source given the target, then the target given the source


def first_jumps() -> Floats:
    """A mild liking for the next position."""
    jumps = np.ones(JUMPS_SHAPE, np.float32)
    distance = 1 + np.abs(np.arange(-REACH, REACH) - 1)
    jumps[:, :AFTER] = 1 / (distance * np.sqrt(distance))
    jumps[:, START] = np.roll(jumps[:, START], -1, axis=1)
    return jumps


def estimate_jumps(counts: NDArray[np.float64]) -> Floats:
    common = _normalise(counts[:, :END].sum(axis=1, keepdims=True) + 1e-3)
    jumps = _flatten(_normalise(counts + CLASS_PRIOR * common))
    jumps[:, AFTER:] /= _flatten(common)
    return jumps.astype(np.float32)


def _normalise(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    shares: NDArray[np.float64] = counts / counts.sum(axis=-1, keepdims=True)
    return shares


def _flatten(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 - FLAT_SHARE) * shares + FLAT_SHARE / (2 * REACH)


class Transitions(NamedTuple):
    """One direction's table, laid out for `read_jumps` and `sum_jumps`."""

    onward: Floats
    mirrored: Floats  # the same with jumps negated
    running: Floats  # along `mirrored`, the sum so far


def lay_out(jumps: Floats) -> tuple[Transitions, Transitions]:
    onward = np.pad(jumps, ((0, 0), (0, 0), (LANES, LANES + 1)), mode="edge")
    mirrored = onward[:, :, ::-1].copy()
    running = np.cumsum(mirrored, axis=2)
    return Transitions(onward[0], mirrored[0], running[0]), Transitions(onward[1], mirrored[1], running[1])


_MIDDLE = LANES + REACH  # the column of a jump of 0
_LAST_LANES = 2 * _MIDDLE + 1 - LANES


@helper
def read_jumps(row: Floats, jump: int) -> Lanes:
    """The weights of `jump` and the next few. Each end of a row is constant, and stands for all beyond it."""
    return load(row, min(max(_MIDDLE + jump, 0), _LAST_LANES))


@helper
def sum_jumps(jumps: Transitions, row: int, n: int, k: int) -> Lanes:
    """For position k and the next few, the weight of all jumps that land in a sentence of n words."""
    weights, running = jumps.mirrored[row], jumps.running[row]
    far_back = weights[-1] * np.float32(max(_MIDDLE + k - _LAST_LANES, 0))
    far_ahead = weights[0] * np.float32(max(n - k - _MIDDLE, 0))
    return read_jumps(running, k) - read_jumps(running, k - n) + (far_back + far_ahead)
