"""A GPU gives what a CPU gives. `make gpu` runs these; MRTOOLS_TEST_DEVICE names another device than cuda."""

import json
import os

import pytest
import torch
from support import shell

DEVICE = os.environ.get("MRTOOLS_TEST_DEVICE", "cuda")

pytestmark = pytest.mark.skipif(DEVICE.startswith("cuda") and not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("kind", "precision"), [("waitk", "bfloat16"), ("waitk", "float32"), ("nat", "bfloat16")])
def test_training_learns_the_toy_language(toy, tmp_path, kind, precision):
    options = f"--size tiny --device {DEVICE} --precision {precision} {'-k inf' * (kind == 'waitk')}"
    toy.shell(f"mr-{kind}-train {options} -o {tmp_path} train.tsv")
    assert json.loads((tmp_path / "log.jsonl").read_text().splitlines()[-1])["dev_bleu"] > 90


@pytest.mark.parametrize(
    "command",
    [
        "mr-translate -k 3",
        "mr-translate --beam 5",
        "mr-translate --model models/nmt -k 3",
        "mr-refine --alpha 0.25 --prefix fixed,free --rounds 2",
    ],
)
def test_decoding_agrees_with_the_cpu(toy, known, command):
    for kind in "waitk", "nmt", "nat":
        toy.path(kind)
    drafts = shell("sed -n 1,200p | mr-chunk | mr-reorder", known).out
    here, there = (toy.shell(f"{command} --device {device}", drafts).rows for device in ("cpu", DEVICE))
    assert sum(a != b for a, b in zip(here, there, strict=True)) <= 2  # rounding may decide a near tie


def test_the_encoder_agrees_with_the_cpu(tiny_bert):
    text = "w1 w2x w3 w4\tw4 w2x w1\t\tmr:ref=w1 w2x w4 w5\n"
    aligned = shell(f"mr-align --encoder {tiny_bert} --device {DEVICE}", text).out
    assert aligned == shell(f"mr-align --encoder {tiny_bert} --device cpu", text).out
    command = f"mr-filter-bertscore --score-only --model {tiny_bert} --device {{}} | mr-cut bertscore"
    here, there = (float(shell(command.format(device), text).out) for device in ("cpu", DEVICE))
    assert there == pytest.approx(here, abs=2e-4)
