"""Aligning, reordering and measuring from Python (docs/python.md). These run the commands' own stages."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from mrtools.align import storage
from mrtools.align.aligner import StatisticalAligner
from mrtools.align.jobs import align_stream, learn_and_align
from mrtools.chunk.chunking import Setting, chunk_block
from mrtools.chunk.phrase import Phrase
from mrtools.chunk.reorder import reorder_block
from mrtools.errors import DataError
from mrtools.measure.means import Mean, moments
from mrtools.measure.order import Settings, measure_order
from mrtools.runtime.parallel import Result, usable_cores
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch, read_batches
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.stream.spool import tempfile_errors
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import PLAIN_TAG, read_pairs, to_lines

Pairs = Iterable[Pair | tuple[str, str]]

_NAME = "pair"  # in place of a file's, so that a message says `pair:7`
_BATCH_PAIRS, _MOST_BATCHES = 2048, 32
_ALIGN, _LINKED = Rules("align", from_file=False), Rules("chunk", needs="links", from_file=False)


class Aligner:
    """The statistical aligner of `mr-align`."""

    def __init__(self, model: StatisticalAligner) -> None:
        self._model = model

    @classmethod
    def train(cls, pairs: Pairs) -> "Aligner":
        return cls(_learn(_batches(pairs))[0])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Aligner":
        return cls(storage.load(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.save(self._model, Path(path))

    def align(self, pairs: Pairs) -> Iterator[Pair]:
        return chain.from_iterable(_map(read_pairs, pairs, self))


def reorder(pairs: Pairs, aligner: Aligner | None = None, mode: Setting = Phrase()) -> Iterator[Pair]:  # noqa: B008
    """`mr-align | mr-chunk | mr-reorder`. Without an `aligner`, pairs keep their links or one is trained on them."""
    if not isinstance(getattr(mode, "label", None), str):
        raise TypeError(f"mode must be a chunking mode such as mrtools.chunk.fixed.Fixed(3), not {mode!r}")

    def work(block: Block) -> Block:
        chunked = Lines.cut(chunk_block(block, [mode]).data)
        block = Block.parse(_NAME, block.numbers, chunked, Rules("reorder", needs="chunks"))
        return Block.parse(_NAME, block.numbers, reorder_block(block).lines, _LINKED)

    return chain.from_iterable(map(read_pairs, _map(work, pairs, aligner)))


def tau(pairs: Pairs, aligner: Aligner | None = None) -> float | None:
    """The mean of Kendall's tau, as `mr-tau` gives it; None if no pair has one. Links are found as for `reorder`."""
    totals = [0, 0, 0]
    for taus in _map(lambda block: measure_order(block, Settings()).tau, pairs, aligner):
        totals = (moments(taus).sum(axis=1) + totals).tolist()
    return Mean(*totals).value


def _map(work: Callable[[Block], Result], pairs: Pairs, aligner: Aligner | None) -> Iterator[Result]:
    if not isinstance(aligner, Aligner | None):
        raise TypeError(f"aligner must be an Aligner, such as mrtools.Aligner.load(path), not {aligner!r}")
    return (result for part in _linked(pairs, aligner) for result in map_blocks(work, part, _LINKED, usable_cores()))


def _linked(pairs: Pairs, aligner: Aligner | None) -> Iterator[Iterable[Batch]]:
    """The stream of `pairs` with links, in parts. The caller's iterator is only ever drawn on the caller's thread."""
    rest = iter(pairs)
    if not (first := list(islice(rest, 1))):
        return
    if aligner is None and not _has_links(first[0]):
        yield _numbered(_learn(_batches(chain(first, rest), linked=False))[1], 1)
        return
    batches, size = _batches(chain(first, rest), linked=None if aligner else True), 1
    while part := list(islice(batches, size)):
        if aligner is None:
            yield part
        else:
            threads = min(len(part), usable_cores())
            yield _numbered(list(align_stream(aligner._model, part, _ALIGN, threads)), part[0].first_line)
        size = min(2 * size, _MOST_BATCHES)


def _learn(batches: Iterable[Batch]) -> tuple[StatisticalAligner, Iterator[Output]]:
    with tempfile.TemporaryFile() as file:
        for batch in batches:
            with tempfile_errors():
                file.write(batch.data)
                file.flush()
        file.seek(0)
        return learn_and_align(read_batches(file, _NAME), _ALIGN, usable_cores())  # type: ignore[arg-type]


def _batches(pairs: Pairs, linked: bool | None = None) -> Iterator[Batch]:
    """`linked` says whether the pairs must have links or must have none. By default it does not matter."""
    checked, number = (_checked(*item, linked) for item in enumerate(pairs, 1)), 1
    while part := list(islice(checked, _BATCH_PAIRS)):
        if len(plain := [pair for pair in part if isinstance(pair, tuple)]) == len(part):
            data = "".join(f"{source}\t{target}\n" for source, target in plain).encode(errors="surrogatepass")
        else:
            data = to_lines([Pair(*pair) if isinstance(pair, tuple) else pair for pair in part]).to_bytes()
        yield Batch(_NAME, number, data)
        number += len(part)


def _checked(number: int, pair: object, linked: bool | None) -> Pair | tuple[str, str]:
    match pair:
        case Pair(source=str(source), target=str(target), ref=str() | None) | [str(source), str(target)]:
            source, target = _one_line(source), _one_line(target)
        case _:
            raise DataError(f"{_NAME}:{number}: expected two strings or a Pair of strings, not {repr(pair)[:80]}")
    if linked not in (None, _has_links(pair)) and source.strip(" ") and target.strip(" "):
        raise DataError(f"{_NAME}:{number}: only some pairs have links; give links to all or none, or pass an aligner")
    if not isinstance(pair, Pair):
        return source, target
    for name, value in pair.tags.items():
        if not isinstance(value, str) or PLAIN_TAG.findall(f"\tmr:{name}=") != [(name, "")]:
            raise DataError(f"{_NAME}:{number}: the tag {name!r} needs another name, or a string as its value")
    tags = {name: _one_line(value) for name, value in pair.tags.items()}
    return replace(pair, source=source, target=target, ref=pair.ref and _one_line(pair.ref), tags=tags)


def _has_links(pair: object) -> bool:
    return isinstance(pair, Pair) and pair.links is not None


def _one_line(text: str) -> str:
    """Lines of a file may keep their line break and BOM. A line break inside a sentence, or a tab, is a space."""
    return text.strip("\r\n\ufeff").replace("\t", " ").replace("\n", " ")


def _numbered(outputs: Iterable[Output], number: int) -> Iterator[Batch]:
    for data, tally in outputs:
        yield Batch(_NAME, number, data)
        number += tally["read"]
