"""CSV with any delimiter, and tab-separated text without quoting."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from mrtools.exchange.records import Record, Request, choose_columns, is_number, matches
from mrtools.runtime.notices import counted, notify_once
from mrtools.stream.checks.headers import is_numbering
from mrtools.stream.checks.tables import HEAD_LINES, Row, dialect, find_delimiter, header_of, is_blank, usual_width
from mrtools.stream.files import MAX_LINE_BYTES


def read_table(lines: Iterator[str], request: Request, quoted: bool) -> Iterator[Record]:
    start = list(islice(lines, HEAD_LINES))
    delimiter = request.delimiter or (find_delimiter(start) if quoted else "\t")
    records = _parse(chain(start, lines), 1 + request.skip, delimiter, quoted)
    head, valid = list[Record](), list[tuple[int, Row]]()
    for record in records:
        if record.cells and not record.problem:
            valid.append((record.line, record.cells))
        if not valid:
            yield record
            continue
        head.append(record)
        if len(head) == HEAD_LINES:
            break
    if not (rows := [cells for _, cells in valid]):
        return
    header = _named_header(request.fields, rows)
    names, body, last_above = ([], rows, 0) if header is None else (rows[header], rows[header + 1 :], valid[header][0])
    numbered = is_numbering(names) and "0" not in request.fields  # so --fields 1,2 still counts from 1
    columns = choose_columns(request, [] if numbered else names, body, last_above or valid[0][0])
    if header is None and delimiter != "\t":
        notify_once("found no header, so the first row is taken for text; --skip 1 leaves it out")
    width, needed = len(names) or usual_width(rows), max((n + 1 for n in columns if n is not None), default=0)
    for line, cells, problem, _ in chain(head, records):
        if line <= last_above or cells == names:  # files that were joined repeat their header
            continue
        if problem or cells is None:
            yield Record(line, cells, problem)
        elif len(cells) < needed:
            title = f"; if it is a title, use --skip {line}" * (line == valid[0][0] and len(cells) < width)
            yield Record(line, cells, f"the row has {counted(len(cells), 'cell')}, but field {needed} is needed{title}")
        elif not is_blank(cells[width:]):
            cause = f"the table has {width} columns; a cell with {delimiter!r} in it may lack quotation marks"
            yield Record(line, cells, f"the row has {counted(len(cells), 'cell')}, but {cause}")
        else:
            yield Record(line, ["" if n is None else cells[n] for n in columns])


def _named_header(fields: Sequence[str], rows: Sequence[Row]) -> int | None:
    """The first row that has the names asked for; if none has, the likeliest, for the message to list."""
    names = [field for field in fields if field and not is_number(field)]
    named = (n for n, row in enumerate(rows) if names and all(matches(name, row) for name in names))
    if (header := next(named, header_of(rows))) is None and names:
        return next((n for n, row in enumerate(rows) if len(row) > 1), 0)
    return header


def _parse(lines: Iterable[str], number: int, delimiter: str, quoted: bool) -> Iterator[Record]:
    """After a problem, reading goes on at the row's second line: a stray quotation mark must not swallow good rows."""
    csv.field_size_limit(MAX_LINE_BYTES)
    taken, again, rest = list[str](), deque[str](), iter(lines)

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(rest, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), strict=True, **dialect(delimiter, quoted)):
                yield Record(number, None if is_blank(row) else row)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            advice = "; if the marks belong to the text, use --from tsv" * (delimiter == "\t")
            yield Record(number, taken[:1], f"a quotation mark is not closed, or not doubled in its cell{advice}")
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
