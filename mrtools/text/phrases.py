"""A line's phrases, in terms of its tokens, however it was split (docs/phrases.md)."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, count

import regex

from mrtools.text.brackets import find_enclosed
from mrtools.text.characters import TERMINALS
from mrtools.text.nesting import GRAMMARS, INSIDE, OPENING, PAUSE, SENTENCE
from mrtools.text.tagging import WIDE_GAP, Language, Morpheme, language_of, tag

_DOTTED_NAME = regex.compile(r" \. (?<=[A-Za-z] \. )(?=[A-Za-z_])")  # within Japanese, Korean or Chinese
# Marks that end nothing: those in a number or an address, and after an initial, a title or an ordinal.
_INNER_MARK = regex.compile(
    r"(?<=\d ?)[.,:，．：](?= ?\d)|(?<=\w)[.:](?=[\p{LC}/])|(?<=\b(?:\p{Lu}\p{Ll}{0,3}|\p{LC}|\d\d?) ?)\."
)
# A title or an ordinal, or else a short word that ends a sentence. Its neighbours stay together, and nothing passes.
_DOUBTFUL_STOP = regex.compile(r"\.(?<=\b(?:\p{Lu}\p{Ll}{2,3}|\d\d?) ?\.)(?= +[\p{Lu}\p{Lo}])")
_CLOSES_LATE = regex.compile(rf"(?r)[{TERMINALS}] ?(?:[\p{{Pe}}\p{{Quotation_Mark}}][\p{{Zs}}\p{{Cf}}]*)+")
_ASIDE_STARTS = "(（[［〔"


def find_phrases(lines: Sequence[tuple[str, str]]) -> tuple[bytes, bytes]:
    """For lines of words, each with its spacing tag or "": the depth of the gap after every word, and its flags."""
    # Step by step rather than line by line, so that each step's tables stay in the processor's cache.
    languages = [language_of(line) for line, _ in lines]
    written = [_as_written(*line, language) for line, language in zip(lines, languages, strict=True)]
    tagged = [tag(text, language) for (_, text, _), language in zip(written, languages, strict=True)]
    steps = zip(written, [list(morphemes) for morphemes in tagged], languages, strict=True)
    found = [_analyse(*line, morphemes, language) for line, morphemes, language in steps]
    return b"".join(depths for depths, _ in found), b"".join(flags for _, flags in found)


def _analyse(
    words: list[str], text: str, word_starts: list[int], morphemes: list[Morpheme], language: Language
) -> tuple[bytearray, bytearray]:
    pairs, fixed = find_enclosed(text)
    letters, start_at = _letters(text, morphemes, pairs)
    grammar, word_at = GRAMMARS[language], dict(zip(word_starts, count()))
    phrases, ends, first = [], [], 0
    for match in grammar.start.finditer(letters, 1):
        if end := word_at.get(start_at.get(cut := match.start(), -1)):
            phrases.append(letters[first:cut])
            ends.append(end)
            first = cut
    phrases.append(letters[first:] or "n")
    ends.append(len(words))

    depths, flags = bytearray([INSIDE]) * len(words), bytearray(len(words))
    for phrase, end, (depth, flag) in zip(phrases, ends, grammar.nest(phrases), strict=True):
        depths[end - 1], flags[end - 1] = depth if depth < INSIDE else INSIDE, flag
        if phrase[-1] in ",." and len(words[end - 1]) == 1:
            flags[end - 1] = PAUSE | flag & OPENING
        elif phrase[-1] == "." and end < len(words):  # mr-reorder takes only the line's final punctuation off its word
            fixed.append(word_starts[end - 1])
    fixed += (stop.start() for stop in _DOUBTFUL_STOP.finditer(text))
    if _CLOSES_LATE.match(text):  # these marks stay last with the final punctuation, so their text must too
        fixed.append(len(text) - 1)
    for position in fixed:
        number = bisect_left(ends, bisect_right(word_starts, position))
        depths[ends[number] - 1] = depths[ends[number - 1] - 1] = SENTENCE
    return depths, flags


def _as_written(text: str, spacing: str, language: Language) -> tuple[list[str], str, list[int]]:
    """A line's words, the text that a tagger expects, and where each word starts in it."""
    words = text.split(" ")
    if spacing:
        gaps = spacing.replace("_", " ").replace("z", " ").split("w")
        text = "".join(map(str.__add__, gaps, words))
    elif language is not Language.OTHER:
        text = _DOTTED_NAME.sub(".", text if language is Language.KOREAN else WIDE_GAP.sub("", text))
    return words, text, _locate(words, text)


def _locate(parts: Sequence[str], text: str) -> list[int]:
    """Where each part starts in a text that holds them in order, perhaps with blanks between them."""
    starts = list(accumulate(map(len, parts), initial=0))
    if starts.pop() < len(text):
        at = 0
        for number, part in enumerate(parts):
            starts[number] = at = text.find(part, at)
            at += len(part)
    return starts


def _letters(text: str, morphemes: list[Morpheme], pairs: list[tuple[int, int]]) -> tuple[str, dict[int, int]]:
    """The parts of speech, and for the first letter of each morpheme, where that starts in the text.

    A quotation counts as one noun, and an aside as nothing.
    """
    starts, letters = _locate([word for word, _ in morphemes], text), [own for _, own in morphemes]
    for number, own in enumerate(letters):
        if own in ".," and _INNER_MARK.match(text, starts[number]):
            letters[number] = "-"
    for start, end in pairs:
        first, after = bisect_left(starts, start), bisect_left(starts, end)
        letters[first:after] = [""] * (after - first)
        if first < after and starts[first] == start and text[start] not in _ASIDE_STARTS:
            letters[first] = "n"
    return "".join(letters), dict(zip(accumulate(map(len, letters), initial=0), starts, strict=False))
