"""What a release has stored opens in every later one. The fixtures were written by releases: never make them anew."""

import json
import shutil

import pytest
from support import FIXTURES, rows_of, shell

STORED = {
    "format1.tsv": ("cut -f1,2 | mr-align --model format1.aligner | cut -f1-3"),
    "format2.tsv": "cut -f1,2 | mr-align --model format2.aligner | cut -f1-3",
    "format1.translations.tsv": "cut -f1 | mr-translate --model format1.waitk",
    "format1.beam.tsv": "cut -f1 | mr-translate --model format1.nmt --beam 3",
    "format1.refined.tsv": "mr-cut source,ref | mr-refine --allow-content-changes --nat format1.nat",
    "format2.translations.tsv": "cut -f1 | mr-translate --model format2.waitk",
    "format3.translations.tsv": "cut -f1 | mr-translate --model format3.waitk",
    "format3.adaptive.tsv": "cut -f1 | mr-translate --model format3.adaptive -k 3 --policy adaptive",
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_gives_what_it_gave(name):
    expected = (FIXTURES / name).read_text()
    assert shell(STORED[name], expected, cwd=FIXTURES).rows == rows_of(expected)


def test_a_checkpoint_in_format_1_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "format1.unfinished", tmp_path / "model")
    command = f"mr-waitk-train --init format1.waitk --steps 4 --validate-every 2 -o {folder} format1.tsv"
    assert "resuming at step 2 of 4" in shell(command, cwd=FIXTURES).messages[0]
    shell(f"{command} -o {tmp_path}/unbroken", cwd=FIXTURES)
    resumed, unbroken = ((own / "log.jsonl").read_text().splitlines() for own in (folder, tmp_path / "unbroken"))
    assert [json.loads(entry)["loss"] for entry in resumed] == pytest.approx(
        [json.loads(e)["loss"] for e in unbroken], abs=0.01
    )
