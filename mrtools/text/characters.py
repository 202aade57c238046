"""Characters of checked UTF-8 and their classes, for regular expressions and for compiled code."""

import numpy as np
import regex

from mrtools.runtime.kernels import helper
from mrtools.stream.column import Bytes

# Scripts written without spaces between words. U+30FC lengthens a kana but belongs to no script.
UNSPACED_LETTERS = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WIDE_CHARACTERS = rf"{UNSPACED_LETTERS}\u3000-\u303f\u30fb\uff01-\uff9f"
# Unicode leaves out the ellipses, the Greek question mark and the Tibetan shad.
TERMINALS = r"\p{Sentence_Terminal}…‥⋯\u037e\u0f0d\u0f0e"

UNSPACED, WIDE, LETTER, TERMINAL, COMMA, OPENER, CLOSER, BLANK = (1 << bit for bit in range(8))
_MEMBERS = {
    UNSPACED: UNSPACED_LETTERS,
    WIDE: WIDE_CHARACTERS,
    LETTER: r"\p{L}\p{M}\p{N}",
    TERMINAL: TERMINALS,
    COMMA: ",、，､﹐﹑،՝߸፣᠂᠈꘍;；؛:：",  # and the other marks that join clauses
    OPENER: r"\p{Ps}¿¡",
    # After final punctuation, any quotation mark closes. So do an emoji and a footnote's number.
    CLOSER: r"\p{Pe}\p{Pf}\p{Quotation_Mark}\p{Emoji_Presentation}❤\ufe0f⁰¹²³⁴-⁹",
    BLANK: r"\p{Zs}\p{Cf}",
}


def _classes() -> Bytes:
    """By code point, a bit for each class."""
    classes = np.zeros(0x110000, np.uint8)
    characters = np.arange(0x20000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for bit, members in _MEMBERS.items():
        for match in regex.finditer(f"[{members}]+", characters):
            classes[match.start() : match.end()] |= bit
    classes[0x20000:0x40000] = UNSPACED | WIDE | LETTER  # these two planes hold only Han characters
    return classes


CLASSES = _classes()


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


@helper
def class_at(data: Bytes, at: int, classes: Bytes) -> int:
    return int(classes[read_character(data, at)[0]])


@helper
def class_before(data: Bytes, at: int, classes: Bytes) -> int:
    return class_at(data, previous_character(data, at), classes)
