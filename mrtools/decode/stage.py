"""Translating a stream."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from mrtools.stream.block import Rules
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Column
from mrtools.stream.files import Batch, smaller
from mrtools.stream.output import Output, lines_read
from mrtools.stream.reader import read_blocks
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs, write_pairs

_BATCH_BYTES = 1 << 19


class PairTranslator(Protocol):
    def translate_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Each with its translation as the target and the tag `delays`, or else with the tag `skip`."""


def translate_stream(
    translators: PairTranslator | Mapping[str, PairTranslator],
    batches: Iterable[Batch],
    rules: Rules,
    swaps: SwapCheck | None = None,
) -> Iterator[Output]:
    """Column 2 moves to `mr:ref`. Only lines that were malformed are left as they are.

    Several translators give as many adjacent lines for each line, with their labels in `mr:variant`.
    """
    labelled = translators if isinstance(translators, Mapping) else {"": translators}
    for block in read_blocks(smaller(batches, _BATCH_BYTES), rules):
        if swaps:
            swaps.add(block)
        given, rows = read_pairs(block), (~block.malformed).nonzero()[0].tolist()
        # A translation is no reference for the next one.
        sources = [
            pair.with_ref() if block.lines.width[row] > 1 and (pair.ref is None or "delays" not in pair.tags) else pair
            for row in rows
            for pair in [given[row]]
        ]
        found = [dict(zip(rows, own.translate_pairs(sources), strict=True)) for own in labelled.values()]
        row_of, variant_of = np.divmod(np.arange(len(block) * len(found)), len(found))
        new = [own.get(row, pair) for row, pair in enumerate(given) for own in found]
        lines = write_pairs(block.lines.take(row_of), [given[row] for row in row_of], new)
        if len(found) > 1:
            lines = lines.with_variant(Column.of(label.encode() for label in labelled).take(variant_of))
        too_long = sum(pair.tags.get("skip") == "translate:too-long" for pair in found[0].values())
        words = sum(len(pair.tags["delays"].split()) for own in found for pair in own.values())
        yield Output(lines.to_bytes(), lines_read(block, too_long=too_long, words=words))
