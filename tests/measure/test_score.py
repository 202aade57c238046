"""mr-score against sacreBLEU's public interface, and on worked examples."""

import json
import re
import unicodedata
from random import Random

import pytest
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest
from scoring import figures, score, systems
from support import FIXTURES, refusal, shared, shell

from mrtools.errors import DataError
from mrtools.measure.latency import latency
from mrtools.measure.sentence import Timing
from mrtools.measure.summary import summarise
from mrtools.measure.system import System
from mrtools.stream.files import Batch
from mrtools.text.tokenizing import tokenize_stream
from mrtools.text.words import tokenize


def damaged(references, share, seed=0):
    random = Random(seed)
    return [" ".join("".join(c for c in text if random.random() > share).split()) for text in references]


def lines(*columns):
    return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))


def corpus(name, size=60):
    rows = [line.split("\t") for line in shared(f"data/{name}").read_text().split("\n")[:size]]
    return [row[0] for row in rows], [row[1] for row in rows]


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
    found = summarise(System([" ".join(words)], [reference], [Timing([3] * len(words), 3)]))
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
        ("a b c d\tx y z\t\tmr:ref=x\tmr:delays=2,3,4\n", "test:1: mr:delays takes spaces .* not ','"),
        ("a\tx y\t\tmr:ref=x\tmr:delays=1 1 1\n", "test:1: 3 delays for 2 words"),
        ('{"index": 0, "prediction": "a", "delays": [1], "source_length": 1}\n', "test:1: the log has no reference"),
        ('{"index": 0, "prediction": "a", "del\n', "test:1: not a whole line of SimulEval's"),
        ('{"index": 0, "prediction": "a", "delays": [NaN], "source_length": 1}\n', "test:1: not a whole line"),
        ('{"index": 0, "prediction": "\\ud800", "delays": [1], "source_length": 1}\n', "test:1: not a whole line"),
        ('{"src": "a b", "mt": "x y"}\n', "test:1: these are JSON lines, but not SimulEval's log.*mr-import"),
        ("a\tx\t\tmr:ref=x\tmr:delays=z\n", "whole numbers"),
        ("a\tx\t\tmr:ref=x\tmr:delays=1\na\tx\t\tmr:ref=x\n", "test:2: some lines have mr:delays"),
        ("a\tx\t\tmr:ref=x\na\tx\t\tmr:ref=x\tmr:delays=1\n", "test:2: some lines have mr:delays"),
    ],
)
def test_bad_input(text, expected):
    with pytest.raises(DataError, match=expected):
        score(text)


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


@pytest.mark.parametrize(("code", "tokeniser"), [("ko", "ko-mecab"), ("ja", "ja-mecab"), ("zh", "zh"), ("fr", "13a")])
def test_raw_text_gets_the_figures_of_sacrebleus_command(code, tokeniser, tmp_path):
    first = corpus(f"ntrex/en{code}.tsv")[1]
    hypotheses = damaged(first, 0.05)
    hypotheses[3] = hypotheses[3][:9] + "\t" + hypotheses[3][9:]
    second = damaged(first, 0.03, 1)
    second[5], first[7] = "", first[7][:9] + "\t" + first[7][9:]
    for name, texts in ("hyp", hypotheses), ("a", first), ("b", second):
        (tmp_path / name).write_text(lines(texts))
    theirs = json.loads(shell(f"sacrebleu a b -i hyp -tok {tokeniser} -m bleu chrf -w 6", cwd=tmp_path).out)
    result = shell("mr-score --json --ref a --ref b hyp", cwd=tmp_path)
    found = json.loads(result.out)
    assert [found["bleu"], found["chrf"]] == pytest.approx([metric["score"] for metric in theirs], abs=1e-6)
    assert found["signature"].startswith(f"bleu|{theirs[0]['signature']} chrf|{theirs[1]['signature']} ")
    assert result.messages == ["mr-score: 60 lines"]


