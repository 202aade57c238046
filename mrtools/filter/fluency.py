"""How well a candidate reads, by what its seams do to the phrases of its reference (docs/refinement.md).

A run is a stretch of the reference's words that the candidate has in a row, and a seam is the gap between two runs.
"""

from collections import defaultdict
from itertools import accumulate, pairwise, zip_longest
from math import exp, log1p
from operator import mul
from typing import NamedTuple

import regex

from mrtools.text.content import content_of
from mrtools.text.nesting import INSIDE, MODIFIER, PHRASE
from mrtools.text.phrases import find_phrases
from mrtools.text.tagging import Language, language_of

_MARKS = regex.compile(r"^\W+|\W+$")
_GUESSED = 0.5  # what a tear counts for where no tagger has found the phrase
_MOST_EDITS = 3  # more stray particles than this were not put there to mend anything
_LONGEST_STEM = 12
_MOST_PLACES = 16  # of one word that are tried, which bounds the work on a line that repeats itself


class Damage(NamedTuple):
    torn: float = 0  # phrases whose words are parted
    stranded: float = 0  # modifiers that run straight into words other than their noun
    depth: float = 0  # how deep in the tree the cuts lie
    distance: float = 0  # how far the seams jump, as the logarithm of the phrases passed
    unmarked: float = 0  # seams without punctuation


# The log odds of being broken, rounded from a logistic regression on model-labelled drafts.
# A tear has more than that gave it, so that one alone fails a candidate. The last weight only breaks ties.
_UNDAMAGED, _WEIGHTS = -2.8, Damage(torn=3.0, stranded=1.25, depth=0.2, distance=0.3, unmarked=0.05)


def fluency(candidate: list[str], reference: list[str]) -> float:
    """From 0 to 1: about the chance that the candidate is not broken."""
    odds = _UNDAMAGED + sum(map(mul, _WEIGHTS, damage(candidate, reference)))
    return 1 / (1 + exp(min(odds, 50)))


def damage(candidate: list[str], reference: list[str]) -> Damage:
    (ours, our_places), (theirs, places) = _bare(candidate), _bare(reference)
    runs = _runs(_uninflected(ours, theirs), theirs)
    if len(runs) < 2:
        return Damage()
    all_depths, all_flags = find_phrases([(line := " ".join(reference), "")])
    gaps = [min(range(a, b), key=all_depths.__getitem__) for a, b in pairwise([*places, len(reference)])]
    depths, flags = [all_depths[gap] for gap in gaps], [all_flags[gap] for gap in gaps]
    phrase_of = [0, *accumulate(depth < INSIDE for depth in depths)]
    language = language_of(line)
    if sorted(ours) != sorted(theirs):  # a particle that was added here and one that was deleted there are not a move
        lone = [run for run in runs if run.size == 1 and run.start and depths[run.start - 1] == INSIDE]
        if len(lone) <= _MOST_EDITS:
            runs = [run for run in runs if run not in lone or content_of(theirs[run.start], language)]
    kept = sorted(word for run in runs for word in range(run.start, run.start + run.size))
    following = dict(pairwise(kept))
    certainty = _GUESSED if language is Language.OTHER else 1
    torn = stranded = depth = distance = unmarked = 0.0
    for run, after in zip_longest(runs, runs[1:]):
        last = run.start + run.size - 1
        if (parted := following.get(last)) == (after.start if after else None):
            continue
        cut = min(range(last, parted or len(theirs)), key=depths.__getitem__)
        if parted is not None:
            torn += certainty * (depths[cut] == INSIDE)
            depth += max(depths[cut] - PHRASE, 0) * (depths[cut] < INSIDE)
        if after:
            between = "".join(candidate[our_places[after.at - 1] : our_places[after.at]])
            runs_on = between[-1].isalnum()
            stranded += runs_on and flags[cut] & MODIFIER > 0
            unmarked += runs_on
            distance += log1p(abs(phrase_of[after.start] - phrase_of[last]))
    return Damage(torn, stranded, depth, distance, unmarked)


class _Run(NamedTuple):
    at: int  # in the candidate
    start: int  # in the reference
    size: int


def _bare(words: list[str]) -> tuple[list[str], list[int]]:
    """The words without their punctuation, and the positions of those that are more than that."""
    bare = [(word if word.isalpha() else _MARKS.sub("", word)).casefold() for word in words]
    return list(filter(None, bare)), [position for position, word in enumerate(bare) if word]


def _uninflected(candidate: list[str], reference: list[str]) -> list[str]:
    """A new word that has the stem of a lost one is that word with another ending."""
    old = set(reference)
    lost = old.difference(candidate)
    by_stem = {word[: (len(word) + 1) // 2]: word for word in reference if word in lost}

    def original(word: str) -> str:
        stems = (word[:size] for size in range(min(len(word), _LONGEST_STEM), 0, -1))
        return next((by_stem[stem] for stem in stems if stem in by_stem), word)

    return [word if word in old else original(word) for word in candidate]


def _runs(candidate: list[str], reference: list[str]) -> list[_Run]:
    """From the left, each as long as it can be. Of equals, the nearest to the one before."""
    places, free = defaultdict(list), list(reference)
    for position, word in enumerate(reference):
        places[word].append(position)
    runs, at, end = [], 0, 0
    while at < len(candidate):
        starts = sorted((start for start in places[candidate[at]] if free[start]), key=lambda start: abs(start - end))
        sizes = [_common(candidate[at:], free[start:]) for start in starts[:_MOST_PLACES]]
        if size := max(sizes, default=0):
            start = starts[sizes.index(size)]
            runs.append(_Run(at, start, size))
            free[start : (end := start + size)] = [""] * size
        at += size or 1
    return runs


def _common(one: list[str], other: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
