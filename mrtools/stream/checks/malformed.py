"""Which lines are malformed, and what to tell the user about one."""

import re
from enum import IntEnum

import numpy as np

from mrtools.runtime.notices import counted
from mrtools.stream.block import Block
from mrtools.stream.checks.advice import Head
from mrtools.stream.checks.foreign import explain_file
from mrtools.stream.column import Ints, Mask
from mrtools.stream.digits import MAX_NUMBER
from mrtools.stream.files import Batch
from mrtools.stream.links import parse_links
from mrtools.stream.tokens import split_tokens

GOLD_STAGE = "gold"  # of the file whose links mr-aer --one-based counts from 1
SCORE = re.compile(rb" *-?[01](\.\d+)? *")


class Problem(IntEnum):
    ENCODING = 1
    NO_TAB = 2
    LINKS = 3
    NO_LINKS = 4
    CHUNKS = 5
    UNORDERED = 6
    NO_REF = 7
    SCORE = 8


def find_problems(block: Block, data: bytes) -> Ints:
    """For each line, its first Problem, or 0. A line tagged `mr:skip` has none: it is only copied."""
    rules, width = block.rules, block.lines.width
    tests = {
        Problem.ENCODING: _undecodable(data, len(block)),
        Problem.NO_TAB: (width == 1) & (block.source.counts > 0) & (rules.bare is None),
        Problem.LINKS: block.bad_links,
        Problem.NO_LINKS: block.workable & (width == 2) & (rules.needs in ("links", "chunks")),
        Problem.CHUNKS: block.workable & block.bad_chunks,
    }
    if rules.bare == "sentence" and b" ||| " in data:
        tests[Problem.NO_TAB] = (width == 1) & np.array(
            [b" ||| " in text for text in block.lines.source.to_list()], bool
        )
    if rules.needs == "order" and block.chunks:
        lines, falls = block.target.lines, np.diff(block.chunks.target) < 0
        unordered = np.bincount(lines[1:][falls & (np.diff(lines) == 0)], minlength=len(block)) > 0
        tests[Problem.UNORDERED] = block.workable & unordered
    if rules.needs == "ref":
        tests[Problem.NO_REF] = block.workable & ~block.lines.tag("ref")[1]
        tests[Problem.SCORE] = _no_number(block, "bertscore") | _no_number(block, "fluency")
    return np.select(list(tests.values()), list(tests)) * ~block.skipped


def _no_number(block: Block, tag: str) -> Mask:
    scores, scored = block.lines.tag(tag)
    return scored & np.array([not SCORE.fullmatch(text) for text in scores.to_list()], bool)


def explain(block: Block, row: int, problem: int, batch: Batch, head: Head) -> str:
    """The whole message. `head` is the start of the line's file."""
    number = int(block.numbers[row])
    line = batch.data.split(b"\n", row + 1)[row]
    foreign = problem in (Problem.NO_TAB, Problem.LINKS) or (problem == Problem.ENCODING and head.utf16)
    if foreign and block.rules.from_file and (message := explain_file(head, batch, number, line, block.rules)):
        return message
    return f"{block.name}:{number}: {_explain_line(block, row, problem, line, head)}"


def _explain_line(block: Block, row: int, problem: int, line: bytes, head: Head) -> str:
    match problem:
        case Problem.ENCODING:
            return _encoding_problem(line) if block.rules.from_file else "the text has a NUL or a lone surrogate"
        case Problem.NO_TAB if b"|||" in line:
            return f"no tab, but fast_align's '|||'; convert it with: {head.command('fast-align')}"
        case Problem.NO_TAB:
            return "no tab between source and target; join two files with: paste src tgt"
        case Problem.LINKS:
            return _explain_links(block, row, line, head)
        case Problem.NO_LINKS:
            return "no column 3 with links; run mr-align first, or paste links there"
        case Problem.UNORDERED:
            return "the chunks are not in source order; run mr-reorder first"
        case Problem.NO_REF:
            return "no mr:ref to score against; run mr-reorder or mr-refine first"
        case Problem.SCORE:
            return f"mr:{'bertscore' if _no_number(block, 'bertscore')[row] else 'fluency'} is not a number like 0.9123"
    written, present = block.lines.tag("chunks")
    if not present[row]:
        return "no mr:chunks tag; run mr-chunk first"
    return (
        f"mr:chunks {_quote(written.at(row))} does not divide {block.source.counts[row]} source and "
        f"{block.target.counts[row]} target tokens into chunks; if the text was edited, run mr-chunk again"
    )


def _undecodable(data: bytes, line_count: int) -> Mask:
    if not _encoding_problem(data):
        return np.zeros(line_count, bool)
    return np.array([bool(_encoding_problem(line)) for line in data.split(b"\n")[:-1]])


def _encoding_problem(data: bytes) -> str:
    if b"\0" in data:
        return r"a NUL byte: UTF-16 (convert with iconv), a zip or tar archive (unpack it), or stray (tr -d '\0')"
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return f"not UTF-8 (byte {error.start + 1} is 0x{data[error.start]:02x}); convert with iconv -f ... -t UTF-8"
    return ""


def _explain_links(block: Block, row: int, line: bytes, head: Head) -> str:
    written = split_tokens(block.lines.links.take(slice(row, row + 1)))
    source, target, _ = parse_links(written)
    bare, base = block.lines.width[row] == 1, block.rules.base
    if (source < 0).any():
        text = _quote(written.text.at(int(source.argmin())))
        if bare and b"|||" in line:
            return _explain_line(block, row, Problem.NO_TAB, line, head)
        if bare:
            return f"{text} is not a link like 0-1"
        if b"\r" in line.rstrip(b"\r").replace(b"\r\t", b"\t"):
            return f"column 3 holds {text}, not links; if CR ends this file's lines, convert with: tr '\\r' '\\n'"
        return (
            f"column 3 holds {text}, which is not a link like 0-1; either a sentence has a tab in it, "
            "or this is a column of your own, which goes after the links (paste src tgt /dev/null ids); "
            f"to leave it out, use cut -f1,2 or: {head.command('tsv', '--fields', '1,2')}"
        )
    n, m = (MAX_NUMBER - 1,) * 2 if bare else (block.source.counts[row], block.target.counts[row])
    if base and (zero := np.minimum(source, target) < base).any():
        link = written.text.at(int(zero.argmax())).decode()[:40]
        return f"link {link}, but these links were said to count from 1; leave out --one-based"
    source, target = source - base, target - base
    first = int(((source >= n) | (target >= m)).argmax())
    link = written.text.at(first).decode()[:40]
    if bare:
        return f"link {link} is past the end of any sentence"
    side, length = ("source", n) if source[first] >= n else ("target", m)
    causes, from_one = [], "count from 1" + " (then use --one-based)" * (block.rules.stage == GOLD_STAGE and not base)
    if min(source.min(), target.min()) > 0 and source.max() <= n and target.max() <= m:
        causes.append(from_one)
    if source.max() < m and target.max() < n:
        causes.append("have source and target swapped")
    likely = " or ".join(causes) or f"be for other tokens (subwords?), {from_one} or have the sides swapped"
    return f"link {link}, but the {side} has {counted(length, 'token')}; the links may {likely}"


def _quote(text: bytes) -> str:
    """Short, and with control characters escaped so that the terminal shows them instead of obeying them."""
    decoded = text.decode()
    return repr(decoded if len(decoded) <= 40 else decoded[:40] + "...")
