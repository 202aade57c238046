"""The search of `--mode phrase`: the cheapest order that nested exchanges of neighbouring runs of phrases can give.

It is the chart parse of an inversion transduction grammar (Wu 1997). What wait-k must guess in a run depends on where
that run is written, so the chart has a cost for each position.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.runtime.kernels import helper
from mrtools.stream.column import Bytes, Ints
from mrtools.text.nesting import CLAUSE, EMBEDDED, INSIDE, MODIFIER, OPENING, PAUSE, SENTENCE

MOST_WORDS = 64  # searched at once, since the time grows with their fourth power
GUESS, CROSSING = 100, 3  # the cost of a guessed word, and of two words that are against the source's order
_STRAY_ARGUMENT, _STRAY_MODIFIER, _CROSSED_BRANCHES = 2, 3, 4  # the prices of tangles, in exchanges
NEVER = 1 << 29
MOST_BREAK_COST = NEVER // (64 * MOST_WORDS)  # no sum overflows, and no exchange pays at such a cost


class Draft(NamedTuple):
    """A target that is being reordered. A word is known by its original position."""

    order: Ints  # the result: the word at each position
    depths: Bytes  # of the gap after each word
    need: Ints  # for each word, the last source word that it is linked to, or -1
    flags: Bytes  # for each word
    read: Ints  # for each position, the source words that wait-k has read
    break_cost: int  # an exchange makes two breaks, and the second goes unnoticed before a pause


class Chart(NamedTuple):
    """Room to search one stretch of a target in. Phrase p lies between the edges p and p + 1."""

    edges: Ints  # as positions
    depths: Ints  # at each edge
    flags: Ints  # of each phrase; after the last, whether a pause follows
    least_depth: Ints  # [i, j]: of the edges between i and j
    first_need: Ints  # [i, j]: the first source word that the phrases between those edges need
    against: Ints  # [i, j]: among the words before edge i and those before edge j, pairs against less pairs in order
    costs: NDArray[np.int32]  # for each run, for whether a pause follows it, and for each position
    waiting: Ints  # a stack of runs, for reading the result


def new_chart() -> Chart:
    size = MOST_WORDS + 1
    costs = np.empty(2 * size * size * MOST_WORDS, np.int32)
    edges, depths, flags = np.empty((3, size), np.int64)
    least_depth, first_need, against = np.empty((3, size, size), np.int64)
    return Chart(edges, depths, flags, least_depth, first_need, against, costs, np.empty((size, 3), np.int64))


@helper
def rearrange(draft: Draft, chart: Chart) -> None:
    """Fill in `draft.order`, a sentence at a time. A long one is divided at its shallowest gaps."""
    start, m = 0, len(draft.order)
    while start < m:
        end = start + 1
        for word in range(start, m):
            if draft.depths[end - 1] == SENTENCE or (word - start >= MOST_WORDS and draft.depths[end - 1] < INSIDE):
                break
            if word == m - 1 or draft.depths[word] <= draft.depths[end - 1]:
                end = word + 1
        for word in range(start, end):
            draft.order[word] = word
        count = _find_phrases(draft, start, end, chart) if end - start <= MOST_WORDS else 1
        if count > 1:
            _compare_phrases(draft, chart, count)
            _fill_chart(draft, chart, count)
            _read_order(draft, chart, count)
        start = end


@helper
def _find_phrases(draft: Draft, start: int, end: int, chart: Chart) -> int:
    """Returns how many there are. Punctuation that is a word counts as a phrase of its own."""
    count, chart.edges[0], chart.depths[0] = 0, start, SENTENCE
    for word in range(start, end):
        depth = draft.depths[word] if word + 1 < end else SENTENCE
        if depth == INSIDE and draft.flags[word + 1] & PAUSE:
            depth = draft.depths[word + 1] if word + 2 < end else SENTENCE
        if depth < INSIDE:
            chart.flags[count] = draft.flags[word]
            count += 1
            chart.edges[count], chart.depths[count] = word + 1, depth
    chart.flags[count] = PAUSE * (end == len(draft.order))
    return count


@helper
def _compare_phrases(draft: Draft, chart: Chart, count: int) -> None:
    edges, need, against = chart.edges, draft.need, chart.against
    for i in range(count + 1):
        against[0, i] = 0
    for i in range(count):
        against[i + 1, 0] = pairs = 0
        least, first = INSIDE, NEVER
        for j in range(count):
            if j > i:
                for left in range(edges[i], edges[i + 1]):
                    for right in range(edges[j], edges[j + 1]):
                        pairs += np.sign(need[left] - need[right]) * (min(need[left], need[right]) >= 0)
                least = min(least, chart.depths[j])
            for word in range(edges[j], edges[j + 1] if j >= i else 0):
                first = min(first, need[word]) if need[word] >= 0 else first
            chart.first_need[i, j + 1] = first
            against[i + 1, j + 1], chart.least_depth[i, j + 1] = against[i, j + 1] + pairs, least


@helper
def _uncrossed(chart: Chart, i: int, j: int, k: int, m: int) -> int:
    """How many fewer pairs of words are against the source's order once the run [k, m) precedes [i, j)."""
    return int(chart.against[j, m] - chart.against[i, m] - chart.against[j, k] + chart.against[i, k])


