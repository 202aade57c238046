"""All that the report says of one stream, gathered in one pass and in constant memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mrtools.measure.means import moments
from mrtools.measure.order import Settings, Totals, measure_order
from mrtools.measure.repetition import seq_rep
from mrtools.show.sentences import Shortlist, random_sample, worst_fits
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Ints, Mask, differ
from mrtools.stream.files import Batch
from mrtools.stream.output import lines_read
from mrtools.stream.reader import map_blocks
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
    order: Totals
    taus: Ints  # pairs in each bin from -1 to 1
    repetition: Ints  # the moments of seq-rep for each of ORDERS
    chunk_sizes: Ints  # chunks by their number of source words
    pairs: Ints  # those with text, those whose target differs from `mr:ref`, and those with chunks
    examples: list[Example]  # the least monotonic
    sample: Shortlist  # of the pairs that differ from `mr:ref`
    worst: Shortlist  # by `mr:fit`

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
            random_sample(block, changed),
            worst_fits(block),
        )

    @classmethod
    def add_up(cls, parts: Iterable["Profile"]) -> "Profile":
        counts = [np.zeros(shape, np.int64) for shape in (TAU_BINS, (3, len(ORDERS)), LARGEST_CHUNK + 1, 3)]
        examples: list[Example] = []
        sample = worst = Shortlist()

        def add(part: Profile) -> Totals:
            nonlocal sample, worst
            sample, worst = sample.merge(part.sample), worst.merge(part.worst)
            for total, own in zip(counts, (part.taus, part.repetition, part.chunk_sizes, part.pairs), strict=True):
                total += own
            examples[:] = sorted(examples + part.examples, key=lambda example: example[:2])[:EXAMPLES]
            return part.order

        taus, repetition, chunk_sizes, pairs = counts
        order = Totals.add_up(map(add, parts))
        return cls(order, taus, repetition, chunk_sizes, pairs, examples, sample, worst)


def profile_stream(
    batches: Iterable[Batch], settings: Settings, on_error: Any, threads: int
) -> Iterator[tuple[Profile, Counter[str]]]:
    """Each block's profile, and its counts of lines."""

    def measure(block: Block) -> tuple[Profile, Counter[str]]:
        return Profile.of(block, settings), lines_read(block, tagged=int(block.skipped.sum()) - block.passed)

    rules = Rules("report", on_error, bare="links", needs="links", shows_chunks=True)
    return map_blocks(measure, batches, rules, threads)


def _chunk_sizes(block: Block, rows: Mask) -> Ints:
    assert block.chunks is not None
    lines = block.source.lines
    inside = rows[lines]
    sizes = np.bincount((block.source.offsets[lines] + block.chunks.source)[inside])
    return np.bincount(sizes[sizes > 0].clip(max=LARGEST_CHUNK), minlength=LARGEST_CHUNK + 1)
