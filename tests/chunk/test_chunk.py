import re
import sys
import unicodedata
from collections import Counter
from fractions import Fraction
from itertools import combinations
from random import Random

import oracle
import pytest
from support import chunked, line_of, links_of, random_pair, reordered, rows_of, shared, tag, tokens

from mrtools.chunk.aware import Aware
from mrtools.chunk.fixed import Fixed
from mrtools.chunk.optimal import Optimal

SETTINGS = [
    *(Aware(*least) for least in [(1, 1), (2, 2), (2, 3), (3, 2), (3, 3), (5, 1)]),
    *(Fixed(size) for size in (1, 3, 4, 8)),
    Optimal(),
    Optimal(rate=Fraction(1)),
    Optimal(1, Fraction(0)),
    Optimal(2, Fraction(1)),
    Optimal(2, Fraction(1, 3), Fraction(13, 10)),
]
each_setting = pytest.mark.parametrize("setting", SETTINGS, ids=repr)
CAT = "the cat chased a mouse in the garden .\t猫 が 庭 で ネズミ を 追いかけ た 。\t1-0 2-6 2-7 4-4 5-3 7-2 8-8\n"


def positions(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return [position for ends in ranges for position in range(ends[0], ends[-1] + 1)]


def parse_chunks(row):
    return [tuple(map(positions, chunk.split(":"))) for chunk in tag(row, "chunks").split(" ")]


def last_before_tail(subwords, marker):
    """The last subword before any attached final punctuation. Only links up to it are given to the oracle."""
    if marker == "▁" and not subwords[0].startswith(marker):
        return len(subwords)
    join = "@@ " if marker == "@@" else " "
    found = re.search(rf'[^ ▁.!。](?<!@)((?:{join})?[.!。])+((?:{join})?[")])*$', " ".join(subwords))
    return len(subwords) - 1 - found[0].count(" ") if found else len(subwords)


def assert_equals_oracle(text, setting, pin=True, marker=None):
    mode = {Aware: oracle.align, Fixed: oracle.fixed, Optimal: oracle.optimal}[type(setting)]
    with_chunks = chunked(text, setting, pin=pin, subword=marker)
    # The oracle does not move attached final punctuation.
    for given, middle, final in zip(*map(rows_of, (text, with_chunks, reordered(with_chunks, pin=False))), strict=True):
        arguments = tokens(given[0]), tokens(given[1]), links_of(given[2]), mode, *vars(setting).values()
        if arguments[-1] is None:  # the pair's own rate, in words
            n, m = (len(re.split(" ▁" if marker == "▁" else "(?<!@@) " if marker else " ", side)) for side in given[:2])
            arguments = *arguments[:-1], Fraction(m, n)
        if marker:
            last = [last_before_tail(side, marker) for side in arguments[:2]]
            kept = {(s, t) for s, t in arguments[2] if s <= last[0] and t <= last[1]}
            chunks = oracle.chunk_subwords(*arguments[:2], kept, *arguments[3:], marker=marker, pin=pin)
        else:
            chunks = oracle.chunk(*arguments, pin=pin)
        assert tag(middle, "chunks") == oracle.format_chunks(chunks), given
        order = [position for *_, own in chunks for position in own]
        words, links, chunks = oracle.reorder(arguments[1], arguments[2], chunks)
        tags = "mr:chunks=" + oracle.format_chunks(chunks), "mr:ref=" + given[1]
        assert final[:-1] == rows_of(line_of([given[0]], words, links, *tags))[0]
        assert positions(tag(final, "order").replace(" ", ",")) == order


@pytest.mark.parametrize(
    ("setting", "pin", "chunks", "output"),
    [
        (Aware(), True, "0-1:0-1 2-4:4-7 5-8:2-3,8", "猫 が ネズミ を 追いかけ た 庭 で 。"),
        (Aware(), False, "0-8:0-8", "猫 が 庭 で ネズミ を 追いかけ た 。"),
        (Fixed(3), True, "0-2:0-1,6-7 3-5:3-5 6-8:2,8", "猫 が 追いかけ た で ネズミ を 庭 。"),
        (Optimal(2), True, "0-2:0-1,6-7 3-4:4-5 5-8:2-3,8", "猫 が 追いかけ た ネズミ を 庭 で 。"),
    ],
)
def test_worked_example(setting, pin, chunks, output):
    text = chunked(CAT, setting, pin=pin)
    assert tag(rows_of(text)[0], "chunks") == chunks
    assert rows_of(reordered(text))[0][1] == output


@pytest.mark.parametrize("setting", [Aware(), Aware(3, 2), Fixed(), Optimal()], ids=repr)
def test_gold_data_equals_oracle(setting):
    paths = [path for path in sorted(shared("data/gold").glob("*.tsv")) if ".more" not in path.name]
    assert paths
    for path in paths:
        assert_equals_oracle(path.read_bytes().decode(), setting)


@each_setting
@pytest.mark.parametrize("pin", [True, False])
def test_random_links_equal_oracle(setting, pin):
    random = Random(repr(setting))
    assert_equals_oracle("".join(line_of(*random_pair(random, 18)) for _ in range(500)), setting, pin)


@pytest.mark.parametrize("setting", [Aware(), Fixed(2), Optimal(2)], ids=repr)
@pytest.mark.parametrize("marker", ["@@", "▁"])
def test_random_subwords_equal_oracle(setting, marker):
    random = Random(marker)

    def mark(subwords):
        marked = (lambda subword: subword + marker) if marker == "@@" else (lambda subword: marker + subword)
        return [marked(subword) if random.random() < 0.5 else subword for subword in subwords]

    triples = [random_pair(random) for _ in range(500)]
    text = "".join(line_of(mark(source), mark(target), links) for source, target, links in triples)
    assert_equals_oracle(text, setting, marker=marker)


@each_setting
def test_reordering_loses_nothing_and_is_idempotent(setting):
    random = Random(1)
    text = "".join(line_of(*random_pair(random), "mine") for _ in range(300))
    once = reordered(chunked(text, setting))
    assert reordered(once) == once != text
    for before, after in zip(rows_of(text), rows_of(once), strict=True):
        words = [Counter(tokens(row[1])) for row in (before, after)]
        linked = [Counter((s, tokens(row[1])[t]) for s, t in links_of(row[2])) for row in (before, after)]
        assert words[1] <= words[0] and set(words[0] - words[1]) <= {","}
        assert linked[1] <= linked[0] and {word for _, word in linked[0] - linked[1]} <= {","}
        assert (after[0], after[3], tag(after, "ref")) == (before[0], "mine", before[1])
        for side in 0, 1:
            assert [p for chunk in parse_chunks(after) for p in chunk[side]] == list(range(len(tokens(after[side]))))


def test_aware_chunks_are_consistent_and_large_enough():
    random = Random(2)
    text = "".join(line_of(*random_pair(random, 20)) for _ in range(1500))
    rows = rows_of(chunked(text, Aware(2, 3), pin=False))
    assert sum(len(parse_chunks(row)) > 1 for row in rows) > 50
    for row in rows:
        chunks = parse_chunks(row)
        for source, target in chunks:
            assert target == list(range(target[0], target[-1] + 1))
            assert all((s in source) == (t in target) for s, t in links_of(row[2]))
            assert len(chunks) == 1 or (len(source) >= 2 and len(target) >= 3)


def test_optimal_chunks_cost_no_more_than_any_other_cuts():
    random = Random(3)
    for _ in range(100):
        n = random.randint(2, 7)
        need = random.sample(range(n), n)

        def cost(chunks, need=need):
            guessed = sum(need[t] >= 2 + p for p, t in enumerate(t for chunk in chunks for t in chunk))
            return guessed + Fraction(1, 2) * sum(t - 1 not in chunk for chunk in chunks for t in chunk)

        every = [
            [[t for t in range(n) if a <= need[t] < b] for a, b in zip((0, *cuts), (*cuts, n), strict=True)]
            for count in range(n)
            for cuts in combinations(range(1, n), count)
        ]
        (row,) = rows_of(chunked(line_of("s" * n, "t" * n, zip(need, range(n), strict=True)), Optimal(2)))
        assert cost([target for _, target in parse_chunks(row)]) == min(map(cost, every))


def test_every_closing_mark_of_unicode_is_pinned():
    closers = [chr(code) for code in range(sys.maxunicode) if unicodedata.category(chr(code)) in ("Pe", "Pf")]
    text = "".join(f"a b\tB A . {closer}\t0-1 1-0\n" for closer in closers)
    assert [row[1] for row in rows_of(reordered(chunked(text, Aware(1, 1))))] == [f"A B . {c}" for c in closers]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("나는 새 책을 읽었다.", "나는 읽었다 새 책을."),
        ('나는 "새 책을 읽었다?!"', '나는 읽었다 "새 책을?!"'),
        ("나는 새 책을 (읽었다)", "나는 (읽었다) 새 책을"),
        ("나는 새. 책을 읽었다", "나는 읽었다 새. 책을"),
    ],
)
def test_attached_punctuation_stays_last(target, expected):
    text = chunked(f"I read new books.\t{target}\t0-0 1-3 2-1 3-2\n", Aware(1, 1))
    (row,) = rows_of(reordered(text))
    assert row[1:3] == [expected, "0-0 1-1 2-2 3-3"]
    assert rows_of(reordered(text, pin=False))[0][1] == " ".join(tokens(target)[i] for i in (0, 3, 1, 2))


