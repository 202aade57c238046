"""Files and pipes, compressed or not, as batches of whole lines."""

import re
import select
from collections.abc import Iterable, Iterator
from io import BufferedReader
from typing import Any, NamedTuple

from xopen import xopen

from mrtools.errors import DataError

BATCH_BYTES = 1 << 19
_BATCH_LINES = 1 << 14
MAX_LINE_BYTES = 1 << 25
_STALL_SECONDS = 0.05
# xopen takes all that starts with BZh for bzip2; the other formats' magic numbers are not UTF-8. Real bzip2 goes on
# with a level, and then with the mark of its end, or with that of a block, a CRC and a small number.
_TEXT_LIKE_BZIP2 = re.compile(rb"BZh(?![1-9](\x17rE8P\x90|1AY&SY.{4}[\0-\7]))", re.DOTALL)
_growth = 1


class Batch(NamedTuple):
    name: str
    first_line: int
    data: bytes  # whole lines, each with its LF


def grow_batches(factor: int) -> None:
    """From now on, every batch of this process is so many times as large. A GPU needs that to be kept busy."""
    global _growth
    _growth = factor


def read_batches(file: BufferedReader, name: str) -> Iterator[Batch]:
    """Where a batch ends depends on timing, so no result may depend on it."""
    number, rest = 1, b""
    for part in read_parts(file, name):
        data = rest + part
        end = data.rfind(b"\n") + 1
        if (data.find(b"\n") if end else len(data)) > MAX_LINE_BYTES:
            raise DataError(f"{name}:{number}: the line is longer than {MAX_LINE_BYTES >> 20} MiB; only LF ends a line")
        if number == 1 and _all_ends_in_cr(data):  # unless another line follows
            end = 0
        if end:
            for lines, count in _limit_lines(data[:end]):
                yield Batch(name, number, lines)
                number += count
        rest = data[end:]
    if number == 1:
        refuse_cr_alone(rest, name)
    if rest:
        yield Batch(name, number, rest + b"\n")


def refuse_cr_alone(whole_file: bytes, name: str) -> None:
    if _all_ends_in_cr(whole_file):
        raise DataError(f"{name}:1: the lines end in CR alone; convert each file with: tr '\\r' '\\n'")


def _all_ends_in_cr(data: bytes) -> bool:
    """As old Macintosh spreadsheets save text. `paste` of such files adds one LF, after the last CR."""
    return b"\n" not in data.removesuffix(b"\r\n" * (b"\r\t" in data)) and bool(re.search(rb"\r[^\t\r\n]", data))


def smaller(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """The same lines in batches of about `size` bytes, for a stage that is slow or needs much memory for each."""
    for name, number, data in batches:
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + size * _growth) + 1 or len(data)
            yield Batch(name, number, data[start:end])
            start, number = end, number + data.count(b"\n", start, end)


def _limit_lines(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Parts of `data`, each with its number of lines. Memory goes by lines too, and they may all be blank."""
    count, most = data.count(b"\n"), _BATCH_LINES * _growth
    if count <= most:
        yield data, count
        return
    lines = data.split(b"\n")[:-1]
    for start in range(0, count, most):
        part = lines[start : start + most]
        yield b"\n".join(part) + b"\n", len(part)


def decompressed(file: BufferedReader) -> Any:
    """A binary stream of the file's content, whether it is compressed or not."""
    return file if _TEXT_LIKE_BZIP2.match(file.peek()) else xopen(file, "rb", threads=0)


def read_parts(file: BufferedReader, name: str, gather: bool = True) -> Iterator[bytes]:
    """Large parts for speed, but whatever has come when the writer stalls. Without `gather`, that at once."""
    try:
        stream = decompressed(file)
        part = bytearray()
        while more := stream.read1(min(BATCH_BYTES * _growth - len(part), BATCH_BYTES)):
            part += more
            full = len(part) == BATCH_BYTES * _growth
            if not gather or full or not select.select([file], [], [], _STALL_SECONDS)[0]:
                yield bytes(part)
                part.clear()
        yield bytes(part)
    except Exception as error:  # each decompressor has an error class of its own
        raise DataError(f"{name}: cannot be read: {error}") from error
