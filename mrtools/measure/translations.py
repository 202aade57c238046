"""A file of sentences for scoring, whether it is the stream, plain text, columns of text or SimulEval's log."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import inf
from typing import Any, Literal, NamedTuple

from mrtools.errors import DataError
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.advice import Head, json_record
from mrtools.stream.files import Batch
from mrtools.stream.reader import read_blocks
from mrtools.stream.tokens import squeeze
from mrtools.text.spacing import restore

MAX_CHARACTERS = 500_000  # a document fits; MeCab and the n-grams take a kilobyte for each

Layout = Literal["log", "stream", "columns", "text"]

_LOG = re.compile(rb'(?:\xef\xbb\xbf|\s)*\{"(?:index":|[^\t\n]*"(?:prediction|delays)" *:)')
_NBEST = re.compile(rb"\d+ \|\|\| ")
_TAG = re.compile(rb"\tmr:[\w.-]+=")
_COLUMN_3 = re.compile(rb"^[^\t\n]*\t[^\t\n]*\t([^\t\n]*\t?)", re.MULTILINE)
_LINKS = re.compile(rb"(?:\s*\d+[-?p]\d+)*+\s*")


class Timing(NamedTuple):
    delays: list[Any]
    source: float  # its length, in the unit of the delays
    unit: Literal["words", "ms"] = "words"
    per: Literal["word", "character", "subword"] = "word"  # what has a delay


class Sentence(NamedTuple):
    place: str
    text: str
    source: str | None = None
    reference: str | None = None
    delays: str | Timing | None = None  # a string is mr:delays as written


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
            return _read_log(self.batches, rules)
        return list(
            sentences_of(read_blocks(_untabbed(self.batches) if self.layout == "text" else self.batches, rules))
        )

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


def files_of(batches: Iterable[Batch]) -> Iterator[File]:
    held = list(batches)
    starts = [number for number, batch in enumerate(held) if batch.first_line == 1]
    for start, end in pairwise([*starts, len(held)]):
        name, data = held[start].name, b"".join(batch.data for batch in held[start:end])
        layout = _layout(data)
        if layout == "text" and json_record(data.partition(b"\n")[0].decode("utf-8-sig", "replace")):
            command = Head(name, held[start].data).jsonl_command()
            raise DataError(f"{name}:1: these are JSON lines, but not SimulEval's log; convert them with: {command}")
        if layout == "text" and _NBEST.match(data):
            raise DataError(
                f"{name}:1: this is an n-best list in Moses's format; "
                "take each sentence's best translation with: awk -F' [|][|][|] ' '!seen[$1]++ {print $2}'"
            )
        yield File(name, layout, held[start:end])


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


def check_length(place: str, *texts: str | None) -> None:
    if any(text and len(text) > MAX_CHARACTERS for text in texts):
        raise DataError(f"{place}: the translation or its reference has over {MAX_CHARACTERS:,} characters")


def sentences_of(blocks: Iterable[Block]) -> Iterator[Sentence | None]:
    for block in blocks:
        # A source that mr-translate left in tokens was read in those tokens, and its delays count them.
        lines = restore(block.lines, ["target", "ref"], ~block.malformed)
        (references, has_reference), (delays, has_delays) = lines.tag("ref"), lines.tag("delays")
        columns = (map(" ".join, column.to_words()) for column in (lines.text, lines.source, references, delays))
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
            )


def _read_log(batches: list[Batch], rules: Rules) -> list[Sentence | None]:
    """In the order of the test set, which need not be that of the lines."""
    records: list[tuple[Any, Sentence | None]] = []
    for name, first, data in batches:
        for number, line in enumerate(data.split(b"\n"), first):
            try:
                records += [_read_instance(json.loads(line), f"{name}:{number}")] if line.strip() else []
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                if rules.on_error == "stop":
                    raise DataError(
                        f"{name}:{number}: not a whole line of SimulEval's instances.log, which is JSON with a "
                        "prediction, its delays in rising order, and a source_length"
                    ) from error
                records.append((None, None))
    if len({index for index, _ in records if isinstance(index, int)}) == len(records):
        records.sort(key=lambda record: record[0])
    sentences = [sentence for _, sentence in records]
    timed = [(s.text, s.delays) for s in sentences if s and isinstance(s.delays, Timing)]
    # The log does not name its --eval-latency-unit.
    by_words = all(len(timing.delays) == len(text.split()) for text, timing in timed)
    if not by_words and all(len(timing.delays) == len(text) and timing.per == "word" for text, timing in timed):
        return [
            s._replace(delays=s.delays._replace(per="character")) if s and isinstance(s.delays, Timing) else s
            for s in sentences
        ]
    return sentences


def _read_instance(record: Any, place: str) -> tuple[Any, Sentence]:
    text, delays, length = record["prediction"], record["delays"], record["source_length"]
    if "intervals" in record:
        raise DataError(f"{place}: this log is of speech output, which has no text to score")
    source, reference = record.get("source"), record.get("reference")
    if not (isinstance(text, str) and isinstance(reference, str | None) and delays == sorted(delays)):
        raise ValueError
    if not all(0 <= delay < inf and 0 < length < inf for delay in delays):
        raise ValueError
    check_length(place, text, reference)
    f"{text}{reference}{source}".encode()  # JSON can hold half a surrogate pair, which is no text
    speech = isinstance(source, list)  # a description of the recording
    timing = Timing(delays, length, "ms" if speech else "words", "subword" if "prediction_spm" in record else "word")
    reference = reference and squeeze(reference.strip("\ufeff\r\n"))
    return record.get("index"), Sentence(
        place, squeeze(text), source if isinstance(source, str) else None, reference, timing
    )
