"""Latencies and logs against OmniSTEval and SimulEval, and by hand."""

import json
from random import Random

import pytest
from scoring import figures, score, systems
from support import refusal, shell, soak

from mrtools.errors import DataError
from mrtools.measure.instances import format_log, log_paths

KEYS = "al", "laal", "yaal", "ap", "dal", "swf", "efsw", "dsptv", "degenerate_policy"


def stream(source, target, reference, delays):
    return f"{source}\t{target}\t\tmr:ref={reference}\tmr:delays={' '.join(map(str, delays))}\n"


def log_of(text, unit=None):
    ((system,),) = systems(text, unit=unit)
    return format_log(system.sentences, system.timings, *system.texts()).decode()


def random_sentences(seed, late):
    """Source, translation, reference and delays. A share of the words is `late`: written after the source's end."""
    random = Random(seed)

    def words(least):
        return ["".join(random.choices("abcä", k=random.randint(1, 5))) for _ in range(random.randint(least, 12))]

    for _ in range(40):
        source, target = words(1), words(0)
        delays = sorted(len(source) if random.random() < late else random.randint(0, len(source)) for _ in target)
        yield " ".join(source), " ".join(target), " ".join(words(1)), delays


def test_yaal_and_the_test_for_a_degenerate_policy_by_hand():
    # Two of four words come early, with lags of 1 - 0 and 3 - 1. The second sentence has no early word, so no YAAL.
    found = score(stream("a b c d", "w x y z", "x y", [1, 3, 4, 4]) + stream("a b", "x", "x", [2]))
    assert [found[key] for key in ("yaal", "swf", "efsw", "dsptv")] == pytest.approx([1.5, 40, 62.5, 22.5])
    assert found["degenerate_policy"] is True
    steady, offline = (score(stream("a b c d", "w x y z", "x", delays)) for delays in ([1, 2, 3, 4], [4] * 4))
    assert [steady[key] for key in ("yaal", "dsptv", "degenerate_policy")] == [1, 0, False]
    assert [offline[key] for key in ("yaal", "swf", "dsptv", "degenerate_policy")] == [None, 0, None, False]


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize(("late", "end"), [(0, ""), (0.7, ""), (1, ""), (0.2, " </s>")])
def test_every_figure_is_omnistevals(unit, late, end, tmp_path):
    reader = pytest.importorskip("omnisteval.io")
    from omnisteval import evaluate_instances

    sentences, records = list(random_sentences(7, late)), []
    for index, (source, target, reference, delays) in enumerate(sentences):
        if unit == "char":
            delays = [delay for word, delay in zip(target.split(), delays, strict=True) for _ in word]
        length = len(source.split())
        delays = delays + [length] * (len(end.strip()) if unit == "char" else bool(end))
        records.append({"index": index, "prediction": (target + end).strip(), "delays": delays})
        records[-1] |= {"reference": reference, "source_length": length}
    log, ours = "".join(json.dumps(record) + "\n" for record in records), "".join(stream(*own) for own in sentences)
    for written, text in [(log, log)] if end else [(log, log), (log, ours), (log_of(ours, unit), ours)]:
        (tmp_path / "log").write_text(written)
        instances = reader.load_shortform_instances(tmp_path / "log", None, "delays", "elapsed", unit == "char")
        expected, found = evaluate_instances(instances, is_longform=False)[0], score(text, unit=unit)
        assert [float("nan" if found[key] is None else found[key]) for key in KEYS] == pytest.approx(
            [expected[key] for key in KEYS], nan_ok=True
        )


@pytest.mark.parametrize(
    ("target", "delays", "expected"),
    [
        ("ab c", [1, 2], [1, 1, 2]),
        ("a@@ b c", [1, 2, 3], [2, 2, 3]),
        ("나는 간다.", [1, 3], [1, 1, 3, 3, 3]),
        ("京都は遠い。", [1, 2, 3, 4], [1, 1, 2, 3, 3, 4]),
        ("これは Python 3, です。", [1, 1, 2, 3, 4, 4], [1, 1, 1, *[2] * 6, 3, 3, 4, 4, 4]),
    ],
)
def test_a_character_has_the_delay_of_its_word(target, delays, expected, caplog):
    assert json.loads(log_of(stream("a b c d", target, "x", delays), "char"))["delays"] == expected
    assert not caplog.messages


def test_words_that_cannot_be_found_again_are_named(caplog):
    assert json.loads(log_of(stream("a b c", "京都大学", "x", [1, 2, 2, 3]), "char"))["delays"][-1] == 3
    assert "in 1 translation, the words" in caplog.messages[0]


def test_a_log_is_read_back_in_either_unit():
    text = "".join(stream(*own) for own in random_sentences(1, 0.2))
    expected = {unit: figures(score(text, unit=unit)) for unit in ("word", "char")}
    assert expected["word"]["al"] != expected["char"]["al"]
    for written in expected:
        log = log_of(text, written)
        assert figures(score(log)) == expected[written]
        assert {unit: figures(score(log, unit=unit)) for unit in expected} == expected
    unspaced = {"prediction": "abc", "delays": [1, 1, 2], "reference": "ab c", "source_length": 2}
    with pytest.raises(DataError, match="has lost its spaces"):
        score(json.dumps(unspaced) + "\n", unit="word")


@pytest.mark.parametrize("unit", [soak("word"), "char"])
def test_simuleval_scores_our_log_as_we_do(unit, tmp_path):
    pytest.importorskip("simuleval")
    text = "".join(stream(*own) for own in random_sentences(2, 0.2))
    found = json.loads(shell(f"mr-score --json --latency-unit {unit} --log out/instances.log", text, cwd=tmp_path).out)
    options = f"--source-type text --target-type text --eval-latency-unit {unit} --latency-metrics AL LAAL AP DAL"
    names, (_, *values) = map(
        str.split, shell(f"simuleval --score-only --output out {options}", cwd=tmp_path).out.splitlines()
    )
    assert [found[name.lower()] for name in names] == pytest.approx(list(map(float, values)), abs=6e-4)


def test_each_row_has_a_log_of_its_own_and_no_other_file_is_replaced(tmp_path):
    names = [("s", "k2"), ("s", "../2/3")]
    assert log_paths(tmp_path / "{}/log", names) == [tmp_path / "k2/log", tmp_path / "_._2_3/log"]
    with pytest.raises(DataError, match="put {} in its name"):
        log_paths(tmp_path / "log", names)
    (tmp_path / "ours").write_text(log_of(stream("a", "x", "x", [1])))
    assert log_paths(tmp_path / "ours", names[:1]) == [tmp_path / "ours"]
    (tmp_path / "theirs").write_text('{"index": 0, "prediction": "x", "delays": [1], "source_length": 1}\n')
    assert "not a log that mr-score wrote" in refusal("mr-score --log theirs ours", cwd=tmp_path)
    with pytest.raises(DataError, match="test:1: no mr:delays"):
        log_of("a\tx\t\tmr:ref=x\n")
