"""The score of how well a candidate reads."""

import csv
from random import Random

import pytest
from scipy.stats import mannwhitneyu
from support import shared

from mrtools.filter.fluency import Damage, damage, fluency


@pytest.mark.parametrize(
    "reference, best_first",
    [
        (
            "彼 は 東京 の 古い 本 を 読んだ 。",
            [
                "彼 は 読んだ 、 東京 の 古い 本 を 。",
                "彼 は 読んだ 東京 の 古い 本 を 。",
                "彼 は 古い 本 を 東京 の 読んだ 。",
                "彼 読んだ は 本 東京 古い を の 。",
            ],
        ),
        (
            "함수는 객체의 상태를 반환합니다.",
            ["함수는 반환합니다 객체의 상태를.", "함수는 상태를 객체의 반환합니다."],
        ),
        (
            "Ein Mann wollte in dem Park mit einem Hund spielen .",
            [
                "Ein Mann wollte spielen in dem Park mit einem Hund .",
                "Ein Mann wollte in spielen Park dem mit Hund einem .",
            ],
        ),
    ],
)
def test_worse_orders_score_less(reference, best_first):
    scores = [fluency(text.split(), reference.split()) for text in [reference, *best_first]]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[1] > 0.8


def test_a_mended_joint_is_no_damage():
    reference = ["私", "が", "本", "を", "買い", "、", "彼", "は", "花", "を", "見た", "。"]
    assert damage(["私", "は", "本", "を", "買って", "彼", "が", "花", "を", "見た", "。"], reference) == Damage()


@pytest.mark.parametrize(
    "reference, candidate",
    [
        ("彼 は 友人 と 二十 五 箇所 を 巡る 。", "彼 が 五 友人 と 二十 箇所 を 巡る 。"),
        ("彼 は 友人 と 庭 で 古い 本 を 朝 に 読む 。", "読む に 朝 本 古い で 庭 と 友人 は 彼 。"),
        ("그는 학교에 안 가고 집에서 잤다.", "그는 학교에 가며 집에서 안 잤다."),
    ],
)
def test_an_edit_hides_no_tear(reference, candidate):
    assert fluency(candidate.split(), reference.split()) < 0.5


def test_any_words_get_a_score():
    random, words = Random(0), ["本", "を", "、", "。", "a", "(", ")", "책을", "읽다,", "", "\u3000"]
    for _ in range(500):
        assert 0 <= fluency(*(random.choices(words, k=random.randrange(12)) for _ in range(2))) < 1
    assert fluency(["a", "b"] * 500, ["b", "b", "a", "a"] * 250) < 0.01


def test_it_tells_the_drafts_that_were_labelled_broken():
    with shared("data/phrases/graded.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    usable, broken = (
        [fluency(row["output"].split(), row["original"].split()) for row in rows if row["grade"] in grades]
        for grades in ("AB", "C")
    )
    assert mannwhitneyu(usable, broken).statistic > 0.8 * len(usable) * len(broken)
