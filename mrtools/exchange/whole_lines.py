"""All that a line holds as a JSON object, with its chunks and turns as text. jsonl.py reads it back."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mrtools.exchange.conversations import Turns
from mrtools.exchange.jsonl import checksum
from mrtools.exchange.sides import Side, decoded, natural_text
from mrtools.stream.block import MAX_TOKENS, Block
from mrtools.stream.checks.tables import STREAM_COLUMNS
from mrtools.stream.column import Ints, Mask
from mrtools.stream.tags import STALE_AFTER
from mrtools.stream.tokens import Tokens, split_tokens

_TAGS = [name for name in STALE_AFTER if name not in ("ref", "chunks") and not name.endswith("-spacing")]


def whole_lines(
    block: Block, source: Side, target: Side, turns: Sequence[Turns], marker: str | None
) -> Iterator[dict[str, Any]]:
    """No value is null and no list is empty, since Arrow takes the type of a field from the first records."""
    assert block.chunks is not None
    lines, rows = block.lines, block.workable
    refs = decoded(natural_text(lines, "ref", split_tokens(lines.field("ref")), marker, rows)[0])
    links, tags = decoded(lines.links), zip(*(decoded(lines.tag(name)[0]) for name in _TAGS), strict=True)
    source_chunks = _chunk_texts(source, block.source, block.chunks.source, rows)
    target_chunks = _chunk_texts(target, block.target, block.chunks.target, rows)
    texts = [(own.size, _by_line(own.source), _by_line(own.target)) for own in turns]
    written = lines.to_bytes().decode(errors="replace").split("\n")
    for line, values in enumerate(tags):
        chunks = sorted(source_chunks[line] | target_chunks[line])
        for size, reads, writes in texts:
            sides = "".join(reads[line]), "".join(writes[line])
            yield {
                "source": sides[0],
                "target": sides[1],
                "ref": refs[line],
                "source_chunks": [source_chunks[line].get(chunk, "") for chunk in chunks],
                "target_chunks": [target_chunks[line].get(chunk, "") for chunk in chunks],
                "turn_words": size,
                "source_turns": reads[line],
                "target_turns": writes[line],
                "links": links[line],
                "tags": dict(zip(_TAGS, values, strict=True)),
                "checksum": checksum(sides),
                STREAM_COLUMNS: written[line].split("\t"),
            }


def _by_line(parts: Tokens) -> list[list[str]]:
    texts = decoded(parts.text)
    return [texts[first:end] for first, end in pairwise(parts.offsets.tolist())]


def _chunk_texts(side: Side, tokens: Tokens, chunk_of_token: Ints, rows: Mask) -> list[dict[int, str]]:
    """Each line's text by the number of its chunk. Before reordering, a chunk's target may have several parts."""
    chunk_of, lines = np.full(len(side.lettered), MAX_TOKENS), side.words.lines
    np.minimum.at(chunk_of, side.word_of[rows[tokens.lines]], chunk_of_token[rows[tokens.lines]])
    numbers = iter(chunk_of[(np.diff(chunk_of, prepend=-1) != 0) | (np.diff(lines, prepend=-1) != 0)].tolist())
    ends = np.flatnonzero((np.diff(chunk_of) != 0) & (np.diff(lines) == 0))
    texts: list[dict[int, str]] = []
    for has_words, parts in zip(rows, _by_line(side.cut(lines[ends], ends)), strict=True):
        texts.append({})
        for part in parts:
            chunk = next(numbers) if has_words else 0
            texts[-1][chunk] = texts[-1].get(chunk, "") + part
    return texts
