"""A block of parsed lines, and what becomes of lines that are malformed or leave a stage nothing to do."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mrtools.stream.chunks import Chunks, parse_chunks
from mrtools.stream.column import Column, Ints, Mask, Rows, choose
from mrtools.stream.digits import MAX_NUMBER
from mrtools.stream.lines import Lines
from mrtools.stream.links import Links, parse_links
from mrtools.stream.tokens import Tokens, split_tokens

MAX_TOKENS = 1000
MAX_BYTES = 100_000  # of a side; subword models take seconds and gigabytes over one huge token


def past_limits(side: Column, tokens: Ints) -> Mask:
    return (tokens > MAX_TOKENS) | (side.sizes > MAX_BYTES)


@dataclass(frozen=True)
class Rules:
    """What a stage asks of its input."""

    stage: str = "read"
    on_error: Literal["stop", "pass", "drop"] = "stop"
    # What a line without a tab holds, if it is allowed. A sentence is text without fast_align's " ||| ".
    bare: Literal["text", "sentence", "links"] | None = None
    needs: Literal["links", "chunks", "order", "ref"] | None = None  # order: any chunks are in source order
    base: int = 0  # the number of the first token in links
    shows_chunks: bool = False  # read them on the lines that have them
    from_file: bool = True  # False for Python's pairs, which have no file format to get wrong and no options to advise

    def without_dropping(self) -> "Rules":
        """For a reader that counts lines, or keeps two files in step."""
        return replace(self, on_error="pass") if self.on_error == "drop" else self


@dataclass(frozen=True)
class Block:
    """Columns 1-3 and the chunks, parsed. On a line tagged `mr:skip`, links and chunks are not read."""

    name: str
    numbers: Ints
    lines: Lines
    rules: Rules
    source: Tokens
    target: Tokens
    links: Links  # the sure ones
    possible: Links  # gold files' `s?t` and `spt`
    chunks: Chunks | None  # read only if the rules ask for them
    skipped: Mask
    bad_links: Mask
    bad_chunks: Mask
    dropped: int = 0  # malformed lines left out of this block
    passed: int = 0  # malformed lines tagged and kept

    @classmethod
    def parse(cls, name: str, numbers: Ints, lines: Lines, rules: Rules) -> "Block":
        skipped = lines.tag("skip")[1]
        source, target = split_tokens(lines.source), split_tokens(lines.target)
        written = split_tokens(lines.links.only(~skipped))
        s, t, sure = parse_links(written)
        s, t, line = s - rules.base, t - rules.base, written.lines
        n, m = (
            np.where(lines.width > 1, side.counts.clip(max=MAX_NUMBER - 1), MAX_NUMBER - 1) for side in (source, target)
        )
        fits = (s >= 0) & (t >= 0) & (s < n[line]) & (t < m[line])
        links, possible = (
            Links.collect(line[kind], s[kind], t[kind], len(lines)) for kind in (fits & sure, fits & ~sure)
        )
        bad_links = np.bincount(line[~fits], minlength=len(lines)) > 0
        chunks, valid = None, np.ones(len(lines), bool)
        if rules.needs in ("chunks", "order") or rules.shows_chunks:
            listed, present = lines.tag("chunks")
            chunks, valid = parse_chunks(split_tokens(listed.only(~skipped)), source, target)
            valid |= ~present & (rules.needs != "chunks")
        return cls(name, numbers, lines, rules, source, target, links, possible, chunks, skipped, bad_links, ~valid)

    def __len__(self) -> int:
        return len(self.lines)

    def with_lines(self, lines: Lines, rows: Rows = slice(None)) -> "Block":
        """Some rows of a changed form of the same lines, parsed anew."""
        parsed = Block.parse(self.name, self.numbers[rows], lines.take(rows), self.rules)
        return replace(parsed, dropped=self.dropped, passed=self.passed)

    @property
    def malformed(self) -> Mask:
        """Passed on by `--on-error pass`, here or earlier."""
        if not self.skipped.any():
            return self.skipped
        return np.array([reason.endswith(b":malformed") for reason in self.lines.tag("skip")[0].to_list()], bool)

    @property
    def empty(self) -> Mask:
        return ~self.skipped & (np.minimum(self.source.counts, self.target.counts) == 0)

    @property
    def too_long(self) -> Mask:
        past = past_limits(self.lines.source, self.source.counts) | past_limits(self.lines.target, self.target.counts)
        return ~self.skipped & ~self.empty & past

    @property
    def workable(self) -> Mask:
        return ~(self.skipped | self.empty | self.too_long)

    def tagged_lines(self) -> Lines:
        """The lines, with `mr:skip` on those that a stage cannot work on."""
        lines = self.lines.with_tag("skip", f"{self.rules.stage}:empty".encode(), self.empty)
        return lines.with_tag("skip", f"{self.rules.stage}:too-long".encode(), self.too_long)

    def links_or_copy(self, links: Links) -> Column:
        """Column 3 with new links on the workable lines, and as it was on the others."""
        return choose(self.workable, links.to_column(), self.lines.links)