@pytest.mark.parametrize("size", [10, 200])
@pytest.mark.parametrize("name", ["ntrex/ende.tsv", "ntrex/enfr.tsv", "ntrex/enja.tsv", "enko-pydocs/test.tsv"])
def test_columns_of_references_are_told_from_sources(name, size, caplog):
    sources, first = corpus(name, size)
    second, hypotheses = damaged(first, 0.05, 1), damaged(first, 0.05, 2)
    ids, blank = [str(number) for number in range(size)], [""] * size
    lower = [tokenize(text).lower() for text in sources]

    def chosen(output, *columns):
        ((system,),) = systems(output, refs=[lines(*columns)])
        return [[text.split() for text in own] for own in (system.references, *system.more_references)]

    both = [[text.split() for text in own] for own in (first, second)]
    for output in lines(hypotheses), lines(sources, hypotheses), lines(lower, hypotheses, blank, ["mr:x=1"] * size):
        for columns in [sources, first], [first, sources], [ids, sources, first], [sources, first, blank, ids]:
            # Ten lines in one script cannot show that a later column is in another language, so a message names it.
            doubtful = size == 10 and columns[0] is first and "\t" not in output and name[8:10] in ("de", "fr")
            found = chosen(output, *columns)
            assert found[0] == both[0] and len(found) == 1 + doubtful
            assert not doubtful or "columns 1 and 2 are taken" in caplog.messages[-1]
        for columns in [first, second], [sources, first, second]:
            assert chosen(output, *columns) == both


def test_two_human_translations_are_two_references_in_either_order():
    offline, online = (corpus(f"online-refs/enzh.{kind}.tsv", 5)[1] for kind in ("offline", "online"))
    for texts in offline, online:
        found = score(lines(texts), lines(offline, online), baseline=lines(online))
        assert (found["bleu"], found["bleu_gain"]) == (100, 0) and "nrefs:2" in found["signature"]
    assert score("a b c d\n", "a b c d\te f g h\n")["bleu"] == 100
    assert score("a b c d\ne f g h\n", "a b c\ta b\t\ta b c d\ne f g\te f\te f g h\te\n")["bleu"] == 100


def test_columns_that_cannot_be_told_apart():
    sources, targets = corpus("ntrex/ende.tsv", 200)
    with pytest.raises(DataError, match="ref: column 1 may be sources or references: the translations are copies"):
        score(lines(sources), lines(sources, targets))
    assert score(lines(sources, sources), lines(sources, targets))["bleu"] < 10
    with pytest.raises(DataError, match="column 1 may be sources or references.*cut -f2"):
        score(
            "o gato come peixe hoje\n",
            "el gato come pescado hoy\to gato come o peixe hoje\n".replace("el g", "el el g"),
        )
    with pytest.raises(DataError, match="ref:2: the number of columns changes from 2 to 3"):
        score("a\nb\n", "a\ta\nb\tb\tb\n")


def test_text_before_a_tab_is_never_dropped_in_silence():
    hypotheses, references = (
        ["no no\tthe cat sat down", "it rains a lot"],
        ["oh yes\tthe cat sat down", "it rains a lot"],
    )
    found = score(lines(hypotheses), lines(references), baseline=lines(references))
    assert found["bleu"] == pytest.approx(BLEU().corpus_score(hypotheses, [references]).score)
    assert found["bleu"] - found["bleu_gain"] == pytest.approx(100) and found["bleu"] < 90
    with pytest.raises(DataError, match="test:3: .* replace its tabs"):
        score("a\tb\nc\td\ne\n", "a b\nc d\ne\n")
    with pytest.raises(DataError, match="column 1 differs .* replace the tabs"):
        score(lines(hypotheses[:1]), lines(references[:1]))
    with pytest.raises(DataError, match="test: the text before the tab is in the references' language"):
        score("well\tthe cat sat down\n", "well the cat sat down\n")


