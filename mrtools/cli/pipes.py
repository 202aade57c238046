"""The standard streams: input files, output, the progress bar and the closing line."""

import fcntl
import os
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from io import BufferedReader
from typing import TYPE_CHECKING, Any

from mrtools.errors import DataError
from mrtools.runtime.notices import Item, logger
from mrtools.runtime.notices import counted as counted
from mrtools.stream.files import BATCH_BYTES, Batch, read_batches

if TYPE_CHECKING:
    from mrtools.stream.output import Output

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def read_input(paths: Sequence[str]) -> Iterator[Batch]:
    return (batch for file, name in open_input(paths) for batch in read_batches(file, name))


def open_input(paths: Sequence[str]) -> Iterator[tuple[BufferedReader, str]]:
    """The named files in turn, or standard input. A missing one is reported before any work is done."""
    output = os.fstat(_STDOUT)
    for path in paths or ["-"]:
        found = os.stat(_STDIN if path == "-" else path)
        if stat.S_ISREG(found.st_mode) and os.path.samestat(found, output):  # it would grow for as long as it is read
            raise DataError(f"{'stdin' if path == '-' else path}: input file is output file; write to another file")
    # A pipe that holds a whole batch lets neighbouring stages work at the same time.
    for pipe in _STDIN, _STDOUT:
        with suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2 * BATCH_BYTES)
    return _open(paths or ["-"])


def _open(paths: Sequence[str]) -> Iterator[tuple[BufferedReader, str]]:
    for path in paths:
        with open(_STDIN if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file, "stdin" if path == "-" else path


def write(data: bytes) -> None:
    try:
        view = memoryview(data)
        while view:
            view = view[os.write(_STDOUT, view) :]
    except OSError as error:
        error.filename = "stdout"
        raise


def write_outputs(outputs: Iterable["Output"]) -> Counter[str]:
    tally: Counter[str] = Counter()
    # In the middle of a pipeline, the count would overwrite that of the last stage; on the screen, the data.
    midway = all(stat.S_ISFIFO(os.fstat(end).st_mode) for end in (_STDIN, _STDOUT))
    for data in count_lines(outputs, tally, quiet=midway or os.isatty(_STDOUT)):
        write(data)
    return tally


def count_lines(
    results: Iterable[tuple[Item, Counter[str]]], tally: Counter[str], quiet: bool = False
) -> Iterator[Item]:
    """Pass on each block's result, add its counts to `tally`, and show the lines read."""
    bar = None if quiet else _progress_bar(None, "", unit=" lines", unit_scale=True)
    with nullcontext() if bar is None else bar:
        for result, counts in results:
            yield result
            tally.update(counts)
            if bar is not None:
                bar.update(counts["read"])


def show_progress(steps: Iterable[Item], phase: str, total: int | None) -> Iterable[Item]:
    style = "{desc} {percentage:3.0f}%|{bar}| {remaining} left" if total else "{desc} {elapsed}"
    bar = _progress_bar(steps, f": {phase}", total=total, bar_format=style)
    return steps if bar is None else bar


def _progress_bar(steps: Iterable[Any] | None, phase: str, **style: Any) -> Any:
    if not os.isatty(_STDERR):
        return None
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread of its own: workers may be forked later
    return tqdm(steps, os.path.basename(sys.argv[0]) + phase, leave=False, delay=0.5, **style)


def close_with(tally: Counter[str], *results: str, skips: bool = True) -> None:
    """The closing line: what was read, the stage's `results`, and what was not worked on."""
    notes = {"malformed": "malformed and passed on", "dropped": "malformed and dropped"}
    if skips:
        notes |= {"empty": "skipped as empty", "too_long": "skipped as too long", "tagged": "skipped earlier"}
    apart = (if_any(tally[key], note) for key, note in notes.items())
    logger.warning(", ".join(filter(None, [counted(tally["read"], "line"), *results, *apart])))


def if_any(number: int, note: str) -> str:
    """A result for `close_with` that is left out if it is 0."""
    return f"{number:,} {note}" if number else ""
