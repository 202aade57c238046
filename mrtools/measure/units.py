"""From a delay for each word of a translation to one for each character, and back."""

from collections.abc import Sequence
from itertools import accumulate

from mrtools.errors import DataError
from mrtools.measure.quality import mostly_unsegmented
from mrtools.measure.sentence import Timing
from mrtools.runtime.notices import counted, logger
from mrtools.text.characters import CLASSES, WIDE
from mrtools.text.preparation import words_of
from mrtools.text.words import ZERO_WIDTH_SPACE, tokenize


def convert(timings: Sequence[Timing], texts: Sequence[str], unit: str, place: str) -> list[Timing]:
    """`unit` is `word` or `char`. As in SimulEval, a character has the delay of its word, and a space has none."""
    if timings[0].per == {"word": "word", "char": "character"}[unit]:
        return list(timings)
    if timings[0].per == "subword":
        raise DataError(f"{place}: this log has a delay for each subword; leave out --latency-unit")
    if unit == "word":
        if not (any(" " in text for text in texts) or mostly_unsegmented(texts)):
            raise DataError(f"{place}: this log in characters has lost its spaces; leave out --latency-unit")
        return [_to_words(timing, text) for timing, text in zip(timings, texts, strict=True)]
    timings = [own._replace(delays=own.delays[:-1], eos=False) if own.eos else own for own in timings]
    sizes = [_word_sizes(text, len(timing.delays)) for timing, text in zip(timings, texts, strict=True)]
    if inexact := sum(len(own) != len(timing.delays) for timing, own in zip(timings, sizes, strict=True)):
        logger.warning(
            f"in {counted(inexact, 'translation')}, the words that have the delays cannot be found again; "
            "their delays are spread evenly over the words found"
        )
    return [_to_characters(timing, own) for timing, own in zip(timings, sizes, strict=True)]


def _word_sizes(text: str, count: int) -> list[int]:
    """In characters. In a script without spaces, a model's words are those of `tokenize`."""
    for words in text.split(), text.split(" "):
        if len(words) == count:
            return list(map(len, words))
    sizes: list[int] = []
    for spaced in text.replace(ZERO_WIDTH_SPACE, "").split(" "):
        last = ""
        for word in tokenize(spaced).split(" "):
            if last and not any(CLASSES[ord(character)] & WIDE for character in last[-1] + word[0]):
                sizes[-1] += len(word)  # `it` and `,` are one word, with one delay
            elif word:
                sizes.append(len(word))
            last = word
    return sizes


def _to_characters(timing: Timing, sizes: Sequence[int]) -> Timing:
    own = _resized(timing.delays, len(sizes))
    delays = [delay for delay, size in zip(own, sizes, strict=False) for _ in range(size)]
    return timing._replace(delays=delays, per="character")


def _to_words(timing: Timing, text: str) -> Timing:
    """A word is complete with its last character."""
    own = timing.delays
    if len(own) == len(text):
        own = [delay for delay, character in zip(own, text, strict=True) if character != " "]
    ends = list(accumulate(map(len, words_of(text)))) if own else []
    return timing._replace(delays=[own[min(end, len(own)) - 1] for end in ends], per="word")


def _resized(delays: Sequence[float], count: int) -> list[float]:
    return [delays[(number * len(delays) - 1) // count] for number in range(1, count + 1)] if delays else []
