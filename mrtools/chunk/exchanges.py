"""The search of `--mode phrase`: from the top of the tree down, neighbouring constituents change places."""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import helper
from mrtools.stream.column import Bytes, Ints
from mrtools.text.nesting import CLAUSE, EMBEDDED, INSIDE, MODIFIER, OPENING, PAUSE, UNSURE

NEAR = 2  # source words; links that lie no further apart are those of one phrase
_CROSSING = 0.3  # in guessed words, for two words that are against the source's order
# These two bound the work on a long line.
_REACH = 10  # the most constituents in one exchange
_MOST_SWEEPS = 10


class Draft(NamedTuple):
    """A target that is being reordered. A word is known by its original position."""

    order: Ints  # the word at each position
    depths: Bytes  # of the gap after each position
    need: Ints  # for each word, the last source word that it is linked to, or -1
    flags: Bytes  # for each word
    read: Ints  # for each position, the source words that wait-k has read
    break_cost: float


@helper
def rearrange(draft: Draft, edges: Ints, spare: Ints) -> None:
    """Fill in `draft.order`. The other two arrays are room to work in."""
    m, need = len(draft.order), draft.need
    for word in range(m):
        draft.order[word] = word
    for word in range(m - 1):
        apart = min(need[word], need[word + 1]) >= 0 and abs(need[word] - need[word + 1]) > NEAR
        if draft.flags[word] & UNSURE and draft.depths[word] > CLAUSE and not apart:
            draft.depths[word] = INSIDE
    for depth in range(CLAUSE, INSIDE):
        start = 0
        for end in range(1, m + 1):
            if end == m or draft.depths[end - 1] < depth:
                first, last = _find_parts(draft, start, end, depth, edges)
                _arrange_parts(draft, edges[first : last + 1], depth, spare)
                start = end


@helper
def _find_parts(draft: Draft, start: int, end: int, depth: int, edges: Ints) -> tuple[int, int]:
    """Fill in the edges of the parts of the constituent at [start, end). Returns the range of those that may move."""
    order, flags = draft.order, draft.flags
    while start < end and flags[order[end - 1]] & PAUSE:
        end -= 1
    count, edges[0] = 0, start
    for at in range(start + 1, end + 1):
        if at == end or draft.depths[at - 1] == depth:
            count += 1
            edges[count] = at
    if count < 2:
        return 0, 0
    # Behind its embedded predicate, an argument would seem to belong to the next one.
    stays_last = flags[order[end - 1]] & EMBEDDED and not _is_pause(draft, end)
    return 1 if flags[order[edges[1] - 1]] & OPENING else 0, count - 1 if stays_last else count


@helper
def _arrange_parts(draft: Draft, edges: Ints, depth: int, spare: Ints) -> None:
    for _ in range(_MOST_SWEEPS):
        changed = False
        for part in range(len(edges) - 2):
            changed |= _make_best_exchange(draft, edges[part : part + _REACH + 1], depth, spare)
        if not changed:
            break


@helper
def _make_best_exchange(draft: Draft, edges: Ints, depth: int, spare: Ints) -> bool:
    """Of the exchanges of parts [0, middle) with parts [middle, last), make the one that pays most, if any does."""
    best, middle, last = 0.0, 0, 0
    for j in range(1, len(edges) - 1):
        uncrossed = of_first = 0
        for k in range(j + 1, len(edges)):
            uncrossed += _uncrossed(draft, edges[0], edges[j], edges[k - 1], edges[k])
            of_first += _uncrossed(draft, edges[0], edges[1], edges[k - 1], edges[k])
            if uncrossed > 0 and of_first >= 0:  # or, to save a break, a verb would pass its subject too
                gain = _gain(draft, edges[0], edges[j], edges[k]) + _CROSSING * uncrossed
                if gain > best:
                    best, middle, last = gain, j, k
    if last:
        a, b, c = edges[0], edges[middle], edges[last]
        outer, draft.depths[c - 1] = draft.depths[c - 1], depth
        _rotate(draft.order, a, b, c, spare)
        _rotate(draft.depths, a, b, c, spare)
        draft.depths[c - 1] = outer
        for part in range(last):
            edges[part] += c - b if part < middle else a - b
        _rotate(edges, 0, middle, last, spare)
    return last > 0


@helper
def _gain(draft: Draft, a: int, b: int, c: int) -> float:
    """The guesses spared, less the cost of the breaks, if the words at [a, b) change places with those at [b, c)."""
    spared = _guesses(draft, a, c, a) - _guesses(draft, b, c, a) - _guesses(draft, a, b, a + c - b)
    before = _break(draft, a - 1, a) + _break(draft, b - 1, b) + _break(draft, c - 1, c)
    after = _break(draft, a - 1, b) + _break(draft, c - 1, a) + _break(draft, b - 1, c)
    return -np.inf if spared < 0 or after == np.inf else spared - draft.break_cost * (after - before)


@helper
def _guesses(draft: Draft, start: int, end: int, position: int) -> int:
    """How many of the words at [start, end) wait-k must guess, if it writes them from `position` on."""
    count = 0
    for at in range(start, end):
        count += draft.need[draft.order[at]] >= draft.read[position + at - start]
    return count


@helper
def _uncrossed(draft: Draft, a: int, b: int, c: int, d: int) -> int:
    """How many fewer pairs of words are against the source's order once those at [c, d) precede those at [a, b)."""
    count = 0
    for left in draft.order[a:b]:
        if draft.need[left] >= 0:
            for right in draft.order[c:d]:
                count += np.sign(draft.need[left] - draft.need[right]) * (draft.need[right] >= 0)
    return count


@helper
def _break(draft: Draft, left: int, right: int) -> float:
    """What it counts to have the words at these positions side by side. At a pause, a break goes unnoticed."""
    if left < 0 or draft.order[left] + 1 == (draft.order[right] if right < len(draft.order) else right):
        return 0
    if draft.flags[draft.order[left]] & MODIFIER:
        return 1 if _is_pause(draft, right) else np.inf
    return 0 if _is_pause(draft, right) else 1


@helper
def _is_pause(draft: Draft, at: int) -> bool:
    return at == len(draft.order) or draft.flags[draft.order[at]] & PAUSE > 0


@helper
def _rotate(values: Ints | Bytes, a: int, b: int, c: int, spare: Ints) -> None:
    for at in range(a, c):
        spare[at + (c - b if at < b else a - b)] = values[at]
    for at in range(a, c):
        values[at] = spare[at]
