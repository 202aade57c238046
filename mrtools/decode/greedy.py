"""Greedy search under a read/write policy, for a batch of whole sentences or for one that arrives word by word."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor

from mrtools.decode.logits import STILL_GOING, banned_token_bias, best, longest_output
from mrtools.decode.policy import Hypothesis, Policy, Scores
from mrtools.decode.rows import encode, fill_gaps, keep_rows
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, MAX_SUBWORDS, pad
from mrtools.models.transformer import Cache, causal_mask, padding_mask, prefix_mask


class Source(NamedTuple):
    subwords: list[int]
    ends: list[int]  # after how many subwords each unit ends


class Greedy:
    """A model that would end the sentence while source is left reads one more unit instead.

    A model that counts words commits one as soon as its best next subword opens another. Only then does it read on,
    and choose that subword again.
    """

    def __init__(self, model: Model, policy: Policy, rate: Fraction, sentences: int, length_bias: float = 0) -> None:
        self.model, self.policy, self.rate = model, policy, float(max(rate, model.length_ratio))
        self.hypotheses, self._banned = [Hypothesis() for _ in range(sentences)], banned_token_bias(model)
        self._banned[EOS] -= length_bias
        self._units, self._length_bias = model.target_units, length_bias
        waits_for_all = policy.reads(Hypothesis()) > MAX_SUBWORDS
        self._decoder = CachedDecoder(model) if model.causal or waits_for_all else ReencodingDecoder(model)

    @torch.inference_mode()
    def advance(self, sources: Sequence[Source], complete: bool = True) -> None:
        """Write all that `sources` allow. Unless they are `complete`, there is one, and it will come again, longer."""
        rows = list(zip(self.hypotheses, sources, strict=True))
        if not complete and self.policy.reads(self.hypotheses[0]) > len(sources[0].ends):
            return
        self._decoder.read([source.subwords for source in sources], complete)
        visible = [self._visible(*row) for row in rows]
        while live := fill_gaps([not hypothesis.finished for hypothesis, _ in rows]):
            if len(live) < STILL_GOING * len(rows):
                self._decoder.keep(live)
                rows, visible = [rows[row] for row in live], [visible[row] for row in live]
            if not complete and visible[0] > len(sources[0].subwords):
                return
            hypotheses = [hypothesis for hypothesis, _ in rows]
            states = self._decoder.step([hypothesis.subwords for hypothesis in hypotheses], visible)
            logits = self.model.network.logits(states, self._banned)
            chosen = dict(enumerate(self._choose(hypotheses, logits)))
            starting = {}
            for row, (hypothesis, source) in enumerate(rows):
                seen = visible[row]
                if hypothesis.finished:
                    del chosen[row]
                elif self._commit(hypothesis, chosen[row], min(seen, len(source.subwords))):
                    visible[row] = self._visible(hypothesis, source)
                    if visible[row] > seen:
                        del chosen[row]
                    elif not complete or seen < len(source.subwords):
                        starting[row] = hypothesis
            if self._length_bias:  # a policy judges how sure the model itself is
                logits[:, EOS] += self._length_bias
            waiting = self.policy.waiting(starting, Scores(logits, states, self._decoder.memory, visible))
            for row, subword in chosen.items():
                if not self._take(*rows[row], EOS if row in waiting else subword, visible[row], complete):
                    return
                visible[row] = self._visible(*rows[row])

    def _visible(self, hypothesis: Hypothesis, source: Source) -> int:
        """In subwords, of which </s> is the last."""
        units = self.policy.reads(hypothesis)
        return source.ends[units - 1] if units <= len(source.ends) else len(source.subwords) + 1

    def _choose(self, hypotheses: list[Hypothesis], logits: Tensor) -> list[int]:
        if empty := [row for row, hypothesis in enumerate(hypotheses) if not hypothesis.subwords]:
            logits[empty, EOS] = -math.inf
        subwords, opens = best(logits, 1)[1][:, 0].tolist(), self._units.opens
        for row, subword in enumerate(subwords):
            if not opens[subword] and hypotheses[row].committed:
                subwords[row] = int(logits[row].where(self._units.opening.to(logits.device), -math.inf).argmax())
        if ending := [row for row, subword in enumerate(subwords) if subword == EOS and not hypotheses[row].finished]:
            margins = logits[ending, EOS] - best(logits[ending], 2)[0][:, 1]
            for row, margin in zip(ending, margins.tolist(), strict=True):
                hypotheses[row].end_margin = min(hypotheses[row].end_margin, margin)
        return subwords

    def _commit(self, hypothesis: Hypothesis, subword: int, read: int) -> bool:
        """Returns whether `subword` starts a unit. If so, the word before it is finished."""
        if not hypothesis.subwords or hypothesis.committed or self._units.closes[hypothesis.subwords[-1]]:
            return True
        if self._units.opens[subword]:
            hypothesis.reads.append(read)
            hypothesis.units += 1
        return hypothesis.committed

    def _take(self, hypothesis: Hypothesis, source: Source, subword: int, seen: int, complete: bool) -> bool:
        """Returns False if what to do depends on whether the source ends here, which is not known yet."""
        read = min(seen, len(source.subwords))
        if subword != EOS and len(hypothesis.subwords) < longest_output(read, self.rate):
            if not hypothesis.committed:
                hypothesis.reads.append(read)
            hypothesis.subwords.append(subword)
            hypothesis.units += self._units.closes[subword]
        elif read < len(source.subwords):
            hypothesis.wanted = self.policy.reads(hypothesis) + 1
            hypothesis.ahead += 1
        elif complete:
            if not hypothesis.committed:
                hypothesis.reads.append(read)
            hypothesis.finished = True
        else:
            return False
        return True


class CachedDecoder:
    """Each source subword is encoded once. A target position is decoded again only after more has been read."""

    def __init__(self, model: Model) -> None:
        self.model, self.cache = model, Cache()
        self.memory: list[Tensor] = []
        self.slots: Tensor | None = None  # [B, slots]: the position that each holds, or -1 if it was decoded anew
        self._encoded, self._memories = Cache(), Cache()  # of a source that arrives in parts

    def read(self, sources: Sequence[Sequence[int]], complete: bool) -> None:
        network, done = self.model.network, self._encoded.size
        source = pad([[*source[done:], *[EOS] * complete] for source in sources], network.device)
        if complete and not done:
            self.memory = encode(self.model, source)
        elif source.numel():
            new = network.encode(source, True, None, self._encoded)
            self.memory = [self._memories.extend(number, layer) for number, layer in enumerate(new)]
            self._memories.size = self._encoded.size

    def keep(self, rows: list[int]) -> None:
        self.memory = keep_rows(rows, self.cache, self.memory)
        self.slots = None if self.slots is None else self.slots[rows]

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
