"""All that the report says of one stream, gathered in one pass and in flat memory."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mrtools.measure.means import moments
from mrtools.measure.order import Settings, measure_order, no_totals
from mrtools.measure.repetition import seq_rep
from mrtools.stream.block import Block
from mrtools.stream.column import Ints, Mask, differ
from mrtools.stream.tokens import split_tokens

TAU_BINS = 20
ORDERS = 1, 2, 3, 4
LARGEST_CHUNK = 20  # larger ones are counted with this size
EXAMPLES = 4
# Any three links can be in reverse order, and a larger grid cannot be read.
FEWEST_LINKS, LONGEST_EXAMPLE = 8, 30


class Example(NamedTuple):
    tau: float
    number: int
    pair: Block  # of one line


@dataclass(frozen=True)
class Profile:
    order: Ints  # as `LineOrder.totals`
    taus: Ints  # pairs in each bin from -1 to 1
    repetition: Ints  # the moments of seq-rep for each of ORDERS
    chunk_sizes: Ints  # chunks by their number of source words
    pairs: Ints  # those with text, those whose target differs from `mr:ref`, and those with chunks
    examples: list[Example]  # the least monotonic

    @classmethod
    def empty(cls, settings: Settings) -> "Profile":
        shapes = TAU_BINS, (3, len(ORDERS)), LARGEST_CHUNK + 1, 3
        taus, repetition, chunk_sizes, pairs = (np.zeros(shape, np.int64) for shape in shapes)
        return cls(no_totals(settings), taus, repetition, chunk_sizes, pairs, [])

    @classmethod
    def of(cls, block: Block, settings: Settings) -> "Profile":
        """`block` was read with `shows_chunks`."""
        order, text = measure_order(block, settings), block.workable
        defined = ~np.isnan(order.tau)
        reference, has_reference = block.lines.tag("ref")
        changed = text & has_reference & differ(split_tokens(reference).joined(), block.target.joined())
        chunked = text & block.lines.tag("chunks")[1]
        longest = np.maximum(block.source.counts, block.target.counts)
        fit = np.flatnonzero(
            defined & text & (np.diff(block.links.offsets) >= FEWEST_LINKS) & (longest <= LONGEST_EXAMPLE)
        )
        worst = fit[np.argsort(order.tau[fit], kind="stable")[:EXAMPLES]]
        return cls(
            order.totals(),
            np.histogram(order.tau[defined], TAU_BINS, (-1, 1))[0],
            moments(seq_rep(block.target, ORDERS)[:, text]).sum(axis=2),
            _chunk_sizes(block, chunked),
            np.array([text.sum(), changed.sum(), chunked.sum()]),
            [
                Example(order.tau[row], block.numbers[row], block.with_lines(block.lines, np.array([row])))
                for row in worst
            ],
        )

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(
            self.order + other.order,
            self.taus + other.taus,
            self.repetition + other.repetition,
            self.chunk_sizes + other.chunk_sizes,
            self.pairs + other.pairs,
            sorted(self.examples + other.examples, key=lambda example: example[:2])[:EXAMPLES],
        )


def _chunk_sizes(block: Block, rows: Mask) -> Ints:
    assert block.chunks is not None
    lines = block.source.lines
    inside = rows[lines]
    sizes = np.bincount((block.source.offsets[lines] + block.chunks.source)[inside])
    return np.bincount(sizes[sizes > 0].clip(max=LARGEST_CHUNK), minlength=LARGEST_CHUNK + 1)
