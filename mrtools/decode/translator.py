"""Translating with a model of ours: words into words with the delay of each, and pairs into pairs."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

import torch

from mrtools.decode.beam import beam_search
from mrtools.decode.greedy import Greedy, Source
from mrtools.decode.logits import BATCH_CHANNELS, longest_output, wide_space_bias
from mrtools.decode.policy import Adaptive, Hypothesis, Policy, WaitK
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.devices import side_by_side
from mrtools.models.engine import Engine
from mrtools.models.input_checks import warn_of_mismatch
from mrtools.models.int8 import check_int8, has_int8, quantise
from mrtools.models.model import Kind, Model
from mrtools.models.symbols import MAX_SUBWORDS, by_length
from mrtools.stream.block import MAX_BYTES, MAX_TOKENS
from mrtools.text.characters import CLASSES, WIDE
from mrtools.text.pair import Pair
from mrtools.text.preparation import Form, words_of, write_out
from mrtools.text.words import tokenize


def load_model(folder: Path, device: torch.device, kinds: tuple[Kind, ...], precision: str) -> Model:
    """For translating only. `precision` may also be int8, which is what `auto` means on a CPU that has it."""
    if precision == "int8":
        check_int8(device)
    if precision not in ("int8", "auto") or not has_int8(device):
        return storage.load(folder, device, kinds, precision)
    model = storage.load(folder, device, kinds)
    if not model.causal:
        model = replace(model, engine=Engine(model.network, model.target.banned_ids, wide_space_bias(model)))
    quantise(model.network)
    return model


class Translation(NamedTuple):
    words: list[str]
    delays: list[int]  # the source words read when each word is known to be complete


@dataclass
class Translator:
    model: Model
    k: int | None = None  # in the model's unit; None reads the whole sentence first
    beam: int = 1
    rate: Fraction | None = None  # by default the model's
    policy: Policy | Literal["wait-k", "adaptive"] = "wait-k"  # those two go by `k` and `rate`
    length_bias: float = 0  # taken off the log probability of ending the sentence

    def __post_init__(self) -> None:
        if self.beam > 1 and (self.k is not None or self.policy != "wait-k"):
            raise ValueError("beam search needs the whole sentence")
        if self.length_bias and self.beam > 1:
            raise ValueError("the length bias is for greedy search")
        if self.model.kind == "nat":
            raise ValueError("a model of mr-nat-train refines translations, and cannot make them")
        if self.beam < 1 or (self.k is not None and self.k < 1) or (self.rate is not None and self.rate <= 0):
            raise ValueError("k and the beam must be at least 1, and the rate above 0")
        if isinstance(self.policy, str) and self.policy not in ("wait-k", "adaptive"):
            raise ValueError(f"the policy is wait-k or adaptive, not {self.policy!r}")
        if self.policy == "adaptive" and not self.model.gain_head:
            raise DataError("the model has no adaptive policy; fine-tune it with mr-waitk-train --init to add one")
        self._sampled = False  # whether some input has been compared with what the model learnt from

    def translate(self, sentences: Iterable[Sequence[str]]) -> list[Translation | None]:
        """None for a sentence of over MAX_SUBWORDS subwords."""
        split = self.split_sources(list(sentences))
        sources = [self.extend(Source([], []), words) for words in split]
        lengths = [len(source.subwords) for source in sources]
        results: list[Translation | None] = [None if length else Translation([], []) for length in lengths]
        rows = [row for row, length in enumerate(lengths) if 0 < length <= MAX_SUBWORDS]
        for row, hypothesis in zip(rows, self.search([sources[row] for row in rows]), strict=True):
            ends, words = list(accumulate(map(len, split[row]))), list(self.model.target.words(hypothesis.subwords))
            delays = [bisect_left(ends, hypothesis.reads[position]) + 1 for _, position in words]
            results[row] = Translation([word for word, _ in words], delays)
        return results

    def search(self, sources: list[Source]) -> list[Hypothesis]:
        found: dict[int, Hypothesis] = {}

        def work(batch: list[int]) -> None:
            found.update(zip(batch, self._search_batch([sources[row] for row in batch]), strict=True))

        side_by_side(work, self._batches([len(source.subwords) for source in sources]), self.model.network.device)
        return [found[row] for row in range(len(sources))]

    def translate_pairs(self, pairs: Iterable[Pair]) -> list[Pair]:
        """Source, translation and reference are as people write them, unless the model needs the source's tokens."""
        pairs, (source_form, target_form) = list(pairs), self.model.forms
        for number, pair in enumerate(pairs, 1):
            if not isinstance(pair, Pair):
                raise DataError(f"pair:{number}: expected a Pair, such as Pair(source), not {repr(pair)[:80]}")
        texts = [pair.column(0) if source_form is Form.TOKENS else pair.source for pair in pairs]
        if texts and not self._sampled:
            self._sampled = True
            warn_of_mismatch(self.model, texts)
        sources = [words_of(text.replace("\n", " ")) if len(text.encode()) <= MAX_BYTES else None for text in texts]
        fits = [words is not None and len(words) <= MAX_TOKENS for words in sources]
        results = self.translate([words if words and fit else [] for words, fit in zip(sources, fits, strict=True)])
        translated = []
        for pair, source, fit, result in zip(pairs, texts, fits, results, strict=True):
            text, delays = _as_text(result or Translation([], []), target_form)
            pair = replace(pair, tokens=(source, "", pair.ref or "")).with_target(text)
            pair = pair.with_tags(rate=None, delays=" ".join(map(str, delays)))
            translated.append(pair if fit and result else pair.with_tags(skip="translate:too-long"))
        return translated

    def split_sources(self, sentences: Sequence[Sequence[str]]) -> list[list[Sequence[int]]]:
        """The subwords of each word, which is first split further if the model's corpus was."""
        if any(isinstance(words, str) for words in sentences):
            raise TypeError("a sentence must be a list of words, not a string")
        vocabulary = self.model.source
        if self.model.forms[0] is not Form.SPLIT:
            return [list(map(vocabulary.split, words)) for words in sentences]
        distinct = list({word for words in sentences for word in words})
        tokens = zip(distinct, tokenize("\n".join(distinct)).split("\n"), strict=False)
        encoded = {word: vocabulary.encode(own.split(" ")) for word, own in tokens}
        return [[encoded[word] for word in words] for words in sentences]

    def extend(self, source: Source, words: Iterable[Sequence[int]]) -> Source:
        """Add words from `split_sources`. One that was split further counts as several, as it did in training."""
        several = self.model.unit == "piece" or self.model.forms[0] is Form.SPLIT
        for word in words:
            start = len(source.subwords)
            source.subwords.extend(word)
            if several and len(word) > 1:
                source.ends.extend(start + end for end in self.model.source_units.ends(word))
            elif word:
                source.ends.append(start + len(word))
        return source

    def start(self, sentences: int) -> Greedy:
        rate, head, policy = self.rate or self.model.rate, self.model.gain_head, self.policy
        if isinstance(policy, str):
            policy = Adaptive(head, self.k, rate) if policy == "adaptive" and head and self.k else WaitK(self.k, rate)
        return Greedy(self.model, policy, rate, sentences, self.length_bias)

    @property
    def _whole_sentences(self) -> bool:
        return self.k is None and isinstance(self.policy, str) and not self.length_bias

    def _batches(self, lengths: list[int]) -> list[list[int]]:
        if self.model.engine and self._whole_sentences:
            return [list(range(len(lengths)))]  # it makes its own, and has its own threads
        network = self.model.network
        budget = int(BATCH_CHANNELS[network.device.type] / network.architecture.width / self.beam**0.5)
        if network.device.type == "cpu":
            # A batch takes as many steps as its longest translation, so fewer are faster. Some are left for each core.
            budget = max(budget, min(int(4 * budget / self.beam**0.5), sum(lengths) // 3))
        return list(by_length([length + 1 for length in lengths], budget))

    def _search_batch(self, sources: list[Source]) -> list[Hypothesis]:
        if self._whole_sentences:  # with no policy to ask, this is faster
            whole = [source.subwords for source in sources]
            rate = (self.rate or self.model.rate) * (self.beam == 1)
            ratio = float(max(rate, self.model.length_ratio))
            if engine := self.model.engine:
                written = engine.search(whole, self.beam, lambda length: longest_output(length, ratio))
            else:
                written = beam_search(self.model, whole, self.beam, rate)
            found = zip(written, whole, strict=True)
            return [Hypothesis(subwords, [len(source)] * (len(subwords) + 1)) for subwords, source in found]
        search = self.start(len(sources))
        search.advance(sources)
        return search.hypotheses


def _as_text(translation: Translation, form: Form) -> tuple[str, list[int]]:
    """Tokens that are written as one word have the delay of the last. Without spaces, each is still a word."""
    text, delays, end = write_out(translation.words, form), [], 0
    for word, delay in zip(*translation, strict=True):
        end = found + len(word) if (found := text.find(word, end)) >= 0 else end
        if found >= 0 and (text[end : end + 1] in " " or any(CLASSES[ord(c)] & WIDE for c in text[end - 1 : end + 1])):
            delays.append(delay)
    return text, delays
