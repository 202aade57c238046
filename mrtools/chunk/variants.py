"""Reordering a stream, and choosing among the variants of a pair."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mrtools.chunk.reorder import reorder_block
from mrtools.stream.block import Rules
from mrtools.stream.column import Mask
from mrtools.stream.files import Batch
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks


def reorder_stream(
    batches: Iterable[Batch], pin: bool, only_changed: bool, unique: bool, on_error: Any, threads: int
) -> Iterator[Output]:
    rules, variants = Rules("reorder", on_error, needs="chunks"), DistinctVariants()
    for block, (lines, changed) in map_blocks(lambda own: (own, reorder_block(own, pin)), batches, rules, threads):
        keep = changed | (not only_changed)
        if unique:
            keep &= variants.first_seen(lines)
        yield Output.of(block, lines.take(keep), changed=int(changed.sum()))


@dataclass
class PairBounds:
    """Finds, block after block, the lines on which the variants of another pair start.

    A pair's variants end where the source or `mr:ref` changes or a label repeats, so a duplicate pair stays two pairs.
    """

    pair: tuple[bytes, bytes] | None = None
    labels: set[bytes] = field(default_factory=set)

    def starts(self, lines: Lines) -> Iterator[bool]:
        columns = lines.source, lines.tag("ref")[0], lines.tag("variant")[0]
        for source, ref, label in zip(*(column.to_list() for column in columns), strict=True):
            if starts := (source, ref) != self.pair or label in self.labels:
                self.pair, self.labels = (source, ref), set()
            self.labels.add(label)
            yield starts


@dataclass
class DistinctVariants:
    """Finds, block after block, the first of each distinct target among a pair's variants."""

    bounds: PairBounds = field(default_factory=PairBounds)
    targets: set[bytes] = field(default_factory=set)

    def first_seen(self, lines: Lines) -> Mask:
        first = []
        for starts, target in zip(self.bounds.starts(lines), lines.target.to_list(), strict=True):
            if starts:
                self.targets = set()
            first.append(target not in self.targets)
            self.targets.add(target)
        return np.array(first, bool)
