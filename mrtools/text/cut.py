"""Fields of the stream as plain columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.output import Output, tally_of
from mrtools.stream.reader import map_blocks


def cut_stream(
    batches: Iterable[Batch], fields: Sequence[str], raw: bool, on_error: Any, threads: int
) -> Iterator[Output]:
    """With `raw`, text that we have split is given as it was written."""
    if raw:
        from mrtools.text.tokenizing import undo_block  # its tables of characters would slow every other start

    def cut(block: Block) -> Output:
        return Output((undo_block(block, str) if raw else block.lines).fields_to_bytes(fields), tally_of(block))

    return map_blocks(cut, batches, Rules("cut", on_error), threads)
