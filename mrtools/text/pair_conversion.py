"""From a block's columns to plain pairs, and back."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Column, Mask, choose
from mrtools.stream.lines import Lines, shield_edges
from mrtools.stream.tags import STALE_AFTER
from mrtools.stream.tokens import split_tokens
from mrtools.text.pair import Pair
from mrtools.text.respace import SIDES
from mrtools.text.spacing import FIELDS, as_written, describe

# Any but those whose names `_fields` has for other attributes of a pair. A final CR is no part of a value.
PLAIN_TAG = re.compile(r"\tmr:(?!(?:source|target|links|ref|[\w.-]*-spacing)=)([\w.-]+)=([^\t]*)(?<!\r)")


def read_pairs(block: Block) -> list[Pair]:
    lines = block.lines
    tokens, texts = [], []
    for field in FIELDS:
        written, is_split = as_written(lines, field)
        tokens.append(_strings(lines.field(field)))
        texts.append(_strings(written) if is_split.any() else tokens[-1])
    tags = (dict(reversed(PLAIN_TAG.findall(extras))) for extras in _strings(lines.extras))  # the first one counts
    every_link = list(zip(block.links.source.tolist(), block.links.target.tolist(), strict=True))
    links = (every_link[start:end] for start, end in pairwise(block.links.offsets.tolist()))
    refs = (ref if present else None for ref, present in zip(texts[2], lines.tag("ref")[1].tolist(), strict=True))
    places = (f"{block.name}:{number}" for number in block.numbers.tolist())
    columns = *texts[:2], refs, links, (lines.width > 2).tolist(), tags, zip(*tokens, strict=True), places
    return [
        Pair(source, target, ref=ref, links=own if linked else None, tags=rest, tokens=split, place=place)
        for source, target, ref, own, linked, rest, split, place in zip(*columns, strict=True)
    ]


def write_pairs(lines: Lines, old: Sequence[Pair], new: Sequence[Pair]) -> Lines:
    """Put what differs between the pairs into the lines that `old` were read from. All else stays byte for byte."""
    changes: dict[str, Mask] = defaultdict(lambda: np.zeros(len(lines), bool))
    values = [{} if before is after else _fields(after) for before, after in zip(old, new, strict=True)]
    for row, after in enumerate(values):
        for name, _ in (after.items() ^ _fields(old[row]).items()) if after else ():
            changes[name][row] = True
    for name in filter(
        changes.__contains__, dict.fromkeys(["source", "target", "links", *STALE_AFTER, *sorted(changes)])
    ):
        rows, present = changes[name], np.array([name in own for own in values], bool)
        column = Column.of(own.get(name, "").encode(errors="surrogatepass") for own in values)
        if name == "links":
            lines = replace(lines, links=choose(rows, column, lines.links))
        elif name.endswith("-spacing"):
            tokens = split_tokens(lines.field(name.removesuffix("-spacing")).only(rows & present))
            lines = lines.with_tag(name, describe(column.only(rows), tokens), rows & present)
        else:
            lines = lines.with_field(name, shield_edges(column) if name in SIDES else column, rows & present)
        if name in FIELDS:  # also a tag that said only that the words are as written
            changes[f"{name}-spacing"] |= rows
        lines = lines.without_tag(name, rows & ~present)
    return lines


def _fields(pair: Pair) -> dict[str, str]:
    """As the stream has them, except that a spacing tag stands for the text that it is to describe."""
    fields = {**pair.tags, "links": " ".join(f"{s}-{t}" for s, t in pair.links or ())}
    for number, name in enumerate(FIELDS[: 2 + (pair.ref is not None)]):
        fields[name] = pair.column(number)
        if fields[name] != pair.texts[number]:
            fields[f"{name}-spacing"] = pair.texts[number]
    return fields


def to_lines(pairs: Sequence[Pair]) -> Lines:
    blank = Lines.cut(b"".join(b"\t\n" if pair.links is None else b"\t\t\n" for pair in pairs))
    return write_pairs(blank, [Pair("")] * len(pairs), pairs)


def through_block(pairs: Sequence[Pair], stage: Callable[[Block], Lines]) -> list[Pair]:
    """What a stage that works on columns makes of `pairs`."""
    block = Block.parse("", np.arange(len(pairs)), to_lines(pairs), Rules())
    if (lines := stage(block)) is block.lines:
        return list(pairs)
    return [replace(new, place=old.place) for old, new in zip(pairs, read_pairs(block.with_lines(lines)), strict=True)]


def _strings(column: Column) -> list[str]:
    """A line that is tagged `mr:skip` may not be UTF-8."""
    return [text.decode(errors="replace") for text in column.to_list()]
