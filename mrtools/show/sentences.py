"""The pairs that the report prints as text: those that fit worst, and a random sample of those that changed."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrtools.stream.block import Block
from mrtools.stream.column import Mask
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs

SHOWN = 20
_SEED = 1


class Entry(NamedTuple):
    key: float
    number: int
    pair: Pair


class Shortlist(NamedTuple):
    """The pairs with the lowest keys, out of `candidates`."""

    entries: tuple[Entry, ...] = ()
    candidates: int = 0

    @classmethod
    def of(cls, block: Block, keys: NDArray[np.float64], rows: Mask) -> "Shortlist":
        if not rows.any():
            return cls()
        lowest = np.flatnonzero(rows)[np.argsort(keys[rows], kind="stable")[:SHOWN]]
        pairs = read_pairs(block.with_lines(block.lines, lowest))
        return cls(tuple(map(Entry, keys[lowest].tolist(), block.numbers[lowest].tolist(), pairs)), int(rows.sum()))

    def merge(self, other: "Shortlist") -> "Shortlist":
        entries = sorted(self.entries + other.entries, key=lambda entry: entry[:2])
        return Shortlist(tuple(entries[:SHOWN]), self.candidates + other.candidates)


def worst_fits(block: Block) -> Shortlist:
    values, present = block.lines.tag("fit")
    fits = np.full(len(block), np.nan)
    for row in np.flatnonzero(present & block.workable).tolist():
        with suppress(ValueError):
            fits[row] = float(values.at(row))
    return Shortlist.of(block, fits, np.isfinite(fits))


def random_sample(block: Block, rows: Mask) -> Shortlist:
    """Line i gets the i-th random number, so the sample does not depend on where blocks end."""
    if not rows.any():
        return Shortlist()
    first = int(block.numbers[0])
    draws = np.random.Generator(np.random.PCG64(_SEED).advance(first)).random(block.numbers[-1] - first + 1)
    return Shortlist.of(block, draws[block.numbers - first], rows)
