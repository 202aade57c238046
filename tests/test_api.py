"""The Python interface gives what the commands give."""

import logging
import pickle
import sqlite3
from itertools import count, cycle, islice

import pytest
from sample import sample
from support import FIXTURES, links_of, rows_of, shell, tag, tokens

import mrtools
from mrtools.chunk.aware import Aware
from mrtools.chunk.fixed import Fixed
from mrtools.chunk.optimal import Optimal
from mrtools.chunk.phrase import Phrase
from mrtools.errors import DataError


@pytest.fixture(scope="module")
def raw():
    """Several batches of raw English and unsegmented Japanese, with a pair that has nothing to align."""
    pairs = [(row[0].replace(" .", "."), row[1].replace(" ", "")) for row in rows_of(sample(7000))]
    return [*pairs[:9], ("", "空"), *pairs[9:]]


def text_of(pairs):
    return "".join(f"{source}\t{target}\n" for source, target in pairs)


def assert_equal(pairs, stream):
    written = shell("mr-cut --raw source,target,ref", stream).rows
    for pair, row, texts in zip(pairs, rows_of(stream), written, strict=True):
        assert [pair.source, pair.target, pair.ref or ""] == texts
        assert (pair.source_words, pair.target_words) == (tokens(row[0]), tokens(row[1]))
        assert (pair.links, pair.tags.get("chunks")) == (sorted(links_of(row[2])), tag(row, "chunks"))
        assert pair.tags.get("skip") == tag(row, "skip")


def test_reorder_equals_the_pipeline(raw):
    pairs = list(mrtools.reorder(iter(raw)))
    assert_equal(pairs, shell("mr-align | mr-chunk | mr-reorder", text_of(raw)).out)
    assert [pair.ref or pair.target for pair in pairs] == [target for _, target in raw]
    moved = next(pair for pair in pairs if pair.ref != pair.target)
    assert [moved.ref_words[at] for at in moved.order] == moved.target_words != [moved.target]
    assert [at for chunk in moved.chunks for at in chunk.source] == list(range(len(moved.source_words)))


def test_a_saved_aligner_is_that_of_mr_align(raw, tmp_path):
    stream = shell("mr-align --save theirs", text_of(raw), cwd=tmp_path).out
    mrtools.Aligner.train(mrtools.Pair(*pair) for pair in raw).save(str(tmp_path / "ours"))
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    aligner = pickle.loads(pickle.dumps(mrtools.Aligner.load(tmp_path / "ours")))
    aligned = list(aligner.align(raw))
    assert_equal(aligned, stream)
    expected = shell("mr-chunk --mode optimal -k 2 | mr-reorder", stream).out
    assert_equal(mrtools.reorder(aligned, mode=Optimal(2)), expected)
    assert_equal(mrtools.reorder(raw, aligner, Optimal(2)), expected)
    theirs = float(shell("mr-tau", stream).out.split()[1])
    assert mrtools.tau(aligned) == mrtools.tau(raw) == mrtools.tau(raw, aligner) == pytest.approx(theirs, abs=1e-4)
    assert mrtools.tau(mrtools.reorder(aligned)) > theirs + 0.1


def test_a_pair_with_its_own_links():
    (pair,) = mrtools.reorder(
        [mrtools.Pair("a b c d", "雨が降る日。", links=[(0, 2), (1, 3), (2, 0), (3, 1)])], mode=Aware()
    )
    assert (pair.target, pair.ref, pair.chunks) == (
        "降る日雨が。",
        "雨が降る日。",
        [((0, 1), (0, 1)), ((2, 3), (2, 3, 4))],
    )
    assert mrtools.Pair("It rains.", "雨が降る。").target_words == ["雨", "が", "降る", "。"]


def test_an_endless_iterator_is_drawn_as_needed_and_on_the_callers_thread():
    aligner, drawn = mrtools.Aligner.load(FIXTURES / "format1.aligner"), count()
    rows = [row[:2] for row in rows_of((FIXTURES / "format1.tsv").read_text())]
    database = sqlite3.connect(":memory:")  # which refuses any other thread
    endless = (database.execute("select ?, ?", row).fetchone() for row, _ in zip(cycle(rows), drawn, strict=False))
    assert len(list(islice(mrtools.reorder(endless, aligner), 5000))) == 5000
    assert next(drawn) < 20_000


