"""A file of another format as lines of the stream, in constant memory."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import islice
from typing import Any, Literal

from mrtools.errors import DataError
from mrtools.exchange.aligners import read_fast_align, read_giza
from mrtools.exchange.jsonl import read_jsonl
from mrtools.exchange.records import FormatError, Record, Request
from mrtools.exchange.spreadsheet import read_table
from mrtools.exchange.tmx import read_tmx
from mrtools.stream.checks.tables import Row
from mrtools.stream.files import BATCH_BYTES, MAX_LINE_BYTES, decompressed

_LINE_READERS: dict[str, Callable[[Iterator[str], Request], Iterator[Record]]] = {
    "csv": partial(read_table, quoted=True),
    "tsv": partial(read_table, quoted=False),
    "jsonl": read_jsonl,
    "fast-align": read_fast_align,
    "giza": read_giza,
}
_BREAK, _COLUMN_BREAK = re.compile("[\t\r\n]"), re.compile("[\t\n]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_OTHER_ENCODING = "name its encoding, such as --encoding utf-16, cp1252 or cp932"


def import_file(
    file: BufferedReader,
    name: str,
    kind: str,
    request: Request,
    on_error: Literal["stop", "pass", "drop"] = "stop",
) -> Iterator[tuple[bytes, Counter[str]]]:
    """Lines of the stream with their counts. At a malformed record, the lines before it come and then a DataError."""
    data, tally = bytearray(), Counter[str]()
    try:
        for line, cells, problem, verbatim in _records(file, kind, request):
            if cells is None:
                tally["left_out"] += 1
                continue
            text = _join(cells, _COLUMN_BREAK if verbatim else _BREAK)
            if "\0" in text:
                problem = r"a NUL character, which no sentence may hold; remove it with: tr -d '\0'"
            elif _NOT_TEXT.search(text):
                problem = f"not text in {request.encoding or 'UTF-8'}; if the whole file is not, {_OTHER_ENCODING}"
            if problem and on_error == "stop":
                raise FormatError(line, problem)
            tally["read"] += 1
            if problem:
                tally["dropped" if on_error == "drop" else "malformed"] += 1
                text = _NOT_TEXT.sub("\ufffd", _join([" ".join(cells)])) + "\t\t\tmr:skip=import:malformed"
            if not problem or on_error == "pass":
                data += f"{text}\n".encode()
            if len(data) >= BATCH_BYTES // 8:
                yield bytes(data), tally
                data, tally = bytearray(), Counter()
    except FormatError as error:
        yield bytes(data), tally
        line, cause = error.args
        raise DataError(f"{name}:{line}: {cause}" if line else f"{name}: {cause}") from error
    yield bytes(data), tally


def _join(cells: Row, breaks: re.Pattern[str] = _BREAK) -> str:
    """A tab or a line break inside a cell becomes one space."""
    if breaks.search("".join(cells)):
        cells = [
            " ".join(filter(None, (part.strip(" ") for part in breaks.split(cell)))) if breaks.search(cell) else cell
            for cell in cells
        ]
    return "\t".join(cells)


def _records(file: BufferedReader, kind: str, request: Request) -> Iterator[Record]:
    if kind == "tmx":
        return read_tmx(_read(file, request.encoding, lambda stream: stream.read(BATCH_BYTES)), request)
    lines = _read(file, request.encoding or "utf-8", lambda stream: stream.readline(MAX_LINE_BYTES))
    return _LINE_READERS[kind](islice(_whole(lines), request.skip, None), request)


def _read(file: BufferedReader, encoding: str | None, read: Callable[[Any], Any]) -> Iterator[Any]:
    """Bytes that are not of the encoding come as lone surrogates, so that their line can be named."""
    try:
        stream = decompressed(file)
        if encoding:
            stream = TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        while part := read(stream):
            yield part
    except UnicodeError as error:
        raise FormatError(0, f"not text in {encoding}; {_OTHER_ENCODING}") from error
    except Exception as error:  # each decompressor has an error class of its own
        raise FormatError(0, f"cannot be read: {error}") from error


def _whole(lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE_BYTES:
            raise FormatError(number, f"the line is longer than {MAX_LINE_BYTES >> 20} MiB")
        if number == 1 and "\0" in line:
            raise FormatError(1, f"a NUL byte: save a workbook as CSV, unpack an archive, or {_OTHER_ENCODING}")
        yield line.removeprefix("\ufeff") or "\n"
