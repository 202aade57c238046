"""The Python interface gives what the commands give."""

import logging
import pickle
import sqlite3
from itertools import count, cycle, islice

import pytest
from sample import sample
from support import FIXTURES, links_of, rows_of, shell, tag, tokens

import mrtools
from mrtools.chunk.optimal import Optimal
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
    (pair,) = mrtools.reorder([mrtools.Pair("a b c d", "雨が降る日。", links=[(0, 2), (1, 3), (2, 0), (3, 1)])])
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
    for bad in ("a", None), "ab", ("a", "b", "c"), ("a", "\0"):
        with pytest.raises(DataError, match="^pair:2: "):
            list(aligner.align([("a", "b"), bad]))
    with caplog.at_level(logging.WARNING):
        assert (list(mrtools.reorder([])), mrtools.tau([])) == ([], None)
    assert not caplog.messages


def test_importing_the_package_loads_nothing():
    loaded = shell("python -c 'import sys, mrtools; print(*sys.modules)'").out.split()
    assert not {"numpy", "numba", "click", "regex"} & set(loaded) and "mrtools" in loaded
