"""Read/write turns: the places where both sides of a pair can be cut so that no word precedes its source."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrtools.exchange.phrase_ends import phrase_ends
from mrtools.exchange.sides import Side
from mrtools.runtime.kernels import kernel
from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.column import Ints, Mask, offsets_of
from mrtools.stream.order import NEW, parse_order

_NONE = -1
_HAS_NEW_WORD = re.compile(rb"(?:^| )-(?: |$)")


class Cuts(NamedTuple):
    """For each turn but the last of its line: that line, and the row of its last word on each side."""

    lines: Ints
    source: Ints
    target: Ints


class _Needs(NamedTuple):
    """For each target word, the row of the last source word that must be read before it, or _NONE."""

    by_links: Ints
    by_chunk: Ints  # counts only in a phrase without links


def find_turns(block: Block, source: Side, target: Side, sizes: Sequence[int], whole_phrases: bool) -> list[Cuts]:
    """For each size, which is the fewest source words in a turn."""
    needs, words_before = _needs(block, source, target), offsets_of(source.lettered)
    source_ends, target_ends = np.ones(len(source.lettered), bool), np.ones(len(target.lettered), bool)

    def cut(needs: _Needs, size: int) -> Cuts:
        cuts = Cuts(*np.full((3, len(source_ends)), _NONE))
        offsets = source.words.offsets, target.words.offsets
        _cut(*offsets, source_ends, target_ends, needs, words_before, min(size, MAX_TOKENS), cuts)
        return Cuts(*(numbers[cuts.lines != _NONE] for numbers in cuts))

    def may_be_cut(needs: _Needs) -> Mask:
        return np.bincount(cut(needs, min(sizes)).lines, minlength=len(block)) > 0

    if whole_phrases:
        # Until the phrases are known, any word may be in one that has a link.
        hopeful = needs._replace(by_chunk=np.where(needs.by_chunk < 0, _NONE, source.words.offsets[target.words.lines]))
        target_ends = phrase_ends(target, may_be_cut(hopeful))
        source_ends = phrase_ends(source, may_be_cut(needs))
    source_ends &= _next_phrase_has_link(block, source, source_ends)
    return [cut(needs, size) for size in sizes]


def _linked_tokens(block: Block) -> tuple[Ints, Ints]:
    """For each link of a workable line, the row of its token on each side."""
    lines = block.links.lines
    s, t = block.source.offsets[lines] + block.links.source, block.target.offsets[lines] + block.links.target
    return s[block.workable[lines]], t[block.workable[lines]]


def _next_phrase_has_link(block: Block, source: Side, ends: Mask) -> Mask:
    """One without any is read with the turn before it, which has often translated it."""
    phrase_of = offsets_of(ends | (np.diff(source.words.lines, append=-1) != 0))
    links = np.bincount(phrase_of[source.word_of[_linked_tokens(block)[0]]], minlength=phrase_of[-1] + 1)
    return links[phrase_of[1:]] > 0


def _needs(block: Block, source: Side, target: Side) -> _Needs:
    needs = _Needs(*np.full((2, len(target.lettered)), _NONE))
    s, t = _linked_tokens(block)
    np.maximum.at(needs.by_links, target.word_of[t], source.word_of[s])
    if block.chunks is not None:
        # Chunks are numbered through the block from their line's first source token.
        source_chunk, target_chunk = (
            np.where((numbers >= 0) & block.workable[side.lines], block.source.offsets[side.lines] + numbers, _NONE)
            for numbers, side in zip(block.chunks, (block.source, block.target), strict=True)
        )
        last_word, linked = np.full(len(source_chunk) + 1, _NONE), np.zeros(len(source_chunk) + 1, bool)
        np.maximum.at(last_word, source_chunk, source.word_of)
        linked[target_chunk[t]] = True
        waiting = (target_chunk != _NONE) & (~linked[target_chunk] | _new_tokens(block))
        np.maximum.at(needs.by_chunk, target.word_of[waiting], last_word[target_chunk[waiting]])
    return needs


def _new_tokens(block: Block) -> Mask:
    """Those that the refiner wrote. It gives them no links, and has seen their chunk's source."""
    new, offsets = np.zeros(block.target.offsets[-1], bool), block.target.offsets
    for line, written in enumerate(block.lines.tag("order")[0].only(block.workable).to_list()):
        first, end = offsets[line : line + 2] if _HAS_NEW_WORD.search(written) else (0, 0)
        if end and (order := parse_order(written.decode(), end - first)):
            new[first:end] = np.equal(order, NEW)
    return new


@kernel
def _cut(
    source_offsets: Ints,
    target_offsets: Ints,
    source_ends: Mask,
    target_ends: Mask,
    needs: _Needs,
    words_before: Ints,
    size: int,
    cuts: Cuts,
) -> None:
    """A turn reads what its first phrase needs, and writes all that this allows. Its row in `cuts` is its last read."""
    for line in range(len(source_offsets) - 1):
        first, end = source_offsets[line], source_offsets[line + 1]
        read, linked, guessed = first - 1, _NONE, _NONE
        for word in range(target_offsets[line], target_offsets[line + 1] - 1):
            linked, guessed = max(linked, needs.by_links[word]), max(guessed, needs.by_chunk[word])
            if not target_ends[word]:
                continue
            need, linked, guessed = linked if linked != _NONE else guessed, _NONE, _NONE
            if need == _NONE:  # a phrase of unknown source goes with the next one
                continue
            if need > read:
                enough, read = words_before[read + 1] + size, need
                while read < end - 1 and not (source_ends[read] and words_before[read + 1] >= enough):
                    read += 1
                if words_before[end] - words_before[read + 1] < size:
                    break
            cuts.lines[read], cuts.source[read], cuts.target[read] = line, read, word
