"""The stream as natural text, for other trainers (docs/export.md)."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from mrtools.exchange.jsonl import STREAM_COLUMNS
from mrtools.exchange.sides import Side, decoded, read_side, reference_text
from mrtools.exchange.turns import find_turns
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Ints, Mask, concatenate
from mrtools.stream.files import Batch
from mrtools.stream.output import Output, lines_read
from mrtools.stream.reader import map_blocks
from mrtools.stream.tags import STALE_AFTER
from mrtools.stream.tokens import Tokens
from mrtools.text.subwords import AUTO

Record = dict[str, Any]

_LATENCIES = "low", "medium", "high"  # the words that EAST's models were trained with
_TAGS = [name for name in STALE_AFTER if name not in ("ref", "chunks") and not name.endswith("-spacing")]
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)
_LINE_BREAKS = "\x85\u2028\u2029"  # JSON allows them in a string, but some readers of JSON lines split there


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


class Turns(NamedTuple):
    """The text of each line's turns, at one size."""

    size: int
    latency: str
    source: list[list[str]]
    target: list[list[str]]


def export_stream(batches: Iterable[Batch], export: Export, on_error: Any, threads: int) -> Iterator[Output]:
    rules = Rules(
        "export", on_error, needs="links" if export.for_training else None, shows_chunks=export.format != "text"
    )
    # The taggers and the JSON encoder hold the GIL.
    with in_processes(partial(export_block, export=export), 1 if export.format == "text" else threads) as work:
        outputs = map_blocks(work, batches, rules, threads)
        yield from _as_json_list(outputs) if export.format == "east" else outputs


def export_block(block: Block, export: Export) -> Output:
    """Adjacent records for each line, one for each size, each on a line of its own."""
    source = read_side(block.lines, "source", block.source, export.subword, block.workable)
    target = read_side(block.lines, "target", block.target, export.subword, block.workable)
    if export.format == "text":
        rows = np.repeat(np.arange(len(block)), len(export.sizes))
        text = concatenate(source.text.take(rows), b"\t", target.text.take(rows), b"\n")
        return Output(text.data.tobytes(), lines_read(block, records=len(rows)))

    cuts = find_turns(block, source, target, export.sizes, export.whole_phrases)
    turns = [
        Turns(size, latency, source.cut(own.lines, own.source), target.cut(own.lines, own.target))
        for size, latency, own in zip(export.sizes, export.latency_names(), cuts, strict=True)
    ]
    kept = np.flatnonzero(_are_examples(block) | (not export.for_training)).tolist()
    if export.format == "jsonl":
        records = _everything(block, source, target, turns, export.subword)
    else:
        record = _chat if export.format == "chat" else _east
        records = (record(own, line, export) for line in kept for own in turns)
    data = "".join(f"{_ENCODER.encode(record)}\n" for record in records)
    for character in _LINE_BREAKS:
        data = data.replace(character, f"\\u{ord(character):04x}")
    counts = {
        "records": len(kept) * len(turns),
        "cuts": sum(len(own.lines) for own in cuts),
        "unlinked": int((np.diff(block.links.offsets)[kept] == 0).sum()),
        "left_out": len(block) - len(kept),
    }
    return Output(data.encode(), lines_read(block, **counts))


def _are_examples(block: Block) -> Mask:
    """A model must not learn from a pair with an empty side, or from a malformed line."""
    return (np.minimum(block.source.counts, block.target.counts) > 0) & ~block.malformed


def _chat(turns: Turns, line: int, export: Export) -> Record:
    messages = []
    if export.system is not None:
        prompt = export.system.replace("{turn_words}", str(turns.size)).replace("{latency}", turns.latency)
        messages.append({"role": "system", "content": prompt})
    for read, written in zip(turns.source[line], turns.target[line], strict=True):
        messages += {"role": "user", "content": read}, {"role": "assistant", "content": written}
    return {"messages": messages}


def _east(turns: Turns, line: int, export: Export) -> Record:
    return {
        "src_lang": export.languages[0],
        "tgt_lang": export.languages[1],
        "latency": turns.latency,
        "source_chunks": turns.source[line],
        "target_chunks": turns.target[line],
    }


def _everything(block: Block, source: Side, target: Side, turns: list[Turns], subword: str | None) -> Iterator[Record]:
    """No value is null and no list is empty, since Arrow takes the type of a field from the first records."""
    assert block.chunks is not None
    lines = block.lines
    refs, links = decoded(reference_text(lines, subword, block.workable)), decoded(lines.links)
    tags = zip(*(decoded(lines.tag(name)[0]) for name in _TAGS), strict=True)
    source_chunks = _chunk_texts(source, block.source, block.chunks.source, block.workable)
    target_chunks = _chunk_texts(target, block.target, block.chunks.target, block.workable)
    written = lines.to_bytes().decode(errors="replace").split("\n")
    for line, values in enumerate(tags):
        chunks = sorted(source_chunks[line] | target_chunks[line])
        for own in turns:
            yield {
                "source": "".join(own.source[line]),
                "target": "".join(own.target[line]),
                "ref": refs[line],
                "source_chunks": [source_chunks[line].get(chunk, "") for chunk in chunks],
                "target_chunks": [target_chunks[line].get(chunk, "") for chunk in chunks],
                "turn_words": own.size,
                "source_turns": own.source[line],
                "target_turns": own.target[line],
                "links": links[line],
                "tags": dict(zip(_TAGS, values, strict=True)),
                STREAM_COLUMNS: written[line].split("\t"),
            }


def _chunk_texts(side: Side, tokens: Tokens, chunk_of_token: Ints, rows: Mask) -> list[dict[int, str]]:
    """Each line's text by the number of its chunk. Before reordering, a chunk's target may have several parts."""
    chunk_of = np.full(len(side.lettered), np.iinfo(np.int64).max)
    np.minimum.at(chunk_of, side.word_of[rows[tokens.lines]], chunk_of_token[rows[tokens.lines]])
    lines = side.words.lines
    ends = np.flatnonzero((np.diff(chunk_of) != 0) & (np.diff(lines) == 0))
    firsts, later = side.words.offsets.tolist(), iter(chunk_of[ends + 1].tolist())
    texts = []
    for line, (first, *others) in enumerate(side.cut(lines[ends], ends)):
        chunks = {int(chunk_of[firsts[line]]) if rows[line] else 0: first}
        for part in others:
            chunk = next(later)
            chunks[chunk] = chunks.get(chunk, "") + part
        texts.append(chunks)
    return texts


def _as_json_list(outputs: Iterable[Output]) -> Iterator[Output]:
    """The list stays open if the run fails, so that half a file is not taken for a whole one."""
    separator = b"[\n"
    for data, tally in outputs:
        if data:
            data, separator = separator + data[:-1].replace(b"\n", b",\n"), b",\n"
        yield Output(data, tally)
    yield Output(b"[]\n" if separator == b"[\n" else b"\n]\n", Counter())
