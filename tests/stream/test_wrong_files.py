"""A file that is not the stream is noticed, and the command line in the message converts it."""

import csv
import logging
import os
import re
import subprocess
from random import Random

import pytest
from sample import sample
from support import ENVIRONMENT, FIXTURES, refusal, rows_of, shared, shell
from test_fuzz import mutate
from test_import import jsonl, table, tmx

from mrtools.errors import DataError
from mrtools.exchange.importing import import_file
from mrtools.exchange.records import Request
from mrtools.runtime import notices
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch, read_batches, smaller
from mrtools.stream.reader import read_blocks

PAIRS = [tuple(row[:2]) for row in rows_of(sample(60))]
LATE_QUOTES = [*PAIRS, *((f'the "{n}" key', "キー") for n in range(3))]
COMMAS = [(source.replace(" ", ", ", n % 2), target) for n, (source, target) in enumerate(PAIRS)]
NAME = "it's a $file;.txt"


def tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def sheet(rows, **options):
    return table(rows, delimiter="\t", **options)


def a3(pairs):
    return "".join(
        f"# Sentence pair ({n}) source length 1\n{t}\nNULL ({{ }}) {s.replace(' ', ' ({ }) ')} ({{ 1 }})\n"
        for n, (s, t) in enumerate(pairs)
    )


TRICKY = [('"Hello," I said', '"こんにちは"'), *PAIRS]
FILES = {  # the file, a word of the cause, and the clean pairs
    "quoted": (sheet(PAIRS, quoting=csv.QUOTE_ALL), "quotation", PAIRS),
    "quoted-short": (sheet(PAIRS[:3], quoting=csv.QUOTE_ALL), "quotation", PAIRS[:3]),
    "doubled": (sheet(LATE_QUOTES), ':61: cells are in .* ""', LATE_QUOTES),
    "doubled-once": (sheet(LATE_QUOTES[:-2]), '""', LATE_QUOTES[:-2]),
    "excel": (tsv((f'"{s}"' if "," in s else s, t) for s, t in COMMAS), "comma", COMMAS),
    "line-break": (sheet([*PAIRS, ("a\nb", "c")]), "line break|quotation", [*PAIRS, ("a b", "c")]),
    "ids": (tsv((f"s{n}", s) for n, (s, _) in enumerate(TRICKY)), "column 1 holds ids", [p[:1] for p in TRICKY]),
    "documents": (tsv((f"doc{n // 30}", s) for n, (s, _) in enumerate(PAIRS)), "holds ids", [p[:1] for p in PAIRS]),
    "ids-last": (tsv((s, n) for n, (s, _) in enumerate(PAIRS)), "column 2 holds ids", [p[:1] for p in PAIRS]),
    "two-ids": (tsv((7, n, *pair) for n, pair in enumerate(TRICKY)), "columns 3 and 4", TRICKY),
    "label": (tsv(("news", n, *pair) for n, pair in enumerate(PAIRS)), "columns 3 and 4", PAIRS),
    "tatoeba": (tsv((n, s, n + 99, t) for n, (s, t) in enumerate(PAIRS)), "columns 2 and 4", PAIRS),
    "header": (tsv([("source", "target"), *TRICKY]), ":1: this is a header", TRICKY),
    "letters": (tsv([("text_a", "text_b"), *PAIRS]), ":1: this is a header", PAIRS),
    "pandas": (tsv([(0, 1), *PAIRS]), ":1: this is a header", PAIRS),
    "pandas-index": (tsv([("", 0, 1), *((n, *pair) for n, pair in enumerate(PAIRS))]), ":1: this is a header", PAIRS),
    "pandas-wide": (tsv([(0, 1, 2), *((*pair, "a note") for pair in PAIRS)]), ":1: this is a header", PAIRS),
    "languages": ("\ufeff" + sheet([("en-US", "ja_JP"), *LATE_QUOTES]), "header", LATE_QUOTES),
    "rare-language": (tsv([("eng_Latn", "xho_Latn"), *PAIRS]), "header", PAIRS),
    "title": (tsv([("My corpus",), (), ("English", "Japanese"), *PAIRS]), "header", PAIRS),
    "padded-title": (tsv([("My corpus", ""), ("en", "ja"), *PAIRS]), ":2: this is a header", PAIRS),
    "metadata": (tsv([("Corpus",), ("Author", "Me"), (), ("en", "ja"), *PAIRS]), "header", PAIRS),
    "csv": (table(COMMAS), "CSV", COMMAS),
    "csv-header": (table([("id", "en", "ja", "de"), *((1, *p, "ein Satz") for p in COMMAS)]), "CSV", COMMAS),
    "semicolons": (table(COMMAS, delimiter=";", quoting=csv.QUOTE_ALL), "CSV", COMMAS),
    "jsonl": (jsonl({"translation": {"en": s, "ja": t, "de": "ein Satz"}} for s, t in TRICKY), "JSON", TRICKY),
    "tmx": (tmx({"en": s, "ja": t, "de": "x"} for s, t in TRICKY), "TMX", TRICKY),
    "tmx-16": (tmx(({"en": s, "ja": t} for s, t in PAIRS), encoding="utf-16"), "TMX", PAIRS),
    "unicode-text": (sheet([("en", "ja"), *LATE_QUOTES]).encode("utf-16"), "header", LATE_QUOTES),
    "a3": (a3(PAIRS), "A3", PAIRS),
    "fast-align": ("".join(f"{s} ||| {t}\n" for s, t in COMMAS), "fast_align", COMMAS),
}


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def read(data, size=1 << 30, name="in", **rules):
    """The lines that come out, and the error."""
    lines, data = b"", as_bytes(data)
    try:
        for block in read_blocks(smaller([Batch(name, 1, data + b"\n" * (data[-1:] != b"\n"))], size), Rules(**rules)):
            lines += block.lines.to_bytes()
    except DataError as error:
        return lines.decode(errors="replace"), str(error)
    return lines.decode(errors="replace"), ""


