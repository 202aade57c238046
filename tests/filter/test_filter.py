"""mr-filter-bertscore, against the bert-score package."""

from collections import Counter
from random import Random

import bert_score
import pytest
import torch
from support import ENVIRONMENT, line_of, refusal, shared, shell, tag

from mrtools.filter.bertscore import f1_scores, load_encoder
from mrtools.filter.repeats import repeat_themselves
from mrtools.filter.stage import StreamFilter
from mrtools.models.int8 import has_int8
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch

CPU = torch.device("cpu")
ANY_CONTENT = "mr-filter-bertscore --allow-content-changes"


def line(candidate, reference, score=None):
    return f"s\t{candidate}\t\tmr:ref={reference}" + (f"\tmr:bertscore={score}\n" if score else "\n")


def test_scores_equal_bert_scores_with_a_real_model():
    references = [row.split("\t")[1] for row in shared("data/ntrex/enko.tsv").read_text().split("\n")[:12]]
    candidates = [" ".join(Random(0).sample(text.split(), len(text.split()) - 1)) for text in references]
    name = "distilbert-base-multilingual-cased"
    theirs = bert_score.score(candidates, references, model_type=f"distilbert/{name}", num_layers=5, device="cpu")[2]
    for own in name, f"distilbert/{name}":
        assert f1_scores(load_encoder(own, None, CPU), candidates, references) == pytest.approx(
            theirs.tolist(), abs=1e-5
        )
    if has_int8(CPU):
        encoder = load_encoder(name, None, CPU, "int8")
        rounded = f1_scores(encoder, candidates, references)
        assert 1e-4 < (torch.tensor(rounded) - theirs).abs().max() < 0.01
        assert f1_scores(encoder, candidates[:1], references[:1]) == pytest.approx(rounded[:1], abs=2e-3)


@pytest.mark.soak
def test_the_default_encoder_gives_bert_scores_of_multilingual_minilm():
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    candidates, references = ["읽었다, 그는 책을.", "彼は読んだ、本を。"], ["그는 책을 읽었다.", "彼は本を読んだ。"]
    theirs = bert_score.score(candidates, references, model_type=name, num_layers=7, use_fast_tokenizer=True)[2]
    scored = shell("mr-filter-bertscore --score-only", "".join(map(line, candidates, references)))
    assert [float(tag(row, "bertscore")) for row in scored.rows] == pytest.approx(theirs.tolist(), abs=6e-5)


def test_each_text_is_encoded_once_and_none_is_cut(tiny_bert):
    encoder, encoded = load_encoder(str(tiny_bert), 2, CPU), []
    encoder.model.register_forward_pre_hook(lambda _, given: encoded.extend(given[0]))
    candidates = ["w1 w2", "w3 w2 w1", "w9", "w1 w2"]
    theirs = bert_score.score(candidates, ["w1 w2 w3"] * 4, model_type=str(tiny_bert), num_layers=2, device="cpu")[2]
    assert f1_scores(encoder, candidates, ["w1 w2 w3"] * 4) == pytest.approx(theirs.tolist(), abs=1e-5)
    assert len(encoded) == 4
    start, one, other = (" ".join(f"w{number}" for number in range(first, first + 20)) for first in (0, 20, 40))
    near, far, empty, huge = f1_scores(
        encoder, [f"{start} {one} w99", f"{start} {other}", "", "w1 " * 4001], [f"{start} {one}"] * 4
    )
    assert near > 0.95 > 0.8 > far > empty == 0
    assert huge is None


