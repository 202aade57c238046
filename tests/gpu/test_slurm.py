"""The manual's script under a real Slurm."""

import os
import re
import shutil
import subprocess

import pytest
from support import ENVIRONMENT, ROOT, shell

pytestmark = pytest.mark.soak

SMALLER = {"--ntasks 64": "--ntasks 4", "--gpus 8": "--gpus 2", "SHARDS=256": "SHARDS=4"}
# Bash reads this before each shard. A shard waits for as many others as Slurm should be running beside it.
MEETING = """
if [[ $(tr '\\0' ' ' </proc/$$/cmdline) =~ ^[^\\ ]*bash\\ ([^\\ ]*)/pairs.tsv.shards/run ]]; then
    stage=${BASH_REMATCH[1]##*/} wanted=$((${SLURM_GPUS_ON_NODE:-0} ? 2 : 4))
    echo "${CUDA_VISIBLE_DEVICES:-none}" >>"started.$stage"
    timeout 60 sh -c "until [ \\$(wc -l <started.$stage) -ge $wanted ]; do sleep 0.1; done" || touch "alone.$stage"
fi
"""


def test_the_recipe_under_slurm(pairs, tiny_bert, tmp_path):
    for program in "slurmctld", "slurmd", "sbatch", "ip":
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            pytest.skip("needs: apt-get install slurmctld slurmd slurm-client iproute2")
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "true"], capture_output=True).returncode:
        pytest.skip("needs root, to give Slurm a network of its own")
    script = re.search(r"```sh\n(#!/bin/bash\n#SBATCH.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[1]
    for large, small in SMALLER.items():
        assert large in script
        script = script.replace(large, small)
    (tmp_path / "study.sh").write_text(script)
    (tmp_path / "meeting").write_text(MEETING)
    (tmp_path / "recipes").symlink_to(ROOT / "recipes")
    (tmp_path / "train.tsv").write_text("".join(pairs.splitlines(True)[20:400]))
    (tmp_path / "dev.tsv").write_text("".join(pairs.splitlines(True)[:20]))
    environment = {name: value for name, value in ENVIRONMENT.items() if not re.match("MAKE|SLURM|CUDA", name)}
    options = {"cwd": tmp_path, "env": environment | {"OMP_NUM_THREADS": "1"}, "timeout": 900}
    study = "TRAIN=train.tsv DEV=dev.tsv SPLIT=dev OUT=out SYSTEMS=align+nat-fixed KS=4 CANDIDATES=40 ENCODER="
    study += (
        f" TEACHER='--size tiny --steps 2' REFINER='--steps 2' SCORER='--model {tiny_bert}' PRECISION=float32 corpora"
    )

    submit = (
        f"{ROOT}/tests/gpu/with-slurm sbatch --wait --output log --export ALL,BASH_ENV=$PWD/meeting study.sh {study}"
    )
    status = shell(submit, status=None, **options).status
    assert status == 0, (tmp_path / "log").read_text()

    given = {path.suffix[1:]: path.read_text().split() for path in tmp_path.glob("started.*")}
    assert given.pop("align") == ["none"] * 4
    assert {stage: sorted(gpus[:2]) for stage, gpus in given.items()} == dict.fromkeys(
        ["refined-fixed", "scored"], ["0", "1"]
    )
    assert not list(tmp_path.glob("alone.*"))
    # The same models, without Slurm and in one shard.
    shell("mv out/train/align sharded", cwd=tmp_path)
    shell(f"make -f recipes/Makefile {study}", **options)
    for name in "pairs.tsv", "cap-40/refined-fixed/pairs.tsv":
        assert (tmp_path / "sharded" / name).read_text() == (tmp_path / "out/train/align" / name).read_text() != ""
