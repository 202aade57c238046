"""Characters of checked UTF-8, for compiled code."""

from mrtools.kernels import helper
from mrtools.stream.column import Bytes


@helper
def read_character(data: Bytes, at: int) -> tuple[int, int]:
    """The code point at `at`, and the position after it."""
    lead = int(data[at])
    if lead < 0x80:
        return lead, at + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & 0x7F >> size
    for i in range(at + 1, at + size):
        code = code << 6 | data[i] & 0x3F
    return code, at + size


@helper
def previous_character(data: Bytes, at: int) -> int:
    """Where the character before `at` starts."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at
