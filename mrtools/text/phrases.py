"""A line's phrases, in terms of its tokens, however it was split (docs/phrases.md)."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import regex

from mrtools.text.brackets import find_enclosed
from mrtools.text.characters import TERMINALS
from mrtools.text.nesting import GRAMMARS, INSIDE, OPENING, PAUSE, SENTENCE
from mrtools.text.tagging import WIDE_GAP, Language, language_of, tag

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
    found = [_analyse(line, spacing) for line, spacing in lines]
    return b"".join(depths for depths, _ in found), b"".join(flags for _, flags in found)


def _analyse(line: str, spacing: str) -> tuple[bytearray, bytearray]:
    words, language = line.split(" "), language_of(line)
    text, word_starts = _as_written(words, spacing, language)
    pairs, fixed = find_enclosed(text)
    word_at = {start: word for word, start in enumerate(word_starts) if start}
    for start, end in pairs:
        for inner in word_starts[bisect_right(word_starts, start) : bisect_left(word_starts, end)]:
            word_at.pop(inner, None)

    letters, starts = _letters(text, language, pairs)
    grammar = GRAMMARS[language]
    found = (match.start() for match in grammar.start.finditer(letters, 1))
    cuts = [cut for cut in found if starts[cut] in word_at and starts[cut] > starts[cut - 1]]
    phrases = [letters[start:end] or "n" for start, end in pairwise([0, *cuts, len(letters)])]
    ends = [*(word_at[starts[cut]] for cut in cuts), len(words)]

    depths, flags = bytearray([INSIDE]) * len(words), bytearray(len(words))
    for phrase, end, (depth, flag) in zip(phrases, ends, grammar.nest(phrases), strict=True):
        depths[end - 1], flags[end - 1] = min(depth, INSIDE), flag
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


def _as_written(words: list[str], spacing: str, language: Language) -> tuple[str, list[int]]:
    """The text that a tagger expects, and where each word starts in it."""
    text = " ".join(words)
    if spacing:
        gaps = spacing.replace("_", " ").replace("z", " ").split("w")
        text = "".join(map(str.__add__, gaps, words))
    elif language is not Language.OTHER:
        text = _DOTTED_NAME.sub(".", text if language is Language.KOREAN else WIDE_GAP.sub("", text))
    starts, at = [], 0
    for word in words:
        starts.append(at := text.find(word, at))
        at += len(word)
    return text, starts


def _letters(text: str, language: Language, pairs: list[tuple[int, int]]) -> tuple[str, list[int]]:
    """The parts of speech, and where each starts. A quotation counts as one noun, and an aside as nothing."""
    letters, starts, at, pair = "", [], 0, 0
    for word, own in tag(text, language):
        if (start := text.find(word, at)) < 0:
            continue
        at = start + len(word)
        while pair < len(pairs) and pairs[pair][1] <= start:
            pair += 1
        if pair < len(pairs) and pairs[pair][0] <= start:
            if pairs[pair][0] < start or word[0] in _ASIDE_STARTS:
                continue
            own = "n"
        elif own in ".," and _INNER_MARK.match(text, start):
            own = "-"
        letters += own
        starts += [start] * len(own)
    return letters, starts
