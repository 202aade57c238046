import json
import pickle

import numpy as np
import pytest
from support import ROOT, links_of, refusal, rows_of, shared, shell, tag, tokens


@pytest.fixture(scope="module")
def trained(pairs, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "enja.aligner"
    return model, shell(f"mr-align --save {model}", pairs).out


def unspaced(pairs):
    return "".join(f"{source}\t{target.replace(' ', '')}\n" for source, target in rows_of(pairs))


def error_rate(gold, command, text=""):
    return json.loads(shell(f"{command} | mr-aer --json {gold}", text).out)["aer"]


def test_known_links_are_found_and_tokens_kept(known, pairs, trained, tmp_path):
    (tmp_path / "known.tsv").write_text(known)
    assert error_rate(tmp_path / "known.tsv", "cat", trained[1]) < 10
    assert [row[:2] for row in rows_of(trained[1])] == rows_of(pairs)


@pytest.mark.parametrize(("code", "eflomal"), [("es", 24.6), ("et", 38.6), ("hu", 44.5), ("nl", 14.4), ("ru", 26.2)])
def test_gold_links_are_found_better_than_by_eflomal(code, eflomal):
    gold, more = shared(f"data/gold/en{code}.tsv"), shared(f"data/gold/en{code}.more.tsv")
    assert error_rate(gold, f"cut -f1,2 {gold} {more} | mr-align") < eflomal - 4


def test_threads_and_the_saved_model_give_the_same_bytes(tmp_path):
    shell(f"python {ROOT}/demo/sample.py 9000 | cut -f1,2 >in.tsv", cwd=tmp_path)  # several blocks and tasks
    outputs = {shell(f"mr-align --threads {n} --save {n}.model in.tsv", cwd=tmp_path).out for n in (1, 2, 64)}
    outputs.add(shell("(head -n 7 in.tsv; sleep 1; tail -n +8 in.tsv) | mr-align --model 2.model", cwd=tmp_path).out)
    outputs.add(shell("(head -n 7 in.tsv; sleep 1; tail -n +8 in.tsv) | mr-align", cwd=tmp_path).out)
    assert len(outputs) == 1
    assert len({path.read_bytes() for path in tmp_path.glob("*.model")}) == 1


def test_lines_with_nothing_to_do_change_no_other(pairs, trained):
    odd = ["\n", "\tein hund\n", "a dog\t \n", "w " * 3000 + "\tx\n"]
    lines = pairs.splitlines(True)
    result = shell("mr-align", "".join([*odd, *lines[:700], *odd, *lines[700:], "\n"]))
    assert [tag(row, "skip") for row in result.rows[:5]] == ["align:empty"] * 3 + ["align:too-long", None]
    assert result.rows[3][:3] == ["w " * 3000, "x", ""]
    assert [row for row in result.rows if not tag(row, "skip")] == rows_of(trained[1])
    assert "7 skipped as empty, 2 skipped as too long" in result.messages[-1]


@pytest.mark.parametrize(("last", "missing"), [("a b\t\n", "target"), ("\tx\n", "source")])
def test_files_of_unequal_length_are_refused_before_training(pairs, trained, last, missing):
    text = pairs + last * 40 + "\n"
    result = shell("mr-align", text, status=1)
    assert result.out == ""
    assert f"stdin:1501: no {missing}" in result.messages[0]
    assert "out of step" in result.messages[0]
    assert shell("mr-align --on-error pass", text).out.startswith(trained[1])
    assert "out of step" in shell("mr-tokenize | mr-align", text, status=1).messages[-1]


def test_each_file_must_end_well(pairs, tmp_path):
    (tmp_path / "short.tsv").write_text(pairs + "a\t\n")
    assert "short.tsv:1501" in refusal("mr-align short.tsv -", pairs, cwd=tmp_path)


@pytest.mark.parametrize("count", [0, 1, 20])
def test_a_tiny_corpus_is_aligned_with_a_warning(pairs, count):
    result = shell("mr-align --threads 64", "".join(pairs.splitlines(True)[:count]))
    assert len(result.rows) == count
    assert "unreliable" in result.messages[0]


def test_old_links_and_chunks_are_replaced_and_other_columns_kept(trained):
    (row,) = shell(f"mr-align --model {trained[0]}", "teacher\tは 先生\t0-0\tid\tmr:chunks=0:0-1\tmr:x=y\n").rows
    assert (0, 1) in links_of(row[2])
    assert row[3:-1] == ["id", "mr:x=y"]


def test_unseen_words_link_by_their_spelling(trained):
    (row,) = shell(f"mr-align --model {trained[0]}", "Zanzibar Quixote 1987\t1987 quixote zanzibar\n").rows
    assert row[2] == "0-2 1-1 2-0"


def test_text_without_spaces_is_segmented_and_the_model_remembers(pairs, tmp_path):
    raw, model = unspaced(pairs), tmp_path / "model"
    result = shell(f"mr-align --save {model}", raw)
    assert "segmenting the target" in result.messages[0]
    assert result.out == shell(f"mr-align --model {model}", raw).out
    assert [row[:3] for row in result.rows] == shell("mr-tokenize | mr-align | cut -f1-3", raw).rows
    source, target, links, *_ = result.rows[0]
    assert (len(tokens(source)) - 1, len(tokens(target)) - 1) in links_of(links)
    assert [row[:2] for row in shell("mr-align --segment none", raw).rows] == rows_of(raw)


@pytest.mark.parametrize("raw_lines", [1, 60, 900])
def test_every_line_that_needs_splitting_is_split_and_no_other(pairs, trained, raw_lines):
    raw = unspaced("".join(pairs.splitlines(True)[:raw_lines])) + "it rains\t雨が降る\n"
    expected = rows_of(pairs) + shell("mr-tokenize | cut -f1,2", raw).rows
    for command in "mr-align", f"mr-align --model {trained[0]}":
        assert [row[:2] for row in shell(command, pairs + raw).rows] == expected
    assert [row[:2] for row in shell("mr-align --segment none", pairs + raw).rows] == rows_of(pairs + raw)


def test_an_aligner_of_text_that_we_split_splits_raw_text(pairs, tmp_path):
    raw = unspaced(pairs).replace(" .", ".")
    learnt = shell("mr-tokenize | mr-align --save model", raw, cwd=tmp_path)
    assert shell("mr-align --model model", raw, cwd=tmp_path).rows == learnt.rows
    assert learnt.rows[0][0].endswith(" .")


def test_the_corpus_rate_reaches_every_shard(trained):
    rows = rows_of(trained[1])
    source, target = (sum(len(tokens(row[side])) for row in rows) for side in (0, 1))
    assert {tag(row, "rate") for row in rows} == {f"{target / source:.4f}"}
    chunk = "mr-chunk --mode optimal -k 2"
    whole = shell(chunk, trained[1]).out
    assert whole == shell(f"{chunk} --rate {target / source:.4f}", trained[1]).out
    assert whole != shell(f"{chunk} --rate 1", trained[1]).out
    assert whole.endswith(shell(f"tail -n 9 | cut -f1,2 | mr-align --model {trained[0]} | {chunk}", trained[1]).out)


def test_segment_overrides_a_model_that_may_come_through_a_pipe(trained):
    command = f"mr-align --segment target --model <(gzip <{trained[0]})"
    assert shell(command, "teacher\t先生は\n").rows[0][1] == "先生 は"


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("mrtools_aligner_format", lambda version: version + 1, "upgrade mrtools"),
        ("partners", lambda partners: partners + 10**6, "damaged"),
        ("offsets", lambda offsets: offsets[::-1], "damaged"),
        ("counts", lambda counts: counts[:-1], "damaged"),
        ("jumps", lambda jumps: jumps * np.nan, "damaged"),
        ("places", lambda places: -places, "damaged"),
        ("weights", lambda weights: weights[1:], "damaged"),
        ("keys", lambda keys: keys.astype(float), "damaged"),
    ],
)
def test_an_altered_model_is_refused(trained, tmp_path, name, change, expected):
    arrays = dict(np.load(trained[0]))
    np.savez(tmp_path / "model.npz", **arrays | {name: change(arrays[name])})
    assert expected in refusal(f"mr-align --model {tmp_path}/model.npz")


