"""What must not count as a difference between a translation and its reference: subwords and Unicode's forms."""

import unicodedata
from collections.abc import Sequence

import regex

from mrtools.text.subwords import join_subwords, subword_marker

_MARK = r"[\p{Terminal_Punctuation}--[?!:;]]"  # French puts a space before those four
_DETACHED, _ATTACHED = (regex.compile(rf"(?V1){before}{_MARK}(?![^ \n])") for before in (" ", rf"[^\s{_MARK}]"))


def plain(texts: Sequence[str]) -> tuple[list[str], set[str]]:
    """Whole words in NFC, and the names of the steps that changed anything."""
    marker = subword_marker(texts)
    joined = [join_subwords(text, marker) for text in texts]
    composed = [unicodedata.normalize("NFC", text) for text in joined]
    return composed, {step for step, taken in (("join-subwords", marker), ("nfc", composed != joined)) if taken}


def is_tokenised(texts: Sequence[str]) -> bool | None:
    """Whether full stops and commas mostly stand apart. None if there are none."""
    text = "\n".join(texts)
    detached, attached = len(_DETACHED.findall(text)), len(_ATTACHED.findall(text))
    return None if detached == attached else detached > attached
