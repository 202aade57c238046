"""The stream as natural text, for other trainers (docs/export.md)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from mrtools.exchange.conversations import Turns, chat_records, east_records, to_json
from mrtools.exchange.sides import Side, decoded, read_side
from mrtools.exchange.turns import find_turns
from mrtools.exchange.whole_lines import whole_lines
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Column, Mask, concatenate
from mrtools.stream.files import Batch
from mrtools.stream.output import Output, lines_read
from mrtools.stream.reader import map_blocks
from mrtools.text.subwords import AUTO

_LATENCIES = "low", "medium", "high"  # the words that EAST's models were trained with


@dataclass(frozen=True)
class Export:
    format: Literal["text", "jsonl", "chat", "east"]
    sizes: Sequence[int] = (1,)  # the fewest source words in a turn; each gives a record
    latencies: Sequence[str] = ()  # a name for each size
    languages: Sequence[str] = ("source", "target")
    system: str | None = None
    whole_phrases: bool = True
    subword: str | None = AUTO

    @property
    def for_training(self) -> bool:
        return self.format in ("chat", "east")

    def latency_names(self) -> Sequence[str]:
        if self.latencies:
            return self.latencies
        if len(self.sizes) == 1:
            return [_LATENCIES[(self.sizes[0] > 3) + (self.sizes[0] > 6)]]
        return [_LATENCIES[round(2 * sorted(self.sizes).index(size) / (len(self.sizes) - 1))] for size in self.sizes]


def export_stream(batches: Iterable[Batch], export: Export, on_error: Any, threads: int) -> Iterator[Output]:
    rules = Rules(
        "export", on_error, needs="links" if export.for_training else None, shows_chunks=export.format != "text"
    )
    # The taggers hold the GIL.
    with in_processes(partial(export_block, export=export), 1 if export.format == "text" else threads) as work:
        outputs = map_blocks(work, batches, rules, threads)
        yield from _as_json_list(outputs) if export.format == "east" else outputs


def export_block(block: Block, export: Export) -> Output:
    """Adjacent records for each line, one for each size, each on a line of its own."""
    source = read_side(block.lines, "source", block.source, export.subword, block.workable)
    target = read_side(block.lines, "target", block.target, export.subword, block.workable)
    if export.format == "text":
        pairs = concatenate(source.text, b"\t", target.text, b"\n")
        data = _interleaved([pairs] * len(export.sizes), np.ones(len(block), bool))
        return Output(data, lines_read(block, records=len(block) * len(export.sizes)))

    cuts = find_turns(block, source, target, export.sizes, export.whole_phrases)
    turns = [
        Turns(size, latency, source.cut(own.lines, own.source), target.cut(own.lines, own.target))
        for size, latency, own in zip(export.sizes, export.latency_names(), cuts, strict=True)
    ]
    kept = (_has_text(source) & _has_text(target) & ~block.malformed) | (not export.for_training)
    if export.format == "jsonl":
        data = b"".join(to_json(record) + b"\n" for record in whole_lines(block, source, target, turns, export.subword))
    elif export.format == "chat":
        data = _interleaved([chat_records(own, export.system) for own in turns], kept)
    else:
        data = _interleaved([east_records(own, export.languages) for own in turns], kept)
    counts = {
        "records": int(kept.sum()) * len(turns),
        "cuts": sum(len(own.lines) for own in cuts),
        "unlinked": int((kept & (np.diff(block.links.offsets) == 0)).sum()),
        "left_out": int((~kept).sum()),
    }
    return Output(data, lines_read(block, **counts))


def _has_text(side: Side) -> Mask:
    """A model must not learn from a side that is empty, or has only blanks such as U+3000."""
    has_text = np.bincount(side.words.lines[side.lettered], minlength=len(side.text.starts)) > 0
    others = np.flatnonzero(~has_text)
    has_text[others] = [bool(text.strip()) for text in decoded(side.text.take(others))]
    return has_text


def _interleaved(records: Sequence[Column], rows: Mask) -> bytes:
    """Lines tagged `mr:skip` may not be UTF-8."""
    return concatenate(*(own.take(rows) for own in records)).data.tobytes().decode(errors="replace").encode()


def _as_json_list(outputs: Iterable[Output]) -> Iterator[Output]:
    """The list stays open if the run fails, so that half a file is not taken for a whole one."""
    separator = b"[\n"
    for data, tally in outputs:
        if data:
            data, separator = separator + data[:-1].replace(b"\n", b",\n"), b",\n"
        yield Output(data, tally)
    yield Output(b"[]\n" if separator == b"[\n" else b"\n]\n", Counter())
