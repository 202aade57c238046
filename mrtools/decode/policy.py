"""Read/write policies: how much of the source a translation reads before each target subword."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

from torch import Tensor

from mrtools.models.symbols import POSITIONS
from mrtools.waitk import window


@dataclass(slots=True)
class Hypothesis:
    subwords: list[int] = field(default_factory=list)
    # For each subword and at last for </s>: the source subwords read when it was chosen or, if that came earlier,
    # when the word before it was committed.
    reads: list[int] = field(default_factory=list)
    ahead: int = 0  # how often it has read one more unit instead of writing
    finished: bool = False
    units: int = 0  # the finished words or subwords, whichever the model counts

    @property
    def committed(self) -> bool:
        """Whether the last word may not be continued."""
        return len(self.reads) > len(self.subwords)


class Policy(Protocol):
    def reads(self, hypothesis: Hypothesis) -> int:
        """The source units to have read before the next subword is scored. It must grow with `ahead`."""

    def writes(self, hypotheses: Sequence[Hypothesis], logits: Tensor) -> Sequence[bool]:
        """For each, given its row of `logits`, whether to write or to read on. Once all is read, it writes anyway."""


class WaitK:
    def __init__(self, k: int | None, rate: Fraction) -> None:
        self._window = window(k, rate, POSITIONS, POSITIONS)

    def reads(self, hypothesis: Hypothesis) -> int:
        return self._window[hypothesis.units] + hypothesis.ahead

    def writes(self, hypotheses: Sequence[Hypothesis], logits: Tensor) -> Sequence[bool]:
        return [True] * len(hypotheses)
