"""How far a link lies from the link before it, given the classes of the two words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.align.lanes import LANES, Floats
from mrtools.stream.block import MAX_TOKENS

CLASSES = 256  # the most frequent words of a side have jumps of their own; the rest share the last class
REACH = 24  # jumps from -REACH to REACH - 1 are learnt; longer ones are as likely as those at the edge
import os
CLASS_PRIOR = 10  # jumps of the common distribution that each class starts with
FLAT_SHARE = float(os.environ.get("FLAT", 0.2))  # of a flat distribution in each learnt one

# The rows of a table: p(jump | class of the word before); p(first jump); p(jump to the end); and then
# p(jump | class of the word after) / p(jump), which is how much likelier the jump makes that word.
START, END, AFTER = CLASSES, CLASSES + 1, CLASSES + 2
JUMPS_SHAPE = (2, AFTER + CLASSES, 2 * REACH)  # the source given the target, then the target given the source
CENTRE = MAX_TOKENS + LANES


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
    """One direction's table, spelt out for every jump that a sentence allows. Column `CENTRE` is a jump of 0."""

    onward: Floats
    mirrored: Floats  # the same with jumps negated
    below: Floats  # `below[row, CENTRE + k]` is the sum over the jumps below -k


def spell_out(jumps: Floats) -> tuple[Transitions, Transitions]:
    onward = np.pad(jumps, ((0, 0), (0, 0), (CENTRE - REACH, CENTRE - REACH + 1)), mode="edge")
    below = np.cumsum(onward[:, :END], axis=2) - onward[:, :END]
    first, second = (Transitions(onward[i], onward[i, :, ::-1].copy(), below[i, :, ::-1].copy()) for i in (0, 1))
    return first, second
