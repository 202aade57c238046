"""Translating words into words, with the delay of each: lists of sentences, and blocks of the stream."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mrtools.decode.beam import beam_search
from mrtools.decode.choice import BATCH_CHANNELS
from mrtools.decode.greedy import Greedy, Hypothesis
from mrtools.decode.strangeness import warn_of_strange_text
from mrtools.models.devices import side_by_side
from mrtools.models.model import Model
from mrtools.models.symbols import MAX_PIECES, by_length
from mrtools.stream.block import Block, past_limits
from mrtools.stream.column import Column
from mrtools.stream.output import Output, lines_read
from mrtools.stream.tokens import split_tokens
from mrtools.text.respace import respace_sides
from mrtools.text.words import tokenize


class Translation(NamedTuple):
    words: list[str]
    delays: list[int]  # the source words read when each word is known to be complete


@dataclass(frozen=True)
class Translator:
    model: Model
    k: int | None = None  # in pieces; None reads the whole sentence first
    beam: int = 1
    rate: Fraction | None = None  # by default the model's

    def __post_init__(self) -> None:
        if self.beam > 1 and self.k is not None:
            raise ValueError("beam search needs the whole sentence")

    def translate(self, sentences: Sequence[Sequence[str]]) -> list[Translation | None]:
        """None for a sentence of over MAX_PIECES pieces."""
        split = [list(map(self.model.source.split, words)) for words in sentences]
        sources = [[piece for word in words for piece in word] for words in split]
        results: list[Translation | None] = [None if source else Translation([], []) for source in sources]
        rows = [row for row, source in enumerate(sources) if 0 < len(source) <= MAX_PIECES]
        network = self.model.network
        budget = int(BATCH_CHANNELS[network.device.type] / network.architecture.width / self.beam**0.5)
        batches = [
            [rows[place] for place in batch] for batch in by_length([len(sources[row]) + 1 for row in rows], budget)
        ]

        def work(batch: list[int]) -> None:
            for row, hypothesis in zip(batch, self._search([sources[row] for row in batch]), strict=True):
                ends, words = list(accumulate(map(len, split[row]))), list(self.model.target.words(hypothesis.pieces))
                delays = [bisect_left(ends, hypothesis.reads[position]) + 1 for _, position in words]
                results[row] = Translation([word for word, _ in words], delays)

        side_by_side(work, batches, network.device)
        return results

    def start(self, sentences: int) -> Greedy:
        return Greedy(self.model, self.k, self.rate or self.model.rate, sentences)

    def _search(self, sources: list[list[int]]) -> list[Hypothesis]:
        if self.beam > 1:
            found = zip(beam_search(self.model, sources, self.beam), sources, strict=True)
            return [Hypothesis(pieces, [len(source)] * (len(pieces) + 1)) for pieces, source in found]
        search = self.start(len(sources))
        search.advance(sources)
        return search.hypotheses

    def translate_block(self, block: Block) -> Output:
        """Column 2 moves to `mr:ref`, and links and chunks go. Only lines that were malformed are left as they are."""
        warn_of_strange_text(self.model, block, sides=1)
        rows = ~block.malformed
        lines = respace_sides(block.lines, rows, tokenize, (self.model.segments[0], False))
        too_long = rows & past_limits(lines.source, split_tokens(lines.source).counts)
        results = self.translate(lines.source.only(rows & ~too_long).to_words())
        too_long |= np.array([result is None for result in results], bool)
        found = [result or Translation([], []) for result in results]
        text = Column.of(" ".join(words).encode() for words, _ in found)
        delays = Column.of(" ".join(map(str, delays)).encode() for _, delays in found)
        lines = lines.with_ref(rows & (lines.width > 1)).rewritten(rows, text, Column.constant(b"", rows))
        lines = lines.with_tag("delays", delays, rows).with_tag("skip", b"translate:too-long", too_long)
        tally = lines_read(block, too_long=int(too_long.sum()), words=sum(len(t.words) for t in found))
        return Output(lines.to_bytes(), tally)
