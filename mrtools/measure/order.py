"""How far the word orders of linked pairs differ: for each line, by sentence length, and over a corpus."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from mrtools import __version__
from mrtools.measure import anticipation
from mrtools.measure.anticipation import LENGTH_EDGES, Histogram, LastLinks
from mrtools.measure.means import LineValues, Mean, moments
from mrtools.measure.ranks import rank_correlations
from mrtools.runtime.notices import logger
from mrtools.runtime.parallel import Result
from mrtools.stream.block import MAX_TOKENS, Block, Rules
from mrtools.stream.column import Ints, Mask
from mrtools.stream.files import Batch
from mrtools.stream.output import lines_read
from mrtools.stream.reader import map_blocks

_GROUPS = len(LENGTH_EDGES) - 1


@dataclass(frozen=True)
class Settings:
    ks: tuple[int, ...] = (4, 6, 8, 10)
    rate: Fraction | None = Fraction(1)  # None is the text's own
    ties: Literal["b", "skip"] = "b"

    @property
    def signature(self) -> str:
        return f"tau|average:sentences|ties:{self.ties}|rate:{self.rate or 'auto'}|interval:t95|mrtools:{__version__}"

    @property
    def k_ar_names(self) -> list[str]:
        return [f"k_ar_{k}" for k in self.ks]

    @property
    def each_names(self) -> list[str]:
        return ["tau", "rho", *self.k_ar_names, "unlinked", "emission_rate"]


class Totals(NamedTuple):
    """All that a summary needs, at any k and rate. Its size has a bound that does not depend on the corpus."""

    sums: Ints  # for each group of lengths: the moments of tau and rho, measured lines, source and target words
    links: Histogram

    @classmethod
    def add_up(cls, parts: Iterable["Totals"]) -> "Totals":
        sums, words = np.zeros((_GROUPS, 9), np.int64), np.zeros(anticipation.CELLS, np.int64)
        for part in parts:
            sums += part.sums
            np.add.at(words, part.links.cells, part.links.words)
        cells = np.flatnonzero(words)
        return cls(sums, Histogram(cells, words[cells]))

    @property
    def emission_rate(self) -> Fraction | None:
        source_words, target_words = self.sums[:, -2:].sum(axis=0).tolist()
        return Fraction(target_words, source_words) if source_words else None


class LineOrder(NamedTuple):
    """For each line of a block. Words are counted only where the line is measured and has its text."""

    block: Block
    settings: Settings
    measured: Mask
    tau: LineValues
    rho: LineValues
    length: Ints  # of the source; for bare links, as far as they reach
    source_words: Ints
    target_words: Ints
    last_links: LastLinks

    def each(self) -> LineValues:
        """For each line, the values of `Settings.each_names`."""
        guessed = anticipation.guessed_by_line(self.block, self.last_links, self.settings.ks, self.settings.rate)
        unlinked = self.target_words - np.bincount(self.last_links.line, minlength=len(self.block))
        with np.errstate(invalid="ignore"):
            shares, rate = np.array([*guessed, unlinked]) / self.target_words, self.target_words / self.source_words
        return np.column_stack([self.tau, self.rho, *shares, rate])

    def totals(self) -> Totals:
        terms = np.vstack([moments(self.tau), moments(self.rho), self.measured, self.source_words, self.target_words])
        group = np.searchsorted(LENGTH_EDGES, self.length.clip(1, MAX_TOKENS)) - 1
        sums = np.array([np.bincount(group, row, _GROUPS) for row in terms], np.int64).T
        return Totals(sums, Histogram.of(self.last_links, group))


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
    return LineOrder(block, settings, text | bare, tau, rho, length, source_words, target_words, LastLinks.of(block))


def measure_stream(
    batches: Iterable[Batch], settings: Settings, keep: Callable[[LineOrder], Result], on_error: Any, threads: int
) -> Iterator[tuple[Result, Counter[str]]]:
    """What `keep` makes of each block's measures, and the block's counts of lines."""

    def measure(block: Block) -> tuple[Result, Counter[str]]:
        found = measure_order(block, settings)
        return keep(found), lines_read(block, skipped=len(block) + block.dropped - int(found.measured.sum()))

    return map_blocks(measure, batches, Rules("tau", on_error, bare="links", needs="links"), threads)


def summarise(totals: Totals, settings: Settings) -> dict[str, Any]:
    """The measures over all lengths. An undefined one is None."""
    return _measures(totals.sums.sum(axis=0), _leads(totals, settings).sum(axis=0), settings)


def by_length(totals: Totals, settings: Settings) -> list[dict[str, Any]]:
    """A summary for each group of source lengths that has pairs. All have the rate of the whole stream."""
    groups = [
        {"min_length": after + 1, "max_length": last} | _measures(sums, leads, settings)
        for (after, last), sums, leads in zip(
            pairwise(LENGTH_EDGES), totals.sums, _leads(totals, settings), strict=True
        )
    ]
    return [group for group in groups if group["pairs"] or group["undefined"]]


def signed_summary(totals: Totals, settings: Settings, skipped: int) -> dict[str, Any]:
    """The signature has the exact rate, also where that is the stream's own."""
    summary, used = summarise(totals, settings), replace(settings, rate=settings.rate or totals.emission_rate)
    if summary["unlinked"] == 1:
        logger.warning("no pair has links; run mr-align first")
    return summary | {"skipped": skipped, "signature": used.signature}


def _leads(totals: Totals, settings: Settings) -> Ints:
    return totals.links.leads(settings.rate or totals.emission_rate or Fraction(1))  # no text, no words to count


def _measures(row: Ints, leads: Ints, settings: Settings) -> dict[str, Any]:
    sums = row.tolist()
    tau, rho, (measured, source_words, target_words) = Mean(*sums[:3]), Mean(*sums[3:6]), sums[6:]
    summary: dict[str, Any] = {}
    for name, mean in ("tau", tau), ("rho", rho):
        summary[name] = mean.value
        summary[f"{name}_low"], summary[f"{name}_high"] = mean.interval()
    linked = int(leads.sum())
    for name, k in zip(settings.k_ar_names, settings.ks, strict=True):
        # Without links nothing is known of the order, which is not the same as nothing to guess.
        summary[name] = int(leads[min(k, MAX_TOKENS) :].sum()) / target_words if linked else None
    return summary | {
        "unlinked": (target_words - linked) / target_words if target_words else None,
        "emission_rate": target_words / source_words if source_words else None,
        "pairs": tau.size,
        "undefined": measured - tau.size,
    }
