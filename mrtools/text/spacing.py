"""The spacing tags, which remember how a side was written before we split it.

A tag is the text with `w` for each token, `_` for a space and `z` for U+200B: `Hi, you` is `ww_w`.
"""

from collections.abc import Sequence

import numpy as np

from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, Mask, as_array, choose, put_byte, put_bytes, starts_with
from mrtools.stream.lines import Lines, shield_edges
from mrtools.stream.tokens import Tokens, split_tokens
from mrtools.text.characters import CLASSES, COMMA, LETTER, OPENER, TERMINAL, WIDE, class_at, class_before

FIELDS = "source", "target", "ref"

_WORD, _SPACE, _ZERO_WIDTH = b"w_z"
_ZERO_WIDTH_BYTES = as_array("\u200b".encode())
_NONE, _USUAL = -1, -2  # in place of a gap's number: no gap, or one space


def describe(raw: Column, tokens: Tokens) -> Column:
    """The tags for `tokens`, which are `raw` without its spaces."""
    data, offsets = np.empty(raw.sizes.sum(), np.uint8), np.zeros_like(tokens.offsets)
    _describe(raw, tokens, data, offsets)
    return Column.packed(data[: offsets[-1]], offsets)


def read_spacing(lines: Lines, field: str, tokens: Tokens) -> tuple[Column, Mask]:
    """A field's tags, and the lines where they fit. After an edit by another tool, one may not."""
    spacing, fits = lines.tag(f"{field}-spacing")
    _check(spacing, tokens.counts, fits)
    return spacing.only(fits), fits


def as_written(lines: Lines, field: str) -> tuple[Column, Mask]:
    """One of FIELDS with the spacing that it had, and the lines where a tag gave that."""
    text = lines.field(field)
    if not lines.tag(f"{field}-spacing")[1].any():
        return text, np.zeros(len(lines), bool)
    tokens = split_tokens(text)
    spacing, fits = read_spacing(lines, field, tokens)
    return choose(fits, shield_edges(_spaced(tokens, spacing)), text), fits


def restore(lines: Lines, fields: Sequence[str] = FIELDS, only: Mask | bool = True) -> Lines:
    """With `fields` as people wrote them. Only for reading the text: links and other tags are not made to fit."""
    for field in fields:
        text, rows = as_written(lines, field)
        if (rows := rows & only).any():
            lines = lines.with_field(field, text, rows).without_tag(f"{field}-spacing", rows)
    return lines


def with_target_spacing(lines: Lines, before: Lines, origins: Ints, rows: Mask) -> Lines:
    """Tag `rows`, whose target was that of `before`. `origins` has each token's old position, or -1 if it is new."""
    if not (rows & before.tag("target-spacing")[1]).any():
        return lines
    old, new = split_tokens(before.target.only(rows)), split_tokens(lines.target.only(rows))
    spacing, fits = read_spacing(before, "target", old)
    return lines.with_tag("target-spacing", _moved(spacing, old, new, origins), rows & fits)


def rejoin(text: str, old_words: Sequence[str], words: Sequence[str], origins: Sequence[int]) -> str:
    """`words` with the spacing that they had as `old_words` in `text`; `origins` is as above."""
    old, new = (split_tokens(Column.of([" ".join(own).encode()])) for own in (old_words, words))
    spacing = _moved(describe(Column.of([text.encode()]), old), old, new, np.array(origins, np.int64))
    return _spaced(new, spacing).at(0).decode()


def _spaced(tokens: Tokens, spacing: Column) -> Column:
    data = np.empty(tokens.text.sizes.sum() + len(_ZERO_WIDTH_BYTES) * spacing.sizes.sum(), np.uint8)
    offsets = np.zeros_like(tokens.offsets)
    _apply(tokens, spacing, data, offsets)
    return Column.packed(data[: offsets[-1]], offsets)


def _moved(spacing: Column, old: Tokens, new: Tokens, origins: Ints) -> Column:
    data = np.empty(2 * (spacing.sizes.sum() + len(origins)), np.uint8)
    offsets, words = np.zeros_like(new.offsets), np.empty(old.counts.max() + 2, np.int64)
    _rearrange(old, new, origins, spacing, CLASSES, words, data, offsets)
    return Column.packed(data[: offsets[-1]], offsets)


