"""Which side of a model a text is like: a vocabulary spells its own language in fewer subwords than another."""

from collections.abc import Sequence
from functools import partial

from mrtools.models.symbols import UNK
from mrtools.models.vocabulary import Vocabulary
from mrtools.stream.swaps import SwapCheck

_VOTE = 4  # subwords saved
_LEAST_SAVING = 0.2  # of them all; a larger vocabulary saves a little on any text


def swap_check(source: Vocabulary, target: Vocabulary, learner: str = "the model", sides: int = 2) -> SwapCheck:
    return SwapCheck(partial(leaning, source, target), learner, sides)


def leaning(source: Vocabulary, target: Vocabulary, texts: Sequence[str]) -> list[float]:
    """A `Leaning` (stream/swaps.py). With one vocabulary for both sides it is always 0."""
    costs = ((_cost(source, text), _cost(target, text)) for text in texts)
    return [(t - s) / _VOTE * (abs(t - s) >= _LEAST_SAVING * max(s, t)) for s, t in costs]


def _cost(vocabulary: Vocabulary, text: str) -> int:
    splits = ((word, vocabulary.split(word)) for word in text.split(" ") if word)
    return sum(max(len(word.encode()), len(pieces)) if UNK in pieces else len(pieces) for word, pieces in splits)
