"""The guard on content. The sentences are model-written."""

import pytest
from support import shell

from mrtools.filter.content import changes_content

SAME = [
    ("この本は面白くて、安い。", "この本は安いが面白い。"),
    ("残念ですが、参加できなくて。", "参加できなくて残念です。"),
    ("残念 です が 参加 でき なく て 。", "参加 でき なく て 残念 です 。"),
    ("知られている、彼は。", "彼は知られる。"),
    ("객체를 반환하고, 파일을 읽습니다.", "파일을 읽고 객체를 반환합니다."),
    ("이 함수는 제공하지 않습니다 추가 인자는.", "이 함수는 추가 인자를 제공하지 않습니다."),
    ("我买了书，昨天。", "我昨天买书。"),
    ("Er hat gekauft, das Buch.", "Er hat ein Buch gekauft."),
    ("Er hat ge@@ kauft das Buch .", "Er hat ein Buch gekau@@ ft ."),
]
CHANGED = [
    ("彼は来る、明日。", "彼は明日来ない。"),
    ("彼は来ます、明日。", "彼は明日来ません。"),
    ("彼に一つのことをせよ一度。", "一度に一つのことをせよ。"),
    ("先生はなくしたので本を。", "先生は本をなくした。"),
    ("巡拝するのは、十五箇所。", "二十五箇所を巡拝する。"),
    ("이 함수는 제공합니다 추가 인자를.", "이 함수는 추가 인자를 제공하지 않습니다."),
    ("이 함수는 제공하지 않습니다. 추가 인자를 제공합니다.", "이 함수는 추가 인자를 제공하지 않습니다."),
    ("값이 있습니다 목록에.", "목록에 값이 없습니다."),
    ("제거합니다 목록.", "목록에서 제거합니다."),
    ("3개를 반환합니다.", "30개를 반환합니다."),
    ("我买书，昨天。", "我昨天没买书。"),
    ("Er hat gekauft das Buch.", "Er hat das Buch nicht gekauft."),
    ("Il a acheté le livre.", "Il n'a pas acheté le livre."),
    ("Он купил книгу.", "Он не купил книгу."),
    ("Es kostet 21 Euro.", "Es kostet 12 Euro."),
    ("Es wiegt 15 Kilo.", "Es wiegt 1,5 Kilo."),
    ("1을 반환합니다.", "-1을 반환합니다."),
    ("五十二箇所を巡拝する。", "二十五箇所を巡拝する。"),
    ("C로 작성합니다.", "C++로 작성합니다."),
    ("오류가 발생하지만 닫습니다.", "오류가 발생하면 닫습니다."),
    ("파일을 닫고 삭제합니다.", "파일을 닫거나 삭제합니다."),
    ("파일을 삭제하겠습니까.", "파일을 삭제했습니다."),
    ("因为下雨，我不去。", "如果下雨，我不去。"),
    ("He saw ten men.", "He saw two men."),
    ("He saw the cat.", "He saw the dog."),
    ("It is ready.", "It is not ready."),
]


@pytest.mark.parametrize(("candidate", "reference"), SAME + CHANGED)
def test_joints_may_change_but_words_numbers_and_negations_may_not(candidate, reference):
    expected = (candidate, reference) in CHANGED
    assert changes_content(candidate, reference) == changes_content(reference, candidate) == expected


def test_the_filter_drops_changed_content_whatever_its_score():
    text = "".join(f"s\t{new}\t\tmr:ref={old}\tmr:bertscore=0.9\n" for new, old in SAME + CHANGED)
    kept = shell("mr-filter-bertscore --min-fluency 0 --allow-repeats", text)
    assert [row[1] for row in kept.rows] == [new for new, _ in SAME]
    assert f"{len(CHANGED)} with other content" in kept.messages[-1]
    assert shell("mr-filter-bertscore --min-fluency 0 --allow-repeats --allow-content-changes", text).out == text
