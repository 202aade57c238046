"""Sides that are the other way round than in what was learnt."""

import gzip
from collections import Counter
from functools import partial
from itertools import islice

import pytest
from support import FIXTURES, block_of, refusal, rows_of, shared, shell

from mrtools.align import input_checks as aligner_sides
from mrtools.align.corpus import AlignmentCorpus, hash_block
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.input_checks import swap_check
from mrtools.models.vocabulary import Vocabulary
from mrtools.runtime import notices
from mrtools.stream.block import Rules
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.files import Batch, smaller
from mrtools.stream.reader import read_blocks
from mrtools.train.corpus import read_corpus

PAIRS = [row[:2] for row in rows_of((FIXTURES / "format1.tsv").read_text())]
ALIGN = f"mr-align --model {FIXTURES}/format1.aligner"


def text(pairs, step=1):
    return "".join("\t".join(pair[::step]) + "\n" for pair in pairs)


def batches(name, pairs, step=1):
    return [Batch(name, 1, text(pairs, step).encode())]


@pytest.fixture(autouse=True)
def forget_notices():
    notices._said.clear()


@pytest.mark.parametrize(
    "command",
    [ALIGN, f"mr-translate --model {FIXTURES}/format1.waitk", f"mr-refine --nat {FIXTURES}/format1.nat"],
    ids=["align", "translate", "refine"],
)
def test_commands_stop(command):
    assert "stdin:5: the sides are swapped" in shell(command, text(PAIRS, -1), status=1).messages[-1]


def test_the_advice_and_the_way_out_work_and_each_file_is_checked(tmp_path):
    (tmp_path / "good").write_text(text(PAIRS))
    assert "mr-cut target,source" in refusal(f"{ALIGN} good -", text(PAIRS, -1), cwd=tmp_path)
    assert shell(f"mr-cut target,source | {ALIGN}", text(PAIRS, -1)).out == shell(ALIGN, text(PAIRS)).out
    passed = shell(f"{ALIGN} --on-error pass", text(PAIRS, -1))
    assert [row[1::-1] for row in passed.rows] == PAIRS and "seem swapped" in passed.messages[0]
    assert "seem swapped" in shell(ALIGN, text(PAIRS[:1], -1)).messages[0]


def test_trainers_check_the_dev_set_and_the_model_that_they_start_from():
    model, rules = storage.load(FIXTURES / "format1.nmt"), Rules("train")
    with pytest.raises(DataError, match="^dev: the sides are swapped: .* the training corpus"):
        read_corpus(batches("train", PAIRS), batches("dev", PAIRS, -1), rules)
    with pytest.raises(DataError, match="^train: the sides are swapped: .* --init"):
        read_corpus(batches("train", PAIRS, -1), None, rules, vocabulary_from=model)
    assert len(read_corpus(batches("train", PAIRS, -1), batches("dev", PAIRS, -1), rules)) == len(PAIRS)
    assert len(read_corpus(batches("train", PAIRS, -1), None, Rules(on_error="pass"), vocabulary_from=model)) == 20


def checks_from(pairs):
    words = (Counter(word for pair in pairs for word in pair[side].split()) for side in (0, 1))
    source, target = map(Vocabulary.learn, words)
    vocabulary = AlignmentCorpus.collect([hash_block(block_of(text(pairs)))]).vocabulary
    aligner = SwapCheck(partial(aligner_sides.leaning, vocabulary), "the aligner")
    return aligner, swap_check(source, target), swap_check(source, target, sides=1)


def verdict(check, pairs, step, size=1 << 20):
    try:
        for block in read_blocks(smaller(batches("in", pairs, step), size), Rules()):
            check.add(block)
    except DataError as error:
        return str(error)
    return ""


def real(name, count):
    with (gzip.open if name.endswith(".gz") else open)(shared(f"data/{name}"), "rt", newline="\n") as file:
        return [line[:-1].split("\t")[:2] for line in islice(file, count)]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("corpus", "other"), [("ende-multi30k", "ende"), ("enko-pydocs", "enko")])
def test_real_languages_in_another_domain(corpus, other, step, caplog):
    for check in checks_from([pair[::step] for pair in real(f"{corpus}/train.tsv.gz", 2000)]):
        for pairs in real(f"{corpus}/dev.tsv", 60), real(f"ntrex/{other}.tsv", 60):
            caplog.clear()
            assert verdict(check, pairs, step) == "" and caplog.messages == []
            assert "swapped" in verdict(check, pairs, -step) == verdict(check, pairs, -step, size=0)


def test_one_language_on_both_sides_and_a_few_odd_lines_are_no_swap(caplog):
    english = [source for source, _ in real("ende-multi30k/train.tsv.gz", 2400)]
    paraphrases = list(zip(english[::2], english[1::2], strict=True))
    for check in checks_from(paraphrases[:1000]):
        assert verdict(check, paraphrases[1000:], 1) == verdict(check, paraphrases[1000:], -1) == ""
    for check in checks_from(PAIRS):
        assert verdict(check, [pair[:: -1 if n % 3 else 1] for n, pair in enumerate(PAIRS[:6])] + PAIRS, 1) == ""
    assert caplog.messages == []
