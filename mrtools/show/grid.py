"""A pair as it is drawn: its words, links and chunks, before and after reordering."""

from collections import Counter
from dataclasses import dataclass, replace
from heapq import nsmallest

import numpy as np
import regex
from wcwidth import wcswidth

from mrtools.chunk.reorder import reorder_block
from mrtools.stream.block import Block
from mrtools.stream.tokens import split_tokens

# What a terminal would obey, XML forbids, or nobody could see.
_HIDDEN = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff\ufffe\uffff]")
_LONGEST_LABEL = 24  # in terminal columns
_BEAM = 64


@dataclass(frozen=True)
class Grid:
    title: str
    source: list[str]
    target: list[str]
    links: set[tuple[int, int]]
    source_chunks: list[int]  # for each word; -1 if the pair has none
    target_chunks: list[int]


def grids_of(block: Block, row: int) -> list[Grid]:
    """For a workable line read with `shows_chunks`: two grids if reordering moves or has moved a word, or else one."""
    pair = block.with_lines(block.lines, slice(row, row + 1))
    now = _read(pair)
    if now.target_chunks != sorted(now.target_chunks):
        return [replace(now, title="before"), replace(_read(pair.with_lines(reorder_block(pair).lines)), title="after")]
    reference = split_tokens(pair.lines.tag("ref")[0]).of_line(0)
    if reference != now.target and (places := _trace(reference, now)):
        earlier = {place: position for position, place in enumerate(places)}
        links, chunks = {(s, earlier[t]) for s, t in now.links}, [now.target_chunks[place] for place in places]
        return [Grid("before", now.source, reference, links, now.source_chunks, chunks), replace(now, title="after")]
    return [replace(now, title="target")]


def _read(pair: Block) -> Grid:
    assert pair.chunks is not None
    source, target = (np.asarray(side).tolist() for side in pair.chunks)
    return Grid("", pair.source.of_line(0), pair.target.of_line(0), set(pair.links.of_line(0)), source, target)


def _trace(reference: list[str], now: Grid) -> list[int]:
    """Where each word of `reference` stands now, or nothing if the target is no reordering of it.

    The stream does not record the moves, but each chunk keeps its order. Among equal words, the fewest breaks win.
    """
    before, after = ([regex.sub(r"(?<=\P{P})\p{P}+$", "", word) for word in side] for side in (reference, now.target))
    if Counter(before) != Counter(after):
        return []
    places: dict[str, list[int]] = {}
    for place, word in enumerate(after):
        places.setdefault(word, []).append(place)
    opens = [place == 0 or chunk != now.target_chunks[place - 1] for place, chunk in enumerate(now.target_chunks)]
    beam: list[tuple[int, tuple[int, ...], int]] = [(0, (), 0)]  # breaks, places so far, and those as bits
    for word in before:
        steps = (
            (breaks + (path[-1:] != (place - 1,)), path, place, taken)
            for breaks, path, taken in beam
            for place in places[word]
            if not taken >> place & 1 and (opens[place] or taken >> place - 1 & 1)
        )
        beam = [(breaks, (*path, place), taken | 1 << place) for breaks, path, place, taken in nsmallest(_BEAM, steps)]
    return list(beam[0][1]) if beam else []


def visible(text: str) -> str:
    """With control characters written as escapes."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def graphemes(text: str) -> list[str]:
    return regex.findall(r"\X", text)


def width(text: str) -> int:
    """In terminal columns."""
    return max(int(wcswidth(text)), 0)


def label(word: str, longest: int = _LONGEST_LABEL) -> str:
    """A word as it may stand beside a grid."""
    letters = graphemes(visible(word[: 20 * longest]))[: longest + 1]
    if width("".join(letters)) <= longest:
        return "".join(letters)
    while width("".join(letters)) > longest - 2:
        letters.pop()
    return "".join(letters) + ".."
