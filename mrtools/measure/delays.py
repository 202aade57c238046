"""From a sentence's delays to its latency: checking them, and counting the words that they refer to."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

import regex

from mrtools.errors import DataError
from mrtools.measure.latency import Timed
from mrtools.measure.quality import ends_in_eos, mostly_unsegmented
from mrtools.measure.sentence import Sentence, Timing
from mrtools.text.characters import WIDE_CHARACTERS
from mrtools.text.preparation import words_of
from mrtools.text.subwords import OPENS, join_subwords, scoring_marker, subword_marker
from mrtools.text.words import tokenize

_WIDE = regex.compile(f"[{WIDE_CHARACTERS}]")


def timings_of(sentences: Sequence[Sentence], references: Sequence[str]) -> list[Timing]:
    """One for each sentence, in whole words; or none, if the sentences have no delays."""
    for sentence in sentences:
        if (sentence.delays is None) != (sentences[0].delays is None):
            raise DataError(f"{sentence.place}: some lines have mr:delays and some do not")
    texts = [sentence.text for sentence in sentences]
    marker, eos = scoring_marker(texts, references), ends_in_eos(texts)
    source_marker = subword_marker([sentence.source or "" for sentence in sentences])
    timings = []
    for place, text, source, _, written, *_ in sentences:
        if written is None:
            break
        timing = written if isinstance(written, Timing) else _parse(written, text, source or "", place)
        delays, length = timing.delays, timing.source
        if eos and timing.per == "word" and len(delays) == len(text.split(" ")):
            if isinstance(written, Timing) and not marker:  # SimulEval and OmniSTEval count it in a log
                timing = timing._replace(eos=True)
            else:
                text, delays = text.rpartition(" ")[0], delays[:-1]
        if marker and timing.per == "word" and len(delays) == len(text.split(" ")):
            ends, word_ends = _ends(text, marker)
            delays = [delays[bisect_left(ends, end, hi=len(ends) - 1)] for end in word_ends]
        if source and source_marker and length == len(source.split(" ")):
            ends, word_ends = _ends(source, source_marker)
            begun = [0, *(min(bisect_left(word_ends, end) + 1, len(word_ends)) for end in ends)]
            delays, length = [begun[min(int(delay), len(ends))] for delay in delays], len(word_ends)
        timings.append(timing._replace(delays=delays, source=length))
    return timings


def _parse(written: str, text: str, source: str, place: str) -> Timing:
    if separator := re.search(r"\d([,;|:/])", written):
        raise DataError(f"{place}: mr:delays takes spaces between its numbers, not '{separator[1]}': mr:delays=2 3 4")
    delays = [int(delay) if delay.isdecimal() and len(delay) < 10 else -1 for delay in written.split()]
    tokens, length = text.count(" ") + bool(text), len(words_of(source))
    if not tokens <= len(delays) <= (len(text) if _WIDE.search(text) else tokens):  # such a script hides its words
        raise DataError(f"{place}: {len(delays)} delays for {tokens} words; the text has changed since mr-translate")
    if delays and not (length and delays == sorted(delays) and delays[0] >= 0 and delays[-1] <= length):
        raise DataError(f"{place}: mr:delays must be whole numbers that never fall, up to the source's {length} words")
    return Timing(delays, length)


def _ends(text: str, marker: str) -> tuple[list[int], list[int]]:
    """Where the subwords end, and where the words do, in characters without spaces and markers."""
    bare = (token.replace(OPENS, "") if marker == OPENS else join_subwords(token, marker) for token in text.split(" "))
    return list(accumulate(map(len, bare))), list(accumulate(map(len, words_of(join_subwords(text, marker)))))


def timed_sentences(timings: Sequence[Timing], references: Sequence[str]) -> list[Timed]:
    """Those that have a latency."""
    if timings and timings[0].per == "word" and mostly_unsegmented(references):
        references = list(map(tokenize, references))  # on its own, a short line would pass for one word
    return [
        Timed(timing.delays, timing.source, _length(reference, timing))
        for timing, reference in zip(timings, references, strict=False)
        if timing.delays and timing.source and reference.strip()
    ]


def _length(reference: str, timing: Timing) -> int:
    if timing.per == "subword":  # the log does not have the model that would split the reference
        return len(timing.delays)
    return len(reference.strip()) if timing.per == "character" else len(words_of(reference)) or 1


def latency_signature(timings: Sequence[Timing]) -> str:
    kinds = {(timing.unit, timing.per) for timing in timings} or {("words", "word")}
    if len(kinds) > 1:
        raise DataError("the logs count their delays in different units; give them as separate files")
    ((unit, per),) = kinds
    length = {"word": "reference", "character": "reference-characters", "subword": "hypothesis-subwords"}[per]
    return f"latency|unit:{unit}|length:{length}"
