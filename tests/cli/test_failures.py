"""Kills, full disks, a cold cache and no network. These take minutes, so `make soak` runs them."""

import shutil
import subprocess
import time
from random import Random

import pytest
from support import ENVIRONMENT, FIXTURES, refusal, shell

from mrtools.models import storage

pytestmark = pytest.mark.soak

KILLS = 20


def start(command, folder):
    return subprocess.Popen(command.split(), env=ENVIRONMENT, cwd=folder, stdout=subprocess.DEVNULL)


def wait_for(folder, pattern, process):
    while process.poll() is None and not any(folder.glob(pattern)):
        time.sleep(0.0005)


def kill(process):
    """Whether it was still running."""
    process.kill()
    assert process.wait() in (0, -9)
    return process.returncode != 0


@pytest.mark.parametrize("kind", ["waitk", "nmt", "nat"])
def test_a_trainer_killed_at_random_moments(kind, pairs, tmp_path):
    """Every other kill comes while a file is being written."""
    (tmp_path / "in").write_text("".join(pairs.splitlines(True)[:300]))
    command = (
        f"mr-{kind}-train --size tiny --steps 30 --batch-tokens 200 --validate-every 3 --dropout 0.1 in --overwrite -o"
    )
    began = time.monotonic()
    shell(f"{command} whole", cwd=tmp_path)
    seconds, folder, earlier = time.monotonic() - began, tmp_path / "model", FIXTURES / f"format1.{kind}"
    old, new = ((own / "weights.safetensors").read_bytes() for own in (earlier, tmp_path / "whole"))
    random, kills = Random(1), 0
    shutil.copytree(earlier, folder)
    while kills < KILLS:
        for temporary in folder.rglob(".*.tmp"):
            temporary.unlink()
        process = start(f"{command} model", tmp_path)
        if kills % 2:
            wait_for(folder, "**/.*.tmp", process)
        time.sleep(random.uniform(0, 0.02 if kills % 2 else 1.1 * seconds))
        kills += (killed := kill(process))
        whole = next(own for own in (folder, folder / "training") if (own / "config.json").exists())
        assert storage.load(whole) and (whole / "weights.safetensors").read_bytes() in (
            (old, new) if killed else (new,)
        )
        if not killed:
            shutil.rmtree(folder)
            shutil.copytree(earlier, folder)
    shell(f"{command} model", cwd=tmp_path)
    assert (folder / "weights.safetensors").read_bytes() == new


def test_saving_an_aligner_killed_at_random_moments(pairs, tmp_path):
    (tmp_path / "in").write_text(pairs * 10)
    shell("mr-align --save whole in", cwd=tmp_path)
    old, new = ((path).read_bytes() for path in (FIXTURES / "format1.aligner", tmp_path / "whole"))
    random, kills, found = Random(1), 0, set()
    while kills < KILLS:
        shell("rm -f .*.tmp", cwd=tmp_path)
        (tmp_path / "model").write_bytes(old)
        process = start("mr-align --save model in", tmp_path)
        if kills % 2:
            wait_for(tmp_path, ".*.tmp", process)
        time.sleep(random.uniform(0, 0.01 if kills % 2 else 0.6))
        kills += kill(process)
        found.add((tmp_path / "model").read_bytes())
    assert found <= {old, new}
    shell("mr-align --save model in && cmp model whole", cwd=tmp_path)


def apart(options, command):
    """In namespaces of its own, which end with it."""
    if subprocess.run(f"unshare --map-root-user {options} true", shell=True, capture_output=True).returncode:
        pytest.skip(f"unshare {options} is not allowed here")
    return f"unshare --map-root-user {options} bash -c '{command}'"


TINY = "--size tiny --steps 2 --overwrite"


@pytest.mark.parametrize(
    "command",
    [
        "TMPDIR=small mr-align in",
        "TMPDIR=small mr-filter-bertscore in",
        f"TMPDIR=small mr-waitk-train {TINY} -o elsewhere in",
        "mr-align --save small/aligner in",
        "mr-report -o small/page.html in",
        f"mr-waitk-train {TINY} -o small/model in",
        f"mr-nat-train {TINY} -o small/model in",
        f"mr-fairseq export {FIXTURES}/format1.nmt -o small/exported",
        "mr-chunk in >small/out",
    ],
)
def test_a_full_disk_is_one_line_and_costs_nothing_stored(command, known, tmp_path):
    (tmp_path / "in").write_text(known.replace("\n", "\tmr:ref=x\tmr:bertscore=0.5\n"))
    shell(
        f"mkdir small stored; cd stored; cp -r {FIXTURES}/format1.waitk model; cp {FIXTURES}/*.aligner aligner",
        cwd=tmp_path,
    )
    fill = "mount -t tmpfs -o size=400k none small && cp -r stored/* small"
    compare = "rm -rf small/out small/exported small/model/training; diff -r stored small >&2"
    message = refusal(apart("--mount", f"{fill}; {command}; status=$?; {compare}; exit $status"), cwd=tmp_path)
    assert "No space left on device" in message


def test_eight_commands_at_once_on_a_cold_cache(known, tmp_path):
    (tmp_path / "in").write_text(shell("mr-chunk", known).out)
    names = "align", "align", "chunk", "chunk", "reorder", "tau", "seqrep", "tokenize"
    expected = [shell(f"mr-{name} in", cwd=tmp_path).out for name in names]
    at_once = "".join(f"mr-{name} in >{number} & " for number, name in enumerate(names))
    shell(f"export NUMBA_CACHE_DIR=$PWD/cache; {at_once} wait", cwd=tmp_path)
    assert [(tmp_path / str(number)).read_text() for number in range(8)] == expected
    again = shell("NUMBA_CACHE_DIR=$PWD/cache mr-align in 2>&1 >again", cwd=tmp_path)
    assert "compiling" not in again.out and (tmp_path / "again").read_text() == expected[0]


@pytest.mark.parametrize("command", ["mr-filter-bertscore", "mr-align --encoder sentence-transformers/LaBSE"])
def test_a_hub_model_without_a_network(command, tmp_path):
    offline = apart("--net", f"HF_HOME={tmp_path} HF_HUB_CACHE={tmp_path} {command}")
    assert "cannot be loaded" in refusal(offline, "a\tb\t\tmr:ref=c\n")


def test_a_cached_model_needs_no_network():
    command, text = "mr-filter-bertscore --model distilbert-base-multilingual-cased", "a\tb\t\tmr:ref=c\n"
    expected = shell(command, text).out
    assert shell(apart("--net", command), text, timeout=60).out == expected
