"""Noticing a file that is not the stream, though its lines may pass for pairs: a table, JSON lines, TMX or A3.

Each check looks at a fixed number of lines and stops the input at the last of them, so it never waits for a line and
does not depend on where batches end. Only the wording of the advice uses whatever else has come.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mrtools.errors import DataError
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import Rules
from mrtools.stream.checks.advice import Head, json_record
from mrtools.stream.checks.headers import HEADER_ROWS, find_header, has_letters
from mrtools.stream.checks.quoting import Quoting, is_export, is_quoted
from mrtools.stream.checks.tables import HEAD_LINES, header_of, is_id, split_rows, text_columns, usual_width
from mrtools.stream.files import Batch

PATTERN_LINES = 20  # a pattern that holds for this many lines is no accident
_FEWEST_TO_STOP = 3  # nor is one that holds for a whole file of this many
_LONGEST_LINE = 1 << 16  # only this much of a line is looked at
_QUOTES = "cells are in a spreadsheet's quotation marks"
_CSV = "this is CSV, with {!r} between its cells"


class Finding(NamedTuple):
    line: int
    cause: str
    command: str
    certain: bool = True

    def message(self, name: str, stops: bool = False) -> str:
        way_out = " (if that is wrong, use --on-error pass)" * stops
        return f"{name}:{self.line}: {self.cause}{way_out}; convert it with: {self.command}"


def watch(batches: Iterable[Batch], rules: Rules) -> Iterator[tuple[Batch, Head]]:
    """The same batches, each with its file's start. A wrong file stops them, or under `--on-error` is a warning."""
    file = None
    for batch in batches:
        if file is None or batch.first_line == 1:
            if file:
                _report(file.finish(), file.head, rules)
            file = _File(batch.name, rules, watched=rules.from_file and batch.first_line == 1)
        finding, line = file.read(batch)
        if finding and rules.on_error == "stop":
            before = batch.data.split(b"\n", line - batch.first_line)[:-1]
            batch = batch._replace(data=b"".join(text + b"\n" for text in before))
        if batch.data or not finding:
            yield batch, file.head
        _report(finding, file.head, rules)
    if file:
        _report(file.finish(), file.head, rules)


def _report(finding: Finding | None, head: Head, rules: Rules) -> None:
    if finding and finding.certain and rules.on_error == "stop":
        raise DataError(finding.message(head.name, stops=True))
    if finding:
        notify_once(finding._replace(cause=f"it seems that {finding.cause}").message(head.name))


class _File:
    def __init__(self, name: str, rules: Rules, watched: bool) -> None:
        self.head, self._rules, self._watched = Head(name, b""), rules, watched
        self._lines: list[str] = []
        self._quoting = Quoting()

    def read(self, batch: Batch) -> tuple[Finding | None, int]:
        """What is wrong, and the line that shows it."""
        if batch.first_line == 1 or (self.head.data and batch.first_line <= HEAD_LINES):
            self.head = Head(batch.name, self.head.data + batch.data)
        if not self._watched:
            return None, 0
        finding, line = self._read_start(batch.data)
        if self._watched and (quoted := self._quoting.read(batch.data, batch.first_line)) and not 0 < line <= quoted:
            finding, line = self._quotes(), quoted
        self._watched &= finding is None
        return finding, line

    def finish(self) -> Finding | None:
        if not self._watched:
            return None
        short = len(self._lines) < PATTERN_LINES
        if short and (finding := _pattern(self._lines, self.head, self._rules)):
            return finding._replace(certain=sum(map(bool, self._lines)) >= _FEWEST_TO_STOP)
        quoting = self._quoting
        if quoting.consistent and (quoting.doubled or (quoting.commas > 1 and not quoting.needless)):
            return self._quotes()._replace(certain=quoting.doubled > 0)
        return None

    def _read_start(self, data: bytes) -> tuple[Finding | None, int]:
        wanted = PATTERN_LINES - len(self._lines)
        for line in data.split(b"\n", wanted)[:-1] if wanted else ():
            if b"\tmr:" in line and not any(self._lines):  # an earlier stage has let this file pass
                self._watched = False
                break
            self._lines.append(line[:_LONGEST_LINE].decode(errors="replace").strip("\r\ufeff"))
            count = len(self._lines)
            finding = _opening(self._lines, self.head, self._rules) if count <= HEADER_ROWS else None
            if finding or (count == PATTERN_LINES and (finding := _pattern(self._lines, self.head, self._rules))):
                return finding, count
        return None, 0

    def _quotes(self) -> Finding:
        example = 'a line break or "" in them' if self._quoting.doubled else "a comma in them"
        return Finding(self._quoting.first_line, f"{_QUOTES}, with {example}", self.head.table_command(quoted=True))


