"""Refining a stream."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from mrtools.chunk.variants import DistinctVariants
from mrtools.runtime.parallel import ordered_map
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Column
from mrtools.stream.files import Batch, smaller
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output, tally_of
from mrtools.stream.reader import read_blocks
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs, write_pairs

_SMALL_BYTES = 1 << 13


class Refiner(Protocol):
    @property
    def variants(self) -> Sequence[str]:
        """A label for each result that it makes of a pair."""

    def refine(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The variants of each pair in turn. One that it gives up on is as it was, tagged `skip` or `unrefined`."""


def refine_stream(
    refiner: Refiner,
    batches: Iterable[Batch],
    rules: Rules,
    unique: bool = False,
    swaps: SwapCheck | None = None,
    requests: int = 0,
) -> Iterator[Output]:
    """`rules` has `needs="order"`. A pair's variants are adjacent lines.

    A refiner that waits for so many `requests` gets small blocks from as many threads, so it never runs out of work.
    """

    def work(block: Block) -> tuple[Lines, Counter[str]]:
        if swaps:
            swaps.add(block)
        return _refine_block(refiner, block)

    distinct, blocks = DistinctVariants(), read_blocks(smaller(batches, _SMALL_BYTES) if requests else batches, rules)
    for lines, tally in ordered_map(work, blocks, requests + 1) if requests else map(work, blocks):
        lines = lines.take(distinct.first_seen(lines)) if unique else lines
        tally["written"] = len(lines)
        yield Output(lines.to_bytes(), tally)


def _refine_block(refiner: Refiner, block: Block) -> tuple[Lines, Counter[str]]:
    block, count = block.with_lines(block.lines.with_ref(block.workable)), len(refiner.variants)
    given, workable = read_pairs(block), block.workable
    results = iter(refiner.refine([given[row] for row in np.flatnonzero(workable)]))
    rows, variant = np.divmod(np.arange(len(block) * count), count)
    old = [given[row] for row in rows]
    new = [next(results) if workable[row] else given[row] for row in rows]
    lines = write_pairs(block.tagged_lines().take(rows), old, new)
    if count > 1:
        lines = lines.with_variant(Column.of(label.encode() for label in refiner.variants).take(variant))
    tags = [(row, pair.tags) for row, pair in zip(rows, new, strict=True) if workable[row]]
    tally = tally_of(block, changed=sum(a.target != b.target for a, b in zip(old, new, strict=True)))
    tally.update(f"unrefined:{own['unrefined']}" for _, own in tags if "unrefined" in own)
    tally.update(
        refined=sum("skip" not in own for _, own in tags),
        emptied=sum(own.get("skip") == "refine:emptied" for _, own in tags),
        too_long=len({row for row, own in tags if own.get("skip") == "refine:too-long"}),
    )
    return lines, tally
