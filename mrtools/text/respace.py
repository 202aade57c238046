"""Splitting or joining the words of a block, with links and chunks that follow them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mrtools.stream.block import Block
from mrtools.stream.chunks import Chunks, parse_chunks
from mrtools.stream.column import Column, Ints, Mask, choose, concatenate, offsets_of, owners
from mrtools.stream.lines import Lines, shield_edges
from mrtools.stream.links import Links
from mrtools.stream.order import format_orders, is_in_order
from mrtools.stream.tags import Change
from mrtools.stream.tokens import Tokens, split_tokens
from mrtools.text.spacing import describe, read_spacing, restore
from mrtools.text.words import ZERO_WIDTH_SPACE, tokenize

Respacer = Callable[[str], str]  # adds or removes spaces in some lines
SIDES = "source", "target"

MAX_SPREAD = 100  # a link that would become more links than this joined whole clauses, says nothing, and is dropped


class _Spans(NamedTuple):
    """For each token of one split, the first token of another that shares a character with it, and how many do."""

    first: Ints
    count: Ints  # type: ignore[assignment]


def split_sides(block: Block, rows: tuple[Mask, Mask], tokenizer: Respacer = tokenize) -> Lines:
    """Split each side's `rows` into words, unless we have before. Pairs get a tag that remembers the spacing."""
    lines, tags = block.lines, []
    for side, tokens, own in zip(SIDES, (block.source, block.target), rows, strict=True):
        own = own & ~block.skipped & (lines.field(side).sizes > 0)
        if own.any() and (own := own & ~read_spacing(lines, side, tokens)[1]).any():
            raw, text = lines.field(side).only(own), respace_column(lines.field(side), own, tokenizer)
            tags.append((f"{side}-spacing", describe(raw, split_tokens(text.only(own))), own & (lines.width > 1)))
            lines = lines.with_field(side, text, own)
    lines = follow_words(block, lines) if tags else lines
    for name, values, own in tags:
        lines = lines.with_tag(name, values, own)
    return lines


def restore_sides(block: Block, source: Mask, target: Mask) -> Lines:
    """Give these rows of each side their spacing back, if we have split them. `mr:ref` goes with the target."""
    lines = block.lines
    for fields, rows in (["source"], source), (["target", "ref"], target):
        lines = restore(lines, fields, rows) if rows.any() else lines
    return lines if lines is block.lines else follow_words(block, lines)


def respace_column(column: Column, rows: Mask, respacer: Respacer) -> Column:
    if not rows.any():
        return column
    text = concatenate(column.take(rows), b"\n").data.tobytes().decode(errors="replace")
    respaced = Column.of(respacer(text).encode().split(b"\n")[:-1]).take((np.cumsum(rows) - 1).clip(min=0))
    return choose(rows, shield_edges(respaced), column)


def follow_words(block: Block, lines: Lines) -> Lines:
    """`lines` have the text of `block` in other tokens. Carry links and chunks over, and drop stale tags."""
    old, new = (block.source, block.target), (split_tokens(lines.source), split_tokens(lines.target))
    listed, has_chunks = lines.tag("chunks")
    if not (lines.links.sizes.any() or has_chunks.any()):
        changed = [before.counts != after.counts for before, after in zip(old, new, strict=True)]
        return lines.after(Change.SOURCE_SPLIT, changed[0]).after(Change.TARGET_SPLIT, changed[1])
    spans = [_spans(before, after) for before, after in zip(old, new, strict=True)]
    changed = [_changed_lines(*side) for side in zip(old, new, spans, strict=True)]
    rows = (changed[0] | changed[1]) & ~block.skipped
    sure, possible = (_carry_links(links, old, new, spans) for links in (block.links, block.possible))
    gap = Column.constant(b" ", (np.diff(sure.offsets) > 0) & (np.diff(possible.offsets) > 0))
    lines = replace(lines, links=choose(rows, concatenate(sure.to_column(), gap, possible.to_column("?")), lines.links))
    chunks, valid = parse_chunks(split_tokens(listed.only(rows)), *old)
    if (carried := rows & has_chunks & valid).any():
        lines = lines.with_tag("chunks", _carry_chunks(chunks, carried, old, new, spans).to_column(*new), carried)
    orders, unmoved = lines.tag("order")
    unmoved &= changed[1] & rows
    unmoved[unmoved] = [is_in_order(order.decode()) for order in orders.take(unmoved).to_list()]
    for change, own in zip((Change.SOURCE_SPLIT, Change.TARGET_SPLIT), changed, strict=True):
        lines = lines.after(change, own, but=("chunks",))
    if unmoved.any():  # that holds in any split, and the filter needs to know it
        positions = np.arange(new[1].offsets[-1]) - new[1].offsets[new[1].lines]
        lines = lines.with_tag("order", format_orders(positions, new[1].offsets), unmoved)
    return lines.without_tag("chunks", rows & ~carried)


