"""Kendall's tau and Spearman's rho of each line's links, taken as points (source, target)."""

import numpy as np

from mrtools.measure.means import LineValues
from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.column import Ints, Mask
from mrtools.stream.links import Links


def rank_correlations(links: Links, rows: Mask, skip_ties: bool) -> tuple[LineValues, LineValues]:
    """Tau-b, or tau without tied pairs, and rho. The links of `rows` must lie within MAX_TOKENS."""
    tau, rho = np.full((2, len(rows)), np.nan)
    _correlate(links, np.flatnonzero(rows), skip_ties, np.empty((2, MAX_TOKENS + 1), np.int64), tau, rho)
    return tau, rho


@kernel
def _correlate(links: Links, lines: Ints, skip_ties: bool, room: Ints, tau: LineValues, rho: LineValues) -> None:
    for line in lines:
        span = slice(links.offsets[line], links.offsets[line + 1])
        source, target = links.source[span], links.target[span]
        width = 0
        for t in target:
            width = max(width, t + 1)
        tree, ranks = room[0, : width + 1], room[1, :width]
        pairs = len(source) * (len(source) - 1) // 2
        target_ties, target_spread = _rank_targets(target, ranks)
        source_ties, source_spread, product = _rank_sources(source, target, ranks)
        if source_ties < pairs and target_ties < pairs:
            untied = pairs - source_ties - target_ties  # links are unique, so no pair is tied on both sides
            scale = untied if skip_ties else np.sqrt(float(pairs - source_ties) * float(pairs - target_ties))
            tau[line] = (untied - 2 * _count_crossings(target, tree)) / scale
            rho[line] = product / np.sqrt(source_spread * target_spread)


@helper
def _rank_targets(target: Ints, ranks: Ints) -> tuple[int, float]:
    """Fills in twice each position's mean rank, centred on 0. Returns the tied pairs and the sum of squared ranks."""
    for t in range(len(ranks)):
        ranks[t] = 0
    for t in target:
        ranks[t] += 1
    before, ties, spread = 0, 0, 0.0
    for t in range(len(ranks)):
        count = ranks[t]
        ranks[t] = 2 * before + count - len(target)
        before, ties, spread = before + count, ties + count * (count - 1) // 2, spread + count * float(ranks[t]) ** 2
    return ties, spread


@helper
def _rank_sources(source: Ints, target: Ints, target_ranks: Ints) -> tuple[int, float, float]:
    """The same for the sorted side, and the sum of the products of both ranks."""
    start, partners, ties, spread, product = 0, 0, 0, 0.0, 0.0
    for i in range(len(source)):
        partners += target_ranks[target[i]]
        ties += i - start
        if i + 1 == len(source) or source[i + 1] != source[i]:
            rank = float(start + i + 1 - len(source))
            spread, product = spread + (i + 1 - start) * rank * rank, product + rank * partners
            start, partners = i + 1, 0
    return ties, spread, product


@helper
def _count_crossings(target: Ints, tree: Ints) -> int:
    """The inversions of `target`, with a Fenwick tree of the positions seen so far."""
    for node in range(len(tree)):
        tree[node] = 0
    crossings = 0
    for seen in range(len(target)):
        crossings += seen
        node = target[seen] + 1
        while node:
            crossings -= tree[node]
            node &= node - 1
        node = target[seen] + 1
        while node < len(tree):
            tree[node] += 1
            node += node & -node
    return crossings
