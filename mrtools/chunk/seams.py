"""Joining the runs of a reordered target. Final punctuation stays last, and no comma is left stranded.

A run is a stretch of tokens that stay neighbours, and a seam is the gap between two runs. A comma that would come
first, last, or beside another comma or final punctuation goes to the nearest seam that has none, or else is dropped.
A comma that ends a clause stays behind the words of that clause that were put off.
"""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import Bytes, Column, Ints, Mask, put_bytes
from mrtools.stream.tokens import Tokens
from mrtools.text.characters import (
    BLANK,
    CLASSES,
    CLOSER,
    COMMA,
    OPENER,
    TERMINAL,
    class_at,
    class_before,
    previous_character,
    read_character,
)
from mrtools.text.punctuation import skip_marks

# A row for each run: its bytes and first token, and the same for the comma in the seam after it.
_START, _END, _TOKEN, _COMMA = 0, 1, 2, 3
_FULL_STOP = ord(".")


class Joined(NamedTuple):
    text: Tokens
    origins: Ints  # for each token, its row among the old ones
    chunks: Ints  # punctuation that has left its chunk is in the one where it now stands


def join_runs(target: Tokens, chunks: Ints, order: Ints, lines: Ints, tails: Ints, pinned: Mask) -> Joined:
    """The targets of `lines` in `order`, but for the bytes from `tails` on. Commas move only where `pinned`."""
    tokens = int(target.counts[lines].sum())
    starts, ends, origins, new_chunks = np.empty((4, tokens), np.int64)
    text = Column(np.empty(target.text.sizes.sum(), np.uint8), starts, ends)
    out = Joined(Tokens(text, np.zeros(len(lines) + 1, np.int64)), origins, new_chunks)
    room = np.empty((2, 2 * target.counts[lines].max(initial=0), 6), np.int64)
    _join(target, chunks, order, lines, tails, pinned, CLASSES, room, out)
    used = slice(out.text.offsets[-1])
    return Joined(Tokens(text.take(used), out.text.offsets), origins[used], new_chunks[used])


@kernel
def _join(
    target: Tokens,
    chunks: Ints,
    order: Ints,
    lines: Ints,
    tails: Ints,
    pinned: Mask,
    classes: Bytes,
    room: Ints,
    out: Joined,
) -> None:
    tokens, runs, commas, count = target.text, room[0], room[1], 0
    for line in range(len(lines)):
        first, end = target.offsets[lines[line]], target.offsets[lines[line] + 1]
        found, loose = _find_runs(tokens, order[first:end], first, tails[line], pinned[line], classes, runs, commas)
        tail = _keep_two_sentences(tokens.data, classes, runs[:found], tails[line], tokens.ends[end - 1])
        _keep_clause_ends(runs[:found], commas[:loose])
        _place_commas(tokens.data, classes, runs[:found], commas[:loose])
        if found and tail < tokens.ends[end - 1]:
            _drop_quoted_comma(tokens.data, classes, runs[found - 1])
        for run in range(found):
            start, count = count, _put(tokens, runs[run, _START], runs[run, _END], runs[run, _TOKEN], True, out, count)
            for token in range(start, count):
                in_tail = tokens.starts[out.origins[token]] >= tails[line]
                out.chunks[token] = out.chunks[token - 1] if in_tail else chunks[out.origins[token]]
            comma = runs[run, _COMMA:]
            start, count = count, _put(tokens, comma[_START], comma[_END], comma[_TOKEN], False, out, count)
            for token in range(start, count):
                own = max(chunks[out.origins[token]], out.chunks[token - 1])
                out.chunks[token] = min(own, chunks[runs[run + 1, _TOKEN]]) if run + 1 < found else own
        start, count = count, _put(tokens, tail, tokens.ends[end - 1], first, not found, out, count)
        for token in range(start, count):
            out.chunks[token] = chunks[order[end - 1]]
        out.text.offsets[line + 1] = count


@helper
def _find_runs(
    tokens: Column, order: Ints, first: int, tail: int, pinned: bool, classes: Bytes, runs: Ints, commas: Ints
) -> tuple[int, int]:
    """Fill in the runs, and the commas at their edges, each with the number of runs before it. Returns both counts."""
    data, starts, ends = tokens
    found = loose = at = 0
    last = len(order) - 1
    while last > 0 and starts[order[last]] >= tail:
        last -= 1
    while at <= last:
        token = order[at]
        while at < last and order[at + 1] == order[at] + 1:
            at += 1
        start, end = starts[token], min(ends[order[at]], tail)
        if pinned and start < end and token > first and _is_comma(data, start, ends[token], classes):
            loose = _add(commas, loose, ends[token - 1], ends[token], token, found)
            token += 1
            start = starts[token] if token <= order[at] else end
        if start < end:
            cut = skip_marks(data, start, end, classes, COMMA)
            if not pinned or not start < cut < skip_marks(data, start, end, classes, BLANK):
                cut = end
            found = _add(runs, found, start, cut, token, 0)
            if cut < end:
                loose = _add(commas, loose, cut, end, token, found)
        at += 1
    return found, loose


