"""The one decision on how a side's text is prepared (docs/text.md). Saved aligners and models store it."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import regex

from mrtools.runtime.notices import notify_once
from mrtools.stream.block import Block
from mrtools.stream.column import Mask
from mrtools.stream.lines import Lines
from mrtools.stream.tokens import split_line
from mrtools.text.detokenize import detokenize
from mrtools.text.respace import SIDES, Respacer, restore_sides, split_sides
from mrtools.text.subwords import subword_marker
from mrtools.text.unsegmented import MOSTLY, PARTLY, WORD_GAP, is_unsegmented, unsegmented_fraction, unsegmented_rows
from mrtools.text.words import tokenize


class Form(StrEnum):
    """What a side's words are. In the first two, a line that is plainly unsegmented is split all the same."""

    RAW = "raw"  # what people write between spaces
    TOKENS = "tokens"  # the user's own, as they come
    SPLIT = "split"  # those of `tokenize`
    UNTOUCHED = "untouched"  # as they come, in every line


Forms = tuple[Form, Form]  # source, target

_MARK = r"[\p{Terminal_Punctuation}--[?!:;？！：；]]"  # French puts a space before the first four
_APART = regex.compile(rf"(?V1)(?<= ){_MARK}(?![^ \n])")
_ATTACHED = regex.compile(rf"(?V1)\w\w{_MARK}(?![^ \n])|\w[。、，]")
# In these scripts a space separates clauses.
_CLAUSE_LETTER = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CLAUSE_SPACE = regex.compile(rf"(?<={_CLAUSE_LETTER}) +(?=[^ \n])|(?<=[^ \n]) +(?={_CLAUSE_LETTER})")


def choose_form(sample: Sequence[str], split_by_us: bool, keep_tokens: bool) -> Form:
    """From a side's text as it was written. The aligner must `keep_tokens` if it can, since its links index them."""
    unsegmented = unsegmented_fraction(sample)
    if keep_tokens:
        return Form.SPLIT if split_by_us or unsegmented >= MOSTLY else Form.TOKENS
    if unsegmented >= PARTLY:  # the raw and the tokenised half of a mix must agree
        return Form.SPLIT
    if apparent_form(sample) is not Form.TOKENS:
        return Form.RAW
    return Form.SPLIT if split_by_us or _is_our_split(sample) else Form.TOKENS


def is_tokenised(sample: Sequence[str]) -> bool | None:
    """Whether full stops and commas mostly stand apart. None if there are none."""
    apart, attached = (len(marks.findall("\n".join(sample))) for marks in (_APART, _ATTACHED))
    return None if apart == attached else apart > attached


def apparent_form(sample: Sequence[str]) -> Form | None:
    """RAW or TOKENS, by punctuation, segmentation and subwords; None if the text does not show."""
    apart = attached = 0
    for line in sample:
        if is_unsegmented(line):
            attached += 2
        else:
            apart += len(_APART.findall(line)) + len(WORD_GAP.findall(line)) // 2 + 2 * bool(subword_marker([line]))
            attached += len(_ATTACHED.findall(line))
    if 5 * max(apart, attached) < len(sample) or apart == attached:
        return None
    return Form.TOKENS if apart > attached else Form.RAW


def _is_our_split(sample: Sequence[str]) -> bool:
    """For text that has lost its tags. Other tokenisers differ from ours in several lines of a hundred."""
    text = "\n".join(line.rpartition(" ")[0] or line for line in sample)  # the sample may be cut inside a word
    stable, returns = (
        np.mean([old == new for old, new in zip(text.split("\n"), again.split("\n"), strict=True)])
        for again in (tokenize(text), tokenize(detokenize(text)))
    )
    return bool(stable >= 0.995 and returns >= 0.9) and not subword_marker(sample)


def prepare(block: Block, forms: Forms, tokenizer: Respacer = tokenize) -> Block:
    """With each side in the words of its form. Links and chunks follow them, and a tag remembers the spacing."""
    block = _renew(block, restore_sides(block, *(np.full(len(block), form is Form.RAW) for form in forms)))
    source, target = (rows_to_split(block, side, form) for side, form in zip(SIDES, forms, strict=True))
    return _renew(block, split_sides(block, (source, target), tokenizer))


def rows_to_split(block: Block, side: str, form: Form) -> Mask:
    if form in (Form.SPLIT, Form.UNTOUCHED):
        return ~block.skipped & (form is Form.SPLIT)
    rows = unsegmented_rows(block.lines.field(side), ~block.skipped)
    if rows.any():
        notify_once(f"some lines of the {side} have no spaces between words; segmenting those")
    return rows


def _renew(block: Block, lines: Lines) -> Block:
    return block if lines is block.lines else block.with_lines(lines)


def announce(forms: Forms) -> None:
    if sides := [side for side, form in zip(SIDES, forms, strict=True) if form is Form.SPLIT]:
        notify_once(f"segmenting the {' and '.join(sides)} into words, as mr-tokenize does")


def words_of(text: str) -> list[str]:
    """A line's words where no corpus has decided: those between spaces, or ours if it is plainly unsegmented."""
    return split_line(tokenize(text) if is_unsegmented(text) else text)


def keep_clause_spaces(text: str) -> str:
    """A model cannot learn a space that splitting hides among the others, so it becomes a no-break one: a token."""
    if not _CLAUSE_SPACE.search(text):
        return text
    return "\n".join(_CLAUSE_SPACE.sub("\xa0", line) if is_unsegmented(line) else line for line in text.split("\n"))


def write_out(words: Sequence[str], form: Form) -> str:
    """A model's words as people write them or, if it learnt from the user's own tokens, as those."""
    if form is not Form.SPLIT:
        return " ".join(words)
    return regex.sub(rf"(?<={_CLAUSE_LETTER})\xa0|\xa0(?={_CLAUSE_LETTER})", " ", detokenize(" ".join(words)))
