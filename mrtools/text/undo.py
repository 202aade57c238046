"""Giving split text its spacing back: by the tags where there are some, and else by each script's conventions."""

import numpy as np

from mrtools.stream.block import Block
from mrtools.stream.lines import Lines
from mrtools.text.detokenize import detokenize
from mrtools.text.preparation import Form, apparent_form
from mrtools.text.respace import Respacer, follow_words, respace_column
from mrtools.text.spacing import FIELDS, restore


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
