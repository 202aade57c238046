"""Optimal chunks: the cuts that minimise what wait-k must guess, plus a cost for each run of the target."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mrtools.chunk.sentence import Bodies, Sentence, assign_by_need, find_needs, last_links, sentence_at
from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Ints
from mrtools.waitk import visible, window

_MAX_TERM = 10**12  # keeps a whole sentence's cost, with its chunk count, exact in 64 bits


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
        _cut_lines(bodies, lines, chunks, read, schedule, guess_cost, run_cost, np.empty((7, MAX_TOKENS + 1), np.int64))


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
        need, own_need, needed, cost, previous = scratch[0, :m], scratch[1, :m], scratch[2, :n], scratch[3], scratch[4]
        last_needed = find_needs(sentence, need, needed)
        last_links(sentence.link_target, sentence.link_source, own_need)
        first_needing, last_needing = scratch[5, :n], scratch[6, :n]
        _find_spans(need, first_needing, last_needing)
        cost[0] = through = 0
        # A shortest path over the cuts. A chunk's cost is local: its place in the output ignores earlier cuts.
        for end in range(1, n + 1):
            cost[end], through = -1, through + needed[end - 1]
            if end < n and not (needed[end - 1] and end <= last_needed):
                continue
            written, first, after = through, m, 0  # the chunk's target words lie in [first, after)
            for start in range(end - 1, -1, -1):
                written -= needed[start]
                first, after = min(first, first_needing[start]), max(after, last_needing[start] + 1)
                if cost[start] >= 0 and (cost[end] < 0 or cost[start] < cost[end]):
                    guessed, runs = _count_faults(need[first:after], own_need[first:after], start, end, read[written:])
                    total = cost[start] + guessed * guess_cost + runs * run_cost + 1
                    if (
                        cost[end] < 0
                        or total < cost[end]
                        or (total == cost[end] and _cuts_earlier(previous, start, previous[end]))
                    ):
                        cost[end], previous[end] = total, start
        _follow_path(previous, cost[n] % (MAX_TOKENS + 1), sentence)
        assign_by_need(sentence, need)


@helper
def _find_spans(need: Ints, first: Ints, last: Ints) -> None:
    """For each source word, the first and the last target word that need it."""
    for word in range(len(first)):
        first[word], last[word] = len(need), -1
    for word in range(len(need)):
        first[need[word]], last[need[word]] = min(first[need[word]], word), word


@helper
def _count_faults(need: Ints, own_need: Ints, start: int, end: int, read: Ints) -> tuple[int, int]:
    """For the chunk of source words [start, end): its linked words that are guessed, and its unbroken runs."""
    guessed, runs, position, was_inside = 0, 0, 0, False
    for word in range(len(need)):
        inside = (start <= need[word]) & (need[word] < end)  # no branch, which no processor would predict
        guessed += inside & (own_need[word] >= read[np.uint64(position)])
        runs += inside & (not was_inside)
        position += inside
        was_inside = inside
    return guessed, runs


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
