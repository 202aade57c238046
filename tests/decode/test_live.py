"""mr-translate --live writes the batch command's text, as early as it can; and several k give variants."""

import json
import os
import pty
import select
import subprocess
import termios
from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest
from support import ENVIRONMENT, FIXTURES, rows_of, shared, shell, tag

from mrtools.decode.live import LiveTranslator
from mrtools.decode.settled import settled_text, settled_words
from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.symbols import EOS
from mrtools.text.pair import Pair
from mrtools.text.preparation import Form, words_of, write_out
from mrtools.text.words import tokenize

MODEL = FIXTURES / "format3.waitk"
STORED = rows_of((FIXTURES / "format3.translations.tsv").read_text())
# Model-written.
JAPANESE = [
    "私の有名な先生は、土曜日にインターナショナルスクールで眠った。",
    "NHK の記者にもかかわらず 1,000円を借りた",
    "農家",
]


def events_of(translator, data, sizes, **options):
    random, parts = Random(0), []
    while data:
        size = random.choice(sizes)
        parts, data = [*parts, data[:size]], data[size:]
    return list(LiveTranslator(translator, **options).translate(parts, "input"))


@pytest.mark.parametrize("sizes", [[1], [1, 3, 9, 40], [1 << 20]])
@pytest.mark.parametrize("name", ["format3.waitk", "format2.waitk", "format1.nmt", "format3.adaptive", "unspaced"])
def test_the_text_is_that_of_a_batch_however_the_bytes_arrive(name, sizes, caplog):
    model, sources = storage.load(MODEL if name == "unspaced" else FIXTURES / name), [row[0] for row in STORED[:4]]
    if name == "unspaced":
        model, sources = replace(model, forms=(Form.SPLIT, Form.SPLIT)), JAPANESE
    translator = Translator(model, 2, policy="adaptive" if model.gain_head else "wait-k")
    sources = [*sources, "", "  my  Kyōto farmer "]
    expected = translator.translate_pairs(map(Pair, sources))
    ends = ["\r\n", "\ta reference\n", *["\n"] * (len(sources) - 3), ""]
    events = events_of(translator, ("\ufeff" + "".join(map(str.__add__, sources, ends))).encode(), sizes)
    assert "".join(text for _, text in events) == "".join(pair.target + "\n" for pair in expected)
    assert [record["text"] for record, _ in events if record["event"] == "end"] == [pair.target for pair in expected]
    writes = [(record["word"], record["delay"]) for record, _ in events if record["event"] == "write"]
    found = translator.translate(map(words_of, sources))
    assert writes == [write for result in found for write in zip(*result, strict=True)]
    assert "later text" not in caplog.text


def test_no_source_subword_is_encoded_twice(monkeypatch):
    model, source, encoded = storage.load(MODEL), STORED[1][0], []
    live, encode = LiveTranslator(Translator(model, 2, rate=Fraction(2))), model.network.encode
    monkeypatch.setattr(model.network, "encode", lambda new, *rest: encoded.append(new[0]) or encode(new, *rest))
    list(live.translate((f"{word} ".encode() for word in source.split()), "input"))
    assert len(encoded) > 10
    assert [int(subword) for part in encoded for subword in part] == [
        *model.source.encode(tokenize(source).split()),
        EOS,
    ]


def test_an_unspaced_source_is_read_before_its_end():
    assert settled_words("私の有名な先生は、", Form.SPLIT) == ["私", "の", "有名", "な", "先生", "は", "、"]
    assert settled_words("私の有名な先生は土曜日に", Form.SPLIT) == ["私", "の", "有名", "な"]
    assert settled_words("my farmer sle", Form.RAW) == ["my", "farmer"]


@pytest.mark.parametrize(
    "line",
    [
        'He said "no way" to R&D and/or C++ at 12:30, see https://example.org/a?b (the boys\' page).',
        "Sie sagt „ja“ zu Ein- und Ausgabe.",
        "JR 1945年に「NHK World」で放送した。",
    ],
)
def test_settled_text_is_never_taken_back(line):
    words = tokenize(line).split()
    texts = [settled_text(words[:count], Form.SPLIT, "に" in line) for count in range(1, len(words) + 1)]
    assert all(write_out(words, Form.SPLIT).startswith(text) for text in texts)
    assert len(set(texts)) >= len(words) / 3