def _opening(lines: Sequence[str], head: Head, rules: Rules) -> Finding | None:
    """What the last of `lines` shows by itself, so near the start of a file."""
    number, line = len(lines), lines[-1]
    if not any(lines[:-1]) and "\t" not in line.strip():
        if line.startswith(("<?xml ", "<tmx", "<!DOCTYPE tmx")):
            return Finding(number, "this is XML such as TMX, not lines of text", head.tmx_command())
        if re.match(r"# Sentence pair \(\d+\)", line):
            return Finding(number, "this is GIZA++'s A3 format", head.command("giza"))
        if not rules.bare and (line in ("[", "{") or line.startswith('[{"')):
            return Finding(number, "this is JSON, not text", head.command("jsonl"))
        if rules.stage != "score" and json_record(line):  # mr-score reads SimulEval's log
            return Finding(number, "these are JSON lines, not text", head.jsonl_command())
    for delimiter in "\t" if "\t" in line else ",;":
        rows = [text.split(delimiter) for text in lines]
        if delimiter in line and find_header(rows) == number - 1 and not _lists_words(line, rules):
            names = " and ".join(repr(name.strip('" ')) for name in [name for name in rows[-1] if name][:2])
            table = "" if delimiter == "\t" else " of a CSV file"
            return Finding(number, f"this is a header row{table}, with the names {names}", head.table_command())
    return None


def _lists_words(line: str, rules: Rules) -> bool:
    """Plain text may well start with `English, French` or the number `0,1`."""
    return rules.bare in ("text", "sentence") and "\t" not in line and bool(re.search('[,;] (?!")|^0,1$', line))


def _pattern(lines: Sequence[str], head: Head, rules: Rules) -> Finding | None:
    """What all of `lines` have in common."""
    rows = [line.split("\t")[:2] for line in lines if line.strip()]
    if not rows:
        return None
    cells = [cell for row in rows for cell in row if cell]
    if cells and all(map(is_quoted, cells)):
        return Finding(1, f"all {_QUOTES}", head.table_command(quoted=True))
    if all(len(row) == 1 for row in rows):
        return _csv([line for (line,) in rows], head) if len(rows) >= _FEWEST_TO_STOP or '","' in rows[0][0] else None
    # Ids do no harm in a column that is not read.
    for column in {"score": [1], "seqrep": [1], "references": []}.get(rules.stage, [0, 1]):
        ids, texts = ([row[side].strip('"') for row in rows if len(row) > 1] for side in (column, 1 - column))
        sentences = sum(
            has_letters(text) and not is_id(text) and own not in text for own, text in zip(ids, texts, strict=True)
        )
        plain = all(map(is_id if len(rows) >= _FEWEST_TO_STOP else str.isdigit, ids))
        if plain and 2 * len(set(map(tuple, rows))) > len(rows) == len(ids) and 2 * sentences > len(rows):
            cause = f"column {column + 1} holds ids such as {ids[0][:40]!r}, not sentences"
            lone = ", so the other side must come from another file" * (usual_width(head.rows) == 2 and not rules.bare)
            return Finding(1, cause + lone, head.table_command())
    return None


def _csv(lines: Sequence[str], head: Head) -> Finding | None:
    """As many cells in each line, with no space after a delimiter, and not just numbers like 1,000."""
    for delimiter in ",;":
        rows = split_rows(lines, delimiter)
        unquoted = [re.sub('"[^"]*"', '""', line) for line in lines]
        tight = sum(bool(re.search(rf"{delimiter}(?![ \d])|\D{delimiter}\d", line)) for line in unquoted)
        even = sum(len(row) == usual_width(rows) > 1 and any(map(has_letters, row)) for row in rows)
        if 2 * even > len(lines) and even == len(rows) and tight >= even:
            return Finding(1, _CSV.format(delimiter), head.table_command())
    return None


def explain_file(head: Head, batch: Batch, number: int, line: bytes, rules: Rules) -> str | None:
    """The message for a malformed line, if the cause is the format of its whole file."""
    finding = None
    if number <= PATTERN_LINES and head.data and b"\tmr:" not in line:
        lines = [text[:_LONGEST_LINE] for text in head.lines[:PATTERN_LINES]]
        openings = (_opening(lines[:count], head, rules) for count in range(1, min(len(lines), HEADER_ROWS) + 1))
        finding = next(filter(None, openings), None) or _layout(lines, head, rules)
    if not finding and line.count(b'"') % 2 and is_export(batch.data.decode("utf-8-sig", "replace")):
        finding = Finding(number, f"{_QUOTES}, and this one has a line break", head.table_command(quoted=True))
    if finding and finding.line > number:
        finding = finding._replace(line=number, cause=f"this is a title, and line {finding.line} is a header row")
    return finding.message(head.name) if finding else None


def _layout(lines: Sequence[str], head: Head, rules: Rules) -> Finding | None:
    """Since a line is malformed already, less evidence will do than for `_pattern`."""
    if any(" ||| " in line and "\t" not in line for line in lines[:1]):
        return None
    rows, header = head.rows, header_of(head.rows)
    if head.delimiter != "\t":
        if header is not None or re.search(r"\.csv(\.\w+)?$", head.name.lower()):
            return Finding(1, _CSV.format(head.delimiter), head.table_command())
        return _csv(lines, head)
    columns = text_columns([], rows if header is None else rows[header + 1 :])
    if usual_width(rows) > 2 and len(columns) > 1 and columns[:2] != [0, 1]:
        cause = f"the text is in columns {columns[0] + 1} and {columns[1] + 1}, beside ids or labels"
        return Finding(1, cause, head.table_command())
    if len(rows) > 2 and len(rows[0]) == 1 and not rules.bare and all(len(row) > 1 for row in rows[1:]):
        return Finding(1, "no tab in this line, which may be a title", head.table_command(skip=1))
    return _pattern(lines, head, rules)
