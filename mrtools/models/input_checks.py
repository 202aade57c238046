"""Noticing text that is unlike what a model learnt from, or has its sides swapped. It would be translated badly."""

from collections.abc import Iterator, Sequence
from functools import partial

from mrtools.models.model import Model
from mrtools.models.symbols import UNK
from mrtools.models.vocabulary import Vocabulary
from mrtools.runtime.notices import notify_once
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.text.preparation import Form, apparent_form, words_of
from mrtools.text.respace import SIDES
from mrtools.text.subwords import CONTINUES

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1000
_UNKNOWN_SHARE, _CAPITALS_SHARE, _FEWEST = 0.2, 0.02, 5
_VOTE = 4  # subwords saved
_LEAST_SAVING = 0.2  # of them all; a larger vocabulary saves a little on any text


def warn_of_mismatch(model: Model, *sides: Sequence[str]) -> None:
    """From the first lines of the source, or of both sides, as the user gave them."""
    for name, lines, vocabulary, form in zip(SIDES, sides, (model.source, model.target), model.forms, strict=False):
        sample = [line[:_SAMPLE_CHARACTERS] for line in lines[:_SAMPLE_LINES]]
        if cause := next(_causes(sample, vocabulary, form), None):
            notify_once(f"the {name} {cause}")


def _causes(sample: list[str], vocabulary: Vocabulary, form: Form) -> Iterator[str]:
    words, apparent = [word for line in sample for word in words_of(line)], apparent_form(sample)
    if form is Form.TOKENS and apparent is Form.RAW:
        yield "is raw text, but the model learnt from tokenised text; tokenise it as the model's corpus was"
    marked = sum(word.endswith(CONTINUES) for word in words)
    learnt_marks = vocabulary.dictionary is None and any(CONTINUES in symbol for symbol in vocabulary.symbols)
    if marked > _FEWEST and not learnt_marks and vocabulary.spm is not None:
        yield "is in subwords, but the model learnt from whole words; give it the text as it was before"
    if form is Form.TOKENS and learnt_marks and not marked and len(words) > 100:
        yield "has no subwords, but the model learnt from text with @@; apply the same BPE codes first"
    if form is Form.RAW and apparent is Form.TOKENS:
        yield "is tokenised, but the model learnt from raw text; give it the raw text"
    capitals = sum(word != word.lower() for word in words)
    if capitals > max(_CAPITALS_SHARE * len(words), _FEWEST) and vocabulary.is_lower_case:
        yield "has capital letters, but the model learnt from lower-case text; lower-case it"
    unknown = sum(not vocabulary.byte_and_unk_ids.isdisjoint(vocabulary.split(word[:200])) for word in words)
    if unknown > max(_UNKNOWN_SHARE * len(words), _FEWEST):
        yield "has many words with characters that the model has not learnt; is it the right model?"


def swap_check(source: Vocabulary, target: Vocabulary, learner: str = "the model", sides: int = 2) -> SwapCheck:
    return SwapCheck(partial(leaning, source, target), learner, sides)


def leaning(source: Vocabulary, target: Vocabulary, texts: Sequence[str]) -> list[float]:
    """A vocabulary spells its own language in fewer subwords. With one vocabulary for both sides, this is 0."""
    costs = ((_cost(source, text), _cost(target, text)) for text in texts)
    return [(t - s) / _VOTE * (abs(t - s) >= _LEAST_SAVING * max(s, t)) for s, t in costs]


def _cost(vocabulary: Vocabulary, text: str) -> int:
    splits = ((word, vocabulary.split(word)) for word in text.split(" ") if word)
    return sum(
        max(len(word.encode()), len(subwords)) if UNK in subwords else len(subwords) for word, subwords in splits
    )
