"""Whether a candidate repeats itself where its reference does not. BERTScore rewards that, so it needs its own test."""

from collections import Counter
from itertools import pairwise

from mrtools.text.words import tokenize

_LONG_WORD = 5  # bytes: two Hangul or Han characters, or five Latin letters. Shorter words recur in any sentence.


def stutters(candidates: list[str], references: list[str]) -> list[bool]:
    """A word twice in a row, or a long word or a pair of words again, more often than in the reference."""
    texts = tokenize("\n".join(candidates + references)).casefold().split("\n")
    pairs = zip(texts[: len(candidates)], texts[len(candidates) :], strict=False)
    return [bool(own := _repeats(candidate)) and bool(own - _repeats(reference)) for candidate, reference in pairs]


def _repeats(text: str) -> Counter[object]:
    words = text.split(" ")
    neighbours = list(pairwise(words))
    seen = Counter[object]([*neighbours, *(word for word in words if len(word.encode()) >= _LONG_WORD)])
    return Counter({item: count - 1 for item, count in seen.items() if count > 1}) + Counter(
        (word,) for word, following in neighbours if word == following
    )