@kernel
def _describe(raw: Column, tokens: Tokens, out: Bytes, offsets: Ints) -> None:
    data, starts, ends = tokens.text
    size = 0
    for line in range(len(raw.starts)):
        at, end, token = raw.starts[line], raw.ends[line], tokens.offsets[line]
        while at < end:
            if raw.data[at] == SPACE:
                at, size = at + 1, put_byte(out, size, _SPACE)
            elif token < tokens.offsets[line + 1] and starts_with(raw.data, at, end, data[starts[token] : ends[token]]):
                at, size, token = at + ends[token] - starts[token], put_byte(out, size, _WORD), token + 1
            else:
                at, size = at + len(_ZERO_WIDTH_BYTES), put_byte(out, size, _ZERO_WIDTH)
        offsets[line + 1] = size


@kernel
def _check(spacing: Column, counts: Ints, fits: Mask) -> None:
    for line in range(len(fits)):
        words = 0
        for mark in spacing.data[spacing.starts[line] : spacing.ends[line]]:
            words += mark == _WORD
            fits[line] &= (mark == _WORD) | (mark == _SPACE) | (mark == _ZERO_WIDTH)
        fits[line] &= words == counts[line]


@kernel
def _apply(tokens: Tokens, spacing: Column, out: Bytes, offsets: Ints) -> None:
    data, starts, ends = tokens.text
    at = 0
    for line in range(len(spacing.starts)):
        token = tokens.offsets[line]
        for mark in spacing.data[spacing.starts[line] : spacing.ends[line]]:
            if mark == _WORD:
                at, token = put_bytes(out, at, data, starts[token], ends[token]), token + 1
            elif mark == _SPACE:
                at = put_byte(out, at, SPACE)
            else:
                at = put_bytes(out, at, _ZERO_WIDTH_BYTES, 0, len(_ZERO_WIDTH_BYTES))
        offsets[line + 1] = at


@kernel
def _rearrange(
    old: Tokens, new: Tokens, origins: Ints, spacing: Column, classes: Bytes, words: Ints, out: Bytes, offsets: Ints
) -> None:
    """Gap `g` of the old text lies before its token `g`, between `words[g]` and `words[g + 1]` in the tag."""
    data, starts, ends = new.text
    at = 0
    for line in range(len(spacing.starts)):
        count, words[0] = 0, spacing.starts[line] - 1
        for place in range(spacing.starts[line], spacing.ends[line]):
            if spacing.data[place] == _WORD:
                count += 1
                words[count] = place
        words[count + 1] = spacing.ends[line]
        for token in range(new.offsets[line], new.offsets[line + 1] * (count > 0)):
            if token > new.offsets[line]:
                left, right = origins[token - 1], origins[token]
                after = left + 1 if 0 <= left < count - 1 else _NONE
                before = right if right > 0 else _NONE
                one, other = class_before(data, ends[token - 1], classes), class_at(data, starts[token], classes)
                gap = after
                if not after == before != _NONE:
                    followed = class_at(old.text.data, old.text.starts[old.offsets[line] + max(after, 0)], classes)
                    gap = _choose_gap(one, other, followed, after, before, words)
                if gap >= 0:
                    at = put_bytes(out, at, spacing.data, words[gap] + 1, words[gap + 1])
                elif gap == _USUAL:
                    at = put_byte(out, at, _SPACE)
            at = put_byte(out, at, _WORD)
        offsets[line + 1] = at


@helper
def _choose_gap(left: int, right: int, followed: int, after: int, before: int, words: Ints) -> int:
    """Between new neighbours of these classes: the gap `after` the one, that `before` the other, a space or none.

    `followed` is the class of what used to follow the left one.
    """
    closed_after, closed_before = (
        after >= 0 and words[after] + 1 == words[after + 1],
        before >= 0 and words[before] + 1 == words[before + 1],
    )
    # Punctuation stays attached on the side where it was, but the `%` of `5%.` opens no word as the `$` of `$5` does.
    opens = left & OPENER or (followed & LETTER and (after <= 1 or words[after - 1] + 1 < words[after]))
    if (closed_before and not right & LETTER) or (closed_after and not left & LETTER and opens):
        return _NONE
    if (before < 0 and right & (TERMINAL | COMMA)) or (after < 0 and left & OPENER):
        return _NONE
    if not (left | right) & WIDE:
        return _USUAL
    # In a script without spaces the gap closes if it can, but a Latin word there keeps its own.
    if left & right & WIDE and (closed_after or closed_before):
        return _NONE
    return after if after >= 0 and (before < 0 or not left & WIDE) else before
