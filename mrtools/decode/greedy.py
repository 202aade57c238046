"""Greedy search under a read/write policy, for a batch of whole sentences or for one that arrives word by word."""

import math
from collections.abc import Sequence
from fractions import Fraction

import torch
from torch import Tensor

from mrtools.decode.logits import STILL_GOING, banned_token_bias, best, longest_output
from mrtools.decode.policy import Hypothesis, Policy
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, MAX_SUBWORDS, pad
from mrtools.models.transformer import Cache, causal_mask, padding_mask, prefix_mask


class Greedy:
    """A model that would end the sentence while source is left reads one more subword instead, and stays ahead."""

    def __init__(self, model: Model, policy: Policy, rate: Fraction, sentences: int) -> None:
        self.model, self.policy, self.rate = model, policy, float(max(rate, model.rate))
        self.hypotheses, self._banned = [Hypothesis() for _ in range(sentences)], banned_token_bias(model)
        waits_for_all = policy.reads(Hypothesis()) > MAX_SUBWORDS
        self._decoder = CachedDecoder(model) if model.causal or waits_for_all else ReencodingDecoder(model)

    @torch.inference_mode()
    def advance(self, sources: Sequence[Sequence[int]], complete: bool = True) -> None:
        """Write all that `sources` allow. Unless they are `complete`, there is one, and it will come again, longer."""
        rows = [(hypothesis, len(source)) for hypothesis, source in zip(self.hypotheses, sources, strict=True)]
        if not complete and self.policy.reads(rows[0][0]) > rows[0][1]:
            return
        self._decoder.read(sources, complete)
        while live := [row for row, (hypothesis, _) in enumerate(rows) if not hypothesis.finished]:
            if len(live) < STILL_GOING * len(rows):
                self._decoder.keep(live)
                rows = [rows[row] for row in live]
            visible = [min(self.policy.reads(hypothesis), length + 1) for hypothesis, length in rows]
            if not complete and visible[0] > rows[0][1]:
                return
            states = self._decoder.step([hypothesis.subwords for hypothesis, _ in rows], visible)
            logits, hypotheses = linear(states, self.model.network.output, self._banned), [row[0] for row in rows]
            logits[[row for row, hypothesis in enumerate(hypotheses) if not hypothesis.subwords], EOS] = -math.inf
            choices = zip(best(logits, 1)[1][:, 0].tolist(), self.policy.writes(hypotheses, logits), strict=True)
            for (hypothesis, length), seen, (subword, writes) in zip(rows, visible, choices, strict=True):
                if not hypothesis.finished:
                    self._take(hypothesis, subword, writes, min(seen, length), complete and seen >= length)

    def _take(self, hypothesis: Hypothesis, subword: int, writes: bool, read: int, all_read: bool) -> None:
        # Only a sentence that has been read to its end has a length to go by.
        longest = longest_output(read, self.rate) if all_read else MAX_SUBWORDS
        if subword != EOS and (writes or all_read) and len(hypothesis.subwords) < longest:
            hypothesis.subwords.append(subword)
            hypothesis.reads.append(read)
        elif all_read:
            hypothesis.reads.append(read)
            hypothesis.finished = True
        else:
            hypothesis.ahead += 1


class CachedDecoder:
    """The source is encoded once, and each target position is decoded once."""

    def __init__(self, model: Model) -> None:
        self.model, self.cache = model, Cache()
        self.memory: list[Tensor] = []
        self.slots: Tensor | None = None  # [B, slots]: the position that each holds, or -1 if it was decoded anew

    def read(self, sources: Sequence[Sequence[int]], complete: bool) -> None:
        source = pad([[*source, EOS] if complete else source for source in sources], self.model.network.device)
        self.memory = self.model.network.encode(source, self.model.causal)

    def keep(self, rows: list[int]) -> None:
        kept = torch.tensor(rows, device=self.model.network.device)
        self.cache.keep(kept)
        self.memory = [layer.index_select(1, kept) for layer in self.memory]
        self.slots = None if self.slots is None else self.slots[kept]

    def step(self, written: list[list[int]], visible: list[int]) -> Tensor:
        last, lengths = [subwords[-1] if subwords else EOS for subwords in written], list(map(len, written))
        tokens, positions, seen = torch.tensor([last, lengths, visible], device=self.model.network.device)[..., None]
        earlier = [] if self.slots is None else [self.slots.where(self.slots != positions, -1)]
        self.slots = torch.cat([*earlier, positions], 1)
        memory = [layer[..., : max(visible), :] for layer in self.memory]
        masks = (self.slots >= 0)[:, None], prefix_mask(seen, max(visible))
        return self.model.network.decode(tokens, masks[0], memory, masks[1], None, self.cache, positions)[:, 0]


class ReencodingDecoder(CachedDecoder):
    """Test-time wait-k: a full-sentence model is given each prefix of the source as if it were a sentence."""

    def read(self, sources: Sequence[Sequence[int]], complete: bool) -> None:
        self.sources = sources
        self.lengths = [0] * len(sources)  # of the prefixes that the cache was made from, with their </s>

    def keep(self, rows: list[int]) -> None:
        super().keep(rows)
        self.sources, self.lengths = [self.sources[row] for row in rows], [self.lengths[row] for row in rows]

    def step(self, written: list[list[int]], visible: list[int]) -> Tensor:
        prefixes = [[*source[:seen], EOS] for source, seen in zip(self.sources, visible, strict=True)]
        if self.lengths == list(map(len, prefixes)):
            return super().step(written, self.lengths)
        network, self.lengths, self.cache = self.model.network, list(map(len, prefixes)), Cache()
        source, target = pad(prefixes, network.device), pad([[EOS, *subwords] for subwords in written], network.device)
        self.memory = network.encode(source, False)
        self.slots = pad([range(len(subwords) + 1) for subwords in written], network.device, filler=-1)
        states = network.decode(target, causal_mask(target), self.memory, padding_mask(source), None, self.cache)
        return states[range(len(written)), list(map(len, written))]
