"""Raw text in, raw text out: a stream remembers its spacing, and a model how its text was prepared."""

import json
import re

import pytest
from sample import sample
from support import FIXTURES, reordered, rows_of, shared, shell, tag

from mrtools.text.detokenize import detokenize
from mrtools.text.preparation import Form, choose_form, keep_clause_spaces, write_out
from mrtools.text.words import tokenize

AWKWARD = [
    "At 10:30 it is .5 mm, see https://a.org/x?y=1 or C++.",
    "He was 'furious' at  two spaces , and a trailing one ",
    "(Python)은 «Иди» 50%의",
    "ខ្ញុំ\u200bស្រលាញ់\u200b\u200bអ្នក \u200bណាស់។ \u200b",
    "使用 Python 编程。",
]


def test_pairs_come_back_byte_for_byte():
    text = "".join(f"{one}\t{other}\n" for one, other in zip(AWKWARD, AWKWARD[::-1], strict=True))
    for stages in "mr-tokenize", "mr-tokenize | mr-tokenize | mr-align | mr-chunk --min 99 | mr-reorder", "mr-align":
        undone = shell(f"{stages} | mr-tokenize --undo", text)
        assert [row[:2] for row in undone.rows] == rows_of(text)
        assert all(tag(row, "ref") in (None, row[1]) for row in undone.rows)
        assert "spacing" not in undone.out


@pytest.mark.parametrize("code", ["ko", "zh", "de", "ja"])
def test_real_text_comes_back_after_reordering(code):
    path = shared(f"data/ntrex/en{code}.tsv")
    stream = shell(f"mr-tokenize {path} | mr-align | mr-chunk | mr-reorder")
    undone = shell("mr-tokenize --undo | mr-reorder", stream.out).rows  # which checks links and chunks
    assert [[row[0], tag(row, "ref")] for row in undone] == rows_of(path.read_bytes().decode())
    for split, row in zip(stream.rows, undone, strict=True):
        assert (row[1] == tag(row, "ref")) == (split[1] == tag(split, "ref"))
        assert row[1].replace(" ", "") == split[1].replace(" ", "")


def test_moved_words_keep_their_spacing():
    targets, links, expected = zip(
        ("(a/b) at 10:30 ends.", "0-5 0-6 0-7 0-8 0-9 1-0 1-4", "at 10:30 ends (a/b)."),
        ("up 5%.", "0-1 0-2 1-0", "5% up."),
        ("use C++.", "0-1 0-2 0-3 1-0", "C++ use."),
        ("Hello, world!", "0-2 1-0", "world, Hello!"),
        ("「猫」が走る。", "0-4 1-0 1-3", "走る「猫」が。"),
        ("使用 Python 编程。", "0-2 1-0 1-1", "编程使用 Python。"),
        ("使用 Python 编程。", "0-1 1-0", "Python 编程使用。"),
        strict=True,
    )
    rows = shell("mr-tokenize", "".join(f"one two\t{target}\n" for target in targets)).rows
    linked = "".join("\t".join([*row[:2], own, *row[3:]]) + "\n" for row, own in zip(rows, links, strict=True))
    moved = shell("mr-chunk --mode fixed --size 1 | mr-reorder | mr-cut --raw target", linked)
    assert moved.out.splitlines() == list(expected)


def test_the_order_of_an_unmoved_target_survives_joining():
    pairs = "a b\tHi, you.\t0-0 1-1\na b\tHi there.\t0-1 1-0\n"
    rows = shell("mr-tokenize | mr-chunk --mode fixed --size 1 | mr-reorder | mr-tokenize --undo", pairs).rows
    assert [tag(row, "order") for row in rows] == ["0-1", None]


def test_guillemets_with_no_break_spaces_keep_the_spaces_between_quotations():
    text = "un «\xa0oui\xa0» serait une «\xa0confirmation\xa0»\n"
    assert shell("mr-tokenize --undo", text).out == text


def test_undo_leaves_alone_what_we_never_split():
    text = "Wait , what ?\t雨が降る。\n"
    assert shell("mr-align --segment target | mr-tokenize --undo | cut -f1,2", text).out == text
    text = "He said: a / b, too.\tx y\t0-1 5-0\tmr:chunks=0-2:1 3-5:0\n"
    assert shell("mr-tokenize --undo", text).out == text


def test_a_tag_that_no_longer_fits_the_text_is_ignored():
    assert shell("mr-cut --raw target", "a\tx y z\t\tmr:target-spacing=ww\n").out == "x y z\n"


def test_a_zero_width_space_separates_words_and_is_none():
    assert tokenize("ខ្ញុំ\u200bស្រលាញ់\u200b អ្នក") == "ខ្ញុំ ស្រលាញ់ អ្នក"
    assert tokenize("a \u200b b") == "a \u200b b"
    assert shell("mr-tokenize", "a b\tx\u200by\t1-0\n").rows[0][:3] == ["a b", "x y", "1-0 1-1"]


@pytest.mark.parametrize("text", ["x un@@ happy, y", "▁x ▁un happy ▁, ▁y"])
def test_subwords_are_not_tokenised(text):
    assert tokenize(text) == text


@pytest.mark.parametrize("mode", ["--min 1", "--mode fixed --size 1", "--mode optimal -k 1 --break-cost 0"])
@pytest.mark.parametrize(("target", "word"), [("x un@@ happy y", "un@@ happy"), ("▁x ▁un happy ▁y", "▁un happy")])
def test_subwords_stay_together_by_default(mode, target, word):
    text = f"a b c d\t{target}\t0-2 1-3 2-0 3-1\n"
    assert word in rows_of(reordered(shell(f"mr-chunk {mode}", text).out))[0][1]
    assert word not in rows_of(reordered(shell(f"mr-chunk {mode} --subword none", text).out))[0][1]


