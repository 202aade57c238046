"""The text formats of other word aligners: fast_align's input, and GIZA++'s A3 output."""

import re
from collections.abc import Iterator

from mrtools.exchange.records import FormatError, Record, Request, choose_columns, numbered
from mrtools.stream.checks.tables import Row
from mrtools.stream.tokens import split_line

_NAMES = "source", "target", "links"
_A3_WORD = re.compile(r"([^ ]+) \(\{([\d ]*)\}\) *", re.ASCII)
_A3_LINE = re.compile(r"NULL \(\{[\d ]*\}\) *(?:[^ ]+ \(\{[\d ]*\}\) *)*+", re.ASCII)
_LINKS = re.compile(r"[\d ?p-]*")


def read_fast_align(lines: Iterator[str], request: Request) -> Iterator[Record]:
    """A blank line stays, so that line i of an aligner's links still belongs to line i."""
    columns = _columns(request)
    for number, line in numbered(lines, request):
        cells = [cell.strip(" \t") for cell in re.split(r"(?<![^ \t])\|\|\|(?![^ \t])", line.rstrip("\r\n"))]
        if len(cells) == 1 and line.count("|||") == 1:
            cells = [cell.strip(" \t\r\n") for cell in line.split("|||")]
        if not line.strip():
            yield Record(number, [])
        elif len(cells) == 1:
            yield Record(number, [line], "no '|||' between source and target")
        elif not columns and (len(cells) > 3 or not _LINKS.fullmatch("".join(cells[2:]))):
            yield Record(number, [line], "more than one '|||'; choose two of the parts with --fields, such as 1,2")
        else:
            yield _select(number, cells, columns)


def read_giza(lines: Iterator[str], request: Request) -> Iterator[Record]:
    """Three lines for each pair: a comment, the target, and the source with each word's target positions from 1."""
    columns = _columns(request)
    rest = ((number, line.rstrip("\r\n")) for number, line in numbered(lines, request))
    for number, comment in rest:
        if not comment.strip():
            continue
        if not comment.startswith("# Sentence pair"):
            raise FormatError(number, "not GIZA++'s A3 format, in which '# Sentence pair' starts every third line")
        (_, target), (_, source) = next(rest, (0, "")), next(rest, (0, ""))
        words = _A3_WORD.findall(source)[1:] if _A3_LINE.fullmatch(source) else None
        links = [(s, int(t[:9]) - 1) for s, (_, own) in enumerate(words or ()) for t in own.split()]
        length = len(split_line(target))
        if words is None or not all(0 <= t < length for _, t in links):
            yield Record(number + 2, [source], "not words with their positions in the line above, like: cat ({ 2 })")
        else:
            cells = " ".join(word for word, _ in words), target.strip(" "), " ".join(f"{s}-{t}" for s, t in links)
            yield _select(number, cells, columns)


def _columns(request: Request) -> list[int | None]:
    return choose_columns(request, _NAMES, [], 1) if request.fields else []


def _select(number: int, cells: Row, columns: list[int | None]) -> Record:
    if not columns:
        return Record(number, cells)
    if (needed := max(n or 0 for n in columns) + 1) > len(cells):
        return Record(number, cells, f"the pair has {len(cells)} fields, but field {needed} is needed")
    chosen = ["" if n is None else cells[n] for n in columns]
    if columns[:3] == [1, 0, 2]:  # links follow their sides
        chosen[2] = re.sub(r"(\d+)([-?p])(\d+)", r"\3\2\1", chosen[2])
    return Record(number, chosen)
