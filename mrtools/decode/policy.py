"""Read/write policies: how much of the source a translation reads before each target subword."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from mrtools.decode.logits import best
from mrtools.models.gain import GainHead
from mrtools.models.symbols import EOS, POSITIONS
from mrtools.waitk import window

# The adaptive policy's range of lags, and its price at a lag of k. Chosen on the dev set of enko-pydocs.
_BELOW_K, _ABOVE_K = 2, 4
_PRICE, _PRICE_RISE = 0.16, 0.07


@dataclass(slots=True)
class Hypothesis:
    subwords: list[int] = field(default_factory=list)
    # For each subword and at last for </s>: the source subwords read when it was chosen or, if that came earlier,
    # when the word before it was committed.
    reads: list[int] = field(default_factory=list)
    ahead: int = 0  # how often it has read one more unit instead of writing
    wanted: int = 0  # the source units that it asked for the last time that it did so
    finished: bool = False
    units: int = 0  # the finished words or subwords, whichever the model counts
    end_margin: float = math.inf  # the least that </s> has won by: a length bias that is so much higher may change it

    @property
    def committed(self) -> bool:
        """Whether the last word may not be continued."""
        return len(self.reads) > len(self.subwords)


class Scores(NamedTuple):
    """Of one step of the decoder, for a whole batch."""

    logits: Tensor
    states: Tensor
    memory: list[Tensor]
    visible: list[int]  # source subwords


class Policy(Protocol):
    def reads(self, hypothesis: Hypothesis) -> int:
        """The source units to have read before the next subword is scored. It is at least `hypothesis.wanted`."""

    def waiting(self, hypotheses: Mapping[int, Hypothesis], scores: Scores) -> Collection[int]:
        """These, by their rows in `scores`, are about to start a unit. Returns the rows that should read on instead."""


class WaitK:
    """If it has to read on, it stays that far ahead of its schedule."""

    def __init__(self, k: int | None, rate: Fraction) -> None:
        self._window = window(k, rate, POSITIONS, POSITIONS)

    def reads(self, hypothesis: Hypothesis) -> int:
        return self._window[hypothesis.units] + hypothesis.ahead

    def waiting(self, hypotheses: Mapping[int, Hypothesis], scores: Scores) -> Collection[int]:
        return ()


class Adaptive:
    """It reads on while the gain that its head expects is above a price, which rises with the lag."""

    def __init__(self, head: GainHead, k: int, rate: Fraction) -> None:
        self._head, self._k, self._wait_0 = head, k, window(0, rate, POSITIONS, POSITIONS)

    def reads(self, hypothesis: Hypothesis) -> int:
        return max(self._wait_0[hypothesis.units] + max(self._k - _BELOW_K, 1), hypothesis.wanted)

    def waiting(self, hypotheses: Mapping[int, Hypothesis], scores: Scores) -> Collection[int]:
        beyond_k = {row: self.reads(own) - self._wait_0[own.units] - self._k for row, own in hypotheses.items()}
        if not (rows := [row for row, lag in beyond_k.items() if lag < _ABOVE_K]):
            return ()
        at, visible = torch.tensor([rows, [scores.visible[row] for row in rows]], device=scores.logits.device)
        gains = self._head(features(scores.states[at], scores.logits[at], scores.memory, at, visible))[:, 0].tolist()
        return {row for row, gain in zip(rows, gains, strict=True) if gain >= _PRICE + _PRICE_RISE * beyond_k[row]}


def features(states: Tensor, logits: Tensor, memory: list[Tensor], rows: Tensor, visible: Tensor) -> Tensor:
    """For N choices: the decoder's state, the last source subword that it sees, and how sure it is."""
    last_read, chances = memory[-1][1][rows, :, visible - 1].flatten(1), logits.softmax(1, torch.float32)
    entropy = -logits.log_softmax(1, torch.float32).clamp_(min=-1e4).mul_(chances).sum(1, keepdim=True)
    return torch.cat([states.float(), last_read.float(), best(chances, 2)[0], entropy / 4, chances[:, EOS, None]], 1)
