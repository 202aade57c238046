"""Running the commands as a user does, and the library on a string."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from sample import sample

from mrtools.chunk.chunking import chunk_block
from mrtools.chunk.reorder import reorder_block
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.stream.reader import read_blocks

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures"
COMMANDS = sorted(path.name for path in (ROOT / "bin").glob("mr-*"))
ENVIRONMENT = os.environ | {"PATH": f"{ROOT / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
ROUTINE = re.compile(r"compiling for this machine|running on (the CPU$|cuda:)")  # notices that depend on the machine


def soak(*values):
    """A case of a test that is left to `make soak`."""
    return pytest.param(*values, marks=pytest.mark.soak)


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


class Result(NamedTuple):
    status: int
    out: str
    messages: list[str]

    @property
    def rows(self):
        return rows_of(self.out)


def rows_of(text):
    return [line.split("\t") for line in text.split("\n")[:-1]]


def shell(command, text="", status=0, **options):
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    options = {"env": ENVIRONMENT, "timeout": 300} | options
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=data, capture_output=True, **options)
    messages = [line for line in done.stderr.decode().splitlines() if not ROUTINE.search(line)]
    assert "Traceback" not in done.stderr.decode()
    assert status is None or done.returncode == status, messages
    return Result(done.returncode, done.stdout.decode(errors="surrogateescape"), messages)


def refusal(command, text="", **options):
    """The one line of a command that stops at bad data."""
    (message,) = shell(command, text, 1, **options).messages
    return message


def block_of(text, **rules):
    data = text.encode() if isinstance(text, str) else text
    (block,) = read_blocks([Batch("test", 1, data)], Rules(**rules))
    return block


def chunked(text, setting, **options):
    return chunk_block(block_of(text, needs="links"), [setting], **options).data.decode()


def reordered(text, **options):
    return reorder_block(block_of(text, needs="chunks"), **options).lines.to_bytes().decode()


def tokens(text):
    return [token for token in text.split(" ") if token]


def links_of(text):
    return {tuple(map(int, link.split("-"))) for link in tokens(text) if "-" in link}


def tag(row, name):
    return next((field.partition("=")[2] for field in row[3:] if field.startswith(f"mr:{name}=")), None)


def random_pair(random, longest=12, extras=(".", "!", '"', ")", "。", ",")):
    """Mostly plain words, often with stops at the end, and links from nearly diagonal to anything."""
    sides = []
    for letter in "st":
        words = [f"{letter}{i}" for i in range(random.randint(1, longest))]
        sides.append(words[: random.choice([0] + [99] * 30)] + random.choices(extras, k=random.choice([0, 1, 1, 2, 3])))
    source, target = (side or ["x"] for side in sides)
    n, m, spread = len(source), len(target), random.choice([0.5, 2, 100])
    starts = random.choices(range(n), k=random.randint(0, n + 2))
    links = [(s, round(random.gauss(s * m / n, spread)) % m) for s in starts]
    return source, target, links


def line_of(source, target, links, *extras):
    return "\t".join([" ".join(source), " ".join(target), " ".join(f"{s}-{t}" for s, t in links), *extras]) + "\n"


class Toy:
    """The synthetic language, with its models."""

    def __init__(self, folder):
        self.folder = folder
        self.lines = ["\t".join(row[:2]) + "\n" for row in rows_of(sample(3100))]
        (folder / "train.tsv").write_text("".join(self.lines[:3000]))
        (folder / "test.tsv").write_text("".join(self.lines[3000:]))
        self.sources = [line.split("\t")[0].split() for line in self.lines[3000:]]

    def path(self, kind):
        if not (self.folder / "models" / kind).exists():
            once = "--validate-every 600" * (kind == "waitk")  # on so few pairs, an early step may win by chance
            start = f"--init {self.path('waitk')} --steps 400" if kind == "nat" else "--size tiny"
            self.shell(f"mr-{kind}-train {start} {once} <train.tsv")
        return self.folder / "models" / kind

    def model(self, kind):
        from mrtools.models import storage

        return storage.load(self.path(kind))

    def shell(self, command, *args, **options):
        return shell(command, *args, cwd=self.folder, **options)


FAIRSEQ = shutil.which("fairseq-train", path=f"{os.environ.get('MRTOOLS_FAIRSEQ', '')}/bin:{os.environ['PATH']}")
needs_fairseq = pytest.mark.skipif(not FAIRSEQ, reason="fairseq is not installed")


def fairseq(command, **options):
    """A command of the fairseq whose `fairseq-train` is on PATH, or whose environment MRTOOLS_FAIRSEQ names."""
    variables = {"PATH": f"{Path(FAIRSEQ).parent}:{os.environ['PATH']}", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    return shell(command, env=os.environ | variables, **options)