@pytest.fixture(autouse=True)
def warnings(caplog):
    notices._said.clear()
    caplog.set_level(logging.WARNING, "mrtools")
    return caplog


@pytest.mark.parametrize("kind", FILES)
def test_the_message_names_the_cause_and_its_command_converts_the_file(kind, tmp_path):
    data, cause, pairs = FILES[kind]
    (tmp_path / NAME).write_bytes(as_bytes(data))
    messages = {read(data, name=NAME, bare=bare)[1] for bare in (None, "links", "sentence")}
    assert all(message.startswith(f"{NAME}:") and re.search(cause, message) for message in messages), messages
    for command in {message.partition("convert it with: ")[2] for message in messages}:
        converted = shell(command, cwd=tmp_path).out
        assert [tuple(row[:2]) for row in rows_of(converted)] == list(pairs)
        assert read(converted, bare="text")[1] == ""


@pytest.mark.parametrize("bare", [None, "sentence"])
@pytest.mark.parametrize("kind", FILES)
def test_where_batches_end_changes_no_line(kind, bare):
    results = [read(FILES[kind][0], size, bare=bare) for size in (0, 300, 1 << 30)]
    assert len({lines for lines, _ in results}) == 1
    assert all(error for _, error in results)


@pytest.mark.parametrize("kind", ["quoted", "doubled", "excel", "ids", "header", "csv", "jsonl", "a3"])
def test_on_error_goes_on_with_one_warning_and_changes_nothing(kind, warnings):
    data = FILES[kind][0]
    assert read(data, bare="text", on_error="pass") == (data.replace("\r", ""), "")
    (message,) = warnings.messages
    assert "mr-import" in message


@pytest.mark.parametrize(
    "text",
    [
        '"Go."\t"行け。"\n' * 19 + tsv(PAIRS),
        'the "a" key\tキー\n' + sheet(LATE_QUOTES),
        "".join(f"{n}\t{n}年\n{n}.{n}\t{n},{n}\n" for n in range(30)),
        "".join(f"Windows{n}\tWindows{n} 版\n" for n in range(30)),
        "Japanese\t日本語\n" + tsv(PAIRS),
        "Source\tQuelle\n",
        tsv([PAIRS[0], ("source", "target")]),
        "source\ttarget\t0-0\tmr:rate=1\n",
        "English, French\n",
        "Well, it costs 1,000 yen\n" * 30,
        "1,000 people came\n" * 30,
        "{0} files\n[1]\n{}\n",
        "<b>bold</b>\n",
        "0,1\n",
        "0\t0\n0\t1\n",
        "Text A\tText A\n",
        "a\tb\n",
    ],
    ids=range(17),
)
def test_text_that_only_resembles_these_passes(text, warnings):
    assert read(text, bare="sentence")[1] == ""
    assert warnings.messages == []


