"""The filter's two passes: give each candidate its `mr:bertscore`, then keep those that score well enough."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from mrtools.filter.repeats import stutters
from mrtools.stream.block import MAX_BYTES, Block
from mrtools.stream.column import Column, Mask
from mrtools.stream.files import BATCH_BYTES
from mrtools.stream.lines import Lines
from mrtools.stream.order import NEW, parse_order
from mrtools.stream.output import Output, tally_of
from mrtools.stream.spool import tempfile_errors
from mrtools.text.spacing import restore
from mrtools.text.subwords import CONTINUES, join_subwords, subword_marker

Score = Callable[[Sequence[str], Sequence[str]], list[float | None]]

DECIMALS = 4
_UNIT = 10**9  # scores are compared and added as whole numbers of this part


def score_block(block: Block, score: Score, again: bool) -> Output:
    """`block` was read with `Rules(needs="ref")`. A line that has a score keeps it, unless it is scored `again`."""
    lines = block.lines
    # An empty output is a bad candidate, whatever stage gave up on it.
    lost = (block.target.counts == 0) & (lines.tag("ref")[0].sizes > 0) & ~block.malformed
    candidates = block.workable | lost
    fresh = candidates & (again | lost | ~lines.tag("bertscore")[1])
    too_long = fresh & ~lost & (lines.tag("ref")[0].sizes > MAX_BYTES)
    rows = np.flatnonzero(fresh & ~lost & ~too_long)
    scores = dict(zip(rows.tolist(), score(*_texts(restore(lines.take(rows)))) if len(rows) else [], strict=True))
    too_long |= np.array([scores.get(row, 0) is None for row in range(len(block))], bool)
    printed = Column.of(b"%.*f" % (DECIMALS, scores.get(row) or 0) for row in range(len(block)))
    lines = lines.with_tag("skip", b"filter:empty", block.empty & ~lost)
    lines = lines.with_tag("skip", b"filter:too-long", block.too_long | too_long)
    lines = lines.with_tag("bertscore", printed, fresh & ~too_long).without_tag("bertscore", ~candidates | too_long)
    values = _scores(lines)
    counted = [values[row] for row in np.flatnonzero(~_unchanged(lines)).tolist() if row in values]
    tally = tally_of(block, scored=len(counted), total=sum(counted))
    tally.subtract({"empty": int((block.empty & lost).sum()), "tagged": int((block.skipped & lost).sum())})
    tally.update(too_long=int(too_long.sum()))
    return Output(lines.to_bytes(), tally)


def mean_score(tally: Counter[str]) -> Fraction:
    return Fraction(tally["total"], _UNIT * max(tally["scored"], 1))


def select(scored: Iterable[Output], least: Fraction | None, guard: bool) -> Iterator[Output]:
    """Keep what reaches `least`, or else the changed pairs' mean, for which the lines wait on disk."""
    if least is not None:
        for data, tally in scored:
            kept = _select(data, least, guard)
            tally.update(kept.tally)
            yield Output(kept.data, tally)
        return
    totals: Counter[str] = Counter()
    with tempfile.TemporaryFile(buffering=0) as file:
        for data, tally in scored:
            with tempfile_errors(), open(file.fileno(), "wb", closefd=False) as writer:
                writer.write(data)
            totals.update(tally)
            yield Output(b"", tally)
        file.seek(0)
        with open(file.fileno(), "rb", closefd=False) as reader:
            while data := b"".join(reader.readlines(BATCH_BYTES)):
                yield _select(data, mean_score(totals), guard)


def _select(data: bytes, least: Fraction, guard: bool) -> Output:
    lines = Lines.cut(data)
    scores, bound = _scores(lines), math.ceil(least * _UNIT)
    keep = np.array([scores.get(row, bound) >= bound for row in range(len(lines))], bool)
    low, rows = int((~keep).sum()), np.array([row for row in scores if keep[row]], np.int64)
    if guard and len(rows):
        keep[rows] = ~np.array(stutters(*_texts(lines.take(rows))))
    kept, unchanged = int(keep[rows].sum()), int((keep & _unchanged(lines))[rows].sum())
    tally = Counter(low=low, repeats=len(rows) - kept, kept=kept - unchanged, unchanged=unchanged)
    return Output(lines.take(keep).to_bytes(), tally)


def _unchanged(lines: Lines) -> Mask:
    """The pairs that `mr-reorder --changed` would have dropped, refined or not. They would lift the mean."""

    def is_unchanged(target: list[str], reference: list[str], order: bytes) -> bool:
        positions = [at for at in parse_order(order.decode(errors="replace"), len(target)) or () if at != NEW]
        return "".join(target) == "".join(reference) or bool(positions and positions == sorted(positions))

    columns = lines.target.to_words(), lines.tag("ref")[0].to_words(), lines.tag("order")[0].to_list()
    return np.array(list(map(is_unchanged, *columns)), bool)


def _scores(lines: Lines) -> dict[int, int]:
    return {row: round(float(text) * _UNIT) for row, text in enumerate(lines.tag("bertscore")[0].to_list()) if text}


def _texts(lines: Lines) -> tuple[list[str], list[str]]:
    """Candidates and references, without subword marks."""
    candidates, references = (list(map(" ".join, side.to_words())) for side in (lines.target, lines.tag("ref")[0]))
    markers = [subword_marker([reference]) or CONTINUES for reference in references]
    return list(map(join_subwords, candidates, markers)), list(map(join_subwords, references, markers))
