"""The sentences that mr-report prints."""

import re
from html import unescape
from random import Random

import numpy as np
from support import shell

from mrtools.show.sentences import SHOWN, Shortlist, random_sample
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.stream.reader import read_blocks


def listed(page, title):
    """The line number and the texts of each pair in a section."""
    section = page.partition(f"<h2>{title}")[2].partition("<h2>")[0]
    return [
        (int(re.search(r"line (\d+)", pair)[1]), *map(unescape, re.findall("<td[^>]*>([^<]*)</td>", pair)))
        for pair in section.split("<tbody>")[1:]
    ]


def test_the_worst_pairs_are_those_that_sorting_finds():
    random = Random(0)
    fits = {n: random.randrange(3000) / 3000 for n in range(1, 30_001) if n % 7}  # several blocks, with ties
    lines = [f"s{n} {'s' * 20}\tt{n}\t0-0" + (f"\tmr:fit={fits[n]}" if n in fits else "") for n in range(1, 30_001)]
    lines += [f"s\tt\t\tmr:fit={odd}" for odd in ("", "nan", "-inf", "<b>", "-1\tmr:skip=align:empty")]
    page = shell("mr-report", "\n".join(lines) + "\n").out
    worst = sorted(fits, key=fits.get)[:SHOWN]
    assert listed(page, "The pairs that fit worst") == [(n, f"s{n} {'s' * 20}", f"t{n}") for n in worst]
    assert f"{SHOWN} of {len(fits):,} scored pairs" in page and "Before and after" not in page


def test_changed_pairs_are_shown_as_people_write_them_and_stay_text():
    markup = '</td><script>alert("&amp;")</script>'
    page = shell(
        "mr-report",
        "Hi , you\t君 、 やあ\t0-2\tmr:ref=やあ 、 君"
        "\tmr:source-spacing=ww_w\tmr:target-spacing=www\tmr:ref-spacing=www\n"
        "same\ta b\t0-0\tmr:ref=a b\n"
        f"{markup}\t{markup} \x1b\t0-0\tmr:ref={markup}\tmr:fit=0.5\n",
    ).out
    assert listed(page, "Before and after") == [
        (1, "Hi, you", "やあ、君", "君、やあ"),
        (3, markup, markup, rf"{markup} \x1b"),
    ]
    assert listed(page, "The pairs that fit worst") == [(3, markup, rf"{markup} \x1b")]
    assert "<script" not in page and "2 of 2 changed pairs" in page


def test_subwords_are_joined():
    page = shell("mr-report", "ac@@ tion\t▁b ▁ a\t0-0\tmr:ref=▁ a ▁b\n").out
    assert listed(page, "Before and after") == [(1, "action", "a b", "b a")]


def test_the_sample_is_a_seeded_draw_wherever_blocks_end():
    lines = [b"number %d\tt\n" % n for n in range(1, 1001)]
    draws = np.random.default_rng(1).random(1001)
    expected = sorted(range(3, 1001, 3), key=draws.__getitem__)[:SHOWN]
    for size in 1000, 97:
        sample = Shortlist()
        batches = [Batch("test", at + 1, b"".join(lines[at : at + size])) for at in range(0, 1000, size)]
        for block in read_blocks(batches, Rules()):
            sample = sample.merge(random_sample(block, block.numbers % 3 == 0))
        assert [(entry.number, entry.pair.source) for entry in sample.entries] == [(n, f"number {n}") for n in expected]
        assert sample.candidates == 333
