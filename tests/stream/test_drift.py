"""Two pasted files that are out of step for some lines."""

import re
from random import Random

import pytest
from sample import sample
from support import rows_of, shared, shell

from mrtools.stream.block import Rules
from mrtools.stream.checks import drift
from mrtools.stream.files import Batch, read_batches, smaller
from mrtools.stream.reader import read_blocks

PAIRS = [row[:2] for row in rows_of(sample(6000))]


def pasted(targets, pairs=PAIRS):
    return "".join(f"{source}\t{target}\n" for (source, _), target in zip(pairs, targets, strict=False))


def moved(first, last, shift, pairs=PAIRS):
    """The translation of each line from `first` to `last` is `shift` lines further down."""
    targets = [target for _, target in pairs]
    part = targets[first - 1 : last]
    targets[first - 1 : last] = part[-shift:] + part[:-shift] if shift else Random(1).sample(part, len(part))
    return pasted(targets, pairs)


def stretches(messages):
    found = re.findall(r"about line ([\d,]+) to (?:line ([\d,]+\d)|the end)", "\n".join(messages))
    return [int(number.replace(",", "") or -99) for pair in found for number in pair]


@pytest.fixture
def follow(caplog):
    def follow(text, size=1 << 19):
        caplog.clear()
        check = drift.Drift()
        for block in read_blocks(smaller([Batch("in", 1, text.encode())], size), Rules()):
            check.add(block)
        check.finish()
        return caplog.messages

    return follow


@pytest.mark.parametrize(
    ("first", "last", "shift", "words"),
    [
        (2000, 4000, 1, "1 line below"),
        (1, 5000, -1, "1 line above"),
        (3000, 3100, -2, "2 lines above"),
        (1000, 4000, 150, "150 lines below"),
        (1000, 1500, 0, "check that these pairs are translations"),
    ],
)
def test_the_lines_and_the_shift_are_named(follow, first, last, shift, words):
    (message,) = follow(moved(first, last, shift))
    assert stretches([message]) == pytest.approx([first, last], abs=20 + abs(shift)) and words in message


def test_lines_lost_all_through_a_file(follow):
    messages = follow(pasted(target for n, (_, target) in enumerate(PAIRS) if n < 500 or n % 80))
    assert stretches(messages)[0] == pytest.approx(560, abs=20) and "to the end" in messages[-1]


def test_sections_join_and_blocks_make_no_difference(follow, monkeypatch):
    monkeypatch.setattr(drift, "SECTION_LINES", 1000)
    text = moved(1500, 4500, 1)
    messages = list(follow(text))
    assert stretches(messages) == pytest.approx([1500, 4500], abs=20)
    assert follow(text, 3000) == messages


def test_sound_files_pass(follow):
    by_length = sorted(PAIRS, key=lambda pair: len(pair[0]))
    for pairs in PAIRS, by_length, PAIRS[:50] * 100, [("a", "b")] * 500, [("", "")] * 500, PAIRS + by_length:
        assert follow(pasted((target for _, target in pairs), pairs)) == []


def test_repeats_in_a_row_raise_no_alarm_and_hide_no_shift(follow):
    random, pairs = Random(0), []
    for size in random.choices(range(20, 200), k=5000):
        pairs += [("s" * size, "t" * round(size * random.lognormvariate(0, 0.35)))] * random.randint(1, 20)
    assert follow(pasted((target for _, target in pairs), pairs)) == []
    assert "150 lines below" in follow(moved(10_000, 20_000, 150, pairs))[0]


def test_mr_align_says_so_once_and_also_where_the_lengths_differ():
    result = shell("mr-align", moved(2000, 4000, 1))
    assert stretches(result.messages) == pytest.approx([2000, 4000], abs=20) and len(result.rows) == len(PAIRS)
    lost = [target for n, (_, target) in enumerate(PAIRS) if n != 3000] + [""]
    messages = shell("mr-align", pasted(lost), status=1).messages
    assert stretches(messages)[0] == pytest.approx(3000, abs=20) and "differ in length" in messages[-1]


def test_real_corpora_pass(caplog):
    paths = [path for path in shared("data").glob("*/*.tsv*") if path.name != "graded.tsv"]
    for path in paths:
        check = drift.Drift()
        with path.open("rb") as file:
            for block in read_blocks(read_batches(file, str(path)), Rules()):
                check.add(block)
        check.finish()
    assert len(paths) > 30 and caplog.messages == []
