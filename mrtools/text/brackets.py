"""Pairing the brackets and quotation marks of a line."""

from typing import NamedTuple

import regex

# An apostrophe is no quotation mark: it has letters on both sides, or starts a clitic that a tokeniser split off.
_MARK = regex.compile(
    r"""(?P<double>["“”„‟«»＂]|&quot;|``|'')"""
    r"""|(?P<single>(?:['‘’‚‹›`]|&apos;)(?! ?(?:s|t|d|m|re|ve|ll)\b)(?!(?<=\p{LC}.)\p{LC}))"""
    r"""|(?P<opens>\p{Ps}|&#91;|-L[RSC]B-)|(?P<closes>\p{Pe}|&#93;|-R[RSC]B-)"""
)
_NESTING = frozenset("“„«‘‚‹")  # the same one twice opens a quotation inside a quotation


class Enclosed(NamedTuple):
    pairs: list[tuple[int, int]]  # the outermost ones, marks included, from left to right
    unpaired: list[int]


def find_enclosed(text: str) -> Enclosed:
    pairs: list[tuple[int, int]] = []
    unpaired: list[int] = []
    waiting: dict[str | None, list[regex.Match[str]]] = {"double": [], "single": [], "opens": []}
    for mark in _MARK.finditer(text):
        kind, start = mark.lastgroup, mark.start()
        opened = waiting["opens" if kind == "closes" else kind]
        if opened and kind != "opens" and not (mark[0] == opened[-1][0] and mark[0] in _NESTING):
            start = opened.pop().start()
            while pairs and pairs[-1][1] > start:
                start = min(start, pairs.pop()[0])
            pairs.append((start, mark.end()))
        elif kind == "closes":
            unpaired.append(start)
        elif kind != "single" or not regex.match(r"(?<=\p{LC})", text, pos=start):  # as in `students'`
            opened.append(mark)
    return Enclosed(pairs, unpaired + [mark.start() for kind in ("double", "opens") for mark in waiting[kind]])
