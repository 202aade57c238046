"""The inverted sentences that a refiner learns from. The examples are model-written."""

from collections import Counter
from random import Random

import pytest

from mrtools.models.vocabulary import Vocabulary
from mrtools.train.inversions import Inversions


def inverted(text, others):
    vocabulary = Vocabulary.learn(Counter(f"{text} {others}".split() * 9))
    target, random = vocabulary.encode(text.split()), Random(0)
    inversions = Inversions(Counter(target + vocabulary.encode(others.split())), vocabulary)
    results = [inversions.apply(target, random) for _ in range(200)]
    assert all(vocabulary.decode([result[seam]]) in ",、" for result, seams in results for seam in seams)
    return {vocabulary.decode(result) for result, _ in results}


@pytest.mark.parametrize(
    "text, others, expected",
    [
        (
            "彼 は 本 を 読んだ 。",
            "、",
            "本 を 読んだ 、 彼 は 。|彼 は 読んだ 、 本 を 。|読んだ 、 彼 は 、 本 を 。|読んだ 、 本 を 、 彼 は 。",
        ),
        ("비가 오면, 쉽니다.", "", "쉽니다, 비가 오면.|오면, 비가, 쉽니다.|오면, 쉽니다, 비가."),
        ("Er hat , wie immer , Bücher gelesen .", "", "Er hat , wie immer , Bücher gelesen ."),
        ("彼 は 本 を 読んだ 。", "", "彼 は 本 を 読んだ 。"),  # a corpus without commas
    ],
)
def test_whole_phrases_are_put_off_after_a_comma(text, others, expected):
    assert inverted(text, others) == set(expected.split("|"))