def test_lines_of_files_and_bad_pairs(caplog):
    aligner = mrtools.Aligner.load(FIXTURES / "format1.aligner")
    (pair,) = aligner.align([("\ufeffmy farmer\tslept .\r\n", "私の 農家\nは 眠った 。\n")])
    assert (pair.source, pair.target) == ("my farmer slept .", "私の 農家 は 眠った 。")
    for bad in ("a", None), "ab", ("a", "b", "c"), ("a", "\0"), mrtools.Pair("\ud800"), mrtools.Pair("a", ref=1):
        with pytest.raises(DataError, match="^pair:2: "):
            list(aligner.align([("a", "b"), bad]))
    with caplog.at_level(logging.WARNING):
        assert (list(mrtools.reorder([])), mrtools.tau([])) == ([], None)
    assert not caplog.messages


def test_pairs_are_not_checked_as_a_file(raw, caplog):
    pairs = list(mrtools.reorder([("Input", "Output"), *raw[:30], ("x", "")]))
    assert (len(pairs), pairs[0].source, pairs[-1].tags["skip"]) == (32, "Input", "align:empty")
    assert "so few pairs" in caplog.text and "--" not in caplog.text


def test_a_saved_aligner_gives_the_same_in_any_batch(caplog):
    aligner = mrtools.Aligner.load(FIXTURES / "format1.aligner")
    rows = [(row[0], row[1].replace(" ", "")) for row in rows_of((FIXTURES / "format1.tsv").read_text())[:12]]
    odd = [("Input", "Output"), ('"a ""b"""', '"c, d"'), ("\ufeffa", "b\r"), mrtools.Pair("a", "b"), ("x", "")]
    for pairs in odd + rows, [row[::-1] for row in rows], [(str(n), row[1]) for n, row in enumerate(rows * 2)]:
        assert list(mrtools.reorder(pairs, aligner)) == [next(mrtools.reorder([pair], aligner)) for pair in pairs]
    assert "seem swapped" in caplog.text and "mr-cut" not in caplog.text


def test_wrong_arguments_are_refused_at_the_call():
    for name, value in ("aligner", "enja.aligner"), ("aligner", Fixed(3)), ("mode", "fixed"), ("mode", Fixed):
        with pytest.raises(TypeError, match=f"^{name} must be"):
            mrtools.reorder([("a", "b")], **{name: value})
    with pytest.raises(TypeError):
        mrtools.Pair("a", "b", [(0, 0)])


def test_a_pair_keeps_its_tags_and_ref():
    (pair,) = mrtools.reorder([mrtools.Pair("a", "b", links=[(0, 0)], ref="c\nd\n", tags={"id": "7\t=8"})])
    assert (pair.ref, pair.tags["id"]) == ("c d", "7 =8")
    for tags in {"id": 7}, {"source": "web"}, {"a=b": "c"}:
        with pytest.raises(DataError, match="^pair:1: the tag"):
            mrtools.tau([mrtools.Pair("a", "b", links=[], tags=tags)])


def test_links_are_never_replaced_without_an_aligner():
    linked = mrtools.Pair("a b", "c d", links=[(0, 1), (1, 0)])
    for pairs in [("a", "b"), linked], [linked, ("a", "b")], [linked, mrtools.Pair("a", "b", ref="c")]:
        with pytest.raises(DataError, match="^pair:2: only some pairs have links"):
            mrtools.tau(pairs)
    assert mrtools.tau([linked, ("x", "")]) == -1


def test_phrase_mode_equals_the_pipeline(known):
    stream = "".join(known.splitlines(keepends=True)[:40])
    pairs = [mrtools.Pair(*row[:2], links=sorted(links_of(row[2]))) for row in rows_of(stream)]
    expected = shell("mr-chunk --mode phrase -k 2 | mr-reorder", stream).out
    assert_equal(mrtools.reorder(pairs, mode=Phrase(2)), expected)


def test_importing_the_package_loads_nothing():
    loaded = shell("python -c 'import sys, mrtools; mrtools.errors.DataError; print(*sys.modules)'").out.split()
    assert not {"numpy", "numba", "click", "regex"} & set(loaded) and "mrtools" in loaded
