"""Whether a candidate repeats itself where its reference does not. BERTScore rewards that, so it has its own test."""

from collections import Counter
from itertools import pairwise

from mrtools.text.words import tokenize

_LONG_WORD = 5  # bytes: two Hangul or Han characters, or five Latin letters
_MORE_REPEATS = 1.25  # shorter words recur in any long sentence, so theirs are only counted


def stutters(candidates: list[str], references: list[str]) -> list[bool]:
    texts = [text.split(" ") for text in tokenize("\n".join(candidates + references)).casefold().split("\n")]
    return [
        _repeated_words(candidate) > _MORE_REPEATS * _repeated_words(reference)
        or bool(_striking_repeats(candidate) - _striking_repeats(reference))
        for candidate, reference in zip(texts[: len(candidates)], texts[len(candidates) :], strict=False)
    ]


def _repeated_words(tokens: list[str]) -> int:
    words = [token for token in tokens if token[:1].isalnum()]
    return len(words) - len(set(words))


def _striking_repeats(words: list[str]) -> Counter[object]:
    """A long word or a pair of words again, and a word twice in a row."""
    neighbours = list(pairwise(words))
    seen = Counter[object]([*neighbours, *(word for word in words if len(word.encode()) >= _LONG_WORD)])
    doubled = Counter[object]((word,) for word, following in neighbours if word == following)
    return Counter({item: count - 1 for item, count in seen.items() if count > 1}) + doubled
