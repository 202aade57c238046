"""One direction's hidden Markov model: each word is linked to a position of the other side, or to none.

The state is the position of the last link, 0 at the start. A word without a link keeps the state.
Words are numbered j, and the n positions of the other side i or k.
"""

from typing import NamedTuple

import numpy as np

from mrtools.align.jumps import AFTER, END, REACH, START, Transitions, read_jumps, sum_jumps
from mrtools.align.lexicon import NULL, Lexicon
from mrtools.align.numbering import Ids
from mrtools.runtime.kernels import helper
from mrtools.runtime.simd import LANES, Floats, Lanes, add_up, aligned, clear, load, matrix, store, zeros

_LINK = 1 - NULL
_MARGIN = 2 * LANES  # whole lanes, and at least REACH


class Trellis(NamedTuple):
    rows: Ids  # [j]: the two rows of the jump table that bear on word j
    weights: Floats  # [j, width + d]: the weight of a jump of d to its link; going backward, of -d
    leaving: Floats  # [j, k]: the factor that makes the jumps out of state k sum to the prior of a link
    forward: Floats  # [j, k]: the probability of state k before word j, given the words so far
    stay: Floats  # [j]: the weight of word j having no link
    scales: Floats  # [j]: 1 / its probability, given the words before
    backward: Floats  # the rest is room for one word's work
    moving: Floats
    linked: Floats  # with a margin of zeros at either end


def make_room(longest: int, cells: int) -> Trellis:
    """Flat arrays that will do for sentences of up to `longest` words and matrices of up to `cells`."""
    vectors = (aligned(longest + LANES + 2 * _MARGIN) for _ in range(5))
    return Trellis(np.empty(2 * longest, np.int32), *(aligned(2 * cells) for _ in range(3)), *vectors)


@helper
def forward_backward(
    lexicon: Lexicon,
    jumps: Transitions,
    words: Ids,
    n: int,
    odds: Floats,
    room: Trellis,
    posteriors: Floats,
    jump_counts: Floats,
) -> None:
    """From `odds[j, i]`, the posterior of each link. Expected jumps are added to `jump_counts`, unless it is empty."""
    m, width = odds.shape
    trellis = Trellis(
        matrix(room.rows, m, 2),
        matrix(room.weights, m, 2 * width),
        matrix(room.leaving, m, width),
        matrix(room.forward, m + 1, width),
        room.stay,
        room.scales,
        room.backward[:width],
        room.moving[:width],
        room.linked[: width + 2 * _MARGIN],
    )
    clear(trellis.linked)
    _prepare(lexicon, jumps, words, n, trellis)
    _weigh_jumps(jumps.onward, trellis)
    _forward(n, odds, trellis, posteriors)
    _finish(jumps, n, trellis.forward[m], trellis.backward, jump_counts)
    _weigh_jumps(jumps.mirrored, trellis)
    _backward(jumps, n, odds, trellis, posteriors, jump_counts)


@helper
def _prepare(lexicon: Lexicon, jumps: Transitions, words: Ids, n: int, trellis: Trellis) -> None:
    for j in range(len(words)):
        trellis.rows[j, 0] = lexicon.classes[words[j - 1]] if j else START
        trellis.rows[j, 1] = AFTER + lexicon.classes[words[j]]
        trellis.stay[j] = NULL * lexicon.null_odds[words[j]]
        for k in range(0, len(trellis.moving), LANES):
            store(trellis.leaving[j], k, _LINK / sum_jumps(jumps, trellis.rows[j, 0], n, k))


@helper
def _weigh_jumps(table: Floats, trellis: Trellis) -> None:
    width = len(trellis.moving)
    for j in range(len(trellis.rows)):
        before, after = table[trellis.rows[j, 0]], table[trellis.rows[j, 1]]
        for jump in range(-width, width, LANES):
            store(trellis.weights[j], width + jump, read_jumps(before, jump) * read_jumps(after, jump))


@helper
def _forward(n: int, odds: Floats, trellis: Trellis, arrived: Floats) -> None:
    """Also leaves in `arrived[j, i]` the weight of word j being linked to i, given the words so far."""
    forward, moving, width = trellis.forward, trellis.moving, len(trellis.moving)
    for k in range(width):
        forward[0, k] = k == 0
    for j in range(len(odds)):
        for k in range(0, width, LANES):
            store(moving, k, load(forward[j], k) * load(trellis.leaving[j], k))
        sums = zeros()
        for i in range(0, width, LANES):
            store(arrived[j], i, _convolve(moving, n, trellis.weights[j], i) * load(odds[j], i))
            sums += load(arrived[j], i)
        scale = trellis.scales[j] = np.float32(1) / (add_up(sums) + trellis.stay[j])
        for i in range(0, width, LANES):
            store(forward[j + 1], i, (load(arrived[j], i) + trellis.stay[j] * load(forward[j], i)) * scale)


@helper
def _finish(jumps: Transitions, n: int, forward: Floats, backward: Floats, jump_counts: Floats) -> None:
    """The jump from the last link to the end of the other side."""
    sums = zeros()
    for k in range(0, len(backward), LANES):
        sums += load(forward, k) * read_jumps(jumps.mirrored[END], k - n)
    for k in range(0, len(backward), LANES):
        store(backward, k, read_jumps(jumps.mirrored[END], k - n) / add_up(sums))
    if len(jump_counts):
        for k in range(max(n - REACH + 1, 0), n):
            jump_counts[END, REACH + n - k] += forward[k] * backward[k]


@helper
def _backward(
    jumps: Transitions, n: int, odds: Floats, trellis: Trellis, posteriors: Floats, jump_counts: Floats
) -> None:
    backward, linked, width = trellis.backward, trellis.linked[_MARGIN:], len(trellis.moving)
    for j in range(len(odds) - 1, -1, -1):
        for i in range(0, width, LANES):
            store(backward, i, load(backward, i) * trellis.scales[j])
            store(posteriors[j], i, load(posteriors[j], i) * load(backward, i))
            store(linked, i, load(odds[j], i) * load(backward, i))
        for k in range(0, width, LANES):
            leaving, onward = load(trellis.leaving[j], k), _convolve(linked, n, trellis.weights[j], k)
            store(backward, k, onward * leaving + trellis.stay[j] * load(backward, k))
            store(trellis.moving, k, load(trellis.forward[j], k) * leaving)
        if len(jump_counts):
            _count_jumps(jumps.onward, trellis.rows[j], trellis.moving[:n], trellis.linked, jump_counts)


@helper
def _count_jumps(table: Floats, rows: Ids, moving: Floats, linked: Floats, counts: Floats) -> None:
    for jump in range(-REACH, REACH, LANES):
        weights = read_jumps(table[rows[0]], jump) * read_jumps(table[rows[1]], jump)
        expected = weights * _slide(moving, linked, _MARGIN + jump, 1)
        for row in rows:
            store(counts[row], REACH + jump, load(counts[row], REACH + jump) + expected)


@helper
def _convolve(values: Floats, n: int, weights: Floats, i: int) -> Lanes:
    """For position i and the next few, the sum over k of `values[k]` times the weight of a jump of i - k."""
    first, end = max(i - _MARGIN, 0), min(i + LANES + _MARGIN, n)
    near = _slide(values[first:end], weights, len(weights) // 2 + i - first, -1)
    if end - first == n:
        return near
    far = zeros()  # all longer jumps in one direction weigh the same, so a long line needs no cubic time
    for k in range(0, first, LANES):
        far += load(values, k) * weights[-1]
    for k in range(end, n, LANES):
        far += load(values, k) * weights[0]
    return near + add_up(far)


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
