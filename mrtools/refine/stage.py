"""Refining a stream."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from mrtools.chunk.variants import DistinctVariants
from mrtools.stream.block import Rules
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Column
from mrtools.stream.files import Batch
from mrtools.stream.output import Output, tally_of
from mrtools.stream.reader import read_blocks
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs, write_pairs


class Refiner(Protocol):
    @property
    def variants(self) -> Sequence[str]:
        """A label for each result that it makes of a pair."""

    def refine(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The variants of each pair in turn. One that it gives up on is as it was, with the tag `skip`."""


def refine_stream(
    refiner: Refiner, batches: Iterable[Batch], rules: Rules, unique: bool = False, swaps: SwapCheck | None = None
) -> Iterator[Output]:
    """`rules` has `needs="order"`. A pair's variants are adjacent lines."""
    distinct, count = DistinctVariants(), len(refiner.variants)
    for block in read_blocks(batches, rules):
        if swaps:
            swaps.add(block)
        block = block.with_lines(block.lines.with_ref(block.workable))
        given, workable = read_pairs(block), block.workable
        results = iter(refiner.refine([given[row] for row in np.flatnonzero(workable)]))
        rows, variant = np.divmod(np.arange(len(block) * count), count)
        old = [given[row] for row in rows]
        new = [next(results) if workable[row] else given[row] for row in rows]
        lines = write_pairs(block.tagged_lines().take(rows), old, new)
        if count > 1:
            lines = lines.with_variant(Column.of(label.encode() for label in refiner.variants).take(variant))
        lines = lines.take(distinct.first_seen(lines)) if unique else lines
        skips = [(row, pair.tags.get("skip")) for row, pair in zip(rows, new, strict=True) if workable[row]]
        tally = tally_of(
            block, written=len(lines), changed=sum(a.target != b.target for a, b in zip(old, new, strict=True))
        )
        tally.update(
            refined=sum(skip is None for _, skip in skips),
            emptied=sum(skip == "refine:emptied" for _, skip in skips),
            too_long=len({row for row, skip in skips if skip == "refine:too-long"}),
        )
        yield Output(lines.to_bytes(), tally)
