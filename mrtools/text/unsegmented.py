"""Telling raw Japanese, Chinese, Thai and the like from text in those scripts that has been split into words."""

from collections.abc import Sequence

import numpy as np
import regex

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import SPACE, Bytes, Column, Mask
from mrtools.stream.tokens import split_line
from mrtools.text.characters import CLASSES, UNSPACED, UNSPACED_LETTERS, read_character
from mrtools.text.subwords import subword_marker
from mrtools.text.words import break_words

MOSTLY, PARTLY = 0.5, 0.05  # values of `unsegmented_fraction`
WORD_GAP = regex.compile(f"(?<=[{UNSPACED_LETTERS}]) (?=[{UNSPACED_LETTERS}])")
_RUN = regex.compile(f"[{UNSPACED_LETTERS}]+")
_ATTACHED_PUNCTUATION = regex.compile(f"[{UNSPACED_LETTERS}][。、，？！｡។။།\u200b]")
_ATTACHED_BRACKET = regex.compile(f"[{UNSPACED_LETTERS}][）」』》]")
_LONE_PUNCTUATION = regex.compile(r"(?<![^ ])[.,?!。、，（）()](?![^ ])")
# ICU cuts a word that it does not know into single characters, and a loanword into any lengths.
_KNOWN_WORD = regex.compile(r"[がはをにの]|[^\p{Katakana}ー]{2,}")
_ENOUGH = 2000  # characters of a line to judge it by


def unsegmented_fraction(sample: Sequence[str]) -> float:
    """The share of the sample's words that only a segmenter would find: near 1 in raw Japanese, near 0 once split."""
    counts = [len(split_line(sentence)) for sentence in sample]
    hidden = 0
    for sentence, tokens in zip(sample, counts, strict=True):
        runs, least = _long_runs(sentence, tokens)
        if runs and (found := len(break_words("\n".join(runs))) - (2 * len(runs) - 1)) >= least:
            hidden += found
    return hidden / max(hidden + sum(counts), 1)


def is_unsegmented(line: str) -> bool:
    """Whether one line is plainly raw. A short heading that could be a single word is not."""
    line = line[:_ENOUGH]
    runs, _ = _long_runs(line, len(split_line(line)))
    if not runs or _ATTACHED_PUNCTUATION.search(line):
        return bool(runs)
    if 2 * sum(map(len, runs)) <= len(line) or _LONE_PUNCTUATION.search(line):
        return False
    words = [word for word in break_words("\n".join(runs)) if word != "\n"]
    known = sum(bool(_KNOWN_WORD.fullmatch(word)) for word in words)
    return bool(_ATTACHED_BRACKET.search(line)) or (len(words) >= len(runs) + 2 and known >= max(2, len(words) / 3))


def unsegmented_rows(column: Column, rows: Mask) -> Mask:
    """`is_unsegmented` for each of `rows`."""
    found = suspect_rows(column, rows)
    found[found] = [is_unsegmented(column.at(row).decode()) for row in np.flatnonzero(found).tolist()]
    return found


def suspect_rows(column: Column, rows: Mask) -> Mask:
    """A quick test, which every unsegmented line passes and few others."""
    suspects = rows.copy()
    _find_suspects(column, CLASSES, suspects)
    return suspects


def _long_runs(sentence: str, tokens: int) -> tuple[list[str], float]:
    """Its runs of unspaced letters, if they could hide as many words as a raw sentence does; and that number."""
    runs = _RUN.findall(sentence)
    least = max(tokens / 2, 3 * len(WORD_GAP.findall(sentence))) if runs else 1
    return ([] if sum(map(len, runs)) - len(runs) < least or subword_marker([sentence]) else runs), least


@kernel
def _find_suspects(column: Column, classes: Bytes, suspects: Mask) -> None:
    for row in range(len(suspects)):
        at, end = column.starts[row], column.ends[row] if suspects[row] else 0
        letters, gaps, last = 0, 0, -2
        while at < end:
            if column.data[at] < 0xE0:  # no such letter is shorter than three bytes
                at += 1
                continue
            code, after = read_character(column.data, at)
            if classes[code] & UNSPACED:
                letters, gaps, last = letters + 1, gaps + (at == last + 1 and column.data[last] == SPACE), after
            at = after
        suspects[row] = letters >= 4 * gaps + 2
