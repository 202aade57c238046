"""How far the word orders of linked pairs differ: for each line, by sentence length, and over a corpus."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from mrtools import __version__
from mrtools.measure.means import Mean, Scores, moments
from mrtools.measure.ranks import rank_correlations
from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.column import Ints, Mask
from mrtools.waitk import window

LENGTH_EDGES = (*range(0, 51, 5), 60, 80, 100, MAX_TOKENS)  # a group of lengths runs from after one edge to the next


@dataclass(frozen=True)
class Settings:
    ks: tuple[int, ...] = (4, 6, 8, 10)
    rate: Fraction = Fraction(1)
    ties: Literal["b", "skip"] = "b"

    @property
    def signature(self) -> str:
        return f"tau|average:sentences|ties:{self.ties}|rate:{self.rate}|interval:t95|mrtools:{__version__}"

    @property
    def share_names(self) -> list[str]:
        """Of the measures that count target words."""
        return [*(f"k_ar_{k}" for k in self.ks), "unlinked"]


class LineOrder(NamedTuple):
    """For each line of a block. Words are counted only where the line is measured and has its text."""

    measured: Mask
    tau: Scores
    rho: Scores
    length: Ints  # of the source; for bare links, as far as they reach
    source_words: Ints
    target_words: Ints
    shares: Ints  # a row of target words for each of `Settings.share_names`

    def each(self) -> Scores:
        """For each line: tau, rho, the shares and the emission rate."""
        with np.errstate(invalid="ignore"):
            shares, rate = self.shares / self.target_words, self.target_words / self.source_words
        return np.column_stack([self.tau, self.rho, *shares, rate])

    def totals(self) -> Ints:
        """For each group of lengths, sums that add up over blocks and that `summarise` reads."""
        counts = [self.measured, self.source_words, self.target_words]
        terms = np.vstack([moments(self.tau), moments(self.rho), *counts, self.shares])
        group = np.searchsorted(LENGTH_EDGES, self.length.clip(1, MAX_TOKENS)) - 1
        return np.array([np.bincount(group, row, len(LENGTH_EDGES) - 1) for row in terms], np.int64).T


def measure_order(block: Block, settings: Settings) -> LineOrder:
    links, lines = block.links, block.links.lines
    bare = (block.lines.width == 1) & ~block.skipped
    length = block.source.counts
    if bare.any():
        bare[lines[np.maximum(links.source, links.target) >= MAX_TOKENS]] = False
        linked = bare & (np.diff(links.offsets) > 0)
        length[linked] = links.source[links.offsets[1:][linked] - 1] + 1
    text = block.workable
    tau, rho = rank_correlations(links, text | bare, settings.ties == "skip")
    source_words, target_words = block.source.counts * text, block.target.counts * text
    return LineOrder(text | bare, tau, rho, length, source_words, target_words, _count_words(block, settings))


def _count_words(block: Block, settings: Settings) -> Ints:
    """For each line, the target words that wait-k would have to guess at each k, and those without a link."""
    text, target, lines = block.workable, block.target, block.links.lines
    inside = text[lines]
    lines, s, t = lines[inside], block.links.source[inside], block.links.target[inside]
    # By how many source words a target word's last link is ahead of wait-0.
    none = -MAX_TOKENS - 1
    lead = np.full(target.offsets[-1], none)
    np.maximum.at(lead, target.offsets[lines] + t, s - np.array(window(0, settings.rate, MAX_TOKENS, MAX_TOKENS))[t])
    word_lines = target.lines
    kinds = [*(lead >= min(k, MAX_TOKENS) for k in settings.ks), lead == none]
    return np.array([np.bincount(word_lines[kind], minlength=len(block)) for kind in kinds]) * text


def no_totals(settings: Settings) -> Ints:
    return np.zeros((len(LENGTH_EDGES) - 1, 9 + len(settings.share_names)), np.int64)


def summarise(totals: Ints, settings: Settings) -> dict[str, Any]:
    """The measures over all lengths in `totals`. An undefined one is None."""
    sums = totals.sum(axis=0).tolist()
    tau, rho, (measured, source_words, target_words), shares = Mean(*sums[:3]), Mean(*sums[3:6]), sums[6:9], sums[9:]
    summary: dict[str, Any] = {}
    for name, mean in ("tau", tau), ("rho", rho):
        summary[name] = mean.value
        summary[f"{name}_low"], summary[f"{name}_high"] = mean.interval()
    for name, words in zip(settings.share_names, shares, strict=True):
        summary[name] = words / target_words if target_words else None
    if summary["unlinked"] == 1:  # nothing is known of the order, which is not the same as nothing to guess
        summary |= dict.fromkeys(settings.share_names[:-1])
    rate = target_words / source_words if source_words else None
    return summary | {"emission_rate": rate, "pairs": tau.size, "undefined": measured - tau.size}


def by_length(totals: Ints, settings: Settings) -> list[dict[str, Any]]:
    """A summary for each group of source lengths that has pairs."""
    groups = [
        {"min_length": after + 1, "max_length": last} | summarise(row[None], settings)
        for (after, last), row in zip(pairwise(LENGTH_EDGES), totals, strict=True)
    ]
    return [group for group in groups if group["pairs"] or group["undefined"]]
