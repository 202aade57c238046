"""Blocks kept on disk, for a stage that must read its input more than once."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mrtools.errors import DataError
from mrtools.runtime.parallel import ordered_map
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Ints
from mrtools.stream.lines import Lines

Result = TypeVar("Result")


@contextmanager
def tempfile_errors() -> Iterator[None]:
    """Around writing to a temporary file."""
    try:
        yield
    except OSError as error:
        folder = tempfile.gettempdir()
        raise DataError(f"cannot keep a copy of the input in {folder}: {error.strerror}; set TMPDIR") from error


class _Entry(NamedTuple):
    start: int
    size: int
    name: str
    numbers: Ints | range  # a range unless lines were dropped, so that memory does not grow with them
    rules: Rules
    dropped: int
    passed: int


class Spool:
    """The file has no name, so nothing is left of it however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._entries: list[_Entry] = []

    def __len__(self) -> int:
        return len(self._entries)

    def close(self) -> None:
        self._file.raw.close()  # not the buffer, which would try a failed write again

    def add(self, block: Block, data: bytes) -> None:
        """Keep `data`, which is the lines of `block` or a changed form of them."""
        numbers = block.numbers if block.dropped or not len(block) else range(block.numbers[0], block.numbers[-1] + 1)
        self._entries.append(
            _Entry(self._write(data), len(data), block.name, numbers, block.rules, block.dropped, block.passed)
        )

    def rewrite(self, number: int, data: bytes) -> None:
        self._entries[number] = self._entries[number]._replace(start=self._write(data), size=len(data))

    def map(self, work: Callable[[Block], Result], threads: int, numbers: list[int] | None = None) -> Iterator[Result]:
        """On all blocks, or on those with these numbers."""
        entries = self._entries if numbers is None else [self._entries[number] for number in numbers]
        return ordered_map(lambda entry: work(self._load(entry)), entries, threads)

    def _write(self, data: bytes) -> int:
        start = self._file.tell()
        with tempfile_errors():
            self._file.write(data)
            self._file.flush()
        return start

    def _load(self, entry: _Entry) -> Block:
        lines = Lines.cut(os.pread(self._file.fileno(), entry.size, entry.start))
        block = Block.parse(entry.name, np.array(entry.numbers, np.int64), lines, entry.rules)
        return replace(block, dropped=entry.dropped, passed=entry.passed)
