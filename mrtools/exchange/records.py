"""What the readers of all formats share: their options, their result, and finding a field by name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mrtools.runtime.notices import notify_once
from mrtools.stream.checks.tables import Row, links_column, text_columns


@dataclass(frozen=True)
class Request:
    """What is None or empty follows from the file."""

    fields: Sequence[str] = ()  # source, target, links and columns of the user's own; "" leaves one empty
    delimiter: str | None = None
    encoding: str | None = None
    skip: int = 0  # lines at the start of each file
    _sides: list[str] = field(default_factory=list)

    def settle(self, source: str, target: str) -> tuple[str, str]:
        """Say which fields were chosen for lack of `fields`, and keep their order in later files."""
        if self._sides == [target, source]:
            return target, source
        self._sides[:] = source, target
        notify_once(f"the source is {listed([source])} and the target is {listed([target])}; --fields chooses others")
        return source, target


class Record(NamedTuple):
    line: int
    cells: Row | None  # None if there is nothing to write, as for a blank row
    problem: str = ""  # why it is malformed
    verbatim: bool = False  # the cells are the columns of a line of the stream, in which a CR is text


class FormatError(Exception):
    """The whole file cannot be read as asked. The arguments are a line's number and the cause."""


def numbered(lines: Iterable[str], request: Request) -> Iterator[tuple[int, str]]:
    return enumerate(lines, 1 + request.skip)


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:20] + ["..."] * (len(shown) > 20))


def choose_columns(request: Request, names: Row, rows: Sequence[Row], line: int) -> list[int | None]:
    """The column of each field, from 0. Without `fields`, those of the text and of any links."""
    if request.fields:
        return [_column(wanted, names, line) if wanted else None for wanted in request.fields]
    columns = text_columns(names, rows)
    if len(columns) != 2 and max(map(len, [names, *rows])) == 2 and not any(" " in row[-1] for row in rows):
        columns = [0, 1]  # too few words to tell, but there is no other choice
    if len(columns) != 2:
        found = listed(names[n] for n in columns) if names else ", ".join(str(n + 1) for n in columns)
        cause = f"the text may be in any of the fields {found}" if columns[1:] else f"only field {found} has text"
        advice = "name the source and the target with --fields" + ", or one field for plain text" * (len(columns) < 2)
        raise FormatError(line, f"{cause if columns else 'no field has text'}; {advice}")
    if names and request.settle(names[columns[0]], names[columns[1]])[0] != names[columns[0]]:
        columns.reverse()
    return [*columns, *links_column(rows, max(columns))]


def matches(wanted: str, names: Row) -> list[int]:
    """By the exact name, or else in any case, or else by the last part of a name like `translation.en`."""
    folded, plain = [name.strip().casefold() for name in names], wanted.casefold()
    return (
        [n for n, name in enumerate(names) if name == wanted]
        or [n for n, name in enumerate(folded) if name == plain]
        or [n for n, name in enumerate(folded) if name.endswith(f".{plain}")]
    )


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 7 and int(text) > 0


def _column(wanted: str, names: Row, line: int) -> int:
    found = matches(wanted, names)
    if len(found) == 1:
        return found[0]
    if is_number(wanted):
        return int(wanted) - 1
    if found:
        raise FormatError(line, f"several fields are named {wanted!r}; give the full name or the column's number")
    there = f"the fields are {listed(names)}" if names else "there is no header, so give numbers from 1"
    raise FormatError(line, f"no field is named {wanted!r}; {there}")
