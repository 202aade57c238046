"""One direction's hidden Markov model: each word is linked to a position of the other side, or to none.

The state is the position of the last link, 0 at the start. A word without a link keeps the state.
"""

from typing import NamedTuple

import numpy as np

from mrtools.align.jumps import AFTER, CENTRE, END, REACH, START, Transitions
from mrtools.align.lanes import LANES, Floats, Lanes, add_up, load, store, zeros
from mrtools.align.lexicon import NULL, Lexicon
from mrtools.align.numbering import Ids
from mrtools.kernels import allocating_helper, helper

_LINK = 1 - NULL


class _Trellis(NamedTuple):
    forward: Floats  # [j, k]: the probability of state k before word j, given the words so far
    leaving: Floats  # [j, k]: the factor that makes the jumps out of that state sum to the prior of a link
    scales: Floats  # [j]: 1 / the probability of word j, given those before
    backward: Floats  # the rest is room for one word's work
    weights: Floats
    moving: Floats
    linked: Floats  # with REACH zeros at either end


@allocating_helper
def forward_backward(
    lexicon: Lexicon, jumps: Transitions, words: Ids, n: int, odds: Floats, posteriors: Floats, jump_counts: Floats
) -> None:
    """From `odds[j, i]` of word j given position i < n, the posterior of each link.

    Expected jumps are added to `jump_counts`, unless it is empty.
    """
    m, width = odds.shape
    trellis = _Trellis(
        np.empty((m + 1, width), np.float32),
        np.empty((m, width), np.float32),
        np.empty(m, np.float32),
        np.empty(width, np.float32),
        np.empty(2 * width, np.float32),
        np.empty(width, np.float32),
        np.zeros(width + 2 * REACH, np.float32),
    )
    _forward(lexicon, jumps, words, n, odds, trellis, posteriors)
    _finish(jumps, n, trellis.forward[m], trellis.backward, jump_counts)
    _backward(lexicon, jumps, words, n, odds, trellis, posteriors, jump_counts)


@helper
def _forward(
    lexicon: Lexicon, jumps: Transitions, words: Ids, n: int, odds: Floats, trellis: _Trellis, arrived: Floats
) -> None:
    forward, leaving, scales, _, weights, moving, _ = trellis
    width = len(moving)
    for k in range(width):
        forward[0, k] = k == 0
    for j in range(len(words)):
        before, after, stay = _context(lexicon, words, j)
        _combine(jumps.onward[before], jumps.onward[after], weights)
        for k in range(0, width, LANES):
            inside = load(jumps.below[before], CENTRE - n + k) - load(jumps.below[before], CENTRE + k)
            store(leaving[j], k, _LINK / inside)
            store(moving, k, load(forward[j], k) * load(leaving[j], k))
        sums = zeros()
        for i in range(0, width, LANES):
            store(arrived[j], i, _slide(moving[:n], weights, width + i, -1) * load(odds[j], i))
            sums += load(arrived[j], i)
        scales[j] = np.float32(1) / (add_up(sums) + stay)
        for i in range(0, width, LANES):
            store(forward[j + 1], i, (load(arrived[j], i) + stay * load(forward[j], i)) * scales[j])


@helper
def _finish(jumps: Transitions, n: int, forward: Floats, backward: Floats, jump_counts: Floats) -> None:
    """The jump from the last link to the end of the other side."""
    to_end, sums = jumps.mirrored[END, CENTRE - n :], zeros()
    for k in range(0, len(backward), LANES):
        sums += load(forward, k) * load(to_end, k)
    for k in range(0, len(backward), LANES):
        store(backward, k, load(to_end, k) / add_up(sums))
    if len(jump_counts):
        for k in range(max(n - REACH + 1, 0), n):
            jump_counts[END, REACH + n - k] += forward[k] * backward[k]


@helper
def _backward(
    lexicon: Lexicon, jumps: Transitions, words: Ids, n: int, odds: Floats, trellis: _Trellis, posteriors: Floats, jump_counts: Floats
) -> None:
    forward, leaving, scales, backward, weights, moving, margined = trellis
    width, linked = len(moving), margined[REACH:]
    for j in range(len(words) - 1, -1, -1):
        before, after, stay = _context(lexicon, words, j)
        _combine(jumps.mirrored[before], jumps.mirrored[after], weights)
        for i in range(0, width, LANES):
            store(backward, i, load(backward, i) * scales[j])
            store(posteriors[j], i, load(posteriors[j], i) * load(backward, i))
            store(linked, i, load(odds[j], i) * load(backward, i))
        for k in range(0, width, LANES):
            onward = _slide(linked[:n], weights, width + k, -1)
            store(backward, k, onward * load(leaving[j], k) + stay * load(backward, k))
            store(moving, k, load(forward[j], k) * load(leaving[j], k))
        if len(jump_counts):
            _count_jumps(jumps, before, after, moving[:n], margined, jump_counts)


@helper
def _count_jumps(jumps: Transitions, before: int, after: int, moving: Floats, margined: Floats, counts: Floats) -> None:
    for jump in range(0, 2 * REACH, LANES):
        column = CENTRE - REACH + jump
        expected = _slide(moving, margined, jump, 1) * load(jumps.onward[before], column) * load(jumps.onward[after], column)
        store(counts[before], jump, load(counts[before], jump) + expected)
        store(counts[after], jump, load(counts[after], jump) + expected)


@helper
def _context(lexicon: Lexicon, words: Ids, j: int) -> tuple[int, int, np.float32]:
    """The two rows of the jump table that bear on word j, and the weight of its having no link."""
    before = lexicon.classes[words[j - 1]] if j else START
    return before, AFTER + lexicon.classes[words[j]], NULL * lexicon.null_odds[words[j]]


@helper
def _combine(before: Floats, after: Floats, weights: Floats) -> None:
    """The product of two rows of jumps, with a jump of 0 in the middle of `weights`."""
    first = CENTRE - len(weights) // 2
    for jump in range(0, len(weights), LANES):
        store(weights, jump, load(before, first + jump) * load(after, first + jump))


@helper
def _slide(factors: Floats, signal: Floats, at: int, step: int) -> Lanes:
    """The sum over k of `factors[k]` times the lanes of `signal` at `at + step * k`."""
    even = odd = zeros()  # two sums, so that an addition need not wait for the one before
    for k in range(len(factors) // 2):
        even += factors[2 * k] * load(signal, at)
        odd += factors[2 * k + 1] * load(signal, at + step)
        at += 2 * step
    if len(factors) % 2:
        even += factors[-1] * load(signal, at)
    return even + odd
