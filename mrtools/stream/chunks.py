"""The `mr:chunks` tag: `source:target` for each chunk, as inclusive lists like `5-8:2-3,8`."""

from typing import NamedTuple

import numpy as np

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, Mask, offsets_of, put_byte
from mrtools.stream.digits import MAX_NUMBER, put_number, read_number
from mrtools.stream.tokens import Tokens

_COLON, _COMMA, _DASH = b":,-"


class Chunks(NamedTuple):
    """For each token of many lines, the number of its chunk within its line; -1 on a line without chunks."""

    source: Ints
    target: Ints

    @classmethod
    def none(cls, source: Tokens, target: Tokens) -> "Chunks":
        return cls(np.full(source.offsets[-1], -1), np.full(target.offsets[-1], -1))

    def merged(self, source: Tokens, target: Tokens, firsts: Ints, ends: Mask) -> "Chunks":
        """Chunk `c` of a line takes in the next one unless `ends[firsts[line] + c]`."""
        before = offsets_of(ends)

        def renumber(numbers: Ints, first: Ints) -> Ints:
            return np.where(numbers < 0, -1, before[first + numbers] - before[first])

        return Chunks(renumber(self.source, firsts[source.lines]), renumber(self.target, firsts[target.lines]))

    def without_empty(self, source: Tokens, target: Tokens) -> "Chunks":
        """For chunks in source order: one without target words joins the next or, at the end, the one before."""
        filled = (source.offsets[target.lines] + self.target)[self.target >= 0]
        ends, last = np.zeros(len(self.source), bool), (np.diff(target.lines, append=-1) != 0)[self.target >= 0]
        ends[filled] = True
        if ends.sum() == (self.source[source.offsets[1:][source.counts > 0] - 1] + 1).sum():
            return self
        ends[filled[last]] = False
        return self.merged(source, target, source.offsets, ends)

    def to_column(self, source: Tokens, target: Tokens) -> Column:
        most = (len(self.source) + len(self.target)) * (len(str(MAX_NUMBER)) + 1)
        return Column.written(len(source.counts), most, _format, self, source.offsets, target.offsets)


def parse_chunks(written: Tokens, source: Tokens, target: Tokens) -> tuple[Chunks, Mask]:
    """The chunks, and for each line whether they tile its source in order and partition its target."""
    chunks, valid = Chunks.none(source, target), np.zeros(len(written.counts), bool)
    _parse(written, source.offsets, target.offsets, chunks, valid)
    return chunks, valid


@kernel
def _parse(written: Tokens, source_offsets: Ints, target_offsets: Ints, chunks: Chunks, valid: Mask) -> None:
    for line in range(len(valid)):
        source = chunks.source[source_offsets[line] : source_offsets[line + 1]]
        target = chunks.target[target_offsets[line] : target_offsets[line + 1]]
        readable, first = True, written.offsets[line]
        for chunk in range(written.offsets[line + 1] - first):
            start, end = written.text.starts[first + chunk], written.text.ends[first + chunk]
            colon = _read_list(written.text.data, start, end, source, chunk)
            readable &= 0 <= colon < end and written.text.data[colon] == _COLON
            readable = readable and _read_list(written.text.data, colon + 1, end, target, chunk) == end
        valid[line] = readable and _covers(source, target)


@helper
def _read_list(data: Bytes, at: int, end: int, chunk_of: Ints, chunk: int) -> int:
    """Give the listed positions to `chunk`. Returns where the list ends, or -1 if it is bad or a position is taken."""
    while True:
        first, at = read_number(data, at, end)
        last = first
        if at < end and data[at] == _DASH:
            last, at = read_number(data, at + 1, end)
        if not 0 <= first <= last < len(chunk_of):
            return -1
        for position in range(first, last + 1):
            if chunk_of[position] >= 0:
                return -1
            chunk_of[position] = chunk
        if at == end or data[at] != _COMMA:
            return at
        at += 1


@helper
def _covers(source: Ints, target: Ints) -> bool:
    covers, previous = True, 0
    for chunk in source:
        covers &= chunk >= previous
        previous = chunk
    for chunk in target:
        covers &= chunk >= 0
    return covers


@kernel
def _format(chunks: Chunks, source_offsets: Ints, target_offsets: Ints, out: Bytes, offsets: Ints) -> None:
    at = 0
    for line in range(len(offsets) - 1):
        source = chunks.source[source_offsets[line] : source_offsets[line + 1]]
        target = chunks.target[target_offsets[line] : target_offsets[line + 1]]
        for chunk in range(source[-1] + 1 if len(source) else 0):
            if chunk:
                at = put_byte(out, at, SPACE)
            at = put_byte(out, _put_list(out, at, source, chunk), _COLON)
            at = _put_list(out, at, target, chunk)
        offsets[line + 1] = at


@helper
def _put_list(out: Bytes, at: int, chunk_of: Ints, chunk: int) -> int:
    start = at
    for position in range(len(chunk_of)):
        if chunk_of[position] != chunk:
            continue
        if position == 0 or chunk_of[position - 1] != chunk:
            at = put_number(out, put_byte(out, at, _COMMA) if at > start else at, position)
        elif position + 1 == len(chunk_of) or chunk_of[position + 1] != chunk:
            at = put_number(out, put_byte(out, at, _DASH), position)
    return at
