"""The one way out: a stage's lines as bytes, with the counts for its closing line."""

from collections import Counter
from typing import NamedTuple

from mrtools.stream.block import Block
from mrtools.stream.lines import Lines


class Output(NamedTuple):
    data: bytes
    tally: Counter[str]

    @classmethod
    def of(cls, block: Block, lines: Lines, **counts: int) -> "Output":
        """`lines` are what a stage made of `block`."""
        return cls(lines.to_bytes(), tally_of(block, written=len(lines), **counts))


def lines_read(block: Block, **counts: int) -> Counter[str]:
    """What the reader found, and `counts` besides."""
    return Counter(read=len(block) + block.dropped, dropped=block.dropped, malformed=block.passed, **counts)


def tally_of(block: Block, **counts: int) -> Counter[str]:
    """What every stage counts, and `counts` besides."""
    return lines_read(
        block,
        tagged=int(block.skipped.sum()) - block.passed,
        empty=int(block.empty.sum()),
        too_long=int(block.too_long.sum()),
        **counts,
    )
