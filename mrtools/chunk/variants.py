"""Choosing among the variants of a pair."""

from dataclasses import dataclass, field

import numpy as np

from mrtools.stream.column import Mask
from mrtools.stream.lines import Lines


@dataclass
class DistinctVariants:
    """Finds, block after block, the first of each distinct target among a pair's variants.

    A pair's variants end where the source or `mr:ref` changes or a label repeats, so a duplicate pair stays two pairs.
    """

    pair: tuple[bytes, bytes] | None = None
    labels: set[bytes] = field(default_factory=set)
    targets: set[bytes] = field(default_factory=set)

    def first_seen(self, lines: Lines) -> Mask:
        columns = lines.source, lines.tag("ref")[0], lines.tag("variant")[0], lines.target
        first = []
        for source, ref, label, target in zip(*(column.to_list() for column in columns), strict=True):
            if (source, ref) != self.pair or label in self.labels:
                self.pair, self.labels, self.targets = (source, ref), set(), set()
            first.append(target not in self.targets)
            self.labels.add(label)
            self.targets.add(target)
        return np.array(first, bool)
