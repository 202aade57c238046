"""Chunking a block of the stream: pieces to words, tails aside, a mode's cuts, and back again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from mrtools.chunk.sentence import Bodies
from mrtools.notices import notify_once
from mrtools.stream.block import Block
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Column, Ints, concatenate
from mrtools.stream.links import Links
from mrtools.stream.output import Output
from mrtools.stream.tokens import Tokens
from mrtools.text.stops import attached_tails, body_lengths
from mrtools.text.subwords import OPENS, Words, group_pieces


class Setting(Protocol):
    """A mode with its parameters: `Aware`, `Fixed` or `Optimal`."""

    @property
    def label(self) -> str: ...

    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        """Number the chunks of the body words of `lines`, each of which has a link."""


def chunk_block(block: Block, settings: Sequence[Setting], pin: bool = True, subword: str | None = None) -> Output:
    """Set `mr:chunks`. Several settings give as many adjacent lines for each line, labelled in `mr:variant`."""
    variants = find_chunks(block, settings, pin, subword)
    rows, setting_of = np.divmod(np.arange(len(block) * len(settings)), len(settings))
    columns = (chunks.to_column(block.source, block.target) for chunks in variants)
    written = concatenate(*(column.take(rows).only(setting_of == i) for i, column in enumerate(columns)))
    lines = replace(block.tagged_lines(), links=block.links_or_copy(block.links)).take(rows)
    lines = lines.with_tag("chunks", written, block.workable[rows])
    if len(settings) > 1:
        lines = lines.with_variant(Column.of(setting.label.encode() for setting in settings).take(setting_of))
    last_tokens = block.source.offsets[1:][block.workable] - 1
    count = sum(int((chunks.source[last_tokens] + 1).sum()) for chunks in variants)
    unlinked = int((block.workable & (np.diff(block.links.offsets) == 0)).sum())
    return Output.of(block, lines, chunked=len(last_tokens) * len(settings), chunks=count, unlinked=unlinked)


def find_chunks(
    block: Block, settings: Sequence[Setting], pin: bool = True, subword: str | None = None
) -> list[Chunks]:
    """The chunks of the workable lines under each setting."""
    source, target = group_pieces(block.source, subword), group_pieces(block.target, subword)
    if subword == OPENS:
        for words in source, target:
            _check_word_starts(words, int(block.workable.sum()))
    links = _without_tail_pieces(block) if pin and subword else block.links
    bodies = _bodies(block, links, source, target, pin)
    linked = np.flatnonzero(np.diff(bodies.links.offsets))
    variants = []
    for setting in settings:
        cuts = Chunks.none(source.text, target.text)
        setting.cut(bodies, linked, cuts)
        last_chunk = block.workable - 1  # a line without links is the one chunk 0
        last_chunk[linked] = cuts.source[(bodies.source_starts + bodies.source_lengths - 1)[linked]]
        variants.append(
            Chunks(_spell_out(cuts.source, last_chunk, source), _spell_out(cuts.target, last_chunk, target))
        )
    return variants


def _check_word_starts(words: Words, line_count: int) -> None:
    word_count = words.text.offsets[-1]
    if 0 < word_count < 3 * line_count and len(words.of_piece) >= 3 * word_count:
        notify_once(
            f"so few pieces start with {OPENS} that whole sentences count as a word; "
            "leave out --subword for pieces of text without spaces"
        )


def _without_tail_pieces(block: Block) -> Links:
    """In `▁book .` the stop is a piece, not a word. Lifted, a link between two such would weld the last words."""
    links, lines, workable = block.links, block.links.lines, np.flatnonzero(block.workable)
    keep = np.ones(len(lines), bool)
    for side, positions in (block.source, links.source), (block.target, links.target):
        last_kept = side.offsets[1:].copy()
        last_kept[workable] = attached_tails(side, workable)[0]
        keep &= side.offsets[lines] + positions <= last_kept[lines]
    return Links.collect(lines[keep], links.source[keep], links.target[keep], len(block))


def _bodies(block: Block, links: Links, source: Words, target: Words, pin: bool) -> Bodies:
    n, m = (body_lengths(w.text, block.workable) if pin else w.text.counts * block.workable for w in (source, target))
    lines = links.lines
    s, t = _lift(links.source, lines, block.source, source), _lift(links.target, lines, block.target, target)
    inside = (s < n[lines]) & (t < m[lines])
    lifted = Links.collect(lines[inside], s[inside], t[inside], len(block))
    return Bodies(source.text.offsets[:-1], n, target.text.offsets[:-1], m, lifted)


def _lift(positions: Ints, lines: Ints, pieces: Tokens, words: Words) -> Ints:
    """Positions of pieces as positions of their words."""
    return words.of_piece[pieces.offsets[lines] + positions] - words.text.offsets[lines]


def _spell_out(chunk_of_word: Ints, last_chunk: Ints, words: Words) -> Ints:
    """The chunk of each piece. The words that the mode did not see join the last chunk."""
    return np.where(chunk_of_word < 0, np.repeat(last_chunk, words.text.counts), chunk_of_word)[words.of_piece]
