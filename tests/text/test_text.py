import pytest
from support import rows_of, shared, shell

from mrtools.text.detokenize import detokenize
from mrtools.text.unsegmented import unsegmented_fraction
from mrtools.text.words import tokenize


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ('"Don\'t e-mail me (ever)," he said...', '" Don\'t e-mail me ( ever ) , " he said ...'),
        ("It costs $1,000.50, or 3%.", "It costs $ 1,000.50 , or 3 % ."),
        ("雨が降る。", "雨 が 降る 。"),
        ("我们喜欢音乐，你呢？", "我们 喜欢 音乐 ， 你 呢 ？"),
        ("ฉันชอบแมว", "ฉัน ชอบ แมว"),
        ("2016년에 Python을 배웠다.", "2016년에 Python을 배웠다 ."),
        ("Er sagte „gut“.", "Er sagte „ gut “ ."),
        ("ＡＢ①½", "ＡＢ①½"),
        ("He saw 東京 (Tokyo) at -5 degrees.", "He saw 東京 ( Tokyo ) at -5 degrees ."),
        ("私はPythonが好き。", "私 は Python が 好き 。"),
        ("the boys' books, 'A' and the girls' pens", "the boys ' books , ' A ' and the girls ' pens"),
        ("", ""),
    ],
)
def test_tokenize_and_back(raw, words):
    assert tokenize(raw) == tokenize(words) == words
    assert detokenize(words) == raw


def test_english_clitics_of_other_tokenisers_are_joined():
    words = "Let 's say they 're late , and I do n't see 'm' or 'self' ."
    assert detokenize(words) == "Let's say they're late, and I don't see 'm' or 'self'."
    assert detokenize("I 'm here .") == "I'm here."
    assert detokenize("Ik zag 'm 's avonds en 's zondags .") == "Ik zag 'm 's avonds en 's zondags."


def test_subwords_count_as_split_already():
    assert (
        unsegmented_fraction(["▁誰が 一番 に 着く か 私には 分かり ません 。", "私には@@ 分かりま@@ せんでした"]) == 0
    )


def test_a_link_between_whole_clauses_is_dropped_not_multiplied():
    assert shell("mr-tokenize", "a " + "雨が降る" * 1000 + "\tx " + "下雨了" * 1000 + "\t0-0 1-1\n").rows[0][2] == "0-0"


def test_a_line_is_split_alike_whatever_came_before():
    alone = shell("mr-tokenize", "ーーあいう\n").rows
    assert alone == shell("mr-tokenize", "日本の本\nーーあいう\n").rows[1:]


def spacing(source, target):
    return f"mr:source-spacing={source}", f"mr:target-spacing={target}"


def test_links_and_chunks_follow_their_words():
    text = "Hi, you\t君 雨\t0-1 1?0\tid\tmr:chunks=0:1 1:0\na\tb\t0-0\tmr:chunks=0:0\nplain, text\n\n"
    assert shell("mr-tokenize", text).rows == [
        ["Hi , you", "君 雨", "0-1 1-1 2?0", "id", "mr:chunks=0-1:1 2:0", *spacing("ww_w", "w_w")],
        ["a", "b", "0-0", "mr:chunks=0:0", *spacing("w", "w")],
        ["plain , text"],
        [""],
    ]
    assert shell("mr-tokenize --undo", "Hi , you\t君 雨\t0-1 1-1 2-0\n").rows == [["Hi, you", "君雨", "0-0 1-0"]]


@pytest.mark.parametrize(("code", "expected"), [("ja", True), ("zh", True), ("ko", False), ("de", False)])
def test_only_raw_unspaced_text_counts_as_unsegmented(code, expected):
    sentences = [row[1] for row in rows_of(shared(f"data/ntrex/en{code}.tsv").read_bytes().decode())]
    assert unsegmented_fraction(sentences) > 0.8 if expected else unsegmented_fraction(sentences) < 0.01
    assert unsegmented_fraction([tokenize(sentence) for sentence in sentences]) < 0.01