def test_sentencepiece_over_unspaced_text_is_still_reordered():
    text = "a b c d\t▁雨 が 降る 日\t0-2 1-3 2-0 3-1\n"
    assert shell("mr-chunk --mode align | mr-reorder", text).rows[0][1] == "降る 日 ▁雨 が"


@pytest.mark.parametrize(
    "raw",
    [
        "At 10:30 it is .5 mm thick.",
        "See https://a.org/x?y=1 for C++ and/or more.",
        "He was 'furious' at them.",
        '파이썬(Python)은 50%의 "언어"라고 합니다.',
        "«Иди», сказал он.",
        "Il est là ? « Oui », dit le chef.",
        "Er sagte: „Ein- und Ausgang.“",
        "会议在10:30开始。",
    ],
)
def test_plain_text_follows_the_conventions_of_its_script(raw):
    assert detokenize(tokenize(raw)) == raw


def test_a_model_can_learn_the_spaces_between_thai_clauses():
    raw = "วันนี้ฝนตกหนักมากที่กรุงเทพ ฉันชอบแมวและสุนัข"
    assert write_out(tokenize(keep_clause_spaces(raw)).split(" "), Form.SPLIT) == raw


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("enja-kyoto/dev.tsv", ["raw", "split"]),
        ("enko-pydocs/dev.tsv", ["raw", "raw"]),
        ("enja-tanaka/dev.tsv", ["tokens", "tokens"]),
        ("enzh-coursera/dev.tsv", ["tokens", "tokens"]),
    ],
)
def test_the_forms_of_real_corpora(name, forms):
    sides = list(zip(*rows_of(shared(f"data/{name}").read_bytes().decode()), strict=True))
    assert [choose_form(side, False, False) for side in sides] == forms
    if forms[0] == "raw":
        assert [choose_form(list(map(tokenize, side)), False, False) for side in sides] == ["split", "split"]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """A folder with the synthetic language as people would write it, and a model that learnt from it tokenised."""
    folder = tmp_path_factory.mktemp("raw")
    lines = [f"{row[0].replace(' .', '.')}\t{row[1].replace(' ', '')}\n" for row in rows_of(sample(2050))]
    (folder / "train.tsv").write_text("".join(lines[:2000]))
    (folder / "test.tsv").write_text("".join(lines[2000:]))
    shell("mr-tokenize train.tsv | mr-waitk-train --size tiny --steps 250 -k inf", cwd=folder)
    return folder


@pytest.mark.xdist_group("raw")
def test_raw_and_tokenised_input_give_the_same_raw_translations(raw):
    plain, split = (shell(f"{first} test.tsv | mr-translate -k 4", cwd=raw) for first in ("cat", "mr-tokenize"))
    assert [(*row[:2], tag(row, "ref"), tag(row, "delays")) for row in plain.rows] == [
        (*row[:2], tag(row, "ref"), tag(row, "delays")) for row in split.rows
    ]
    assert [[row[0], tag(row, "ref")] for row in plain.rows] == rows_of((raw / "test.tsv").read_text())
    assert (len(plain.messages), len(split.messages)) == (1, 2)  # the closing lines
    assert not [row[1] for row in plain.rows if " " in row[1]]
    scores = json.loads(shell("mr-translate test.tsv | mr-score --json", cwd=raw).out)
    assert scores["bleu"] > 40
    assert scores["laal"] == pytest.approx(sum(len(row[0].split()) for row in plain.rows) / 50)


@pytest.mark.xdist_group("raw")
@pytest.mark.soak
def test_a_model_of_our_tokens_without_their_tags_takes_raw_text_too(raw):
    shell("mr-tokenize train.tsv | cut -f1,2 | mr-waitk-train --size tiny --steps 60 -o cut", cwd=raw)
    plain, split = (
        shell(f"{first} | mr-translate --model cut -k inf | cut -f2", cwd=raw).out
        for first in ("cat test.tsv", "mr-tokenize test.tsv | cut -f1,2")
    )
    assert plain == split and " " not in plain and plain.strip()


@pytest.mark.xdist_group("raw")
@pytest.mark.soak
def test_refining_gives_raw_text_back_as_raw_text(raw):
    shell("mr-nat-train --init models/waitk --steps 200 train.tsv", cwd=raw)
    spoilt = (raw / "test.tsv").read_text().replace("は", "はは")
    rows = shell("mr-refine", spoilt, cwd=raw).rows
    assert [[row[0], tag(row, "ref")] for row in rows] == rows_of(spoilt)
    assert not [row for row in rows if " " in row[1]] and sum("はは" not in row[1] for row in rows) > 10
    stream = shell("mr-tokenize | mr-refine | mr-cut --raw source,target", spoilt, cwd=raw)
    assert stream.rows == [row[:2] for row in rows]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda text: text.replace(" .", "."), "is raw text"),
        (lambda text: re.sub(r"(\w)er\b", r"\1@@ er", text), "subwords"),
    ],
)
def test_a_stored_model_warns_of_text_that_is_unlike_its_own(change, expected):
    command, text = f"cut -f1 | mr-translate --model {FIXTURES}/format1.waitk", (FIXTURES / "format1.tsv").read_text()
    assert expected in shell(command, change(text)).messages[0]


def test_a_stored_model_of_tokens_takes_the_tokens_of_mr_tokenize():
    command, text = f"mr-translate --model {FIXTURES}/format1.waitk | cut -f2", (FIXTURES / "format1.tsv").read_text()
    result = shell(f"cut -f1,2 | mr-tokenize | {command}", text.replace(" .", "."))
    assert result.out == shell(command, text).out
    assert not [message for message in result.messages if "learnt" in message]
