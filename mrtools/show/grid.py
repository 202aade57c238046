"""A pair as it is drawn: its words, links and chunks, before and after reordering."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import regex
from wcwidth import wcswidth

from mrtools.chunk.reorder import reorder_block
from mrtools.errors import DataError
from mrtools.runtime.notices import escape_controls
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.order import parse_order
from mrtools.stream.reader import read_blocks
from mrtools.stream.tokens import split_tokens

_LONGEST_LABEL = 24  # in terminal columns


@dataclass(frozen=True)
class Grid:
    title: str
    source: list[str]
    target: list[str]
    links: set[tuple[int, int]]
    source_chunks: list[int]  # for each word; -1 if the pair has none
    target_chunks: list[int]


def choose_pairs(
    batches: Iterable[Batch], spans: Sequence[range] | None, on_error: Any, tally: Counter[str]
) -> Iterator[tuple[str, list[Grid]]]:
    """A heading and the grids for the lines in `spans`, or for all. `tally` counts the lines read and drawn."""
    last = max(span[-1] for span in spans) if spans else None
    for block in read_blocks(batches, Rules("show", on_error, needs="links", shows_chunks=True).without_dropping()):
        workable, reasons = block.workable, block.tagged_lines().tag("skip")[0]
        for row in range(len(block)):
            tally["read"] += 1
            if not spans or any(tally["read"] in span for span in spans):
                heading = f"{block.name}:{block.numbers[row]}"
                if workable[row]:
                    tally["drawn"] += 1
                    yield heading, grids_of(block, row)
                else:
                    yield f"{heading}: skipped as {reasons.at(row).decode(errors='replace')[:40]}", []
            if tally["read"] == last:
                return
    if last:
        raise DataError(f"there is no line {last}: the input ends at line {tally['read']}")


def grids_of(block: Block, row: int) -> list[Grid]:
    """For a workable line read with `shows_chunks`: two grids if reordering moves or has moved a word, or else one."""
    pair = block.with_lines(block.lines, slice(row, row + 1))
    now = _read(pair)
    if now.target_chunks != sorted(now.target_chunks):
        return [replace(now, title="before"), replace(_read(pair.with_lines(reorder_block(pair).lines)), title="after")]
    reference = split_tokens(pair.lines.tag("ref")[0]).of_line(0)
    order = parse_order(pair.lines.tag("order")[0].at(0).decode(), len(now.target)) or []
    if reference != now.target and _is_reordering(now.target, reference, order):
        chunk_of = dict(zip(order, now.target_chunks, strict=True))
        chunks = list(accumulate(range(len(reference)), lambda last, at: chunk_of.get(at, last), initial=0))[1:]
        before = Grid("before", now.source, reference, {(s, order[t]) for s, t in now.links}, now.source_chunks, chunks)
        return [before, replace(now, title="after")]
    return [replace(now, title="target")]


def _read(pair: Block) -> Grid:
    assert pair.chunks is not None
    source, target = (np.asarray(side).tolist() for side in pair.chunks)
    return Grid("", pair.source.of_line(0), pair.target.of_line(0), set(pair.links.of_line(0)), source, target)


def _is_reordering(target: list[str], reference: list[str], order: list[int]) -> bool:
    """Whether nothing but punctuation has changed besides the order."""
    words = [[regex.sub(r"\W", "", word) for word in side] for side in (target, reference)]
    return bool(order) and all(0 <= at < len(reference) and words[1][at] == words[0][t] for t, at in enumerate(order))


def graphemes(text: str) -> list[str]:
    return regex.findall(r"\X", text)


def width(text: str) -> int:
    """In terminal columns."""
    return max(int(wcswidth(text)), 0)


def label(word: str, longest: int = _LONGEST_LABEL) -> str:
    """A word as it may stand beside a grid."""
    letters = graphemes(escape_controls(word[: 20 * longest]))[: longest + 1]
    if width("".join(letters)) <= longest:
        return "".join(letters)
    while width("".join(letters)) > longest - 2:
        letters.pop()
    return "".join(letters) + ".."
