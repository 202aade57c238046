"""Reordering keeps final punctuation last, and strands no comma."""

import re
import sys
import unicodedata
from random import Random

import pytest
from icu4py.breakers import SentenceBreaker
from support import chunked, line_of, reordered, rows_of, shared, shell

from mrtools.chunk.aware import Aware
from mrtools.chunk.fixed import Fixed
from mrtools.chunk.optimal import Optimal

MARKS = [c for c in map(chr, range(0x21, sys.maxunicode)) if unicodedata.category(c).startswith("P")]


def swapped(*targets, links="0-2 1-3 2-0 3-1", source="a b c d.", **options):
    text = chunked("".join(f"{source}\t{target}\t{links}\n" for target in targets), Aware())
    return [row[1] for row in rows_of(reordered(text, **options))]


@pytest.mark.parametrize("gap", ["", " "])
@pytest.mark.parametrize("after", ["", "\u200f", "\xa0", "\u3000", " \u3000", "“", " «", "\xa0»", ")'"])
def test_whatever_ends_a_sentence_for_icu_stays_last(gap, after):
    terminals = [mark for mark in MARKS if len(list(SentenceBreaker(f"Word{mark} Word", "und"))) == 2]
    assert set("۔։።။｡॥") < set(terminals)
    tails = [f"{gap}{mark}{after}" for mark in [*terminals, "។", "…", "།", "?!"]]
    assert swapped(*(f"C D A B{tail}" for tail in tails)) == [f"A B C D{tail}" for tail in tails]


def test_any_quotation_mark_or_closing_bracket_after_a_full_stop_stays_last():
    closers = [c for c in MARKS if unicodedata.category(c) in ("Pe", "Pf") or "QUOTATION MARK" in unicodedata.name(c)]
    closers = [c for c in closers if c not in "❛❜❝❞❟❠❮"]  # ornaments
    assert swapped(*(f"C D A B.{mark}" for mark in closers)) == [f"A B C D.{mark}" for mark in closers]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("C D, A B.", "A B, C D."),
        ("C D、 A B。", "A B、 C D。"),
        ("C D; A B", "A B; C D"),
        ("C D A B:", "A B C D:"),
        ("C D, A B,", "A B, C D,"),
        ("C D. A B.", "A B. C D."),
        ("C D A B\xa0!", "A B C D\xa0!"),
        ("C D in U.S.", "in U.S. C D"),
        ("C &quot; A B.", "A B C &quot;."),
        ("C D A &#93;", "A &#93; C D"),
        ("C D A B.&quot;", "A B C D.&quot;"),
        ("C D A std::", "A std:: C D"),
        ("C D A x[1]", "A x[1] C D"),
        ("C D,” A B.", "A B C D”."),
        ("C D! A B.", "A B. C D!"),
        *((f"C D A B{tail}", f"A B C D{tail}") for tail in (".[1]", "!😀", ".</b>", ".¹", "‼️")),
        ("C D of Yahoo!", "of Yahoo! C D"),
        ("C D A f(...)", "A f(...) C D"),
        ("C D A etc.", "A etc. C D"),
        ("C D A т.д.", "A т.д. C D"),
        ("C D A f(x).", "A f(x) C D."),
        ("C D A os.path.", "A os.path C D."),
        ("C D A 3.5.", "A 3.5 C D."),
    ],
)
def test_worked_examples(target, expected):
    assert swapped(target) == [expected]
    assert swapped(target, pin=False) == [" ".join(target.split(" ")[at] for at in (2, 3, 0, 1))]


def test_a_name_that_the_source_has_keeps_its_mark():
    assert swapped("C D A Zoom!", source="a Zoom! c d.") == ["A Zoom! C D"]
    assert swapped("C D A Zoom!", source="a Zoom c d!") == ["A Zoom C D!"]


def test_an_abbreviation_that_we_split_stays_whole():
    pipeline = "mr-tokenize | mr-chunk --mode align | mr-reorder | mr-cut --raw target"
    assert shell(pipeline, "a b c d\tC D in U.S.\t0-2 1-3 2-0 3-1\n").out == "in U.S. C D\n"


def test_what_mr_chunk_leaves_unpinned_moves():
    text = chunked("a b c d\tC D A .\t0-2 1-3 2-0 3-1\n", Aware(), pin=False)
    assert rows_of(reordered(text))[0][1] == "A . C D"


@pytest.mark.parametrize("setting", [Aware(1, 1), Fixed(1), Fixed(3), Optimal(1)], ids=repr)
@pytest.mark.parametrize("comma", [",", " ,", "@@ ,"])
def test_no_comma_is_stranded_in_any_mode(setting, comma):
    random, text = Random(1), ""
    for _ in range(500):
        words = [f"t{at}" + comma * (random.random() < 0.3) for at in range(random.randint(1, 8))]
        target = (" ".join([*words, "end"]) + comma.replace(",", ".")).split(" ")
        text += line_of(
            "s" * 6, target, [(random.randrange(6), t) for t in range(len(target)) if random.random() < 0.8]
        )
    rows = rows_of(reordered(chunked(text, setting)))
    assert reordered(reordered(chunked(text, setting))) == reordered(chunked(text, setting))
    before, after = ([re.sub("@@ | (?=[,.])", "", row[1]) for row in own] for own in (rows_of(text), rows))
    assert [line for line in after if not re.fullmatch(r"(\w+,? )*\w+\.", line)] == []
    assert [sorted(re.findall(r"\w+", line)) for line in after] == [sorted(re.findall(r"\w+", line)) for line in before]
    assert sum(map(str.__ne__, before, after)) > 50
    assert "".join(after).count(",") > 0.9 * "".join(before).count(",")


@pytest.mark.parametrize("code", ["ja", "zh", "ko"])
def test_real_sentences_gain_no_stranded_comma(code):
    pipeline = f"mr-align {shared(f'data/ntrex/en{code}.tsv')} | mr-chunk --mode fixed | mr-reorder"
    stranded = re.compile("^[,、，]|[,、，] ?[,、，.。]")
    rows = shell(f"{pipeline} | mr-cut --raw ref,target").rows
    assert [new for old, new in rows if stranded.search(new) and not stranded.search(old)] == []
    assert sum(old != new for old, new in rows) > 1000
