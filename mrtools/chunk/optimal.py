"""Optimal chunks: the cuts that minimise what wait-k must guess, plus a cost for each run of the target."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mrtools.chunk.sentence import Bodies, Sentence, assign_by_need, find_needs, last_links, sentence_at
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import clear
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Ints
from mrtools.waitk import visible, window

_MAX_TERM = 10**12  # keeps a whole sentence's cost, with its chunk count, exact in 64 bits
_NO_PATH = 1 << 62  # above any such cost


@dataclass(frozen=True)
class WaitK:
    """The parameters of the modes that spare wait-k its guesses."""

    k: int = 4
    break_cost: Fraction = Fraction(1, 2)
    rate: Fraction | None = None  # target words per source word; by default the text's own

    def __post_init__(self) -> None:
        if self.k < 1 or (self.rate is not None and self.rate <= 0) or self.break_cost < 0:
            raise ValueError("k and the rate must be above 0, and the break cost not below")
        if max(self.break_cost.as_integer_ratio()) > _MAX_TERM:
            raise ValueError("the break cost has more than 12 digits")

    @property
    def label(self) -> str:
        return f"k{self.k}-cost{float(self.break_cost):.12g}"

    def schedules(self, bodies: Bodies) -> tuple[Ints, Ints]:
        """Rows of the source words that wait-k has read at each output position, and each line's row."""
        k, longest = min(self.k, MAX_TOKENS), int(bodies.target_lengths.max(initial=0))
        if self.rate is None:
            rates, schedule = np.unique(bodies.rates[0] << 32 | bodies.rates[1], return_inverse=True)
            read = visible(k, rates[:, None] >> 32, rates[:, None] & 0xFFFFFFFF, np.arange(longest + 1))
        else:
            read, schedule = np.array([window(k, self.rate, longest + 1, MAX_TOKENS)]), 0 * bodies.target_lengths
        return read, schedule


@dataclass(frozen=True)
class Optimal(WaitK):
    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        read, schedule = self.schedules(bodies)
        # Whole numbers, so that ties are exact. The last digits count chunks: of equal costs, fewer chunks win.
        run_cost, guess_cost = (term * (MAX_TOKENS + 1) for term in self.break_cost.as_integer_ratio())
        scratch = np.empty((10, MAX_TOKENS + 1), np.int64)
        _cut_lines(bodies, lines, chunks, read, schedule, guess_cost, run_cost, scratch)


class _Words(NamedTuple):
    """The words of a target."""

    need: Ints
    own_need: Ints  # -1 without a link
    order: Ints  # by need
    position: Ints  # in the output, if its chunk reaches back so far
    reach: Ints  # the place in `order` that its chunk must reach back to for it to be guessed, or -1


@kernel
def _cut_lines(
    bodies: Bodies,
    lines: Ints,
    chunks: Chunks,
    reads: Ints,
    schedule: Ints,
    guess_cost: int,
    run_cost: int,
    scratch: Ints,
) -> None:
    """`reads[schedule[line], p]` is how many source words wait-k has read when it writes output word `p`."""
    for line in lines:
        sentence, read = sentence_at(bodies, chunks, line), reads[schedule[line]]
        n, m = len(sentence.source_chunk), len(sentence.target_chunk)
        words = _Words(scratch[0, :m], scratch[1, :m], scratch[2, :m], scratch[3, :m], scratch[4, :m])
        needed, firsts, steps, cost, previous = scratch[5, :n], scratch[6], scratch[7, :n], scratch[8], scratch[9]
        last_needed = find_needs(sentence, words.need, needed)
        last_links(sentence.link_target, sentence.link_source, words.own_need)
        _sort_by_need(words, needed, firsts)
        clear(steps)
        cost[0] = after = 0  # the words that are written so far all lie before `after`
        # A shortest path over the cuts. A chunk's cost is local: its place in the output ignores earlier cuts.
        # The chunk of source words [start, end) costs 1 + the sum of steps[start:end].
        for end in range(1, n + 1):
            cost[end] = _NO_PATH
            if needed[end - 1]:
                new = words.order[firsts[end - 1] : firsts[end]]
                after = max(after, new[-1] + 1)
                _add_runs(words.need, new, run_cost, steps)
                _add_guesses(words, end - 1, new[0], after, read, guess_cost, steps)
            if end == n or (needed[end - 1] and end <= last_needed):
                _choose_start(end, steps, cost, previous)
        _follow_path(previous, cost[n] % (MAX_TOKENS + 1), sentence)
        assign_by_need(sentence, words.need)


@helper
def _sort_by_need(words: _Words, needed: Ints, firsts: Ints) -> None:
    """The words that need source word `s` come to `order[firsts[s]:firsts[s + 1]]`. Each starts at its own place."""
    firsts[0] = firsts[1] = 0
    for source in range(1, len(needed)):
        firsts[source + 1] = firsts[source] + needed[source - 1]
    for word, need in enumerate(words.need):
        words.order[firsts[need + 1]] = word
        words.position[word] = words.reach[word] = firsts[need + 1]
        firsts[need + 1] += 1


@helper
def _add_runs(need: Ints, new: Ints, run_cost: int, steps: Ints) -> None:
    """Each word is a run, less one for each two neighbours that are both in the chunk."""
    for word in new:
        steps[need[word]] += run_cost
        if word > 0 and need[word - 1] <= need[word]:
            steps[need[word - 1]] -= run_cost
        if word + 1 < len(need) and need[word + 1] < need[word]:
            steps[need[word + 1]] -= run_cost


@helper
def _add_guesses(words: _Words, latest: int, first: int, after: int, read: Ints, guess_cost: int, steps: Ints) -> None:
    """Take in the words that need `latest`, and charge each word to the last start at which it is guessed.

    An earlier start only moves a word forward in the output, and a later end only back. So that start never rises.
    """
    need, own_need, order, position, reach = words
    ahead = 0
    for word in range(first, after):
        if need[word] == latest:
            ahead += 1
            reach[word] = reach[word] if own_need[word] >= 0 else -1
        elif need[word] < latest and reach[word] >= 0:
            position[word] += ahead
            steps[need[order[reach[word]]]] -= guess_cost
        else:
            continue
        at, place = reach[word], position[word]
        while at >= 0 and own_need[word] < read[np.uint64(place)]:
            at -= 1
            place -= order[np.uint64(max(at, 0))] > word
        reach[word], position[word] = at, place
        if at >= 0:
            steps[need[order[at]]] += guess_cost


@helper
def _choose_start(end: int, steps: Ints, cost: Ints, previous: Ints) -> None:
    own, best = 1, _NO_PATH
    for start in range(end - 1, -1, -1):
        own += steps[np.uint64(start)]
        before = cost[np.uint64(start)]
        if before + own < best or (before + own == best and _cuts_earlier(previous, start, previous[end])):
            best, previous[end] = before + own, start
    cost[end] = best


@helper
def _cuts_earlier(previous: Ints, a: int, b: int) -> bool:
    """Whether the path to `a` has the earlier cut where it first differs from the equally long path to `b`."""
    while previous[a] != previous[b]:
        a, b = previous[a], previous[b]
    return a < b


@helper
def _follow_path(previous: Ints, chunk_count: int, sentence: Sentence) -> None:
    end = len(sentence.source_chunk)
    for chunk in range(chunk_count - 1, -1, -1):
        for word in range(previous[end], end):
            sentence.source_chunk[word] = chunk
        end = previous[end]
