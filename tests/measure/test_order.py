"""mr-tau and mr-seqrep, against SciPy and the definitions in plain Python."""

import json
from fractions import Fraction
from random import Random
from statistics import mean

import numpy as np
import pytest
from scipy import stats
from support import block_of, line_of, random_pair, refusal, shared, shell, tokens

from mrtools.measure.means import Mean, moments
from mrtools.measure.order import Settings, measure_order
from mrtools.measure.repetition import seq_rep

RANDOM = Random(3)
PAIRS = [random_pair(RANDOM, longest=RANDOM.choice([4, 12, 70])) for _ in range(400)]
TEXT = "".join(line_of(*pair) for pair in PAIRS)


def by_scipy(measure, links):
    points = sorted(set(links))
    s, t = [s for s, _ in points], [t for _, t in points]
    return measure(s, t).statistic if len(set(s)) > 1 and len(set(t)) > 1 else np.nan


def guessed(links, k, rate):
    return len({t for s, t in links if s >= k + t // rate})


def summary(command, text=""):
    return json.loads(shell(f"{command} --json", text).out)


def test_each_line_agrees_with_scipy_and_the_definitions():
    rate = Fraction(7, 5)
    expected = [
        [
            by_scipy(stats.kendalltau, links),
            by_scipy(stats.spearmanr, links),
            *(guessed(links, k, rate) / len(target) for k in (1, 5)),
            1 - len({t for _, t in links}) / len(target),
            len(target) / len(source),
        ]
        for source, target, links in PAIRS
    ]
    np.testing.assert_allclose(measure_order(block_of(TEXT), Settings((1, 5), rate)).each(), expected, atol=1e-12)
    printed = [
        [float(cell.replace("NA", "nan")) for cell in row]
        for row in shell("mr-tau --each -k 1,5 --rate 1.4", TEXT).rows
    ]
    np.testing.assert_allclose(printed, expected, atol=1e-6)


def test_ties_can_be_left_out():
    for (*_, links), tau in zip(PAIRS, measure_order(block_of(TEXT), Settings(ties="skip")).tau, strict=True):
        signs = [np.sign((a - s) * (b - t)) for a, b in set(links) for s, t in set(links) if a != s and b != t]
        assert tau == pytest.approx(np.mean(signs) if signs else np.nan, nan_ok=True)
    one_to_two = "0-0 0-1 1-2 1-3\n"
    assert summary("mr-tau --ties skip", one_to_two)["tau"] == 1 > summary("mr-tau", one_to_two)["tau"]


def test_the_summary_and_its_interval():
    found = summary("mr-tau -k 3 --by-length", TEXT + "a\t\t\n" + "a\tb\t9-9\tmr:skip=x:y\n")
    taus = np.array([by_scipy(stats.kendalltau, links) for *_, links in PAIRS])
    defined, words = taus[~np.isnan(taus)], sum(len(target) for _, target, _ in PAIRS)
    assert (found["pairs"], found["undefined"], found["skipped"]) == (len(defined), len(PAIRS) - len(defined), 2)
    assert found["tau"] == pytest.approx(defined.mean())
    assert (found["tau_low"], found["tau_high"]) == pytest.approx(stats.ttest_1samp(defined, 0).confidence_interval())
    assert found["k_ar_3"] == sum(guessed(links, 3, 1) for *_, links in PAIRS) / words
    assert found["emission_rate"] == words / sum(len(source) for source, *_ in PAIRS)
    lengths = np.array([len(source) for source, *_ in PAIRS])
    assert sum(group["pairs"] for group in found["by_length"]) == found["pairs"]
    for group in found["by_length"]:
        inside = (group["min_length"] <= lengths) & (lengths <= group["max_length"])
        assert group["tau"] == pytest.approx(np.nanmean(taus[inside]))


def test_the_automatic_rate_of_a_summary_is_the_streams_emission_rate():
    longest = ["s"] * 1000, ["t"] * 1000, [(999, 0), (999, 999), (0, 999), (500, 300)]
    pairs = [*((source + ["s"] * 9, target, links) for source, target, links in PAIRS), longest]
    text = "".join(line_of(*pair, "mr:rate=3") for pair in pairs) + "a b c\t\t\n"
    rate = Fraction(sum(len(target) for _, target, _ in pairs), sum(len(source) for source, *_ in pairs))
    found = summary("mr-tau -k 1-3,2,999,5000 --by-length --rate auto", text)
    assert found == summary(f"mr-tau -k 1,2,3,999,5000 --by-length --rate {rate}", text)
    assert found["k_ar_2"] != summary("mr-tau -k 2", text)["k_ar_2"]
    for group in found, *found["by_length"]:
        own = [pair for pair in pairs if group.get("min_length", 1) <= len(pair[0]) <= group.get("max_length", 1000)]
        words = sum(len(target) for _, target, _ in own)
        for k in 1, 2, 3, 999, 5000:
            assert group[f"k_ar_{k}"] == sum(guessed(links, k, rate) for *_, links in own) / words
    assert summary("mr-tau --rate auto", "0-1 1-0\n")["k_ar_4"] is None


def test_the_automatic_rate_of_a_line_is_its_tag_or_else_its_own():
    tags = [("0.7712", None, "2", "1.1")[number % 4] for number in range(len(PAIRS))]
    text, expected = "", []
    for (source, target, links), tag in zip(PAIRS, tags, strict=True):
        text += line_of(source, target, links, *([f"mr:rate={tag}"] if tag else []))
        rate = Fraction(tag) if tag else Fraction(len(target), len(source))
        expected.append([guessed(links, k, rate) / len(target) for k in (1, 2)])
    *rows, blank = shell("mr-tau --each --rate auto -k 1-2", text + "\n").rows
    np.testing.assert_allclose([list(map(float, row[2:4])) for row in rows], expected, atol=1e-6)
    assert blank == ["NA"] * 6


def test_the_interval_of_a_large_corpus():
    scores = np.random.default_rng(0).uniform(-1, 1, 10_002)
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert Mean(*moments(scores).sum(axis=1).tolist()).interval() == pytest.approx(expected, abs=1e-8)


def test_bare_links_give_the_same_tau_and_no_guess_at_the_rest():
    whole, bare = summary("mr-tau", TEXT), summary("cut -f3 | mr-tau", TEXT + "a\tb\t0-0 1-5000\n")
    assert [bare[key] for key in ("tau", "rho", "pairs")] == [whole[key] for key in ("tau", "rho", "pairs")]
    assert (bare["k_ar_4"], bare["unlinked"], bare["emission_rate"], bare["skipped"]) == (None, None, None, 1)


@pytest.mark.parametrize("command", ["mr-tau --by-length", "mr-seqrep", "mr-report"])
def test_summaries_do_not_depend_on_blocks_or_threads(command):
    assert (
        shell(f"{command} --threads 1", TEXT * 20).out
        == shell(f"(head -c 1000; sleep 1; cat) | {command}", TEXT * 20).out
    )


@pytest.mark.parametrize("text", ["", "a\tx\t0-0\n"])
def test_nothing_to_measure_is_no_number(text):
    assert summary("mr-tau", text)["tau"] is None
    assert summary("mr-seqrep", text)["seq_rep_2"] is None
    assert "nan" not in shell("mr-tau --by-length", text).out


def test_a_corpus_without_links_is_refused():
    assert "stdin:1: no column 3 with links; run mr-align" in refusal("mr-tau", "a b\tx y\n")
    assert summary("mr-tau", "a b\tx y\t\n")["k_ar_4"] is None
    assert "fast_align" in refusal("mr-seqrep", "a b ||| x y\n")


def test_the_gold_links_of_kftt():
    found = summary(f"mr-tau {shared('data/gold/enja.tsv')}")
    assert (round(found["tau"], 3), round(found["k_ar_4"], 3)) == (0.363, 0.190)


def repeated(words, n):
    grams = [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]
    return 1 - len(set(grams)) / len(grams) if grams else np.nan


def test_seq_rep_agrees_with_sets_of_tuples():
    random = Random(4)
    alphabet = ["a", "b", "ab", "A", "猫", "a\u3000b", "ba"]
    sentences = [
        random.choices(alphabet[: random.randint(1, 7)], k=random.choice([0, 1, 3, 9, 60])) for _ in range(300)
    ]
    text = "".join("  ".join(words) + "\n" for words in sentences)
    expected = [[repeated(words, n) for words in sentences] for n in (3, 1, 7)]
    np.testing.assert_allclose(seq_rep(block_of(text, bare="text").source, [3, 1, 7]), expected)
    found = summary("mr-seqrep", text)
    assert found["seq_rep_3"] == pytest.approx(np.nanmean(expected[0]))
    assert found["shorter_than_3"] == sum(len(words) < 3 for words in sentences)


@pytest.mark.parametrize(
    ("option", "words"), [("", "x x"), ("-c source", "a b"), ("-c 1", "a b"), ("-c ref", "r r r"), ("-c 5", "u u u u")]
)
def test_seq_rep_of_any_column(option, words):
    text = "a b\tx x\t\tmr:ref=r r r\tu u u u\n" * 2
    assert summary(f"mr-seqrep {option}", text)["seq_rep_1"] == pytest.approx(repeated(tokens(words), 1))


def test_columns_by_number():
    assert shell("mr-cut 5,2,4,9", "a\tx\t\tp\tq\nb\ty\nc\tz\t\t\tr\ts\n").out == "q\tx\tp\t\n\ty\t\t\nr\tz\t\t\n"


def test_seq_rep_finds_the_words_of_unsegmented_text():
    text = "雨が降る雨が降る\n東京に行きます\n"
    found = summary("mr-seqrep", text)["seq_rep_1"]
    assert found == mean([0.5, 0]) == summary("mr-tokenize | mr-seqrep", text)["seq_rep_1"]
