"""The one way in: batches of bytes become checked blocks, on several threads."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from mrtools.errors import DataError
from mrtools.runtime.parallel import Result, ordered_map
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.advice import Head
from mrtools.stream.checks.foreign import watch
from mrtools.stream.checks.malformed import explain, find_problems
from mrtools.stream.column import choose
from mrtools.stream.files import Batch
from mrtools.stream.lines import Lines


def map_blocks(
    work: Callable[[Block], Result], batches: Iterable[Batch], rules: Rules, threads: int = 1
) -> Iterator[Result]:
    """`work` on each block, in order. At a malformed line, the lines before it come out and then a DataError."""

    def run(watched: tuple[Batch, Head]) -> tuple[Result, DataError | None]:
        block, error = _check(*watched, rules)
        return work(block), error

    for result, error in ordered_map(run, watch(batches, rules), threads):
        yield result
        if error:
            raise error


def read_blocks(batches: Iterable[Batch], rules: Rules, threads: int = 1) -> Iterator[Block]:
    return map_blocks(lambda block: block, batches, rules, threads)


def _check(batch: Batch, head: Head, rules: Rules) -> tuple[Block, DataError | None]:
    lines = Lines.cut(batch.data)
    if rules.bare == "links":
        bare = lines.width == 1
        lines = replace(lines, source=lines.source.only(~bare), links=choose(bare, lines.source, lines.links))
    block = Block.parse(batch.name, batch.first_line + np.arange(len(lines)), lines, rules)
    problems = find_problems(block, batch.data)
    malformed = problems > 0
    if not malformed.any():
        return block, None
    if rules.on_error == "stop":
        row = int(malformed.argmax())
        return block.with_lines(lines, slice(row)), DataError(explain(block, row, problems[row], batch, head))
    if rules.on_error == "drop":
        return replace(block.with_lines(lines, ~malformed), dropped=int(malformed.sum())), None
    tagged = lines.with_tag("skip", f"{rules.stage}:malformed".encode(), malformed)
    return replace(block.with_lines(tagged), passed=int(malformed.sum())), None
