"""The `mr:order` tag: where each target token stood before reordering, as ranges like `2-3 0-1`. A new word is `-`."""

import re

import numpy as np

from mrtools.runtime.kernels import kernel
from mrtools.stream.column import SPACE, Bytes, Column, Ints, put_byte
from mrtools.stream.digits import put_number

NEW = -1
_DASH = ord("-")


def format_orders(positions: Ints, offsets: Ints) -> Column:
    """The positions of line `i` are at `offsets[i]:offsets[i + 1]`."""
    return Column.written(len(offsets) - 1, 8 * len(positions), _format, positions, offsets)


def format_order(positions: list[int]) -> str:
    return format_orders(np.array(positions, np.int64), np.array([0, len(positions)])).at(0).decode()


def parse_order(text: str, tokens: int) -> list[int] | None:
    """None unless it is a tag for so many tokens."""
    positions: list[int] = []
    for part in text.split():
        if not (match := re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?|-", part)) or len(positions) > tokens:
            return None
        positions += range(int(match[1]), int(match[2] or match[1]) + 1) if match[1] else [NEW]
    return positions if len(positions) == tokens > 0 else None


def is_in_order(text: str) -> bool:
    """Whether the tag says that no word has moved."""
    positions = list(map(int, re.findall(r"[0-9]{1,4}", text)))
    return bool(positions) and positions == sorted(positions)


@kernel
def _format(positions: Ints, offsets: Ints, out: Bytes, ends: Ints) -> None:
    at = 0
    for line in range(len(offsets) - 1):
        own = positions[offsets[line] : offsets[line + 1]]
        for i in range(len(own)):
            if i == 0 or own[i - 1] == NEW or own[i] != own[i - 1] + 1:
                at = put_byte(out, at, SPACE) if i else at
                at = put_byte(out, at, _DASH) if own[i] == NEW else put_number(out, at, own[i])
            elif i + 1 == len(own) or own[i + 1] != own[i] + 1:
                at = put_number(out, put_byte(out, at, _DASH), own[i])
        ends[line + 1] = at
