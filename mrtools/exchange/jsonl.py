"""JSON lines: an object, or a list, on each line. A file that is one JSON document is read too."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from mrtools.exchange.records import FormatError, Record, Request, choose_columns, listed, numbered
from mrtools.runtime.notices import notify_once
from mrtools.stream.checks.tables import HEAD_LINES, STREAM_COLUMNS, as_table, flatten, is_from_mr_export

Parsed = tuple[int, str, dict[str, Any] | str]  # a line's number, its text, and its values or its problem

# Numbers keep their spelling, and pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)
_LONGEST_IN_A_RECORD = 10  # items of a list
_SIDES = "source", "target"
_OTHER_TOKENS = f"the links count the tokens in {STREAM_COLUMNS}, not in this text; leave out --fields"
_TOO_DEEP = "the JSON is nested too deeply"


def read_jsonl(lines: Iterator[str], request: Request) -> Iterator[Record]:
    parsed = _parse_all((number, line) for number, line in numbered(lines, request) if line.strip())
    head = list(islice(parsed, HEAD_LINES))
    if not head:
        return
    first, _, values = head[0]
    valid = [values for _, _, values in head if isinstance(values, dict)]
    if not valid:
        raise FormatError(first, str(values))
    names, rows = as_table(valid)
    exported = not request.fields and is_from_mr_export(names)
    columns = choose_columns(Request(_SIDES) if exported else request, names, rows, first)
    if any(n is not None and n >= len(names) for n in columns):
        raise FormatError(first, f"there are only {len(names)} fields: {listed(names)}")
    keys = [None if n is None else names[n] for n in columns]
    for number, text, values in chain(head, parsed):
        if isinstance(values, str):
            yield Record(number, [text], values)
        elif missing := [key for key in keys if key is not None and key not in values]:
            yield Record(number, [text], f"no field {missing[0]!r}; this record has {listed(values) or 'none'}")
        else:
            cells = ["" if key is None or values[key] is None else str(values[key]) for key in keys]
            if exported:
                yield _exported_line(number, cells, values)
            else:
                yield Record(number, cells, _OTHER_TOKENS * (keys[2:3] == ["links"] and _links_misfit(cells, values)))


def _links_misfit(cells: list[str], values: dict[str, Any]) -> bool:
    """The links of an exported record are for its tokens, which its natural text may have joined."""
    tokens = [values.get(f"{STREAM_COLUMNS}.{number}", cell) for number, cell in enumerate(cells[:2], 1)]
    return bool(cells[2]) and tokens != cells[:2]


def checksum(sides: Sequence[str]) -> int:
    """By this, a later edit of an exported record's source or target is noticed."""
    return zlib.crc32("\t".join(sides).encode(errors="replace"))


def _exported_line(number: int, sides: list[str], values: dict[str, Any]) -> Record:
    """The line that mr-export made this record from, unless its text has been edited since."""
    columns = [str(value or "") for key, value in values.items() if key.startswith(f"{STREAM_COLUMNS}.")]
    if columns and values.get("checksum") == str(checksum(sides)):
        return Record(number, columns, verbatim=True)
    notify_once("some records have been edited, or lack their checksum; those lose their links and tags")
    own = [column for column in columns[3:] if not column.startswith("mr:")]
    return Record(number, [*sides, "", *own] if own else sides)


def _parse_all(lines: Iterator[tuple[int, str]]) -> Iterator[Parsed]:
    start = list(islice(lines, 2))
    first, text = start[0] if start else (0, "")
    one_object = text.strip() == "{" if start[1:] else text[:1] == "{" and isinstance(_parse(first, text)[2], dict)
    if not one_object and (not re.match(r"\s*\[\s*(\{|$)", text) or (start[1:] and text.rstrip().endswith("]"))):
        yield from (_parse(number, line) for number, line in chain(start, lines))
        return
    # One document with all the records, which has to fit in memory.
    numbers, texts = zip(*start, *lines, strict=True)
    try:
        records = _DECODER.decode("".join(texts))
    except json.JSONDecodeError as error:
        raise FormatError(numbers[min(error.lineno, len(numbers)) - 1], f"not JSON: {error.msg}") from error
    except RecursionError as error:
        raise FormatError(first, _TOO_DEEP) from error
    yield from (_parse(first, json.dumps(record, ensure_ascii=False)) for record in _records_in(records))


def _records_in(document: Any) -> Any:
    """An object's long lists are columns, and so are its objects with numbered keys, which pandas writes."""
    if isinstance(document, list):
        return document
    if STREAM_COLUMNS in document and isinstance(document.get("source"), str):
        return [document]
    records: dict[Any, dict[str, Any]] = {}
    for name, column in document.items():
        if isinstance(column, list | dict) and len(column) > _LONGEST_IN_A_RECORD:
            for key, value in column.items() if isinstance(column, dict) else enumerate(column):
                records.setdefault(key, {})[name] = value
    return records.values() if records and all(str(key).isdigit() for key in records) else [document]


def _parse(number: int, line: str) -> Parsed:
    try:
        value = _DECODER.decode(line)
        return number, line, dict(flatten(value)) if isinstance(value, dict | list) else "not a JSON object"
    except json.JSONDecodeError as error:
        return number, line, f"not JSON at character {error.pos + 1}: {error.msg}"
    except RecursionError:
        return number, line, _TOO_DEEP
