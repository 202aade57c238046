"""The stream as users really write it."""

import bz2
import gzip
import lzma

import pytest
from support import block_of, refusal, shell, tag

from mrtools.errors import DataError

GOOD = "a b c d\tC D A B\t0-2 1-3 2-0 3-1\n"
RESULT = "a b c d\tA B C D\t0-0 1-1 2-2 3-3\tmr:chunks=0-1:0-1 2-3:2-3\tmr:ref=C D A B\tmr:order=2-3 0-1\n"
BOTH = "mr-chunk --mode align | mr-reorder"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", " \r\n").replace("\t", " \r\t\ufeff"),
        GOOD.rstrip("\n"),
        "a b c d\tC D A B\t 3-1  2-0 0-2 1-3 0-2 1?1 2p2\n",
    ],
)
def test_untidy_lines_give_the_clean_result(text):
    assert shell(BOTH, text).out == RESULT


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_input(compress, tmp_path):
    (tmp_path / "in").write_bytes(compress(GOOD.encode() * 30000))
    assert shell("mr-chunk --min 2 in - <in | mr-reorder", cwd=tmp_path).out == RESULT * 60000
    assert "cannot be read" in refusal("head -c -20 in | mr-chunk", cwd=tmp_path)


def test_odd_tokens_are_tokens_even_when_moved_to_an_edge():
    odd = ["x\ry", "\r", "\ufeffx", "\x85", "\u2028", "\xa0", "\u3000", "\u200b", "NULL", "</s>", "@@", "mr:skip=x"]
    text = "".join(f"a b c d\tC {token} {token} B\t0-2 1-3 2-0 3-1\n" for token in odd)
    for token, row in zip(odd, shell(f"LC_ALL=C {BOTH} | mr-reorder", text).rows, strict=True):
        assert row[1].strip(" ").split(" ") == [token, "B", "C", token]
        assert tag(row, "chunks") == "0-1:0-1 2-3:2-3"


def test_own_columns_and_unknown_tags_pass_and_ref_is_set_once():
    extras = "\t 2019-03\r\t\tmr:ref=first\tmr:future=é"
    (row,) = shell(BOTH, GOOD.replace("\n", extras + "\r\n")).rows
    assert "\t".join(row[2:]) == "0-0 1-1 2-2 3-3" + extras + "\tmr:chunks=0-1:0-1 2-3:2-3\tmr:order=2-3 0-1"


def test_blank_lines_keep_their_place():
    result = shell(BOTH, (GOOD * 3 + "\n") * 2)
    assert result.out == (RESULT * 3 + "\t\t\tmr:skip=chunk:empty\n") * 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("red cat ||| 赤い 猫", ["mr-import --from fast-align test"]),
        ("red cat", ["no tab", "paste"]),
        ("a b\tx\ty z", ["'y'", "a sentence has a tab", "/dev/null"]),
        ("a\tx\rb\ty", ["CR"]),
        ("a b\tx y\t1-1 2-2", ["link 2-2", "source has 2 tokens", "count from 1"]),
        ("a b c\tx\t0-0 0-2", ["link 0-2", "target has 1 token;", "swapped"]),
        ("a b\tx y\t0-0 7-9", ["link 7-9", "other tokens"]),
        ("a b\tx y\t0-99999999999999999999999", ["target has 2 tokens"]),
        ("a b\tx y\t3-", ["'3-'"]),
        ("a b\tx y\t-1-0", ["'-1-0'"]),
        ("a b\tx y\t\x1b[2J", ["'\\x1b[2J'"]),
        ("a b\tx y", ["run mr-align"]),
        ("café\tx\t".encode("latin-1"), ["not UTF-8", "byte 4"]),
        ("a\t猫\t".encode("shift_jis"), ["not UTF-8"]),
        ("a\tx\t".encode("utf-16"), ["UTF-16"]),
    ],
)
def test_a_malformed_line_is_named_with_its_cause(line, expected):
    with pytest.raises(DataError, match="^test:2: ") as error:
        block_of(GOOD.encode() + (line.encode() if isinstance(line, str) else line) + b"\n", needs="links")
    assert [part for part in expected if part not in str(error.value)] == []


@pytest.mark.parametrize(
    "chunks", ["", "0-1:0", "0:0 1:0-1", "1:0 0:1", "0-2:0-1", "0-1:1-0", "0-1:0,", "0-1", "0-1:0-1x", "0: 1:0-1"]
)
def test_chunks_that_do_not_fit_are_malformed(chunks):
    with pytest.raises(DataError, match="does not divide 2 source and 2 target tokens"):
        block_of(f"a b\tx y\t0-0\tmr:chunks={chunks}\n", needs="chunks")


def test_a_missing_stage_is_named():
    assert refusal("mr-reorder", GOOD) == "mr-reorder: stdin:1: no mr:chunks tag; run mr-chunk first"


@pytest.mark.parametrize("bad", ["a b\tx\ty z", "caf\udce9\tx\t"])
def test_on_error(bad):
    text = GOOD * 20000 + bad + "\n" + GOOD
    stopped = shell("mr-chunk", text, status=1)
    assert len(stopped.rows) == 20000
    assert stopped.messages[0].startswith("mr-chunk: stdin:20001: ")
    passed = shell("mr-chunk --mode align --on-error pass | mr-reorder", text)
    assert passed.out == RESULT * 20000 + bad + "\tmr:skip=chunk:malformed\n" + RESULT
    dropped = shell("mr-chunk --mode align --on-error drop | mr-reorder", text)
    assert dropped.out == RESULT * 20001
    assert any("1 malformed and dropped" in message for message in dropped.messages)


def test_a_line_past_the_byte_limit_is_refused():
    assert "stdin:2: the line is longer than 32 MiB" in refusal("mr-cut source", b"a\tb\n" + b"x" * (33 << 20))


def test_several_settings_give_adjacent_labelled_lines():
    rows = shell("mr-chunk --min 2/2,3/3 | mr-chunk --mode fixed --size 1,4", GOOD + "\n").rows
    assert [tag(row, "variant") for row in rows] == ["2/2,size1", "2/2,size4", "3/3,size1", "3/3,size4"] * 2
    assert [tag(row, "chunks") for row in rows] == ["0:2 1:3 2:0 3:1", "0-3:0-3"] * 2 + [None] * 4


def test_changed_and_unique_keep_duplicate_pairs_apart():
    def targets(options):
        return [row[1] for row in shell(f"mr-chunk --min 1/1,2/2,3/3 | mr-reorder {options}", GOOD * 9000).rows]

    assert targets("--changed") == ["A B C D"] * 18000
    assert targets("--unique") == ["A B C D", "C D A B"] * 9000
    assert targets("--changed --unique") == ["A B C D"] * 9000
    assert shell(f"{BOTH} --unique", GOOD * 2).out == RESULT * 2


def test_moving_equal_words_is_no_change():
    assert shell(f"{BOTH} --changed", GOOD.replace("C D A B", "A B  A B")).out == ""


def test_subwords_of_unspaced_text_are_pointed_out():
    assert "leave out --subword" in shell("mr-chunk --subword ▁", "▁it ▁rains\t▁雨 が 降る\t1-0\n").messages[0]


def test_cut_by_name():
    assert shell("mr-cut ref,source,bertscore,mr:id,links", RESULT.replace("\n", "\tmr:id=7\n") + "\n").rows == [
        ["C D A B", "a b c d", "", "7", "0-0 1-1 2-2 3-3"],
        [""] * 5,
    ]