def _changed_lines(old: Tokens, new: Tokens, spans: _Spans) -> Mask:
    lines = old.lines
    moved = (spans.count != 1) | (spans.first - new.offsets[lines] != np.arange(len(lines)) - old.offsets[lines])
    return (np.bincount(lines[moved], minlength=len(old.counts)) > 0) | (old.counts != new.counts)


def _spans(old: Tokens, new: Tokens) -> _Spans:
    old_bytes, new_ends = offsets_of(_weights(old.text)), np.cumsum(_weights(new.text))
    lines = old.lines
    lowest, highest = new.offsets[lines], new.offsets[lines + 1] - 1
    first = np.searchsorted(new_ends, old_bytes[:-1], "right").clip(lowest, highest)
    last = np.searchsorted(new_ends, old_bytes[1:]).clip(first, highest)
    same = (old.counts == new.counts)[lines] & (old_bytes[:-1] == old_bytes[1:])  # a token that is only U+200B
    first[same] = last[same] = (np.arange(len(lines)) - old.offsets[lines] + lowest)[same]
    return _Spans(first, last - first + 1)


def _weights(tokens: Column) -> Ints:
    """Sizes without U+200B, which only one of two splits may have."""
    if ZERO_WIDTH_SPACE.encode() not in tokens.data.tobytes():
        return tokens.sizes
    return np.array([len(token.replace(ZERO_WIDTH_SPACE.encode(), b"")) for token in tokens.to_list()], np.int64)


def _carry_links(links: Links, old: tuple[Tokens, ...], new: tuple[Tokens, ...], spans: list[_Spans]) -> Links:
    """Link every new token of a link's source word to every new token of its target word."""
    lines = links.lines
    s, t = old[0].offsets[lines] + links.source, old[1].offsets[lines] + links.target
    (source_first, source_count), (target_first, target_count) = spans
    spread = source_count[s] * target_count[t]
    offsets = offsets_of(spread * (spread <= MAX_SPREAD))
    link = owners(offsets)
    across, down = np.divmod(np.arange(len(link)) - offsets[link], target_count[t][link])
    source, target = source_first[s] - new[0].offsets[lines], target_first[t] - new[1].offsets[lines]
    return Links.collect(lines[link], source[link] + across, target[link] + down, len(old[0].counts))


def _carry_chunks(
    chunks: Chunks, rows: Mask, old: tuple[Tokens, ...], new: tuple[Tokens, ...], spans: list[_Spans]
) -> Chunks:
    """Chunks that come to share a word are merged, with those between them."""
    firsts, crossings = old[0].offsets, np.zeros(old[0].offsets[-1] + 1, np.int64)
    for numbers, tokens, (first, count) in zip(chunks, old, spans, strict=True):
        shared = np.flatnonzero((first[1:] < (first + count)[:-1]) & rows[tokens.lines[1:]])
        ends = np.sort([numbers[shared], numbers[shared + 1]], axis=0) + firsts[tokens.lines[shared]]
        np.add.at(crossings, ends[0], 1)
        np.add.at(crossings, ends[1], -1)
    inherited = (
        np.where(rows[after.lines], numbers[_spans(after, before).first], -1)
        for numbers, before, after in zip(chunks, old, new, strict=True)
    )
    return Chunks(*inherited).merged(new[0], new[1], firsts, np.cumsum(crossings)[:-1] == 0)
