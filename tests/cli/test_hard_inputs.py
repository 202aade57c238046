"""Each kind of hard input, through every command that reads the stream."""

import gzip
import resource

import pytest
from support import FIXTURES, refusal, shell, soak

TRAIN = "--size tiny --steps 2 -o m {} && cksum <m/weights.safetensors && rm -r m"
FILTERS = {  # a line out for each line in
    "align": "mr-align {}",
    "align-model": f"mr-align --model {FIXTURES}/format1.aligner {{}}",
    "chunk": "mr-chunk {}",
    "reorder": "mr-reorder {}",
    "tokenize": "mr-tokenize {}",
    "undo": "mr-tokenize --undo {}",
    "cut": "mr-cut source,target,links,4 {}",
    "encoder": "mr-align --encoder BERT {}",
    "translate": f"mr-translate --model {FIXTURES}/format1.waitk -k 7 {{}}",
    "refine": f"mr-refine --nat {FIXTURES}/format1.nat {{}}",
    "filter": "mr-filter-bertscore --score-only --model BERT {}",
}
SUMMARIES = {
    "tau": "mr-tau --json {}",
    "seqrep": "mr-seqrep --json {}",
    "show": "mr-show {}",
    "report": "mr-report name={}",
    "export": "mr-export --format chat {}",
    "aer": "mr-aer --json clean {}",
    "score": "mr-score --json {}",
}
TRAINERS = {kind: f"mr-{kind}-train {TRAIN}" for kind in ("waitk", "nmt", "nat")}
ALL = FILTERS | SUMMARIES | TRAINERS
NEURAL = {"encoder", "translate", "refine", "filter", *TRAINERS}


def each(commands, quick=()):
    """torch takes seconds to load, so most runs that need it are left to `make soak`."""
    slow = NEURAL.difference(quick)
    return pytest.mark.parametrize("name", [soak(name) if name in slow else name for name in commands])


def line(source, target, links="0-0"):
    chunks = f"0-{source.count(' ')}:0-{target.count(' ')}"
    return f"{source}\t{target}\t{links}\tmine é\tmr:chunks={chunks}\tmr:ref={target} w1\n"


ODD = "x\ry \x85 \u2028 \xa0 \u3000 \u200b NULL <unk> </s> ▁ @@ mr:ref=x ＡＢ ① <script> $x$ \x1b[2J w1"
PLAIN = line("my farmer slept .", "w1 w2 w3 。", "0-0 1-2 2-1")
LINES = [
    PLAIN,
    line(ODD, ODD, "0-1 17-0"),
    "\n",
    line("", "w1", ""),
    line("hello", "w1"),
    line("a " * 2999 + "a", "w1"),
    PLAIN,
]


@pytest.fixture
def run(name, tmp_path, request):
    """The command on some bytes, beside a file `clean`."""
    (tmp_path / "clean").write_text("".join(LINES))
    command = ALL[name].format("in")
    if "BERT" in command:
        command = command.replace("BERT", str(request.getfixturevalue("tiny_bert")))

    def run(data, how=shell, around="{}", **options):
        (tmp_path / "in").write_bytes(data.encode() if isinstance(data, str) else data)
        return how(around.format(command), cwd=tmp_path, **options)

    return run


@each(ALL, quick=("translate", "refine", "waitk"))
def test_odd_lines_from_windows_give_the_clean_result(name, run):
    clean = run("".join(LINES))
    saved = "\ufeff" + "".join(LINES).replace("\n", "\r\n").replace(".\t", ". \r\t").removesuffix("\r\n")
    assert run(gzip.compress(saved.encode()), around="export LC_ALL=C; {}").out == clean.out != ""
    if name in FILTERS:
        assert [row[3:4] == ["mine é"] for row in clean.rows] == [text != "\n" for text in LINES]
        assert clean.rows[0] == clean.rows[-1]
        assert name in ("tokenize", "undo") or clean.rows[1][0] == ODD
        assert name in ("tokenize", "undo", "cut") or any("too-long" in field for field in clean.rows[5])
    elif name in SUMMARIES:
        assert not [text for text in ("NaN", "\x1b", "<script>" * (name == "report") or "\0") if text in clean.out]


@pytest.mark.parametrize("name", [name if name in ("align", "chunk", "tau", "score") else soak(name) for name in ALL])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param(PLAIN.encode() + line("café", "x").encode("latin-1"), "in:2: not UTF-8", id="latin-1"),
        pytest.param(PLAIN.encode("utf-16"), "in:1: a NUL byte: UTF-16", id="utf-16"),
        pytest.param((PLAIN * 3).replace("\n", "\r"), "in:1: the lines end in CR alone", id="cr"),
        pytest.param("a\rb\r\tx\ry\r\n", "in:1: the lines end in CR alone", id="pasted-cr"),
        pytest.param(PLAIN + "a b\tx\ty z\n", "in:2: column 3 holds 'y'", id="tab"),
        pytest.param(PLAIN + line("a b", "x y", "1-1 2-2"), "in:2: link 2-2, but the source has 2", id="links"),
    ],
)
def test_a_malformed_file_is_one_line_that_names_the_place(run, data, expected):
    assert expected in run(data, refusal)


@each({name: ALL[name] for name in ALL if name not in ("tokenize", "undo")})  # to those it is text
def test_fast_aligns_format_is_refused_at_line_1(run):
    assert "in:1: " in run("red cat ||| 赤い 猫\n", refusal)


@each(ALL)
def test_an_empty_input(name, run):
    if name in (*TRAINERS, "aer", "score"):
        assert run("", refusal)
    else:
        assert bool(run("").out) == (name in ("tau", "seqrep", "report"))


@each(FILTERS | SUMMARIES)
def test_a_full_disk_under_the_output(run):
    assert run("".join(LINES), around="{} >/dev/full", status=1).messages[-1].endswith("No space left on device")


@pytest.mark.soak
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("unit", ["a ", "ab", "雨が降る", "a ab"], ids=["tokens", "token", "unspaced", "past-32-MiB"])
def test_a_huge_line_ends_soon_in_little_memory(name, run, unit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    text = (unit * ((17 if unit == "a ab" else 10) * 2**20 // len(unit.encode()))).strip()
    result = run("".join(LINES) + line(text, text) + PLAIN, status=None, preexec_fn=cap)
    if unit == "a ab":
        assert result.status == 1 and "in:8: the line is longer than 32 MiB" in result.messages[-1]
    elif name == "score":
        assert result.status == 1 and "in:8: the translation or its reference has over" in result.messages[-1]
    else:
        assert result.status == 0, result.messages
        assert name not in FILTERS or len(result.rows) == len(LINES) + 2
