"""Tokenising a stream, and undoing that: by the spacing tags where there are some, or by each script's conventions."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.text.detokenize import detokenize
from mrtools.text.preparation import Form, apparent_form
from mrtools.text.respace import Respacer, follow_words, respace_column, split_sides
from mrtools.text.spacing import FIELDS, restore
from mrtools.text.words import tokenize


def join_tokenised(text: str) -> str:
    """Lines that are raw already stay as they are."""
    return "\n".join(line if apparent_form([line]) is Form.RAW else detokenize(line) for line in text.split("\n"))


def undo_block(block: Block, join: Respacer = join_tokenised) -> Lines:
    """In a line with a spacing tag, a side without one was never split."""
    lines = restore(block.lines)
    untagged = ~block.skipped & ~np.any([block.lines.tag(f"{field}-spacing")[1] for field in FIELDS], axis=0)
    for field in FIELDS:
        rows = untagged & (lines.field(field).sizes > 0)
        lines = lines.with_field(field, respace_column(lines.field(field), rows, join), rows)
    return follow_words(block, lines)


def tokenize_stream(batches: Iterable[Batch], undo: bool, on_error: Any, threads: int) -> Iterator[Output]:
    with in_processes(join_tokenised if undo else tokenize, threads) as respacer:

        def work(block: Block) -> Output:
            rows = ~block.skipped
            return Output.of(block, undo_block(block, respacer) if undo else split_sides(block, (rows, rows), respacer))

        yield from map_blocks(work, batches, Rules("tokenize", on_error, bare="text"), threads)
