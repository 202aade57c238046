"""The grammar of `--mode phrase`: where phrases start and how they nest, by rules over the letters of tagging.py.

The tree is given as a depth for the gap after each phrase. A constituent divides at its shallowest gaps.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from mrtools.text.tagging import Language

SENTENCE, CLAUSE, PHRASE, INSIDE = 0, 1, 2, 16  # nothing crosses a gap of the first depth, and the last never opens

# Flags, on the last word of a phrase.
MODIFIER = 1  # it seems to modify whatever follows it
EMBEDDED = 2  # a predicate whose clause is part of another
UNSURE = 4  # the phrase ends here only if the links agree
OPENING = 8  # it stays at the start of its clause
PAUSE = 16  # punctuation that is a word

Gap = tuple[int, int]  # depth and flags

# A head is no predicate, or that of a clause inside a noun phrase, before another clause, or before a pause.
_NOUN, _EMBEDDED, _JOINED, _MAIN = range(4)
_VERBAL = "evjx"


class Grammar(NamedTuple):
    start: re.Pattern[str]  # matches the first letter of a phrase
    nest: Callable[[list[str]], list[Gap]]


def _head_final(phrases: list[str]) -> list[Gap]:
    """A modifier depends on the next phrase, and any other phrase on the next predicate of the rank that it asks for.

    In doubt a phrase attaches low, since it then merely travels with its neighbours.
    """
    gaps: list[Gap] = []
    heads: list[int] = []  # the ranks of the next phrase and of its heads, from the main predicate down
    levels: list[int] = []  # for each head, the depth of the gaps after its dependents
    own: list[int | None] = []  # for each head, the first gap of its dependents, until a clause is among those
    for before, phrase in reversed(list(pairwise([".", *phrases]))):
        if not heads or phrase.endswith(".") or (before.endswith(".") and phrase.rstrip(",") == "c"):
            gaps.append((SENTENCE, 0))
            heads, levels, own = [_MAIN], [PHRASE], [len(gaps)]
            continue
        comma, ending = phrase.endswith(","), phrase.rstrip(",")[-1:]
        modifies = ending in "m-a" or (ending in "ns" and not comma)
        wanted = _MAIN if comma or ending in "tc" else _JOINED if ending in _VERBAL else _EMBEDDED
        while not modifies and heads[-1] < wanted:
            del heads[-1], levels[-1], own[-1]
        predicate = "v" in phrase or "x" in phrase
        rank = _NOUN if not predicate else _MAIN if comma else _JOINED if ending in _VERBAL else _EMBEDDED
        if rank >= _JOINED and not modifies and (first := own[-1]) is not None:
            # What lies between a clause and the next predicate goes with that predicate, if it passes the clause.
            gaps[first:], own[-1] = [(depth + 1, flags) for depth, flags in gaps[first:]], None
        # A predicate's own modifier, as in `東京の 学生だ`, is closer to it than its arguments are.
        depth = levels[-1] + (modifies and heads[-1] != _NOUN)
        gaps.append((depth, MODIFIER * modifies | EMBEDDED * (rank == _EMBEDDED) | OPENING * (ending == "c")))
        heads.append(rank)
        levels.append(depth + 1)
        own.append(len(gaps))
    return gaps[::-1]


def _chinese(phrases: list[str]) -> list[Gap]:
    """A clause is a row of phrases, and a modifier with 的 is closer to its noun."""
    gaps, opened = [], False
    for at, (phrase, following) in enumerate(pairwise([*phrases, "."])):
        # A number or a preposition before a modifier may belong to the noun after it, so all three stay together.
        opened |= "ns" in phrase or phrase[0] == "r"
        if phrase[-1] in ".,":
            gap = _pause(phrase)
        elif phrase[-1] == "m":
            gap = INSIDE if opened else PHRASE + 1, MODIFIER
        elif opened and re.match("[^x.,]*m", "".join(phrases[at + 1 : at + 4])):
            gap = INSIDE, 0
        else:  # many verbs are also nouns, and so parts of compounds
            unsure = (phrase[-1] == "v" and following[0] in "na") or (following[0] == "v" and phrase[-1] != "l")
            gap = PHRASE, UNSURE * unsure | OPENING * (phrase == "c")
        gaps.append(gap)
        opened &= phrase[-1] not in ".,m"
    return gaps


def _flat(phrases: list[str]) -> list[Gap]:
    """A clause is a row of phrases. A long word without a capital may be a preposition, or part of a compound."""
    return [
        _pause(phrase) if phrase[-1] in ".," else (PHRASE, UNSURE * ("n" in (phrase[-1], following[0])))
        for phrase, following in pairwise([*phrases, "."])
    ]


def _pause(phrase: str) -> Gap:
    return SENTENCE if phrase[-1] == "." else CLAUSE, OPENING * (phrase == "c,")


_HEAD_FINAL = Grammar(
    re.compile(
        r"""(?<![-a]) (?: (?<![nsvjd])[nav] | (?<!d)d | c )  # a content word that continues no compound
            (?<!jm.) (?<!(?<!t)[ns],[na])                    # and follows neither an adjective nor an item of a list
          | (?<=\.)[^.]""",
        re.VERBOSE,
    ),
    _head_final,
)
_CHINESE = Grammar(
    re.compile(
        r"""(?<![-ar]) (?: (?<![nsdtlc])[na] | (?<![dnt])t  # a noun that continues no compound
                         | (?<![dv]) (?:v(?![ml]) | r)      # the first of a row of verbs, or a preposition
                         | (?<!d)[dc](?=d*[vr]) )           # or else what comes before those
          | (?<=[.,m])[^.,xl] | (?<=[.,]c)[^.,]""",
        re.VERBOSE,
    ),
    _chinese,
)
_OTHER = Grammar(
    re.compile(
        r"""(?<![-ar])r                 # the first of a row of short words
          | (?<=[nN])n | (?<=s)[nNa]    # a long word without a capital, or any after a postposition
          | (?<=[.,])[^.,]""",
        re.VERBOSE,
    ),
    _flat,
)
GRAMMARS = {
    Language.JAPANESE: _HEAD_FINAL,
    Language.KOREAN: _HEAD_FINAL,
    Language.CHINESE: _CHINESE,
    Language.OTHER: _OTHER,
}
