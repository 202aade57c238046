"""A file of sentences for scoring, whether it is the stream, plain text, columns of text or SimulEval's log."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from mrtools.errors import DataError
from mrtools.measure.instances import read_log
from mrtools.measure.sentence import LinkCounts, Sentence, check_length, count_unlinked
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.advice import Head, json_record
from mrtools.stream.files import Batch
from mrtools.stream.reader import read_blocks
from mrtools.stream.tokens import squeeze
from mrtools.text.spacing import restore

Layout = Literal["log", "stream", "columns", "text"]

_LOG = re.compile(rb'(?:\xef\xbb\xbf|\s)*\{"(?:index":|[^\t\n]*"(?:prediction|delays)" *:)')
_NBEST = re.compile(rb"\d+ \|\|\| ")
_TAG = re.compile(rb"\tmr:[\w.-]+=")
_VARIANT = re.compile(rb"^(?:.*?\tmr:variant=([^\t\r\n]*))?.*\n", re.MULTILINE)
_COLUMN_3 = re.compile(rb"^[^\t\n]*\t[^\t\n]*\t([^\t\n]*\t?)", re.MULTILINE)
_LINKS = re.compile(rb"(?:\s*\d+[-?p]\d+)*+\s*")


class File(NamedTuple):
    name: str
    layout: Layout
    batches: list[Batch]

    def sentences(self, on_error: Any = "stop") -> list[Sentence | None]:
        """One for each line, or None for a malformed one. Two columns of text are source and target."""
        rules = Rules("score", on_error, bare="text" if self.layout == "text" else None).without_dropping()
        if self.layout == "columns" and on_error == "stop":
            self.columns()
        if self.layout == "log":
            return read_log(self.batches, on_error)
        return list(
            sentences_of(read_blocks(_untabbed(self.batches) if self.layout == "text" else self.batches, rules))
        )

    def variants(self) -> list[str]:
        """Each line's `mr:variant`, even if the line is malformed; or none at all, if this is not the stream."""
        batches = self.batches if self.layout == "stream" else []
        return [label.strip().decode(errors="replace") for batch in batches for label in _VARIANT.findall(batch.data)]

    def columns(self) -> list[list[str]]:
        """Of a file that has the same number of them on every line that is not blank."""
        for _ in read_blocks(_untabbed(self.batches), Rules("score", bare="text")):  # which checks the encoding
            pass
        lines = b"".join(batch.data for batch in self.batches).decode().split("\n")[:-1]
        rows = [[squeeze(cell.strip("\ufeff\r ")) for cell in line.split("\t")] for line in lines]
        width = len(next(filter(any, rows)))
        for number, row in enumerate(rows, 1):
            if any(row) and len(row) != width:
                raise DataError(
                    f"{self.name}:{number}: the number of columns changes from {width} to {len(row)}; "
                    r"if this is plain text, replace its tabs (tr '\t' ' '); if not, give each line the same columns"
                )
            check_length(f"{self.name}:{number}", *row)
        return [[row[column] if any(row) else "" for row in rows] for column in range(width)]


def read_file(batches: Iterable[Batch]) -> File:
    held = list(batches)
    if not held:
        return File("an empty file", "text", [])
    name, data = held[0].name, b"".join(batch.data for batch in held)
    layout = _layout(data)
    if layout == "text" and json_record(data.partition(b"\n")[0].decode("utf-8-sig", "replace")):
        command = Head(name, held[0].data).jsonl_command()
        raise DataError(f"{name}:1: these are JSON lines, but not SimulEval's log; convert them with: {command}")
    if layout == "text" and _NBEST.match(data):
        raise DataError(
            f"{name}:1: this is an n-best list in Moses's format; "
            "take each sentence's best translation with: awk -F' [|][|][|] ' '!seen[$1]++ {print $2}'"
        )
    return File(name, layout, held)


def _layout(data: bytes) -> Layout:
    """In plain text, a tab is the exception."""
    if _LOG.match(data):
        return "log"
    if _TAG.search(data):
        return "stream"
    tabbed = [b"\t" in line for line in data.removeprefix(b"\xef\xbb\xbf").split(b"\n") if line.strip()]
    if 2 * sum(tabbed) <= len(tabbed):
        return "text"
    third = _COLUMN_3.findall(data)  # with the tab before any column 4
    return "stream" if any(cell.strip(b"\r ") for cell in third) and all(map(_LINKS.fullmatch, third)) else "columns"


def _untabbed(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (batch._replace(data=batch.data.replace(b"\t", b" ")) for batch in batches)


def sentences_of(blocks: Iterable[Block]) -> Iterator[Sentence | None]:
    for block in blocks:
        # A source that mr-translate left in tokens was read in those tokens, and its delays count them.
        lines = restore(block.lines, ["target", "ref"], ~block.malformed)
        (references, has_reference), (delays, has_delays) = lines.tag("ref"), lines.tag("delays")
        columns = (map(" ".join, column.to_words()) for column in (lines.text, lines.source, references, delays))
        links = _link_counts(block)
        for row, (malformed, text, source, reference, written) in enumerate(
            zip(block.malformed, *columns, strict=True)
        ):
            if malformed:
                yield None
                continue
            place = f"{block.name}:{block.numbers[row]}"
            check_length(place, text, reference)
            yield Sentence(
                place,
                text,
                source if lines.width[row] > 1 else None,
                reference if has_reference[row] else None,
                written if has_delays[row] else None,
                links[row],
            )


def _link_counts(block: Block) -> list[LinkCounts | None]:
    """The links of a reordered or refined target were found for another text."""
    if not len(block.links.source):
        return [None] * len(block)
    counts = (own.tolist() for own in (count_unlinked(block, block.links), block.target.counts, block.source.counts))
    fresh = block.workable & ~block.lines.tag("order")[1]
    rows = zip(fresh, *counts, block.lines.tag("rate")[0].to_list(), strict=True)
    return [LinkCounts(*row) if usable else None for usable, *row in rows]
