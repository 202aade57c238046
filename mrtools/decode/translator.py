"""Translating words into words, with the delay of each: lists of sentences, and blocks of the stream."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mrtools.decode.beam import beam_search
from mrtools.decode.greedy import Greedy, Hypothesis
from mrtools.decode.logits import BATCH_CHANNELS
from mrtools.models.devices import side_by_side
from mrtools.models.input_checks import swap_check, warn_of_mismatch
from mrtools.models.model import Model
from mrtools.models.symbols import MAX_SUBWORDS, by_length
from mrtools.stream.block import MAX_BYTES, MAX_TOKENS, Block
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Column
from mrtools.stream.output import Output, lines_read
from mrtools.stream.tags import Change
from mrtools.text.characters import CLASSES, WIDE
from mrtools.text.preparation import Form, words_of, write_out
from mrtools.text.spacing import restore
from mrtools.text.words import tokenize


class Translation(NamedTuple):
    words: list[str]
    delays: list[int]  # the source words read when each word is known to be complete


@dataclass(frozen=True)
class Translator:
    model: Model
    k: int | None = None  # in subwords; None reads the whole sentence first
    beam: int = 1
    rate: Fraction | None = None  # by default the model's

    def __post_init__(self) -> None:
        if self.beam > 1 and self.k is not None:
            raise ValueError("beam search needs the whole sentence")

    def translate(self, sentences: Sequence[Sequence[str]]) -> list[Translation | None]:
        """None for a sentence of over MAX_SUBWORDS subwords."""
        split = self.split_sources(sentences)
        sources = [[subword for word in words for subword in word] for words in split]
        results: list[Translation | None] = [None if source else Translation([], []) for source in sources]
        rows = [row for row, source in enumerate(sources) if 0 < len(source) <= MAX_SUBWORDS]
        network = self.model.network
        budget = int(BATCH_CHANNELS[network.device.type] / network.architecture.width / self.beam**0.5)
        batches = [
            [rows[place] for place in batch] for batch in by_length([len(sources[row]) + 1 for row in rows], budget)
        ]

        def work(batch: list[int]) -> None:
            for row, hypothesis in zip(batch, self._search([sources[row] for row in batch]), strict=True):
                ends, words = list(accumulate(map(len, split[row]))), list(self.model.target.words(hypothesis.subwords))
                delays = [bisect_left(ends, hypothesis.reads[position]) + 1 for _, position in words]
                results[row] = Translation([word for word, _ in words], delays)

        side_by_side(work, batches, network.device)
        return results

    def split_sources(self, sentences: Sequence[Sequence[str]]) -> list[list[Sequence[int]]]:
        """The subwords of each word, which is first split further if the model's corpus was."""
        vocabulary = self.model.source
        if self.model.forms[0] is not Form.SPLIT:
            return [list(map(vocabulary.split, words)) for words in sentences]
        distinct = list({word for words in sentences for word in words})
        tokens = zip(distinct, tokenize("\n".join(distinct)).split("\n"), strict=False)
        encoded = {word: vocabulary.encode(own.split(" ")) for word, own in tokens}
        return [[encoded[word] for word in words] for words in sentences]

    def start(self, sentences: int) -> Greedy:
        return Greedy(self.model, self.k, self.rate or self.model.rate, sentences)

    def _search(self, sources: list[list[int]]) -> list[Hypothesis]:
        if self.beam > 1:
            found = zip(beam_search(self.model, sources, self.beam), sources, strict=True)
            return [Hypothesis(subwords, [len(source)] * (len(subwords) + 1)) for subwords, source in found]
        search = self.start(len(sources))
        search.advance(sources)
        return search.hypotheses

    @cached_property
    def _swaps(self) -> SwapCheck:
        return swap_check(self.model.source, self.model.target, sides=1)

    def translate_block(self, block: Block) -> Output:
        """Column 2 moves to `mr:ref`, and links and chunks go. Only lines that were malformed are left as they are."""
        self._swaps.add(block)
        rows, lines, (source_form, target_form) = ~block.malformed, block.lines, self.model.forms
        # A translation is no reference for the next one.
        renewed = rows & (lines.width > 1) & ~(lines.tag("delays")[1] & lines.tag("ref")[1])
        lines = lines.after(Change.REF, renewed).without_tag("ref", renewed).with_ref(renewed)
        lines = restore(lines, ["ref"] if source_form is Form.TOKENS else ["source", "ref"], rows)
        fits = rows & (lines.source.sizes <= MAX_BYTES)
        texts = [text.decode(errors="replace") for text in lines.source.only(fits).to_list()]
        if block.numbers[:1].tolist() == [1]:
            warn_of_mismatch(self.model, texts)
        sources = list(map(words_of, texts))
        too_long = rows & ~fits | np.array([len(words) > MAX_TOKENS for words in sources], bool)
        results = self.translate([words * (not long) for words, long in zip(sources, too_long, strict=True)])
        too_long |= np.array([result is None for result in results], bool)
        found = [_as_text(result or Translation([], []), target_form) for result in results]
        lines = replace(lines, links=lines.links.only(~rows)).after(Change.LINKS | Change.TARGET_SPLIT, rows)
        lines = lines.with_target(rows, Column.of(text.encode() for text, _ in found))
        lines = lines.with_tag("delays", Column.of(" ".join(map(str, delays)).encode() for _, delays in found), rows)
        tally = lines_read(block, too_long=int(too_long.sum()), words=sum(len(delays) for _, delays in found))
        return Output(lines.with_tag("skip", b"translate:too-long", too_long).to_bytes(), tally)


def _as_text(translation: Translation, form: Form) -> tuple[str, list[int]]:
    """Tokens that are written as one word have the delay of the last. Without spaces, each is still a word."""
    text, delays, end = write_out(translation.words, form), [], 0
    for word, delay in zip(*translation, strict=True):
        end = found + len(word) if (found := text.find(word, end)) >= 0 else end
        if found >= 0 and (text[end : end + 1] in " " or any(CLASSES[ord(c)] & WIDE for c in text[end - 1 : end + 1])):
            delays.append(delay)
    return text, delays