def bpe(text):
    return " ".join(f"{word[:3]}@@ {word[3:]}" if len(word) > 4 else word for word in text.split(" "))


def sentencepiece(text):
    return " ".join(f"▁{word[:3]} {word[3:]}".strip(" ") for word in text.split(" "))


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize("code", ["de", "ko", "ja"])
@pytest.mark.parametrize(("change", "step"), [(bpe, "join-subwords"), (sentencepiece, "join-subwords"), (nfd, "nfc")])
def test_subwords_and_unicode_forms_change_no_score(code, change, step):
    references = damaged(corpus(f"ntrex/en{code}.tsv", 20)[1], 0)
    hypotheses = damaged(references, 0.05)
    expected = score(lines(hypotheses), lines(references))
    changed = [lines(list(map(change, side))) for side in (hypotheses, references)]
    for output, wanted in changed, (changed[0], lines(references)), (lines(hypotheses), changed[1]):
        found = score(output, wanted, baseline=changed[0])
        assert figures(found).items() >= figures(expected).items() and found["chrf_gain"] == 0
        assert found["signature"].count(f"|pre:{step}") == 2 and "pre:" not in expected["signature"]


@pytest.mark.parametrize(
    ("source", "target"), [("a b@@ b c", "x@@ x y z@@ z"), ("▁a ▁b b ▁c", "▁x x ▁y ▁z z")], ids=["bpe", "spm"]
)
def test_the_delays_of_subwords_become_those_of_words(source, target):
    found = score(f"{source}\t{target}\t\tmr:ref={target}\tmr:delays=1 2 3 3 4\n")
    assert figures(found) == figures(score("a bb c\txx y zz\t\tmr:ref=xx y zz\tmr:delays=2 2 3\n"))
    assert found["ap"] == pytest.approx(7 / 9)


@pytest.mark.parametrize("code", ["de", "fr", "ko", "ja", "zh"])
def test_tokenised_text_against_raw_text_is_named(code, caplog):
    raw = corpus(f"ntrex/en{code}.tsv", 10)[1]
    raw, tokenised = lines(raw), lines(list(map(tokenize, raw)))
    assert "refs:tokenised" not in score(raw, raw)["signature"]
    assert "refs:tokenised" in score(tokenised, tokenised)["signature"]
    assert not caplog.messages
    score(tokenised, raw), score(raw, tokenised), score(raw, raw, baseline=tokenised)
    assert [message.partition(",")[0] for message in caplog.messages] == [
        "the translations are tokenised and the references are not",
        "the references are tokenised and the translations are not",
        "the baseline's translations are tokenised and the references are not",
    ]


def test_text_without_spaces_has_a_delay_for_each_word():
    expected = score("雨 が 降る\t下 雨 了\t\tmr:ref=东京 下雨 了\tmr:delays=1 2 3\n")
    found = score("雨が降る\t下雨了\t\tmr:ref=东京下雨了\tmr:delays=1 2 3\n")
    assert (found["al"], found["ap"]) == (expected["al"], expected["ap"]) == pytest.approx((1, 6 / 9))
    with pytest.raises(DataError, match="4 delays"):
        score("a\t下雨了\t\tmr:ref=x\tmr:delays=1 1 1 1\n")


@pytest.mark.parametrize("code", ["de", "ja", "zh"])
def test_a_stream_that_we_split_is_scored_as_it_was_written(code, caplog):
    sources, references = corpus(f"ntrex/en{code}.tsv", 30)
    hypotheses = damaged(references, 0.05)
    expected, tags = score(lines(hypotheses), lines(references)), [f"mr:ref={text}" for text in references]
    texts = lines(sources, hypotheses), lines(sources, references), lines(sources, hypotheses, [""] * 30, tags)
    output, wanted, tagged = (
        next(tokenize_stream([Batch("test", 1, text.encode())], False, "stop", 1)).data.decode() for text in texts
    )
    assert [line.split("\t")[1] for line in output.split("\n")[:-1]] != hypotheses
    assert score(output, wanted) == score(lines(hypotheses), wanted) == score(tagged) == expected
    assert score(lines(hypotheses), lines(references), baseline=output)["bleu_gain"] == 0
    reordered = shell("mr-align | mr-chunk --mode fixed | mr-reorder", wanted).out
    assert score(reordered, baseline=tagged)["bleu_gain"] == pytest.approx(
        score(reordered, lines(references))["bleu"] - expected["bleu"]
    )
    assert not caplog.messages


