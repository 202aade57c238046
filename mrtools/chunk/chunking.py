"""Chunking a block of the stream: subwords to words, tails aside, a mode's cuts, and back again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from mrtools.chunk.sentence import Bodies
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import Block
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Column, Ints, concatenate
from mrtools.stream.links import Links
from mrtools.stream.output import Output
from mrtools.stream.rate import read_rates
from mrtools.stream.tokens import Tokens
from mrtools.text.punctuation import body_lengths, owns_punctuation, tail_starts
from mrtools.text.spacing import read_spacing
from mrtools.text.subwords import AUTO, OPENS, Words, group_subwords


class Setting(Protocol):
    """A mode with its parameters: `Aware`, `Fixed`, `Optimal` or `Phrase`."""

    @property
    def label(self) -> str: ...

    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        """Number the chunks of the body words of `lines`, each of which has a link."""


def chunk_block(block: Block, settings: Sequence[Setting], pin: bool = True, subword: str | None = AUTO) -> Output:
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
    block: Block, settings: Sequence[Setting], pin: bool = True, subword: str | None = AUTO
) -> list[Chunks]:
    """The chunks of the workable lines under each setting."""
    source, target = (group_subwords(side, subword, block.workable) for side in (block.source, block.target))
    if subword == OPENS:
        for words in source, target:
            _check_word_starts(words, int(block.workable.sum()))
    links = _without_tail_subwords(block, source, target) if pin else block.links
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
    if 0 < word_count < 3 * line_count and len(words.of_subword) >= 3 * word_count:
        notify_once(
            f"so few subwords start with {OPENS} that whole sentences count as a word; "
            "leave out --subword for subwords of text without spaces"
        )


def _without_tail_subwords(block: Block, source: Words, target: Words) -> Links:
    """In `▁book .` the full stop is a subword, not a word. A link between two such would weld the last words."""
    if not (source.marked.any() or target.marked.any()):
        return block.links
    links, lines = block.links, block.links.lines
    keep = np.ones(len(lines), bool)
    for side, words, positions in (block.source, source, links.source), (block.target, target, links.target):
        rows = block.workable & words.marked
        attached = np.flatnonzero(rows & (body_lengths(words.text, rows) == words.text.counts))
        tails = np.full(len(block), len(side.text.data))
        cuts = tail_starts(side, attached)
        last_word = np.searchsorted(words.of_subword, words.text.offsets[attached + 1] - 1)
        inside = cuts > side.text.starts[last_word]
        tails[attached[inside]] = cuts[inside]
        keep &= side.text.starts[side.offsets[lines] + positions] < tails[lines]
    return Links.collect(lines[keep], links.source[keep], links.target[keep], len(block))


def _bodies(block: Block, links: Links, source: Words, target: Words, pin: bool) -> Bodies:
    workable = block.workable
    n, m = (body_lengths(w.text, workable) if pin else w.text.counts * workable for w in (source, target))
    # Where we split the text ourselves, we also took the full stop off `U.S.`.
    split = np.flatnonzero(workable & block.lines.tag("target-spacing")[1] & (m < target.text.counts))
    whole = split[owns_punctuation(block.target, block.source, split)]
    m[whole] = target.text.counts[whole]
    lines = links.lines
    s, t = _lift(links.source, lines, block.source, source), _lift(links.target, lines, block.target, target)
    inside = (s < n[lines]) & (t < m[lines])
    lifted = Links.collect(lines[inside], s[inside], t[inside], len(block))
    # The tag counts tokens, so it is no rate for lines in subwords.
    rates = read_rates(block.lines, ~(source.marked | target.marked), source.text.counts, target.text.counts)
    spacing, _ = read_spacing(block.lines, "target", target.text)
    return Bodies(source.text.offsets[:-1], n, target.text.offsets[:-1], m, lifted, rates, target.text, spacing)


def _lift(positions: Ints, lines: Ints, subwords: Tokens, words: Words) -> Ints:
    """Positions of subwords as positions of their words."""
    return words.of_subword[subwords.offsets[lines] + positions] - words.text.offsets[lines]


def _spell_out(chunk_of_word: Ints, last_chunk: Ints, words: Words) -> Ints:
    """The chunk of each subword. The words that the mode did not see join the last chunk."""
    return np.where(chunk_of_word < 0, np.repeat(last_chunk, words.text.counts), chunk_of_word)[words.of_subword]
