"""The `mr-import` command line that converts a file, from the file's first lines."""

import json
import re
import shlex
from contextlib import suppress
from functools import cached_property
from typing import Any

from mrtools.stream.checks.quoting import is_export
from mrtools.stream.checks.tables import (
    HEAD_LINES,
    Row,
    as_table,
    find_delimiter,
    flatten,
    header_of,
    is_from_mr_export,
    split_rows,
    text_columns,
)


def json_record(line: str) -> dict[str, Any]:
    """Flattened, and empty unless the line is an object or a list with some text in it."""
    if line.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            record = dict(flatten(json.loads(line)))
            return record if any(isinstance(value, str) for value in record.values()) else {}
    return {}


class Head:
    """As much of a file's start as has come."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self.utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))

    @cached_property
    def text(self) -> str:
        if self.utf16:  # cut at a byte, which may be half of its last LF
            return self.data.decode("utf-16", "ignore").removesuffix("\n") + "\n"
        return self.data.decode("utf-8-sig", "replace")

    @cached_property
    def lines(self) -> list[str]:
        return [line.rstrip("\r") for line in self.text.removesuffix("\n").split("\n", HEAD_LINES)[:HEAD_LINES]]

    @cached_property
    def delimiter(self) -> str:
        tabs = sum("\t" in line for line in self.lines)
        return "\t" if 2 * tabs > sum(map(bool, self.lines)) else find_delimiter(self.lines)

    @cached_property
    def rows(self) -> list[Row]:
        return split_rows(self.lines, self.delimiter, self.delimiter != "\t" or is_export(self.text))

    def command(self, kind: str, *options: str) -> str:
        piped = self.name == "stdin" or self.name.startswith("/dev/fd/")
        path = [] if piped else ["./" * self.name.startswith("-") + self.name]
        encoding = ["--encoding", "utf-16"] * (self.utf16 and kind != "tmx")
        return shlex.join(["mr-import", "--from", kind, *options, *encoding, *path])

    def table_command(self, quoted: bool = False, skip: int = 0) -> str:
        quoted = quoted or self.delimiter != "\t" or is_export(self.text)
        rows = split_rows(self.lines[skip:], self.delimiter, quoted)
        header = header_of(rows)
        columns = text_columns([], rows) if header is None else text_columns(rows[header], rows[header + 1 :])
        options = _fields([str(column + 1) for column in columns]) + ["--skip", str(skip)] * bool(skip)
        if quoted and self.delimiter == "\t" and find_delimiter(self.lines[skip:]) != "\t":
            options += "--delimiter", "tab"
        return self.command("csv" if quoted else "tsv", *options)

    def jsonl_command(self) -> str:
        if len(self.lines) == 1:  # it may hold all the records
            return self.command("jsonl")
        names, rows = as_table([json_record(line) for line in self.lines])
        if is_from_mr_export(names):  # with --fields, the links and tags would be lost
            return self.command("jsonl")
        return self.command("jsonl", *_fields([names[column] for column in text_columns(names, rows)]))

    def tmx_command(self) -> str:
        found = re.findall(r"""<tuv\s[^<>]*?lang=["']([\w-]+)""", self.text)
        languages = list(dict.fromkeys(language.lower() for language in found))
        return self.command("tmx", *_fields(languages) * (len(languages) > 2))


def _fields(candidates: list[str]) -> list[str]:
    """`mr-import` finds two by itself. Of more, the first two are an example."""
    return [] if len(candidates) in (0, 2) else ["--fields", ",".join(candidates[:2])]