def test_a_foreign_file_is_refused_and_never_run(trained, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "inner.npz", **dict(np.load(trained[0])) | {"keys": np.array([Touch()])})
    whole = trained[0].read_bytes()
    for data in b"", whole[:5000], whole[:5000] + b"\xff" * 9 + whole[5009:], pickle.dumps(Touch()):
        (tmp_path / "model").write_bytes(data)
        assert "damaged" in refusal(f"mr-align --model {tmp_path}/model")
    assert "damaged" in refusal(f"mr-align --model {tmp_path}/inner.npz")
    assert not (tmp_path / "ran").exists()


def test_saving_loses_no_file(pairs, trained, tmp_path):
    (tmp_path / "corpus").write_text(pairs)
    (tmp_path / "model").write_bytes(trained[0].read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "not a saved aligner" in refusal("mr-align --save corpus corpus", cwd=tmp_path)
    assert "folder" in refusal("mr-align --save missing/model corpus", cwd=tmp_path)
    assert "no pairs" in shell("mr-align --save model", status=1, cwd=tmp_path).messages[-1]
    full = shell("ulimit -f 100; mr-align --save model", "a\tb\n", status=1, cwd=tmp_path)
    assert full.messages[-1] == "mr-align: model: File too large"
    assert "TMPDIR" in refusal("ulimit -f 100; mr-align --save model corpus", cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "of its own" in shell("mr-align --save out corpus >out", status=2, cwd=tmp_path).messages[-1]
    shell("mr-align --save model", "a\tb\n", cwd=tmp_path)
    assert (tmp_path / "model").read_bytes() != trained[0].read_bytes()
