"""Putting the target's chunks in source order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mrtools.chunk.seams import join_runs
from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Ints, Mask, differ, offsets_of
from mrtools.stream.lines import Lines
from mrtools.stream.links import Links
from mrtools.stream.order import format_orders, parse_order
from mrtools.stream.tokens import Tokens
from mrtools.text.punctuation import body_lengths, owns_punctuation, tail_starts
from mrtools.text.spacing import with_target_spacing
from mrtools.text.subwords import AUTO, group_subwords


class Reordered(NamedTuple):
    lines: Lines
    changed: Mask  # where the token sequence differs from the input's


def reorder_block(block: Block, pin: bool = True) -> Reordered:
    """Rewrite target, links and chunks. The target as it was is kept in `mr:ref`, and the moves in `mr:order`."""
    if block.chunks is None:
        raise ValueError('the block must be read with Rules(needs="chunks")')
    workable, target, token_lines = block.workable, block.target, block.target.lines
    chunks = Chunks(
        np.where(workable[block.source.lines], block.chunks.source, -1),
        np.where(workable[token_lines], block.chunks.target, -1),
    )
    order = np.argsort(token_lines * MAX_TOKENS + chunks.target.clip(min=0), kind="stable")
    moves = np.bincount(token_lines[order != np.arange(len(order))], minlength=len(block)) > 0
    moved = np.flatnonzero(moves)
    joined = join_runs(target, chunks.target, order, moved, *_tails(block, chunks, moved, pin))

    # For all lines: the new tokens, and for each the row of the old one.
    counts = target.counts
    counts[moved] = joined.text.counts
    new = Tokens(target.text, offsets_of(counts))
    new_lines = new.lines
    origins = np.arange(len(new_lines)) + (target.offsets - new.offsets)[new_lines]
    numbers = chunks.target[origins]
    origins[moves[new_lines]], numbers[moves[new_lines]] = joined.origins, joined.chunks
    positions = origins - target.offsets[new_lines]

    text = joined.text.joined().take((np.cumsum(moves) - 1).clip(min=0)) if len(moved) else block.lines.target
    changed = moves & differ(text, target.joined())
    written = Chunks(chunks.source, numbers).without_empty(block.source, new).to_column(block.source, new)
    lines = block.tagged_lines().with_tag("chunks", written, workable).with_ref(workable)
    lines = replace(lines, links=block.links_or_copy(_move_links(block, origins, new)))
    lines = lines.with_target(changed, text, but=("chunks", "order"))
    lines = with_target_spacing(lines, block.lines, positions[changed[new_lines]], changed)
    return Reordered(_with_order(lines, block, positions, new.offsets, changed), changed)


def _tails(block: Block, chunks: Chunks, lines: Ints, pin: bool) -> tuple[Ints, Mask]:
    """For each of `lines`, the byte from which its target stays in place, and whether its commas may move."""
    target = block.target
    last = target.offsets[lines + 1] - 1
    ends = target.text.ends[last]
    if not pin:
        return ends, np.zeros(len(lines), bool)
    # Final punctuation that is a word, and is not in the last chunk, was left to move by mr-chunk --no-pin.
    words = group_subwords(target, AUTO, block.workable).text
    leaves = chunks.target[last] != chunks.source[block.source.offsets[lines + 1] - 1]
    unpinned = leaves & (body_lengths(words, block.workable) < words.counts)[lines]
    tails = tail_starts(target, lines, commas=True)
    candidates = np.flatnonzero(leaves & (tails < ends))
    owned = np.zeros(len(lines), bool)
    owned[candidates] = owns_punctuation(target, block.source, lines[candidates])
    pinned = ~unpinned | owned
    return np.where(pinned & ~owned, tails, ends), pinned


def _move_links(block: Block, origins: Ints, new: Tokens) -> Links:
    place = np.full(block.target.offsets[-1], -1)
    place[origins] = np.arange(len(origins))
    lines = block.links.lines
    moved = place[block.target.offsets[lines] + block.links.target]
    kept = moved >= 0
    return Links.collect(lines[kept], block.links.source[kept], (moved - new.offsets[lines])[kept], len(block))


def _with_order(lines: Lines, block: Block, positions: Ints, offsets: Ints, changed: Mask) -> Lines:
    """After a second reordering, the tag still counts from the first order."""
    earlier, present = block.lines.tag("order")
    for row in np.flatnonzero(present & changed).tolist():
        if before := parse_order(earlier.at(row).decode(), block.target.counts[row]):
            own = positions[offsets[row] : offsets[row + 1]]
            own[:] = np.array(before)[own]
    return lines.with_tag("order", format_orders(positions, offsets), block.workable & (changed | ~present))
