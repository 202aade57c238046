"""A network with all that is needed to use it on words."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import Literal

from mrtools.models.engine import Engine
from mrtools.models.gain import GainHead
from mrtools.models.levenshtein import Levenshtein
from mrtools.models.transformer import Architecture, Transformer
from mrtools.models.units import Unit, Units
from mrtools.models.vocabulary import Vocabulary
from mrtools.text.preparation import Forms

Kind = Literal["waitk", "nmt", "nat"]


@dataclass(frozen=True)
class Model:
    kind: Kind
    network: Transformer
    source: Vocabulary
    target: Vocabulary
    forms: Forms  # how each side was prepared for training
    rate: Fraction = Fraction(1)  # target units per source unit
    k: int | None = None  # the usual one; None waits for the whole sentence
    delete_margin: float = 0.0  # by how much a subword's score for deleting must pass that for keeping
    unit: Unit = "piece"  # what k and the rate count
    subword_rate: Fraction | None = None  # of a model that counts words
    gain_head: GainHead | None = None  # for the adaptive policy
    engine: Engine | None = None  # which searches whole sentences in the network's place

    @property
    def length_ratio(self) -> Fraction:
        """Target subwords per source subword, which limits the length of a translation."""
        return self.subword_rate or self.rate

    @cached_property
    def source_units(self) -> Units:
        return Units(self.source, self.unit)

    @cached_property
    def target_units(self) -> Units:
        return Units(self.target, self.unit)

    @property
    def causal(self) -> bool:
        return self.kind == "waitk"

    def choose_k(self, asked: float | None) -> int | None:
        """From what a user asks for: nothing, a number or infinity."""
        return self.k if asked is None else None if asked == inf else int(asked)


def build(kind: Kind, architecture: Architecture) -> Transformer:
    return (Levenshtein if kind == "nat" else Transformer)(architecture)
