"""The standard streams: input files, output, the progress bar and the closing line."""

import fcntl
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from mrtools.notices import logger
from mrtools.stream.files import BATCH_BYTES, Batch, read_batches

if TYPE_CHECKING:
    from mrtools.stream.output import Output

_STDIN, _STDOUT = 0, 1


def read_input(paths: Sequence[str]) -> Iterator[Batch]:
    """The named files in turn, or standard input. A missing one is reported before any work is done."""
    for path in paths:
        if path != "-":
            os.stat(path)
    # A pipe that holds a whole batch lets neighbouring stages work at the same time.
    for pipe in _STDIN, _STDOUT:
        with suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2 * BATCH_BYTES)
    return _read(paths or ["-"])


def _read(paths: Sequence[str]) -> Iterator[Batch]:
    for path in paths:
        with open(_STDIN if path == "-" else path, "rb", closefd=path != "-") as file:
            yield from read_batches(file, "stdin" if path == "-" else path)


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
    with progress_bar(unit=" lines", unit_scale=True, hidden=os.isatty(_STDOUT)) as show:
        for output in outputs:
            write(output.data)
            tally.update(output.tally)
            show(tally["read"])
    return tally


@contextmanager
def progress_bar(hidden: bool = False, **style: Any) -> Iterator[Callable[[float], object]]:
    """Yields a function to call with the amount done so far."""
    if hidden or not sys.stderr.isatty():
        yield float
        return
    from tqdm import tqdm

    with tqdm(desc=os.path.basename(sys.argv[0]), leave=False, delay=1, **style) as bar:
        yield lambda done: bar.update(done - bar.n)


def close_with(tally: Counter[str], *results: str, skips: bool = True) -> None:
    """The closing line: what was read, the stage's `results`, and what was not worked on."""
    notes = {"malformed": "malformed and passed on", "dropped": "malformed and dropped"}
    if skips:
        notes |= {"empty": "skipped as empty", "too_long": "skipped as too long", "tagged": "skipped earlier"}
    apart = [f"{tally[key]:,} {note}" for key, note in notes.items() if tally[key]]
    logger.warning(", ".join([counted(tally["read"], "line"), *results, *apart]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