@helper
def _exchange_cost(chart: Chart, count: int, break_cost: int, i: int, k: int, j: int, at_pause: int) -> int:
    """Of putting off the run [i, k) until after [k, j), apart from the guesses."""
    flags, uncrossed = chart.flags, _uncrossed(chart, i, k, k, j)
    if uncrossed <= 0 or _uncrossed(chart, i, i + 1, k, j) < 0:  # or, to save a tangle, a verb would pass its subject
        return NEVER
    moves_pause = (flags[i] | flags[k] | flags[j - 1]) & PAUSE
    if moves_pause or _is_conjunction(chart, i) or _is_conjunction(chart, k):
        return NEVER
    leaves_constituent = chart.least_depth[k, j] < chart.depths[k] or chart.depths[j] > chart.depths[k]
    if leaves_constituent and not at_pause:
        return NEVER
    tangles = _tangles(chart, count, i, k, j, at_pause, leaves_constituent)
    return (2 * (1 + tangles) - at_pause) * break_cost - CROSSING * uncrossed


@helper
def _tangles(chart: Chart, count: int, i: int, k: int, j: int, at_pause: int, leaves_constituent: bool) -> int:
    flags, depths = chart.flags, chart.depths
    first_modifies, second_modifies = flags[k - 1] & MODIFIER > 0, flags[j - 1] & MODIFIER > 0
    price = _STRAY_MODIFIER * (second_modifies + (first_modifies and not at_pause))
    price += _STRAY_MODIFIER * (first_modifies and chart.least_depth[i, k] < depths[k])  # others part it from its noun
    follows_embedded = flags[j - 1] & EMBEDDED > 0 and not (second_modifies or at_pause)
    price += _STRAY_ARGUMENT * (follows_embedded + (leaves_constituent and not first_modifies))
    price += _STRAY_ARGUMENT * (chart.first_need[i, k] < chart.first_need[k, j])  # as when a verb passes its subject
    outermost = min(depths[k], chart.least_depth[i, k])
    leaves_dependents = depths[i] > outermost
    splits_clause = outermost == CLAUSE and max(depths[k], depths[j]) > CLAUSE
    is_whole_sentence = i == 0 and j + _is_pause(chart, j) >= count
    price += _CROSSED_BRANCHES * (leaves_dependents + splits_clause + (leaves_constituent and not is_whole_sentence))
    return int(price)


@helper
def _is_conjunction(chart: Chart, phrase: int) -> bool:
    """One that opens a clause. If a comma follows it, that comma has the flag."""
    return bool(chart.flags[phrase] & OPENING or chart.flags[phrase + 1] == PAUSE | OPENING)


