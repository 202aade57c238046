"""Precision, recall and alignment error rate (Och and Ney 2003), over the links of all pairs together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mrtools import __version__
from mrtools.errors import DataError
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.malformed import GOLD_STAGE
from mrtools.stream.column import Ints, Mask
from mrtools.stream.files import Batch
from mrtools.stream.links import sorted_once, unpack_keys
from mrtools.stream.reader import read_blocks

_ENOUGH_TO_JUDGE_BASE = 100


@dataclass(frozen=True)
class AerCounts:
    pairs: int
    skipped: int  # left out, being tagged `mr:skip` in the input or the gold file
    unscored: int  # lines of the input after the last gold pair
    links: int
    sure: int
    sure_found: int
    allowed_found: int  # links that are sure or possible

    def summary(self, one_based: bool) -> dict[str, object]:
        return {
            "aer": _percent(self.links + self.sure - self.sure_found - self.allowed_found, self.links + self.sure),
            "precision": _percent(self.allowed_found, self.links),
            "recall": _percent(self.sure_found, self.sure),
            "pairs": self.pairs,
            "skipped": self.skipped,
            "signature": f"aer|average:links|possible:yes|gold-base:{one_based:d}|mrtools:{__version__}",
        }


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


class _Alignments(NamedTuple):
    places: list[str]  # `file:line` of each line
    lengths: Ints  # [side, line]: tokens, or -1 on a line of bare links
    targets: list[bytes]
    skipped: Mask
    sure: Ints  # keys of links
    every: Ints
    total: int  # lines read, kept or not


def score_stream(
    gold_batches: Iterable[Batch], batches: Iterable[Batch], one_based: bool, on_error: Any, threads: int
) -> AerCounts:
    """The input may go on after the gold pairs, if both have the text to show that they start alike."""
    rules = Rules("aer", on_error, bare="links", needs="links").without_dropping()
    gold = _gather(read_blocks(gold_batches, replace(rules, stage=GOLD_STAGE, base=int(one_based))), None)
    if (gold.lengths >= 0).any():  # among pairs, unlike bare links, blank lines at the end stand for nothing
        used = max(np.flatnonzero(gold.lengths[0] >= 0)[-1], unpack_keys(gold.every)[0].max(initial=0)) + 1
        gold = gold._replace(lengths=gold.lengths[:, :used], skipped=gold.skipped[:used], total=int(used))
    count = gold.total
    found = _gather(read_blocks(batches, rules, threads), count)
    if found.total < count or (found.total > count and (not count or min(gold.lengths.max(), found.lengths.max()) < 0)):
        advice = f"; if the gold pairs come first, use head -n {count}" if found.total > count > 0 else ""
        raise DataError(f"the input has {found.total:,} lines, but the gold file has {count:,}{advice}")
    scored = ~(gold.skipped | found.skipped)
    _check_fit(gold, found, scored)
    sure, allowed, links = (keys[scored[unpack_keys(keys)[0]]] for keys in (gold.sure, gold.every, found.every))
    hits = (len(np.intersect1d(links, keys, assume_unique=True)) for keys in (sure, allowed))
    return AerCounts(int(scored.sum()), int((~scored).sum()), found.total - count, len(links), len(sure), *hits)


def _gather(blocks: Iterable[Block], limit: int | None) -> _Alignments:
    none = np.empty(0, np.int64)
    places: list[str] = []
    targets: list[bytes] = []
    lengths, skipped, sure, possible, total = [none.reshape(2, 0)], [none > 0], [none], [none], 0
    for block in blocks:
        if limit is None or total < limit:
            places += (f"{block.name}:{number}" for number in block.numbers.tolist())
            lengths.append(np.where(block.lines.width > 1, [block.source.counts, block.target.counts], -1))
            targets += block.lines.target.to_list()
            skipped.append(block.skipped)
            sure.append(block.links.keys(total))
            possible.append(block.possible.keys(total))
        total += len(block)
    every = sorted_once(np.concatenate(sure + possible))
    links = (keys[unpack_keys(keys)[0] < (limit or total)] for keys in (np.concatenate(sure), every))
    by_line = np.hstack(lengths)[:, :limit], targets, np.concatenate(skipped)[:limit]
    return _Alignments(places, *by_line, next(links), next(links), total)


def _check_fit(gold: _Alignments, found: _Alignments, scored: Mask) -> None:
    """Links over other tokens, or counted from 1, would give a plausible and wrong score."""
    differ = scored & ((gold.lengths != found.lengths) & (gold.lengths >= 0) & (found.lengths >= 0)).any(axis=0)
    if differ.any():
        line = int(differ.argmax())
        ours, theirs = ("{} and {}".format(*side.lengths[:, line]) for side in (found, gold))
        raise DataError(
            f"{found.places[line]}: {ours} tokens, but {gold.places[line]} has {theirs}; "
            "the gold pairs must come first, with the gold file's tokens"
        )
    for line in (line for line in np.flatnonzero(scored).tolist() if found.targets[line] != gold.targets[line]):
        words, gold_words = (side.targets[line].split() for side in (found, gold))
        if words != gold_words and sorted(words) == sorted(gold_words):
            raise DataError(
                f"{found.places[line]}: the target of {gold.places[line]} in another order; score before mr-reorder"
            )
    for links, text, advice in (gold, found, "--one-based"), (found, gold, "links that count from 0"):
        lines, *positions = unpack_keys(links.every)
        lengths = text.lengths[:, lines]
        outside = scored[lines] & ((lengths >= 0) & (positions >= lengths)).any(axis=0)
        if outside.any():
            line = lines[outside.argmax()]
            raise DataError(
                f"{links.places[line]}: a link lies outside the pair at {text.places[line]}; "
                f"if the links count from 1 use {advice}, or else the tokens or the sides differ"
            )
        # Links that count from 1 fit the text too, if none of them is to a last word such as final punctuation.
        if len(lines) >= _ENOUGH_TO_JUDGE_BASE and np.min(positions) > 0:
            raise DataError(f"{links.places[0]}: no link has a position 0, so they seem to count from 1; use {advice}")
