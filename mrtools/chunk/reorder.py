"""Putting the target's chunks in source order, and choosing among the results."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Column, Ints, Mask, choose, concatenate, differ
from mrtools.stream.lines import Lines, shield_edges
from mrtools.stream.links import Links
from mrtools.stream.tokens import Tokens
from mrtools.text.stops import attached_tails


class Reordered(NamedTuple):
    lines: Lines
    changed: Mask  # where the token sequence differs from the input's


def reorder_block(block: Block, pin: bool = True) -> Reordered:
    """Rewrite target, links and chunks, and keep the target as it was in `mr:ref`."""
    if block.chunks is None:
        raise ValueError('the block must be read with Rules(needs="chunks")')
    workable, target, token_lines = block.workable, block.target, block.target.lines
    chunks = Chunks(
        np.where(workable[block.source.lines], block.chunks.source, -1),
        np.where(workable[token_lines], block.chunks.target, -1),
    )
    tokens, tails = _detach_tails(block, chunks, workable & pin)

    order = np.argsort(token_lines * MAX_TOKENS + chunks.target.clip(min=0), kind="stable")
    moved = tokens.take(order)
    text = concatenate(Tokens(moved, target.offsets).joined(), tails)
    changed = np.zeros(len(block), bool)
    changed[token_lines[differ(moved, tokens)]] = True

    written = Chunks(chunks.source, chunks.target[order]).to_column(block.source, target)
    lines = block.tagged_lines().with_tag("chunks", written, workable).with_ref(workable)
    lines = replace(
        lines.without_tag("bertscore", changed).without_tag("delays", changed),
        target=choose(workable, shield_edges(text), lines.target),
        links=block.links_or_copy(_move_links(block, order)),
    )
    return Reordered(lines, changed)


def _move_links(block: Block, order: Ints) -> Links:
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    lines = block.links.lines
    first = block.target.offsets[lines]
    return Links.collect(lines, block.links.source, place[first + block.links.target] - first, len(block))


def _detach_tails(block: Block, chunks: Chunks, rows: Mask) -> tuple[Column, Column]:
    """Take the stop off a last word that is about to move. Returns the tokens without it, and it for each line.

    Subword pieces that are all tail are left empty, and are given to the last chunk in `chunks`.
    """
    data, starts, ends = block.target.text
    lines = np.flatnonzero(rows)
    last, last_chunk = block.target.offsets[lines + 1] - 1, chunks.source[block.source.offsets[lines + 1] - 1]
    moves = chunks.target[last] != last_chunk
    lines, last, last_chunk = lines[moves], last[moves], last_chunk[moves]
    holders, cuts = attached_tails(block.target, lines)

    tails = Column(data, *np.zeros((2, len(block)), np.int64))
    tails.starts[lines], tails.ends[lines] = cuts, ends[last]
    ends = ends.copy()
    ends[holders] = cuts
    for extra in range(1, (last - holders).max(initial=0) + 1):
        within = holders + extra <= last
        pieces = holders[within] + extra
        ends[pieces], chunks.target[pieces] = starts[pieces], last_chunk[within]
    return Column(data, starts, ends), tails


@dataclass
class DistinctVariants:
    """Finds, block after block, the first of each distinct target among a pair's variants.

    A pair's variants end where the source or `mr:ref` changes or a label repeats, so a duplicate pair stays two pairs.
    """

    pair: tuple[bytes, bytes] | None = None
    labels: set[bytes] = field(default_factory=set)
    targets: set[bytes] = field(default_factory=set)

    def first_seen(self, lines: Lines) -> Mask:
        columns = lines.source, lines.tag("ref")[0], lines.tag("variant")[0], lines.target
        first = []
        for source, ref, label, target in zip(*(column.to_list() for column in columns), strict=True):
            if (source, ref) != self.pair or label in self.labels:
                self.pair, self.labels, self.targets = (source, ref), set(), set()
            first.append(target not in self.targets)
            self.labels.add(label)
            self.targets.add(target)
        return np.array(first, bool)
