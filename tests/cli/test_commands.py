"""What every command owes a shell: help, exit codes, and a clean end."""

import bz2
import os
import pstats
import pty
import re
import select
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from generate import pages
from support import COMMANDS, ENVIRONMENT, ROOT, ROUTINE, refusal, shell

from mrtools.runtime.parallel import usable_cores

LINE = "a b\tx y\t0-1 1-0\tmr:chunks=0:1 1:0\n"
MODEL = ROOT / "tests/fixtures/format1.aligner"
FILTERS = [f"mr-align --model {MODEL}", "mr-chunk", "mr-reorder", "mr-tokenize", "mr-cut target"]
FILTERS += ["mr-export --format chat"]


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it ignored


def start(command):
    """A filter that has answered its first line, and is waiting for more."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command.split(), env=ENVIRONMENT, bufsize=0, preexec_fn=hear_ctrl_c, **pipes)
    process.stdin.write(LINE.encode())
    assert select.select([process.stdout], [], [], 200)[0], "no output while the input is open"
    assert b"x" in process.stdout.readline()
    return process


def last_words(process, text=b""):
    errors = process.communicate(text, timeout=60)[1].decode()
    return [line for line in errors.splitlines() if not ROUTINE.search(line)]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_loads_no_numba(command):
    result = shell(f"PYTHONPROFILEIMPORTTIME=1 {command} --help")
    assert command in result.out.partition("Examples:")[2]
    imported = {line.rpartition("|")[2].strip() for line in result.messages}
    assert "click" in imported
    assert not imported & {"numba", "numpy", "torch"}


def test_man_pages_are_current():
    assert {path.name: path.read_text() for path in (ROOT / "man").glob("*.1")} == pages(), "run: make man"
    assert sorted(pages()) == [f"{command}.1" for command in COMMANDS]


@pytest.mark.parametrize(
    "command",
    [
        "mr-chunk --min 0/2",
        "mr-chunk --min 2/2,2/2",
        "mr-chunk --size 4",
        "mr-chunk --mode optimal --break-cost -1",
        "mr-chunk --mode optimal --rate 0",
        "mr-align --model a --save b",
        "mr-cut sorce",
        "mr-aer -",
        "mr-align --layers 3",
        "mr-align --encoder a --save b",
        "mr-tau --rate 0",
        "mr-waitk-train -k 0",
        "mr-waitk-train --lr nan",
        "mr-nmt-train --init a --size tiny",
        "mr-nmt-train --dev -",
        "mr-translate -k 3 --beam 5",
        "mr-score --lang en-ja",
        "mr-fairseq export a -o b --data c",
        "mr-tau --each --by-length",
        "mr-seqrep -n 0",
        "mr-show -n 3-2",
        "mr-report a=x a=y",
    ],
)
def test_usage_errors_exit_2(command):
    assert shell(command, status=2).messages[-1].startswith("Error: ")


@pytest.mark.parametrize("command", FILTERS)
def test_the_ends_of_a_pipe(command, tmp_path):
    (tmp_path / "in").write_text(LINE * 600_000)
    closed = shell(f"{command} in | head -n 1", status=128 + signal.SIGPIPE, cwd=tmp_path)
    assert (len(closed.rows), closed.messages) == (1, [])
    assert refusal(f"{command} >/dev/full", LINE).endswith(": stdout: No space left on device")
    assert refusal(f"{command} in missing", cwd=tmp_path).endswith(": missing: No such file or directory")
    assert refusal(f"{command} .").endswith(": .: Is a directory")
    assert shell(command).out == ""


def test_a_command_can_be_profiled(tmp_path):
    assert shell(f"python -m cProfile -o out {ROOT}/bin/mr-chunk", LINE, cwd=tmp_path).out.startswith("a b\t")
    assert "write_outputs" in pstats.Stats(str(tmp_path / "out")).get_stats_profile().func_profiles


def test_a_command_that_needs_no_more_input_ends_while_the_pipe_is_open():
    process = subprocess.Popen(["mr-show", "-n", "1"], env=ENVIRONMENT, stdin=subprocess.PIPE, bufsize=0)
    with process.stdin:
        process.stdin.write(LINE.encode())
        assert process.wait(200) == 0


def test_closed_and_full_standard_streams():
    assert refusal("mr-align >&-", LINE) == "mr-align: standard output is closed"
    assert shell("mr-cut target 2>&-", LINE).out == "x y\n"
    assert "No space left" in refusal("mr-cut --help >/dev/full")


@pytest.mark.parametrize(
    "command", ["mr-cut source *.tsv >>all.tsv", "mr-chunk <all.tsv >>all.tsv", "mr-tau link >>all.tsv"]
)
def test_an_input_that_is_also_the_output_is_refused(command, tmp_path):
    shell("tee a.tsv >all.tsv; ln all.tsv link", LINE, cwd=tmp_path)
    assert "input file is output file" in refusal(f"ulimit -f 1000; {command}", cwd=tmp_path)
    assert (tmp_path / "all.tsv").read_text() == LINE


def test_an_output_that_the_shell_has_emptied_is_refused_but_a_device_is_not(tmp_path):
    shell("tee a.tsv >all.tsv; mr-cut source </dev/null >/dev/null", LINE, cwd=tmp_path)
    assert refusal("ulimit -f 1000; mr-cut source *.tsv >all.tsv", cwd=tmp_path).startswith("mr-cut: all.tsv: input")


@pytest.mark.parametrize("start", ["BZh", "BZh9 is", "BZh91AY&SY and more"])
def test_text_that_starts_like_bzip2(start):
    line = f"{start}\tx\n"
    for data in line, bz2.compress(line.encode()), bz2.compress(b"") + bz2.compress(line.encode()):
        assert shell("mr-cut source", data).out == f"{start}\n"


@pytest.mark.parametrize(
    "command", ['mr-cut source "$X"', 'mr-cut source "$X.tsv"', 'mr-cut "--$X"', 'mr-fairseq export a -o b "$X"']
)
def test_control_codes_in_a_message_are_shown_as_text(command, tmp_path):
    name = "a\x1b]0;title\x07\x9b2J\u202e\nb"
    (tmp_path / f"{name}.tsv").write_bytes(b"\xff\tx\n")
    messages = shell(command, status=None, env=ENVIRONMENT | {"X": name}, cwd=tmp_path).messages
    assert all(map(str.isprintable, messages))
    assert r"a\x1b]0;title\x07\x9b2J\u202e\nb" in messages[-1]


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("module", ["click", "mrtools.runtime.parallel", "numpy", "numpy._core._exceptions"])
def test_ctrl_c_while_a_command_loads(installed, module, tmp_path):
    hook = f"lambda event, args: event == 'import' and args[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    (tmp_path / "sitecustomize.py").write_text(f"import signal, sys\nsys.addaudithook({hook})")
    (tmp_path / "mr-cut").write_text("import sys\nfrom mrtools.cli.cut import main\nsys.exit(main())")  # as pip's
    script = tmp_path / "mr-cut" if installed else ROOT / "bin/mr-cut"
    environment = ENVIRONMENT | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    result = shell(f"exec python {script} source", LINE, -signal.SIGINT, env=environment, preexec_fn=hear_ctrl_c)
    assert result.messages == ["mr-cut: interrupted"]


@pytest.mark.parametrize("command", ["mr-align", "mr-chunk"])
def test_progress_is_shown_on_a_terminal_only(command, tmp_path):
    slow = f"(head -n 1; sleep 3; printf %s '{LINE}') | {command} >out"
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shell(f"{slow} 2>&{terminal}", LINE, cwd=tmp_path, pass_fds=[terminal])
    assert re.search(r"reading \d\d:|lines/s|s/ lines", os.read(screen, 1 << 16).decode())
    assert (tmp_path / "out").read_text().count("\n") == 2
    assert not re.search("reading|lines/s|s/ lines", "".join(shell(slow, LINE, cwd=tmp_path).messages))


@pytest.mark.parametrize("command", FILTERS)
def test_filters_stream_and_end_at_ctrl_c(command):
    process = start(command)
    process.send_signal(signal.SIGINT)
    process.wait(60)
    assert last_words(process) == [f"{command.split()[0]}: interrupted"]
    assert process.returncode == -signal.SIGINT


@pytest.mark.skipif(usable_cores() < 2 or not Path("/proc").is_dir(), reason="needs two cores and /proc")
def test_a_killed_worker_or_parent_leaves_nothing_hanging():
    process = start("mr-tokenize")
    workers = subprocess.run(
        ["grep", "-ls", f"^PPid:.{process.pid}$", *Path("/proc").glob("*/status")], capture_output=True
    )
    os.kill(int(workers.stdout.split(b"/")[2]), signal.SIGKILL)
    assert last_words(process, LINE.encode() * 100_000) == ["mr-tokenize: a worker process was killed"]
    assert process.returncode == 1

    process = start("mr-tokenize")
    process.kill()
    assert last_words(process) == []  # returns only when no worker holds the pipes


def test_kernels_compile_once_also_from_a_read_only_install(tmp_path):
    for folder in "mrtools", "bin":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for package in (tmp_path / "mrtools").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()  # unlike permissions, this stops root too

    def run(cache):
        environment = ENVIRONMENT | {"XDG_CACHE_HOME": str(cache), "HOME": str(cache), "NUMBA_CACHE_DIR": ""}
        result = shell("bin/mr-cut target 2>&1", LINE, env=environment, cwd=tmp_path).out
        assert "x y\n" in result
        return result

    assert run(tmp_path / "cache").count("compiling") == 1
    assert "compiling" not in run(tmp_path / "cache")
    with (tmp_path / "mrtools/stream/column.py").open("a") as helpers:
        helpers.write("# changed\n")
    assert "compiling" in run(tmp_path / "cache")
    assert "NUMBA_CACHE_DIR" in run(tmp_path / "bin/mr-cut/no-such-folder")


def test_no_kernel_is_stale_wherever_it_lives(tmp_path):
    shutil.copytree(ROOT / "mrtools", tmp_path / "mrtools", ignore=shutil.ignore_patterns("__pycache__"))
    source = "from mrtools.decode.limit import LIMIT\nfrom mrtools.runtime.kernels import kernel\n"
    for limit, step in (1, 1), (10, 1), (10, 200):
        (tmp_path / "mrtools/decode/limit.py").write_text(f"LIMIT = {limit}\n")
        (tmp_path / "mrtools/decode/add.py").write_text(f"{source}@kernel\ndef add():\n    return LIMIT + {step}\n")
        printed = shell("python -c 'from mrtools.decode.add import add; print(add())'", cwd=tmp_path).out
        assert int(printed) == limit + step


def test_the_demo_takes_a_users_files(pairs, tmp_path):
    files = {"SRC": "my source", "TGT": "$(target)"}
    shell('tee in | cut -f1 >"$SRC"; cut -f2 in >"$TGT"', pairs, env=ENVIRONMENT | files, cwd=tmp_path)
    shown = shell(f"bash {ROOT}/demo/run.sh", env=ENVIRONMENT | files, cwd=tmp_path).out
    assert shown.count("\nbefore  ") == shown.count("\nafter   ") == 5
    assert "synthetic" not in shown
