"""mr-score against sacreBLEU's public interface, and on worked examples."""

import json
from random import Random

import pytest
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest
from support import block_of, refusal, shared, shell

from mrtools.errors import DataError
from mrtools.measure.latency import latency
from mrtools.measure.system import System, summarise
from mrtools.text.words import tokenize


def damaged(references, share, seed=0):
    random = Random(seed)
    return [" ".join("".join(c for c in text if random.random() > share).split()) for text in references]


@pytest.mark.parametrize(("code", "tokeniser"), [("ko", "ko-mecab"), ("ja", "ja-mecab"), ("zh", "zh"), ("de", "13a")])
def test_the_script_chooses_the_tokeniser(code, tokeniser):
    references = [line.split("\t")[1] for line in shared(f"data/ntrex/en{code}.tsv").read_text().split("\n")[:150]]
    hypotheses = ["", *damaged(references[1:], 0.1)]
    found = summarise(System(hypotheses, references))
    assert found["bleu"] == pytest.approx(BLEU(tokenize=tokeniser).corpus_score(hypotheses, [references]).score)
    assert found["chrf"] == pytest.approx(CHRF().corpus_score(hypotheses, [references]).score)
    assert (found["pairs"], found["empty"], found["al"]) == (150, 1, None)


@pytest.mark.parametrize(
    "reference", ["会議は京都で行われなかった。", "วันนี้ฝนตกหนักมากที่กรุงเทพ", "他昨天没有去北京大学上课。"]
)
def test_our_own_segmentation_costs_no_bleu_and_counts_the_references_words(reference):
    words = tokenize(reference).split()
    found = summarise(System([" ".join(words)], [reference], [([3] * len(words), 3)]))
    assert (found["bleu"], found["ap"]) == pytest.approx((100, 1))
    assert summarise(System([reference], [" ".join(words)]))["bleu"] == 100
    with pytest.raises(DataError, match="look like ja"):
        summarise(System(["雨"], ["雨が降る"]), "en")


def test_latency_by_hand():
    assert latency([2, 3, 4, 4], 4, 4) == pytest.approx((2, 2, 13 / 16, 2))
    # Twice the reference's length: AL rewards that, and LAAL does not.
    assert latency([1, 1, 2, 2], 2, 2) == pytest.approx((1 / 3, 5 / 6, 1.5, 1))


def test_the_paired_bootstrap_agrees_with_sacrebleus(pairs):
    references = [line.split("\t")[0] for line in pairs.splitlines()[:200]]
    one, other = damaged(references, 0.02, 1), damaged(references, 0.017, 2)
    found = summarise(System(other, references), baseline=System(one, references))
    _, results = PairedTest([("a", one), ("b", other)], {"BLEU": BLEU()}, [references], "bs", 1000)()
    base, system = results["BLEU"]
    assert found["length_ratio"] == BLEU().corpus_score(other, [references]).ratio != 1
    assert found["bleu_gain"] == pytest.approx(system.score - base.score)
    assert (found["bleu_high"] - found["bleu_low"]) / 2 == pytest.approx(system.ci, rel=0.1)
    assert (found["bleu_p"] < 0.05) == (found["bleu_gain_low"] * found["bleu_gain_high"] > 0)
    same = summarise(System(one, references), baseline=System(one, references))
    assert (same["bleu_gain_low"], same["bleu_gain_high"], same["bleu_p"]) == (0, 0, 1)
    better = summarise(System(references, references), baseline=System(one, references))
    assert better["chrf_p"] < 0.002 < better["chrf_gain_low"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\tx\n", "test:1: no mr:ref"),
        ("a\tx y\t\tmr:ref=x\tmr:delays=1\n", "test:1: 1 delays for 2 words"),
        ("a\tx\t\tmr:ref=x\tmr:delays=2\n", "up to the source's 1 words"),
        ("a\tx\t\tmr:ref=x\tmr:delays=z\n", "whole numbers"),
        ("a\tx\t\tmr:ref=x\tmr:delays=1\na\tx\t\tmr:ref=x\n", "test:2: some lines have mr:delays"),
        ("a\tx\t\tmr:ref=x\na\tx\t\tmr:ref=x\tmr:delays=1\n", "test:2: some lines have mr:delays"),
    ],
)
def test_bad_input(text, expected):
    with pytest.raises(DataError, match=expected):
        System.read([block_of(text, bare="text")])


def test_the_command_with_plain_files_and_skipped_lines(tmp_path):
    (tmp_path / "ref").write_text("\ufeffa b c d\r\ne f g h\r\n")
    assert json.loads(shell("mr-score --json --ref ref", "a b c d\ne f g h\n", cwd=tmp_path).out)[
        "bleu"
    ] == pytest.approx(100)
    assert "1 lines to score, but 2 references" in refusal("mr-score --ref ref", "a\n", cwd=tmp_path)
    text = "s\ta b c d\t\tmr:ref=a b c d\tmr:delays=1 1 1 1\n"
    text += "s\t\t\tmr:ref=e f g h\tmr:delays=\tmr:skip=translate:too-long\n"
    found = json.loads(shell("tee base | mr-score --json", text + "\n", cwd=tmp_path).out)
    assert (round(found["bleu"]), found["pairs"], found["no_latency"], found["al"]) == (37, 2, 1, 1)
    assert "differ from sentence 2" in refusal("mr-score --baseline base", text.replace("g h", "G"), cwd=tmp_path)