def test_a_short_reference_is_segmented_like_the_rest():
    text = "a\t雨が降る。\t\tmr:ref=雨が降る。\tmr:delays=1 1 1 1\na\t京都大学\t\tmr:ref=東京出身\tmr:delays=1 1\n"
    assert score(text)["ap"] == 1


def test_delays_count_the_source_as_it_stands():
    line = shell("mr-tokenize", "Hi, you.\tx y\n").out.replace("\n", "\tmr:ref=x y\tmr:delays=2 4\n")
    assert score(line)["ap"] == 6 / 8


def test_stored_translations_still_score():
    text = (FIXTURES / "format1.translations.tsv").read_text()
    rows = [line.split("\t") for line in text.splitlines()]
    found = score(text, lines([row[1] for row in rows]))
    proportions = [sum(map(int, row[3][10:].split())) / len(row[0].split()) / len(row[1].split()) for row in rows]
    assert (found["bleu"], found["ap"]) == pytest.approx((100, sum(proportions) / len(rows)))


AGENT = """
from simuleval.agents import TextToTextAgent
from simuleval.agents.actions import ReadAction, WriteAction
from simuleval.utils import entrypoint

@entrypoint
class Copy(TextToTextAgent):
    def policy(self):
        source, written = self.states.source, len(self.states.target)
        if self.states.source_finished:
            return WriteAction(" ".join(source[written:-1]), finished=True)
        return WriteAction(source[written], finished=False) if len(source) - written > 2 else ReadAction()
"""


@pytest.mark.parametrize("unit", ["word", "char"])
def test_simulevals_log_gets_simulevals_figures(unit, pairs, tmp_path):
    pytest.importorskip("simuleval")
    sources = [line.split("\t")[0] for line in pairs.splitlines()[:30]]
    references = damaged(sources, 0.05)
    for name, text in ("agent.py", AGENT), ("src", lines(sources)), ("tgt", lines(references)):
        (tmp_path / name).write_text(text)
    options = f"--latency-metrics AL LAAL AP DAL --eval-latency-unit {unit} --no-progress-bar"
    shell(f"simuleval --agent agent.py --source src --target tgt --output out {options}", cwd=tmp_path)
    printed = dict(zip(*map(str.split, (tmp_path / "out/scores.tsv").read_text().splitlines()), strict=True))
    log = (tmp_path / "out/instances.log").read_text()
    found, shuffled = score(log, baseline=log), "".join(reversed(log.splitlines(keepends=True)))
    assert {name: found[name.lower()] for name in printed} == pytest.approx(
        {name: float(value) for name, value in printed.items()}, abs=6e-4
    )
    for wanted in lines(references), lines(sources, references), log:
        assert score(shuffled, wanted, baseline=log) == found


def test_a_log_of_speech_input_is_in_milliseconds():
    record = {"prediction": "a b", "delays": [500.5, 1000.0], "reference": "a b\n", "source_length": 1000.0}
    found = score(json.dumps(record | {"source": ["a.wav", "samplerate: 16000 Hz"]}) + "\n")
    assert (found["chrf"], found["al"]) == (100, 500.25) and "unit:ms" in found["signature"]


def test_a_tokeniser_that_cannot_split_the_text_is_helped():
    reference = "วันนี้ฝนตกหนักมากที่กรุงเทพ"
    system = System([reference.removesuffix("กรุงเทพ")], [reference])
    assert summarise(system, "zh")["bleu"] == summarise(system)["bleu"] > 50