@pytest.mark.parametrize(
    ("marker", "source", "target", "expected"),
    [
        ("@@", "I read books", '나는 책을 읽었@@ 다@@ .@@ "', '나는 읽었@@ 다 책을@@ .@@ "'),
        ("@@", "I read books", "나는 책을 읽었@@ 다.", "나는 읽었@@ 다 책을."),
        ("▁", "▁I ▁read ▁books", "▁나는 ▁책을 ▁읽었 다 .", "▁나는 ▁읽었 다 ▁책을 ."),
    ],
)
def test_attached_punctuation_stays_last_in_subwords(marker, source, target, expected):
    once = reordered(chunked(f"{source}\t{target}\t0-0 1-2 2-1\n", Aware(1, 1), subword=marker))
    (row,) = rows_of(once)
    assert row[1:3] == [expected, "0-0 1-1 2-3"]
    assert tag(row, "chunks").startswith("0:0 1:1-2 2:3")
    assert reordered(once) == once


def test_linked_punctuation_subwords_do_not_weld_the_last_words():
    text = "▁I ▁read ▁books .\t▁나는 ▁책을 ▁읽었다 .\t0-0 1-2 2-1 3-3\n"
    (row,) = rows_of(reordered(chunked(text, Aware(1, 1), subword="▁")))
    assert row[1:3] == ["▁나는 ▁읽었다 ▁책을 .", "0-0 1-1 2-2 3-3"]


@pytest.mark.parametrize("setting", [Aware(), Fixed(1), Optimal()], ids=repr)
def test_the_longest_pair_allowed(setting):
    words = [f"w{i}" for i in range(1000)]
    (row,) = rows_of(reordered(chunked(line_of(words, words[::-1], [(i, 999 - i) for i in range(1000)]), setting)))
    assert tag(row, "skip") is None
    assert row[1] != tag(row, "ref")
    assert all(words[s] == tokens(row[1])[t] for s, t in links_of(row[2]))
