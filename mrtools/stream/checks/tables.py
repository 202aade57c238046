"""The layout of another program's table, from its first rows. `mr-import` and the advice to run it share this."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from mrtools.stream.checks.headers import LANGUAGES, find_header, has_letters, meaning

HEAD_LINES = 100
DELIMITERS = "\t;,|"
STREAM_COLUMNS = "stream_columns"  # the field in which mr-export keeps a line as it was
Row = Sequence[str]

_ID = re.compile(r" *(?=\D*\d)[\w#][\w.:/#@+-]* *", re.ASCII)
_LABEL = re.compile(r"[!-~]+(?<![.!?])")  # one ASCII word, but not a sentence such as "Go."
_LINKS = re.compile(r" *(?:\d+[-?p]\d+(?: +|$))+")


def dialect(delimiter: str, quoted: bool = True) -> dict[str, Any]:
    """Arguments for `csv.reader`."""
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": delimiter not in "\t "}


def split_rows(lines: Sequence[str], delimiter: str, quoted: bool = True) -> list[Row]:
    """The rows that are not blank, as far as they can be read."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows += (row for row in csv.reader(lines, **dialect(delimiter, quoted)) if not is_blank(row))
    return rows


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_delimiter(lines: Sequence[str]) -> str:
    """The one that gives a header, or else most rows of one width. `csv.Sniffer` takes letters for delimiters."""

    def merit(delimiter: str) -> tuple[bool, int, int]:
        rows = split_rows(lines, delimiter)
        width = usual_width([row for row in rows if len(row) > 1])
        even = sum(len(row) == width for row in rows)
        if find_header(rows) is None and 2 * even < len(rows):
            return False, 0, 0
        return find_header(rows) is not None, even, -sum(cell.count('"') for row in rows for cell in row)

    return max(DELIMITERS, key=merit)


def is_id(cell: str) -> bool:
    """Like `17`, `doc3-12` or a hash."""
    return len(cell) <= 200 and bool(_ID.fullmatch(cell))


def cells_of(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column].strip()]


def header_of(rows: Sequence[Row]) -> int | None:
    """A row of known names, or of any names if one of them stands above a column of ids."""
    if (number := find_header(rows)) is not None:
        # The languages of each pair may be in columns of their own, and then the next row has them too.
        names, below = rows[number], rows[number + 1 : number + 2]
        if not any(
            row != names and any(a == b and meaning(a) for a, b in zip(names, row, strict=False)) for row in below
        ):
            return number
    width = usual_width(rows)
    number = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), len(rows))
    body = rows[number + 1 :]
    if len(body) > 1 and all(len(name.split()) <= 3 and not name.isdigit() for name in rows[number]):
        for column, name in enumerate(rows[number][:width]):
            if not is_id(name) and len(ids := cells_of(body, column)) == len(body) and all(map(is_id, ids)):
                return number
    return None


def text_columns(names: Row, rows: Sequence[Row]) -> list[int]:
    """The columns that may be the source and the target. If there are two, they are, and in this order."""
    meanings = [meaning(name) for name in names]
    columns = [n for n in range(len(names) or usual_width(rows)) if not names or not meanings[n] & {"id", "links"}]
    cells = {n: cells_of(rows, n) for n in columns}
    columns = [n for n in columns if not (names and _names_languages(names[n], cells[n]))]
    ids = [n for n in columns if cells[n] and all(is_id(cell) or not has_letters(cell) for cell in cells[n])]
    labels = [n for n in columns if all(_LABEL.fullmatch(cell.strip()) for cell in cells[n])]
    if names:
        for unlikely in ids + labels, []:
            named = [n for n in columns if n not in unlikely]
            roles = [[n for n in named if role in meanings[n]] for role in ("source", "target")]
            if len(roles[0]) == len(roles[1]) == 1 and roles[0] != roles[1]:
                return roles[0] + roles[1]
            languages = [n for n in named if not meanings[n].isdisjoint(LANGUAGES)]
            if len(languages) == 2 and sum(not own.isdisjoint(LANGUAGES) for own in meanings) == 2:
                return languages
    texts = [n for n in columns if cells[n] and n not in ids]
    sentences = [n for n in texts if n not in labels]
    return sentences if len(texts) > 2 and len(sentences) > 1 else texts


def _names_languages(name: str, cells: Sequence[str]) -> bool:
    """`src_lang` may stand above the source, or above the name of its language."""
    return "lang" in name.lower() and all(map(meaning, cells))


def links_column(rows: Sequence[Row], after: int) -> list[int]:
    """The column right after the text, if it holds links. A lone `12-3` in each row is rather an id."""
    cells = cells_of(rows, after + 1)
    return [after + 1] if all(map(_LINKS.fullmatch, cells)) and any(" " in c or "0-0" in c for c in cells) else []


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """A JSON record as a row: each value under a name like `translation.en`. Lists count from 1, like columns."""
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
        yield from flatten(inner, f"{path}.{key}" if path else str(key))


def as_table(records: Sequence[dict[str, Any]]) -> tuple[Row, list[Row]]:
    """The names and the rows of flattened records. What is not a string is left out."""
    names = list(dict.fromkeys(name for record in records for name in record))
    return names, [[value if isinstance(value := r.get(name), str) else "" for name in names] for r in records]


def is_from_mr_export(names: Row) -> bool:
    return {"source", "target", f"{STREAM_COLUMNS}.1"} <= set(names)
