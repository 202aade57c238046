"""Whether a candidate repeats itself where its reference does not. BERTScore rewards that, so it has its own test."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise

from mrtools.filter.scorers import whole_words
from mrtools.text.content import have_same_letters
from mrtools.text.pair import Pair
from mrtools.text.words import tokenize

_LONG_WORD = 5  # bytes: two Hangul or Han characters, or five Latin letters
_MORE_REPEATS = 1.25  # shorter words recur in any long sentence, so theirs are only counted


class RepeatGuard:
    name = "repeating themselves"

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]:
        return repeat_themselves(*whole_words([(" ".join(p.target_words), " ".join(p.ref_words)) for p in pairs]))


def repeat_themselves(candidates: list[str], references: list[str]) -> list[bool]:
    """Only words that were added can be a repeat: reordering alone may well bring two equal phrases about."""
    edited = [not have_same_letters(*texts) for texts in zip(candidates, references, strict=True)]
    lines = tokenize("\n".join(compress(candidates + references, edited * 2))).casefold().split("\n")
    texts, count = [line.split(" ") for line in lines], sum(edited)
    found = map(_repeats_itself, texts[:count], texts[count:])
    return [is_edited and next(found) for is_edited in edited]


def _repeats_itself(candidate: list[str], reference: list[str]) -> bool:
    added = Counter(candidate) - Counter(reference)
    repeats = _striking_repeats(candidate) - _striking_repeats(reference)
    if any(not added.keys().isdisjoint(words) for words in repeats):
        return True
    return _repeated_words(candidate) > _MORE_REPEATS * _repeated_words(reference)


def _repeated_words(tokens: list[str]) -> int:
    words = [token for token in tokens if token[:1].isalnum()]
    return len(words) - len(set(words))


def _striking_repeats(words: list[str]) -> Counter[tuple[str, ...]]:
    """A long word or a pair of words again, and a word twice in a row."""
    neighbours = list(pairwise(words))
    seen = Counter[tuple[str, ...]]([*neighbours, *((word,) for word in words if len(word.encode()) >= _LONG_WORD)])
    doubled = Counter[tuple[str, ...]](pair for pair in neighbours if pair[0] == pair[1])
    return Counter({item: count - 1 for item, count in seen.items() if count > 1}) + doubled
