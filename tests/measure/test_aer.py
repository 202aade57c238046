import json
from random import Random

import pytest
from support import refusal, shared, shell


@pytest.fixture
def gold(tmp_path):
    def write(text):
        (tmp_path / "gold").write_text(text)
        return tmp_path / "gold"

    return write


def scores(arguments, text=""):
    return json.loads(shell(f"mr-aer --json {arguments}", text).out)


def test_equals_the_formula_over_sets(gold):
    random, lines = Random(1), 20000
    sure, possible, found = (
        {(n, *random.choices(range(3), k=2)) for n in random.choices(range(lines), k=60000)} for _ in "spf"
    )

    def write(*marked):
        rows = [[] for _ in range(lines)]
        for mark, links in marked:
            for line, s, t in links:
                rows[line].append(f"{s}{mark}{t}")
        return "".join(f"a b c\tx y z\t{' '.join(row)}\tpadding to fill several blocks\n" for row in rows)

    result = scores(gold(write(("-", sure), ("?", possible))), write(("-", found)))
    hits, allowed = len(found & sure), len(found & (sure | possible))
    expected = [
        100 - 100 * (hits + allowed) / (len(found) + len(sure)),
        100 * allowed / len(found),
        100 * hits / len(sure),
    ]
    assert [result["aer"], result["precision"], result["recall"]] == pytest.approx(expected)
    assert result["pairs"] == lines


@pytest.mark.parametrize(("code", "published"), [("ja", 37.4), ("fr", 4.1)])
def test_equals_published_figures(code, published):
    files = shared(f"data/gold/en{code}.tsv"), shared(f"data/gold/en{code}.awesome-align")
    assert round(scores("{} {}".format(*files))["aer"], 1) == published


def test_one_based_gold_and_the_table(gold):
    truth = gold("1-1 2p2\n\n2-1\n")
    rows = shell(f"mr-aer --one-based {truth}", "0-0 1-1\n\n0-1\n").out.splitlines()
    assert [row.split() for row in rows[:3]] == [["aer", "40.00"], ["precision", "66.67"], ["recall", "50.00"]]


def test_skipped_lines_and_lines_after_the_gold_are_left_out(gold):
    result = scores(gold("a\tx\t0-0\nb\ty\t0-0\n\n"), "a\tx\t0-0\nb\ty\t\tmr:skip=align:too-long\nc\tz\t0-0\n")
    assert (result["aer"], result["pairs"], result["skipped"]) == (0, 1, 1)


def test_nothing_to_score_is_null(gold):
    assert scores(gold("\n"), "\n")["aer"] is None


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ("0-0\n0-0\n", "0-0\n", "has 1 lines, but the gold file has 2"),
        ("0-0\n", "0-0\n0-0\n", "head -n 1"),
        ("a b\tx\t0-0\n", "a\tx\t0-0\n", "stdin:1: 1 and 1 tokens"),
        ("1-1\n", "a\tx\t0-0\n", "--one-based"),
        ("1-1\n" * 100, "0-0\n" * 100, "--one-based"),
        ("a b\tx y\t1-1 2-2\n", "a b\tx y\t0-0\n", "count from 1 (then use --one-based)"),
        ("a .\tx .\t1-1\n" * 100, "a .\tx .\t0-0\n" * 100, "count from 1; use --one-based"),
        ("a\tx\t0-0\n", "0-5\n", "stdin:1: a link lies outside"),
        ("a\tx\t0-0\n", "a\tx\n", "run mr-align"),
        ("a\tx y\t0-0\n", "a\ty x\t0-1\n", "before mr-reorder"),
    ],
    ids=range(10),
)
def test_files_that_do_not_belong_together_are_refused(gold, truth, found, expected):
    assert expected in refusal(f"mr-aer {gold(truth)}", found)