@helper
def _cell(count: int, i: int, j: int, at_pause: int) -> int:
    """Where the costs of the run [i, j) start."""
    return (2 * (i * count + j) + at_pause) * MOST_WORDS


@helper
def _in_order(chart: Chart, count: int, i: int, k: int, j: int, at_pause: int) -> tuple[int, int]:
    """The cells of [i, k) and [k, j), if they are written in that order from the first position on."""
    return _cell(count, i, k, _is_pause(chart, k)), _cell(count, k, j, at_pause) + chart.edges[k] - chart.edges[i]


@helper
def _exchanged(chart: Chart, count: int, i: int, k: int, j: int, at_pause: int) -> tuple[int, int]:
    return _cell(count, k, j, 0), _cell(count, i, k, at_pause) + chart.edges[j] - chart.edges[k]


@helper
def _fill_chart(draft: Draft, chart: Chart, count: int) -> None:
    edges, costs = chart.edges, chart.costs
    for j in range(1, count + 1):
        for i in range(j - 1, -1, -1):
            places = edges[count] - edges[0] - (edges[j] - edges[i]) + 1
            for at_pause in range(2):
                own = _cell(count, i, j, at_pause)
                for place in range(places):
                    guessed = GUESS * _guesses(draft, edges[i], edges[j], edges[0] + place) if j == i + 1 else NEVER
                    costs[own + place] = guessed
                for k in range(i + 1, j):
                    _offer(costs, own, _in_order(chart, count, i, k, j, at_pause), 0, places)
                    cost = _exchange_cost(chart, count, draft.break_cost, i, k, j, at_pause)
                    if cost < NEVER:
                        _offer(costs, own, _exchanged(chart, count, i, k, j, at_pause), cost, places)


@helper
def _offer(costs: NDArray[np.int32], own: int, parts: tuple[int, int], cost: int, places: int) -> None:
    best, first, second = np.uint64(own), np.uint64(parts[0]), np.uint64(parts[1])  # so that the loop is vectorised
    for place in range(np.uint64(places)):
        costs[best + place] = min(costs[best + place], np.int32(costs[first + place] + costs[second + place] + cost))


@helper
def _guesses(draft: Draft, start: int, end: int, position: int) -> int:
    """How many of the words at [start, end) wait-k must guess, if it writes them from `position` on."""
    count = 0
    for word in range(start, end):
        count += draft.need[word] >= draft.read[position + word - start]
    return count


@helper
def _is_pause(chart: Chart, phrase: int) -> int:
    return 1 if chart.flags[phrase] & PAUSE else 0


@helper
def _read_order(draft: Draft, chart: Chart, count: int) -> None:
    edges, costs, waiting, place = chart.edges, chart.costs, chart.waiting, 0
    size = _push(waiting, 0, 0, count, _is_pause(chart, count))
    while size:
        size -= 1
        i, j, at_pause = waiting[size, 0], waiting[size, 1], waiting[size, 2]
        if j == i + 1:
            for word in range(edges[i], edges[j]):
                draft.order[edges[0] + place] = word
                place += 1
            continue
        best = costs[_cell(count, i, j, at_pause) + place]
        for k in range(i + 1, j):  # of equal costs, the original order wins
            first, second = _in_order(chart, count, i, k, j, at_pause)
            if costs[first + place] + costs[second + place] == best:
                size = _push(waiting, _push(waiting, size, k, j, at_pause), i, k, _is_pause(chart, k))
                break
        else:
            for k in range(i + 1, j):
                first, second = _exchanged(chart, count, i, k, j, at_pause)
                cost = _exchange_cost(chart, count, draft.break_cost, i, k, j, at_pause)
                if costs[first + place] + costs[second + place] + cost == best:
                    size = _push(waiting, _push(waiting, size, i, k, at_pause), k, j, 0)
                    break


@helper
def _push(waiting: Ints, size: int, i: int, j: int, at_pause: int) -> int:
    waiting[size, 0], waiting[size, 1], waiting[size, 2] = i, j, at_pause
    return size + 1