def test_shards_that_are_scored_and_then_selected_equal_one_run(tiny_bert):
    text = line("w1 w2 w3", "w1 w2 w3") + line("w7 w8", "w1 w2") + "\n" + line("", "w1") + line("w1@@ x w2", "w2 w1x")
    text += line("▁w 1 ▁w2", "▁w2 ▁w1")
    scored = shell(f"mr-filter-bertscore --model {tiny_bert} --score-only", text)
    scores = [tag(row, "bertscore") for row in scored.rows]
    assert (scores[0], scores[2], scores[3]) == ("1.0000", None, "0.0000")
    assert float(scores[1]) < 0.5 < 0.9 < min(map(float, scores[4:]))
    kept = shell("mr-filter-bertscore", scored.out, env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert kept.rows == [scored.rows[number] for number in (0, 2, 4, 5)]
    assert not any(message.endswith("torch") for message in kept.messages)
    assert shell(f"mr-filter-bertscore --model {tiny_bert}", text).out == kept.out


def test_the_mean_and_the_minimum_use_the_printed_value():
    text = "".join(line(f"x{number}", "y", score) for number, score in enumerate(["0.1", "0.2", "0.3"] * 20_000))
    assert {tag(row, "bertscore") for row in shell(ANY_CONTENT, text).rows} == {"0.2", "0.3"}
    assert len(shell(f"{ANY_CONTENT} --min 0.3", text).rows) == 20_000


def test_the_guard_drops_only_new_repeats():
    cases = [
        ("猫 が が いる", "猫 が いる", True),
        ("값을 반환합니다 객체를 반환합니다.", "객체의 값을 반환합니다.", True),
        ("in the park he sat in the sun", "he sat in sun at the park", True),
        ("雨が降る雨が降る", "雨が降る", True),
        ("very very good it is", "it is very very good", False),
        ("私 の 本 の 色", "私 の 本 は 色", True),
        ("a b c d a x c y b z d w a", "a b c d a x c y b z d w e", False),
    ]
    candidates, references, expected = map(list, zip(*cases, strict=True))
    assert repeat_themselves(candidates, references) == expected
    text = "".join(line(candidate, reference, "0.9") for candidate, reference, _ in cases)
    assert [len(shell(f"{ANY_CONTENT} {option}", text).rows) for option in ("", "--allow-repeats")] == [2, 7]


def test_bad_input():
    assert "stdin:1: no mr:ref" in refusal("mr-filter-bertscore", "a\tb\n")
    assert "stdin:2: mr:bertscore is not a number" in refusal(
        "mr-filter-bertscore", line("a", "b", "1") + line("a", "b", "nan")
    )
    assert shell("mr-filter-bertscore").out == ""


def test_pairs_that_were_not_reordered_do_not_lift_the_mean(tiny_bert):
    random, text = Random(1), ""
    for number in range(60):
        words = [f"w{word}" for word in random.sample(range(200), 6)]
        order = random.sample(range(6), 6) if number % 3 == 0 else range(6)
        text += line_of("s" * 6, words, enumerate(order))
    reorder, select = "mr-chunk --mode fixed --size 1 | mr-reorder", f"mr-filter-bertscore --model {tiny_bert}"
    every, changed = (shell(f"{reorder} {option} | {select}", text) for option in ("", "--changed"))
    assert [row for row in every.rows if row[1] != tag(row, "ref")] == changed.rows
    assert 3 < len(changed.rows) < 17 and len(every.rows) == len(changed.rows) + 40
    assert f"bertscore|model:{tiny_bert}|layer:2|" in every.messages[-1] and "|transformers:" in every.messages[-1]


def test_nor_do_they_once_they_are_refined():
    moved = "".join(line("b a", "a b", score).replace("\n", "\tmr:order=1 0\n") for score in ("0.7", "0.8"))
    edited = line("a x b", "a b", "0.99").replace("\n", "\tmr:order=0 - 1\n")
    assert [tag(row, "bertscore") for row in shell("mr-filter-bertscore", moved + edited * 5).rows] == [
        "0.8",
        *["0.99"] * 5,
    ]


def test_a_stutter_counts_though_other_words_are_lost():
    assert repeat_themselves(["cat sat sat"], ["the cat has sat down"]) == [True]


def test_a_pure_reordering_repeats_nothing():
    random, words = Random(1), ["of", "the", "house", "of", "the", "king", "roof", "the"]
    candidates = [" ".join(random.sample(words, len(words))) for _ in range(200)]
    assert not any(repeat_themselves(candidates, ["the roof of house the king of the"] * 200))
    assert repeat_themselves(["of the house of the king roof too"], ["the roof of house the king of"]) == [False]


def test_the_papers_mean_counts_every_pair():
    text = line("b a", "a b", "0.7") + line("b a", "a b", "0.8") + line("a b", "a b", "1")
    assert [len(shell(f"mr-filter-bertscore {option}", text).rows) for option in ("", "--mean-of-all")] == [2, 1]


def test_any_scorer_and_guard_of_pairs_fit_the_stream():
    class Copies:
        name = "copying the source"

        def score(self, pairs):
            return [len(pair.target) / len(pair.source) for pair in pairs]

        def rejects(self, pairs):
            return [pair.target == pair.source for pair in pairs]

    text = "".join(f"four\t{target}\t\tmr:ref=r\n" for target in ("x", "four", "vier"))
    stage = StreamFilter(Copies(), [Copies()])
    outputs = list(stage.select([Batch("test", 1, text.encode())], Rules(needs="ref"), None))
    assert (
        b"".join(output.data for output in outputs)
        == b"four\tvier\t\tmr:ref=r\tmr:bertscore=1.0000\tmr:fluency=0.9427\n"
    )
    assert sum((output.tally for output in outputs[1:]), Counter()) == {
        "too low": 1,
        "copying the source": 1,
        "kept": 1,
    }


@pytest.mark.parametrize("options", ["", "--no-bertscore"])
def test_several_processes_keep_what_one_keeps(options):
    targets = "c d a b", "b b a c d", "a b c d", "", "d c b a 7"
    text = "".join(
        line(targets[n % 5], "a b c d", f"0.{n % 7}").replace("\t", " " + "s" * 500 + "\t", 1) for n in range(1500)
    )
    one, two = (shell(f"mr-filter-bertscore {options} --threads {threads}", text) for threads in (1, 2))
    assert 0 < len(one.rows) < 1500 and one == two


def variant(source, candidate, label, score="0.9"):
    return f"{source}\t{candidate}\t\tmr:ref=彼 は 東京 の 本 を 読んだ 。\tmr:variant={label}\tmr:bertscore={score}\n"


def test_the_variant_that_reads_best_is_kept_wherever_a_block_ends():
    plain, comma = "彼 は 読んだ 東京 の 本 を 。", "彼 は 読んだ 、 東京 の 本 を 。"
    unchanged, torn = "彼 は 東京 の 本 を 読んだ 。", "は 彼 本 読んだ を の 東京 。"
    pair = [(unchanged, "a", "1"), (plain, "b", "0.95"), (comma, "c", "0.9"), (torn, "d", "0.99"), (comma, "e", "0.9")]
    text = "".join(variant(f"s{number // 2}", *own) for number in range(1200) for own in pair)
    assert len(text.encode()) > 2 << 18
    result = shell("mr-filter-bertscore --min 0.5", text)
    assert [(row[0], row[1], tag(row, "variant")) for row in result.rows] == [
        (f"s{number // 2}", comma, "c") for number in range(1200)
    ]
    assert "1,200 kept" in result.messages[-1]
    assert "1,200 hard to read, 3,600 worse than another variant" in result.messages[-1]
    every = shell("mr-filter-bertscore --min 0.5 --all-variants --min-fluency 0", text[: text.index("s1\t")])
    assert [tag(row, "variant") for row in every.rows] == list("abcde" * 2)


def test_without_bertscore_the_other_tests_decide_and_shards_need_no_second_pass():
    reference = "彼 は 東京 の 本 を 読んだ 。"
    good, torn, other = "彼 は 読んだ 、 東京 の 本 を 。", "は 彼 本 読んだ を の 東京 。", "彼 は 読んだ 、 本 を 。"
    first = line(good, reference, "0.1") + line(torn, reference, "0.99") + "\n"
    second = line(other, reference) + line("", reference) + line(good, reference) + line("a", "a " * 200_000)
    command = "mr-filter-bertscore --no-bertscore --min-fluency 0.8"
    kept = shell(command, first + second, env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert [(tag(row, "bertscore"), tag(row, "skip")) for row in kept.rows] == [
        ("0.1", None),
        (None, "filter:empty"),
        (None, None),
        (None, "filter:too-long"),
    ]
    assert kept.rows[0][1] == kept.rows[2][1] == good and float(tag(kept.rows[2], "fluency")) >= 0.8
    assert "2 kept, 1 emptied, 0 repeating themselves, 1 with other content, 1 hard to read" in "".join(kept.messages)
    assert not any(message.endswith("torch") for message in kept.messages)
    assert shell(command, first).out + shell(command, second).out == kept.out
    assert "takes no --min" in shell(f"{command} --min 0.9", first, 2).messages[-1]
