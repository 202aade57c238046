"""From the probability of each cell of a pair's grid to its links, and from links to column 3."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mrtools.align.numbering import Ids
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import Floats
from mrtools.stream.block import Block
from mrtools.stream.column import Column, Ints
from mrtools.stream.links import Links
from mrtools.stream.output import Output
from mrtools.stream.tags import Change

_ONE = np.float32(1)


class Aligned(NamedTuple):
    """An `Output`, with the number of links on each line."""

    data: bytes
    tally: Counter[str]
    link_counts: Ints


@helper
def put_links(grid: Floats, m: int, threshold: np.float32, bonus: np.float32, first: int, cells: Ids, size: int) -> int:
    """Append the cells, numbered from `first`, that pass `threshold` once their best neighbour has raised them."""
    n = len(grid)
    for i in range(n):
        for j in range(m):
            if grid[i, j] * (_ONE + bonus) > threshold:
                best = np.float32(0)
                for a, b in (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1):
                    if 0 <= a < n and 0 <= b < m:
                        best = max(best, grid[a, b])
                if grid[i, j] * (_ONE + bonus * best) > threshold:
                    cells[size] = first + i * m + j
                    size += 1
    return size


@kernel
def find_links(grid: Floats, threshold: np.float32, bonus: np.float32, cells: Ids) -> int:
    """`put_links` for one pair."""
    return put_links(grid, grid.shape[1], threshold, bonus, 0, cells, 0)


def with_links(block: Block, links: Links, rate: bytes | None, fits: Column | None = None) -> Aligned:
    """Write column 3 anew, and the corpus's `rate` and each line's fit if those are known."""
    lines = replace(block.tagged_lines(), links=block.links_or_copy(links), width=np.full(len(block), 3))
    lines = lines.after(Change.LINKS, block.workable)
    lines = lines.with_tag("rate", rate, block.workable) if rate else lines
    lines = lines if fits is None else lines.with_tag("fit", fits, block.workable)
    return Aligned(*Output.of(block, lines, links=len(links.source)), np.diff(links.offsets))