def test_a_short_file_is_only_a_warning_and_each_file_is_checked(tmp_path):
    line = '"a b c d"\t"C D A B"\t0-2 1-3 2-0 3-1\n'
    assert "convert it with: mr-import --from csv" in shell("mr-chunk", line).messages[0]
    assert shell("mr-import --from csv", line).out == line.replace('"', "")
    (tmp_path / "good").write_text(tsv(PAIRS))
    assert "stdin:1: this is a header" in refusal("mr-cut source good -", "en\tja\n", cwd=tmp_path)


@pytest.mark.parametrize("command", ["mr-align", "mr-tokenize", f"mr-align --model {FIXTURES}/format1.aligner"])
def test_commands_stop(command):
    assert "--on-error pass" in refusal(command, FILES["ids"][0])
    assert len(shell(f"{command} --on-error pass", FILES["ids"][0]).rows) == len(TRICKY)


def test_json_lines_are_left_to_the_scorer():
    assert read(FILES["jsonl"][0], stage="score", bare="text")[1] == ""


def test_a_live_pipe_is_not_held_back():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["timeout", "200", "mr-cut", "target"], env=ENVIRONMENT, bufsize=0, **pipes) as process:
        for _ in range(3):
            process.stdin.write(b'"a"\t"b"\n')
            assert process.stdout.readline() == b'"b"\n'


def test_no_check_fires_on_real_corpora(warnings):
    paths = [path for path in shared("data").glob("*/*.tsv*") if path.name != "graded.tsv"]
    for path in paths:
        with path.open("rb") as file:
            rows = [line.split(b"\t") for line in next(read_batches(file, "in")).data.split(b"\n")[:-1]]
        for sides in (0, 1), (1, 0), (0,), (1,):
            data = b"".join(b"\t".join(row[side] for side in sides) + b"\n" for row in rows)
            assert read(data, bare="text")[1] == "", path
    assert len(paths) > 30 and warnings.messages == []


def test_damaged_files_give_one_line_and_no_other_error(tmp_path):
    random, outcomes = Random(1), set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 20))):
        for data, _, _ in FILES.values():
            data = mutate(as_bytes(data)[: random.choice([9, 60, 300, 1500])], random)
            assert "\n" not in read(data, bare=random.choice([None, "text", "links"]))[1]
            (tmp_path / "in").write_bytes(data)
            for kind in "csv", "tsv", "jsonl", "tmx", "fast-align", "giza":
                request = Request(random.choice([(), (), ("en", "ja"), ("2", "1", "3"), ("1", "")]))
                with (tmp_path / "in").open("rb") as file:
                    try:
                        for lines, _ in import_file(file, "in", kind, request, random.choice(["stop", "pass"])):
                            outcomes.add("\0" in lines.decode() or b"\r" in lines)
                    except DataError as error:
                        outcomes.add("refused" if str(error).isprintable() else str(error))
    assert outcomes == {False, "refused"}


@pytest.mark.parametrize("extra", ["CC-BY 2.0 (France) Attribution: tatoeba.org #2877272", 0.93])
@pytest.mark.parametrize("pairs", [TRICKY, [("Go.", "Va !"), ("Hi.", "Salut !"), ("Run!", "Cours !")]])
def test_the_message_about_column_3_gives_a_command_that_leaves_it_out(pairs, extra, tmp_path):
    (tmp_path / NAME).write_text(data := tsv((*pair, extra) for pair in pairs))
    command = read(data, name=NAME)[1].partition("cut -f1,2 or: ")[2]
    assert shell(command, cwd=tmp_path).out == tsv(pairs)