@pytest.mark.parametrize("columns", ["1,2", "2"])
def test_references_in_a_spreadsheets_quotation_marks_are_refused(columns, pairs, tmp_path):
    shell(f"head -n 30 | tee clean | cut -f{columns} | sed 's/[^\t]*/\"&\"/g' >quoted", pairs, None, cwd=tmp_path)
    command = "cut -f2 clean | mr-score --ref quoted"
    assert "mr-import --from csv" in refusal(command, cwd=tmp_path)
    assert "quotation marks" in shell(f"{command} --on-error pass", cwd=tmp_path).messages[0]


@pytest.mark.parametrize("code", ["de", "fr", "ja", "ko", "zh"])
def test_sources_given_as_references_are_named(code, caplog):
    sources, targets = corpus(f"ntrex/en{code}.tsv", 160)
    score(lines(targets[:80]), lines(targets[80:]))  # other sentences, but the same language
    assert caplog.messages == []
    score(lines(targets), lines(sources))
    assert "another language" in caplog.messages[0]


def test_translations_that_are_out_of_step_are_named(caplog):
    references = corpus("ntrex/ende.tsv", 300)[1]
    hypotheses = damaged(references, 0.1)
    score(lines(hypotheses[:99] + hypotheses[100:200] + hypotheses[199:]), lines(references))
    (message,) = caplog.messages
    start, end = map(int, re.findall(r"line (\d+)", message))
    assert abs(start - 100) < 5 and abs(end - 200) < 5 and "1 line below" in message


def test_a_system_that_fails_on_a_stretch_is_not_out_of_step(caplog):
    references, random = corpus("ende-multi30k/test.tsv", 600)[1], Random(0)
    score(lines(references[:250] + ["Ein Mann" + " und" * random.randrange(30) for _ in range(350)]), lines(references))
    assert not any("out of step" in message for message in caplog.messages)


@pytest.mark.parametrize(
    ("written", "delays"),
    [
        ("the un ##happy cat sat down", "1 1 2 3 4 4"),
        ("the un￭ happy c ￭at sat down", "1 1 2 2 3 4 4"),
        ("the un ￭ happy cat sat down", "1 1 1 2 3 4 4"),
        ("the unhappy cat sat down </s>", "1 2 3 4 4 4"),
        ("▁the ▁un happy ▁cat ▁sat ▁down </s>", "1 1 2 3 4 4 4"),
    ],
)
def test_other_toolkits_markers_change_no_figure(written, delays):
    line = "a b c d\t{}\t\tmr:ref=the unhappy cat sat up\tmr:delays={}\n".format
    found = score(line(written, delays))
    assert figures(found) == figures(score(line("the unhappy cat sat down", "1 2 3 4 4")))
    assert "pre:" in found["signature"]


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ("## Title of ## the page", "Title of the page"),
        ("join the ##python channel now", "join our ##python channel now"),
        ("￭ one item ￭ and more", "￭ one item ￭ or more"),
        ("it ends in </s>\nbut not this line", "it ends in </s>\nbut not that line"),
    ],
)
def test_what_only_resembles_a_marker_is_text(written, reference):
    found = score(written + "\n", reference + "\n")
    assert found["chrf"] == pytest.approx(CHRF().corpus_score(written.split("\n"), [reference.split("\n")]).score)
    assert "pre:" not in found["signature"]


def test_an_nbest_list_is_refused_with_the_command_that_reads_it():
    text = "0 ||| a b ||| F0= -1 ||| -1\n0 ||| a c ||| F0= -2 ||| -2\n1 ||| d e ||| F0= -1 ||| -1\n"
    with pytest.raises(DataError, match="test:1: this is an n-best list") as error:
        score(text, "a b\nd e\n")
    assert shell(str(error.value).partition("with: ")[2], text).out == "a b\nd e\n"