@helper
def _is_comma(data: Bytes, start: int, end: int, classes: Bytes) -> bool:
    return bool(class_before(data, end, classes) & COMMA) and skip_marks(data, start, end, classes, COMMA) == start


@helper
def _add(rows: Ints, count: int, start: int, end: int, token: int, other: int) -> int:
    rows[count, _START], rows[count, _END], rows[count, _TOKEN] = start, end, token
    rows[count, _COMMA + _START] = rows[count, _COMMA + _END] = other
    return count + 1


@helper
def _keep_two_sentences(data: Bytes, classes: Bytes, runs: Ints, tail: int, end: int) -> int:
    """If the last run has final punctuation already, the tail stays with its own words. Returns what is left of it.

    A full stop there may be an abbreviation's, so it counts only if the tail is one too.
    """
    last = read_character(data, previous_character(data, runs[-1, _END]))[0] if len(runs) else 0
    ends_sentence = classes[last] & TERMINAL and (last != _FULL_STOP or data[end - 1] == last)
    if tail < end and ends_sentence and class_before(data, end, classes) & TERMINAL:
        for run in runs[:-1]:
            if run[_END] == tail:
                run[_END] = end
                return end
    return tail


@helper
def _drop_quoted_comma(data: Bytes, classes: Bytes, run: Ints) -> None:
    """The last run must not end in `,"` before the tail. Its closing marks go where a comma of its own would."""
    closed = skip_marks(data, run[_START], run[_END], classes, CLOSER)
    cut = skip_marks(data, run[_START], closed, classes, COMMA)
    if run[_START] < cut < closed < run[_END]:
        run[_COMMA + _START], run[_COMMA + _END], run[_COMMA + _TOKEN] = closed, run[_END], run[_TOKEN]
        run[_END] = cut


@helper
def _keep_clause_ends(runs: Ints, commas: Ints) -> None:
    """In `B, A C` from `A B, C`, A would seem to belong to C. So that comma's own seam becomes the one before C."""
    for comma in commas:
        after = comma[_COMMA]
        if after == 0 or runs[after - 1, _END] != comma[_START]:
            continue
        while after < len(runs) and runs[after, _START] < comma[_START]:
            after += 1
        is_free = after < len(runs)
        for other in commas:
            is_free &= other[_COMMA] != after
        if is_free:
            comma[_COMMA] = after


@helper
def _place_commas(data: Bytes, classes: Bytes, runs: Ints, commas: Ints) -> None:
    """Each comma has the first claim to its own seam."""
    for reach in 1, len(runs):
        for comma in range(len(commas)):
            own = commas[comma, _COMMA] - 1
            for step in range(2 * reach - 1):
                seam = own + (step + 1) // 2 * (1 if step % 2 else -1)
                if 0 <= seam < len(runs) - 1 and _fits(data, classes, runs[seam : seam + 2], commas[comma, _START]):
                    for part in _START, _END, _TOKEN:
                        runs[seam, _COMMA + part] = commas[comma, part]
                    commas[comma, _START] = -1


@helper
def _fits(data: Bytes, classes: Bytes, runs: Ints, comma: int) -> bool:
    """Whether the comma that starts at this byte, if it has no seam yet, may stand between two runs."""
    if comma < 0 or runs[0, _COMMA + _START] < runs[0, _COMMA + _END]:
        return False
    left = 0 if comma == runs[0, _END] else class_before(data, runs[0, _END], classes)
    return not (left & (COMMA | TERMINAL | OPENER) or class_at(data, runs[1, _START], classes) & (COMMA | TERMINAL))


@helper
def _put(tokens: Column, start: int, end: int, token: int, apart: bool, out: Joined, count: int) -> int:
    """Append the bytes [start, end), of `token` or later ones. Unless `apart`, part of a token joins the last."""
    data, starts, ends = tokens
    new = out.text.text
    while start < end:
        while ends[token] <= start:
            token += 1
        at = new.ends[count - 1] if count else 0
        if apart or start <= starts[token]:
            new.starts[count], out.origins[count] = at, token
            count += 1
        new.ends[count - 1] = put_bytes(new.data, at, data, max(start, starts[token]), min(ends[token], end))
        start, apart = ends[token], False
    return count