@pytest.mark.parametrize("language", ["ja", "zh"])
def test_real_unspaced_text_is_split_as_it_is_when_whole(language):
    for _, line in rows_of(shared(f"data/ntrex/en{language}.tsv").read_text())[:30]:
        whole = tokenize(line).split(" ")
        for end in range(len(line)):
            words = settled_words(line[:end], Form.SPLIT)
            assert words == whole[: len(words)]


def test_a_bad_line_is_named_and_a_long_one_is_cut_short(caplog):
    translator = Translator(storage.load(MODEL), 1000)
    for bad in b"my \xff", b"m\0y", b"\xe7\xa7":
        with pytest.raises(DataError, match="^input:2: not UTF-8"):
            events_of(translator, b"my\n" + bad + b"\n", [2])
    with pytest.raises(DataError, match="CR alone"):
        events_of(translator, b"my\rfarmer\r", [2])
    events = events_of(translator, b"my \xff\n" + b"a " * 1200 + b"\nmy farmer\n", [999], stop=False)
    assert [bool(record["text"]) for record, _ in events if record["event"] == "end"] == [False, False, True]
    assert "input:1: not UTF-8" in caplog.text and "input:2: the sentence is longer" in caplog.text


@pytest.mark.parametrize("bad", [b"\xff", b"\0", b"\xe7\xa7"])
def test_the_words_before_a_bad_byte_are_translated_however_the_bytes_arrive(bad):
    translator, words = Translator(storage.load(MODEL), 1), STORED[1][0].split()[:6]
    data = " ".join(words).encode() + bad + b" more\n"
    single, whole = (events_of(translator, data, [size], stop=False) for size in (1, 999))
    assert single == whole and whole[-1].record["text"]
    assert [record["word"] for record, _ in whole if record["event"] == "read"] == words[:-1]


def test_words_come_out_while_a_terminal_is_typed_on():
    keyboard, terminal = pty.openpty()
    before, (source, target, *_) = termios.tcgetattr(terminal), STORED[1]
    command = ["mr-translate", "--live", "--json", "--model", MODEL]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, stdin=terminal, env=ENVIRONMENT, bufsize=0, **pipes) as process:
        try:
            assert any(b"ready" in line for line in process.stderr)
            first, events = " ".join(source.split()[:8]), []
            os.write(keyboard, f"x\x7f{first} ".encode())  # with a letter that is rubbed out again
            while not events or events[-1]["event"] != "write":
                assert select.select([process.stdout], [], [], 120)[0]
                events.append(json.loads(process.stdout.readline()))
            os.write(keyboard, f"{source[len(first) + 1 :]}\n\x04".encode())
            events += map(json.loads, process.communicate(timeout=120)[0].splitlines())
        finally:
            process.kill()
    assert (process.returncode, termios.tcgetattr(terminal)) == (0, before)
    assert [event["word"] for event in events if event["event"] == "read"] == source.split()
    assert [str(event["delay"]) for event in events if "delay" in event] == tag(STORED[1], "delays").split()
    assert events[-1] == {"event": "end", "line": 1, "source": source, "text": target}
    os.close(keyboard), os.close(terminal)


def test_a_pipe_gives_plain_text():
    printed = shell(f"mr-translate --live --model {MODEL}", "".join(row[0] + "\n" for row in STORED)).out
    assert printed == "".join(row[1] + "\n" for row in STORED)
    for options in "--live -k 1,2", "--live --beam 2", "--json":
        assert "--live" in shell(f"mr-translate {options}", "", 2).messages[-1]


def test_each_k_is_a_variant():
    text = f"{STORED[1][0]}\tref\t\tid\tmr:variant=free\n{STORED[2][0]}\n"
    rows = shell(f"mr-translate --model {MODEL} -k 5-6,inf,5", text).rows
    assert [tag(row, "variant") for row in rows] == ["free,k=5", "free,k=6", "free,k=inf", "k=5", "k=6", "k=inf"]
    assert [(row[3], tag(row, "ref")) for row in rows[:3]] == [("id", "ref")] * 3
    for number, k in enumerate([5, 6, None]):
        alone = Translator(storage.load(MODEL), k).translate_pairs(Pair(row[0]) for row in STORED[1:3])
        assert [(row[1], tag(row, "delays")) for row in rows[number::3]] == [
            (p.target, p.tags["delays"]) for p in alone
        ]
