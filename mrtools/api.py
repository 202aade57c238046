"""Aligning, reordering and measuring from Python (docs/python.md). These run the commands' own stages."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from mrtools.align import storage
from mrtools.align.aligner import StatisticalAligner
from mrtools.align.jobs import align_stream, learn_and_align
from mrtools.chunk.aware import Aware
from mrtools.chunk.chunking import Setting, chunk_block
from mrtools.chunk.reorder import reorder_block
from mrtools.errors import DataError
from mrtools.measure.means import Mean, moments
from mrtools.measure.order import Settings, measure_order
from mrtools.runtime.parallel import usable_cores
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch, read_batches
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.stream.spool import tempfile_errors
from mrtools.text.pair import Pair
from mrtools.text.pairs import read_pairs, to_lines

Pairs = Iterable[Pair | tuple[str, str]]

_NAME = "pair"  # in place of a file's, so that a message says `pair:7`
_BATCH_PAIRS, _MOST_BATCHES = 2048, 32
_ALIGN, _LINKED = Rules("align"), Rules("chunk", needs="links")


class Aligner:
    """The statistical aligner of `mr-align`."""

    def __init__(self, model: StatisticalAligner) -> None:
        self._model = model

    @classmethod
    def train(cls, pairs: Pairs) -> "Aligner":
        return cls(_learn(pairs)[0])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Aligner":
        return cls(storage.load(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.save(self._model, Path(path))

    def align(self, pairs: Pairs) -> Iterator[Pair]:
        for batches in _linked(pairs, self):
            for block_pairs in map_blocks(read_pairs, batches, _LINKED):
                yield from block_pairs


def reorder(pairs: Pairs, aligner: Aligner | None = None, mode: Setting = Aware()) -> Iterator[Pair]:  # noqa: B008
    """`mr-align | mr-chunk | mr-reorder`. Without an `aligner`, pairs keep their links or one is trained on them."""

    def work(block: Block) -> Block:
        chunked = Lines.cut(chunk_block(block, [mode]).data)
        block = Block.parse(_NAME, block.numbers, chunked, Rules("reorder", needs="chunks"))
        return Block.parse(_NAME, block.numbers, reorder_block(block).lines, _LINKED)

    for batches in _linked(pairs, aligner):
        for block in map_blocks(work, batches, _LINKED, usable_cores()):
            yield from read_pairs(block)


def tau(pairs: Pairs, aligner: Aligner | None = None) -> float | None:
    """The mean of Kendall's tau, as `mr-tau` gives it; None if no pair has one. Links are found as for `reorder`."""
    totals = [0, 0, 0]
    for batches in _linked(pairs, aligner):
        for taus in map_blocks(lambda block: measure_order(block, Settings()).tau, batches, _LINKED, usable_cores()):
            totals = (moments(taus).sum(axis=1) + totals).tolist()
    return Mean(*totals).value


def _linked(pairs: Pairs, aligner: Aligner | None) -> Iterator[Iterable[Batch]]:
    """The stream of `pairs` with links, in parts. The caller's iterator is only ever drawn on the caller's thread."""
    rest = iter(pairs)
    if not (first := list(islice(rest, 1))):
        return
    if aligner is None and (not isinstance(first[0], Pair) or first[0].links is None):
        yield _numbered(_learn(chain(first, rest))[1], 1)
        return
    batches, size = _batches(chain(first, rest)), 1
    while part := list(islice(batches, size)):
        if aligner is None:
            yield part
        else:
            threads = min(len(part), usable_cores())
            yield _numbered(list(align_stream(aligner._model, part, _ALIGN, threads)), part[0].first_line)
        size = min(2 * size, _MOST_BATCHES)


def _learn(pairs: Pairs) -> tuple[StatisticalAligner, Iterator[Output]]:
    with tempfile.TemporaryFile() as file:
        for batch in _batches(pairs):
            with tempfile_errors():
                file.write(batch.data)
                file.flush()
        file.seek(0)
        return learn_and_align(read_batches(file, _NAME), _ALIGN, usable_cores())  # type: ignore[arg-type]


def _batches(pairs: Pairs) -> Iterator[Batch]:
    numbered = enumerate(pairs, 1)
    while part := list(islice(numbered, _BATCH_PAIRS)):
        if any(isinstance(pair, Pair) for _, pair in part):
            data = to_lines([_checked(*item) for item in part]).to_bytes()
        else:
            data = "".join("{}\t{}\n".format(*_sides(*item)) for item in part).encode(errors="surrogatepass")
        yield Batch(_NAME, part[0][0], data)


def _checked(number: int, pair: object) -> Pair:
    source, target = _sides(number, pair)
    return replace(pair, source=source, target=target) if isinstance(pair, Pair) else Pair(source, target)


def _sides(number: int, pair: object) -> tuple[str, str]:
    """Lines of a file may keep their line break. One inside a sentence, or a tab, is a space."""
    match pair:
        case Pair(source=str(source), target=str(target)) | [str(source), str(target)]:
            source, target = (text.rstrip("\r\n").replace("\t", " ").replace("\n", " ") for text in (source, target))
            return source, target
    raise DataError(f"{_NAME}:{number}: expected a Pair or two strings, not {repr(pair)[:80]}")


def _numbered(outputs: Iterable[Output], number: int) -> Iterator[Batch]:
    for data, tally in outputs:
        yield Batch(_NAME, number, data)
        number += tally["read"]
