"""What a translation copies from its source: names, numbers, identifiers."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

# Each script apart, since Korean writes its endings onto a Latin name.
_TERM = regex.compile(r"[\p{Latin}\d_]{3,}|[\p{Cyrillic}\p{Greek}]{3,}|\d+")


def terms(words: Sequence[str]) -> Counter[str]:
    return Counter(_TERM.findall(" ".join(words)))


def copied_spans(word: str, unused: Counter[str]) -> Iterator[tuple[int, int]]:
    """In bytes. Each copy uses up one of the source's `terms`, so a name that is doubled is a copy only once.

    Digits always count as copied: no edit of a number mends anything.
    """
    for match in _TERM.finditer(word):
        if unused[match[0]] > 0 or match[0].isdecimal():
            unused[match[0]] -= 1
            start = len(word[: match.start()].encode())
            yield start, start + len(match[0].encode())
