"""One direction's hidden Markov model: each word is linked to a position of the other side, or to none.

State k is "the last link went to position k - 1", and state 0 is the start. A word without a link keeps the state.
The odds of a jump depend on its length and on the classes of the words before and after it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.align.lexicon import CLASSES, NULL, Lexicon, total
from mrtools.align.numbering import Ids
from mrtools.align.table import Floats
from mrtools.kernels import helper

import os
REACH = 20  # longer jumps are as likely as one of this length
BEAM = np.float32(os.environ.get("BEAM", 1e-3))  # states less likely than this are dropped
CLASS_PRIOR = 10  # jumps of the common distribution that each class starts with
FLAT_SHARE = 0.2  # of a flat distribution in each learnt one

# Rows of a jump table: by the class of the word before; from the start; to the end; by the class of the word after.
_START, _END, _AFTER = CLASSES, CLASSES + 1, CLASSES + 2
JUMPS_SHAPE = (_AFTER + CLASSES, 2 * REACH + 1)

_ZERO, _ONE = np.float32(0), np.float32(1)


def first_jumps() -> Floats:
    jumps = np.ones(JUMPS_SHAPE, np.float32)
    distance = 1 + np.abs(np.arange(-REACH, REACH + 1) - 1)
    jumps[:_AFTER] = 1 / (distance * np.sqrt(distance))
    return jumps


def estimate_jumps(counts: NDArray[np.float64]) -> Floats:
    counts = counts + 1e-3
    counts[:, [0, -1]] /= 0.8 * REACH  # the outermost columns stand for many lengths
    common = counts[:_END].sum(axis=0) / counts[:_END].sum()
    counts = np.vstack([counts + CLASS_PRIOR * common, common])
    jumps = (1 - FLAT_SHARE) * counts / counts.sum(axis=1, keepdims=True) + FLAT_SHARE / JUMPS_SHAPE[1]
    jumps[_AFTER:-1] /= jumps[-1]  # the word after only corrects what the word before predicts
    return np.array(jumps[:-1], np.float32)


class Lattice(NamedTuple):
    """The states that survive. Those before word j are at `offsets[j]:offsets[j + 1]`."""

    offsets: Ids
    states: Ids
    forward: Floats  # the probability of the state, given the words so far
    arrived: Floats  # the part of that in which the last word has a link
    leaving: Floats  # what makes the jumps out of the state sum to the prior of a link
    backward: Floats
    scales: Floats  # for each word, 1 / its probability given those before
    weights: Floats  # the rest is room for one word's work
    sums: Floats
    reached: Floats
    stayed: Floats


def make_lattice(cells: int, length: int) -> Lattice:
    """For pairs of at most so many cells and words a side."""
    size, width = cells + 2 * length + 3, 2 * length + 3
    return Lattice(
        np.empty(width, np.int32), np.empty(size, np.int32), *np.empty((4, size), np.float32), *np.empty((5, width), np.float32)
    )


@helper
def forward_backward(
    lexicon: Lexicon, jumps: Floats, words: Ids, odds: Floats, lattice: Lattice, posteriors: Floats, jump_counts: Floats
) -> None:
    """From `odds[j, i]` of word j given position i, the posterior of each link. Expected jumps are added up."""
    lattice.offsets[0], lattice.offsets[1], lattice.states[0], lattice.forward[0] = 0, 1, 0, 1
    for j in range(len(words)):
        before, after = _jump_rows(lexicon, words, j)
        _spread(jumps[before], jumps[after], lattice, j, odds.shape[1])
        _advance(odds[j], NULL * lexicon.null_odds[words[j]], lattice, j)
    _finish(jumps[_END], lattice, len(words), odds.shape[1], jump_counts[_END])
    for j in range(len(words) - 1, -1, -1):
        before, after = _jump_rows(lexicon, words, j)
        stay = NULL * lexicon.null_odds[words[j]]
        _read_posteriors(lattice, j, posteriors[j])
        _retreat(jumps[before], jumps[after], odds[j], stay, lattice, j, jump_counts[before], jump_counts[after])


@helper
def _jump_rows(lexicon: Lexicon, words: Ids, j: int) -> tuple[int, int]:
    return lexicon.classes[words[j - 1]] if j else _START, _AFTER + lexicon.classes[words[j]]


@helper
def _column(jump: int) -> np.uint32:
    return np.uint32(min(max(jump, -REACH), REACH) + REACH)


@helper
def _spread(before: Floats, after: Floats, lattice: Lattice, j: int, n: int) -> None:
    """Jump from the states before word j to every position, into `reached`."""
    first, end = lattice.offsets[j], lattice.offsets[j + 1]
    lowest, highest = lattice.states[first], lattice.states[end - 1]
    weights, sums, reached = lattice.weights[: n + highest - lowest], lattice.sums, lattice.reached[:n]
    running = sums[0] = _ZERO
    for d in range(len(weights)):
        column = _column(d + 1 - highest)
        weights[d] = before[column] * after[column]
        running += weights[d]
        sums[d + 1] = running
    for i in range(n):
        reached[i] = 0
    for node in range(first, end):
        shift = highest - lattice.states[node]
        lattice.leaving[node] = (_ONE - NULL) / (sums[shift + n] - sums[shift])
        mass, window = lattice.forward[node] * lattice.leaving[node], weights[shift:]
        for i in range(n):
            reached[i] += mass * window[i]


@helper
def _advance(odds: Floats, stay: np.float32, lattice: Lattice, j: int) -> None:
    """Take in word j, and keep the states that are still likely."""
    reached, stayed = lattice.reached[: len(odds)], lattice.stayed[: len(odds) + 1]
    for i in range(len(odds)):
        reached[i] *= odds[i]
        stayed[i + 1] = 0
    scale = lattice.scales[j] = _ONE / (total(reached) + stay)
    stayed[0] = 0
    for node in range(lattice.offsets[j], lattice.offsets[j + 1]):
        stayed[lattice.states[node]] = lattice.forward[node] * stay
    first = lattice.offsets[j + 1]
    least = min(BEAM, np.float32(0.5) / np.float32(len(stayed))) / scale  # the best state always survives
    end = np.uint64(first)
    lattice.states[end] = 0
    end += np.uint64(stayed[0] >= least)
    for i in range(len(odds)):
        lattice.states[end] = i + 1
        end += np.uint64(reached[i] + stayed[i + 1] >= least)
    lattice.offsets[j + 2] = end
    for node in range(first, lattice.offsets[j + 2]):
        state = lattice.states[node]
        lattice.arrived[node] = reached[state - 1] * scale if state else _ZERO
        lattice.forward[node] = lattice.arrived[node] + stayed[state] * scale


@helper
def _finish(jumps: Floats, lattice: Lattice, m: int, n: int, jump_counts: Floats) -> None:
    """The jump from the last link to the end of the other side."""
    nodes, evidence = range(lattice.offsets[m], lattice.offsets[m + 1]), _ZERO
    for node in nodes:
        evidence += lattice.forward[node] * jumps[_column(n + 1 - lattice.states[node])]
    for node in nodes:
        column = _column(n + 1 - lattice.states[node])
        lattice.backward[node] = jumps[column] / evidence
        jump_counts[column] += lattice.forward[node] * lattice.backward[node]


@helper
def _read_posteriors(lattice: Lattice, j: int, posteriors: Floats) -> None:
    for i in range(len(posteriors)):
        posteriors[i] = 0
    for node in range(lattice.offsets[j + 1], lattice.offsets[j + 2]):
        if lattice.states[node]:
            posteriors[lattice.states[node] - 1] = lattice.arrived[node] * lattice.backward[node]


@helper
def _retreat(
    before: Floats, after: Floats, odds: Floats, stay: np.float32, lattice: Lattice, j: int,
    before_counts: Floats, after_counts: Floats,
) -> None:
    """The backward values of the states before word j, from those after it."""
    first, middle, end = lattice.offsets[j], lattice.offsets[j + 1], lattice.offsets[j + 2]
    states, forward, leaving = lattice.states[first:middle], lattice.forward[first:middle], lattice.leaving[first:middle]
    backward = lattice.backward[first:middle]
    for node in range(len(states)):
        backward[node] = 0
    for later in range(middle, end):
        state, onward = lattice.states[later], lattice.backward[later] * lattice.scales[j]
        if lattice.forward[later] * lattice.backward[later] < BEAM:
            continue
        linked = odds[state - 1] * onward if state else _ZERO
        for node in range(len(states)):
            column = _column(state - states[node])
            value = leaving[node] * before[column] * after[column] * linked
            backward[node] += value + (stay * onward if states[node] == state else _ZERO)
            before_counts[column] += forward[node] * value
            after_counts[column] += forward[node] * value
