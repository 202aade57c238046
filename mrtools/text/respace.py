"""Tokenising or detokenising columns of the stream, with links that follow their words."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mrtools.stream.block import Block
from mrtools.stream.column import Column, Ints, Mask, choose, concatenate, offsets_of, owners
from mrtools.stream.lines import Lines, shield_edges
from mrtools.stream.links import Links
from mrtools.stream.tokens import Tokens, split_tokens

Respacer = Callable[[str], str]
Sides = tuple[bool, bool]  # source, target

MAX_SPREAD = 100  # a link that would become more links than this joined whole clauses, says nothing, and is dropped


def respace_block(block: Block, respacer: Respacer, sides: Sides = (True, True)) -> Lines:
    """Apply a function that only adds or removes spaces. Links are carried over; tags that no longer fit go."""
    lines = respace_sides(block.lines, ~block.skipped, respacer, sides)
    if not (lines.links.sizes.any() or lines.tag("chunks")[1].any() or lines.tag("delays")[1].any()):
        return lines
    spans = _spans(block.source, split_tokens(lines.source)), _spans(block.target, split_tokens(lines.target))
    changed = np.zeros(len(block), bool)
    for old, (first, count) in zip((block.source, block.target), spans, strict=True):
        changed[old.lines[(count != 1) | (first != np.arange(len(first)) - old.offsets[old.lines])]] = True
    sure, possible = (_carry(links, block, *spans) for links in (block.links, block.possible))
    gap = Column.constant(b" ", (np.diff(sure.offsets) > 0) & (np.diff(possible.offsets) > 0))
    links = concatenate(sure.to_column(), gap, possible.to_column(mark="?"))
    return (
        replace(lines, links=choose(changed, links, lines.links))
        .without_tag("chunks", changed)
        .without_tag("delays", changed)
    )


def respace_sides(lines: Lines, rows: Mask, respacer: Respacer, sides: Sides) -> Lines:
    source, target = (
        respace_column(column, rows, respacer) if chosen else column
        for column, chosen in zip((lines.source, lines.target), sides, strict=True)
    )
    return replace(lines, source=source, target=target)


def respace_column(column: Column, rows: Mask, respacer: Respacer) -> Column:
    text = concatenate(column.only(rows), b"\n").data.tobytes().decode(errors="replace")
    respaced = Column.of(respacer(text).encode().split(b"\n")[:-1])
    return choose(rows, shield_edges(respaced), column)


def _spans(old: Tokens, new: Tokens) -> tuple[Ints, Ints]:
    """For each old token, the position of the first new token that shares a byte with it, and how many do."""
    old_bytes, new_ends = offsets_of(old.text.sizes), np.cumsum(new.text.sizes)
    first, last = np.searchsorted(new_ends, old_bytes[:-1], "right"), np.searchsorted(new_ends, old_bytes[1:])
    return first - new.offsets[old.lines], last - first + 1


def _carry(links: Links, block: Block, source: tuple[Ints, Ints], target: tuple[Ints, Ints]) -> Links:
    """Link every new token of a link's source word to every new token of its target word."""
    lines = links.lines
    s, t = block.source.offsets[lines] + links.source, block.target.offsets[lines] + links.target
    (source_first, source_count), (target_first, target_count) = source, target
    spread = source_count[s] * target_count[t]
    offsets = offsets_of(spread * (spread <= MAX_SPREAD))
    link = owners(offsets)
    across, down = np.divmod(np.arange(len(link)) - offsets[link], target_count[t][link])
    return Links.collect(lines[link], source_first[s][link] + across, target_first[t][link] + down, len(block))
