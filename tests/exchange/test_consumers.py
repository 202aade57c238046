"""What mr-export writes, in the programs that it is meant for."""

import json
import math
import os
import re
from pathlib import Path

import pytest
from support import ROOT, shared, shell

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Model-written.
ALIGNED = (
    "Three dogs stand in the grass.\tDrei Hunde stehen auf dem Rasen.\t0-0 1-1 2-2 3-3 4-4 5-5\n"
    'She says "hello" to the baker.\tSie sagt „hallo“ zu dem Bäcker.\t0-0 1-1 2-2 3-3 4-4 5-5\n'
    "Yesterday we bought a table.\tGestern haben wir einen Tisch gekauft.\t0-0 1-2 2-1 2-5 3-3 4-4\n"
)
CHINESE = (
    "We study languages at school.\t我们 学习 语言 ， 在 学校 。\t0-0 1-1 2-2 3-4 4-5\tmr:target-spacing=wwwwwww\n"
)


def test_datasets_loads_jsonl_whose_later_lines_have_other_tags_and_columns(tmp_path):
    datasets = pytest.importorskip("datasets")
    late = (
        f"{CHINESE[:-1]}\tid7\tmr:chunks=0-2:0-3 3-4:4-6\tmr:bertscore=0.9\tmr:mine=1\n\na\t\t\tmr:skip=align:empty\n"
    )
    text = "a b\tx y\n" * 500 + ALIGNED + late
    shell("mr-export --format jsonl >pairs.jsonl", text, cwd=tmp_path)
    # It takes the types from the first `chunksize` bytes, which are 10 MB by default.
    options = {"split": "train", "cache_dir": str(tmp_path), "chunksize": 1 << 14}
    loaded = datasets.load_dataset("json", data_files=str(tmp_path / "pairs.jsonl"), **options)
    assert loaded.to_list() == [json.loads(line) for line in (tmp_path / "pairs.jsonl").read_text().splitlines()]
    assert loaded.filter(lambda record: record["tags"]["bertscore"])["target"] == ["我们学习语言，在学校。"]
    loaded.to_json(tmp_path / "saved.jsonl")
    assert shell("mr-import --from jsonl saved.jsonl", cwd=tmp_path).out == text


@pytest.mark.soak
def test_trl_fine_tunes_a_chat_model_on_chat(tmp_path):
    datasets, trl = pytest.importorskip("datasets"), pytest.importorskip("trl")
    shell(
        "mr-export --format chat --turn-words 1,3 --system 'Translate, {latency} latency.' >chat.jsonl",
        ALIGNED,
        cwd=tmp_path,
    )
    dataset = datasets.load_dataset(
        "json", data_files=str(tmp_path / "chat.jsonl"), split="train", cache_dir=str(tmp_path)
    )
    steps = {"max_steps": 4, "per_device_train_batch_size": 2, "learning_rate": 2e-4, "logging_steps": 1}
    settings = trl.SFTConfig(str(tmp_path), use_cpu=True, bf16=False, save_strategy="no", report_to="none", **steps)
    trainer = trl.SFTTrainer(CHAT_MODEL, settings, train_dataset=dataset)
    seen = trainer.processing_class.decode(trainer.train_dataset[0]["input_ids"])
    assert "user\nThree dogs<|im_end|>\n<|im_start|>assistant\nDrei Hunde<|im_end|>\n<|im_start|>user\n stand" in seen
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert len(losses) == 4 and math.isfinite(losses[0]) and losses[-1] < 0.8 * losses[0]


def test_easts_own_script_prepares_east(tmp_path):
    script = Path(os.environ.get("MRTOOLS_EAST", ""), "east_scripts/prepare_train_data.py")
    if not script.exists():
        pytest.skip("MRTOOLS_EAST does not name a checkout of biaofuxmu/EAST")
    corpora = {"De-En-660K": (ALIGNED, "German"), "Multi-90K": (CHINESE, "Chinese")}  # the names are in the script
    for name, (text, language) in corpora.items():
        options = f"--format east --languages English,{language} --turn-words 1,2,8"
        shell(f"mr-export {options} >SiMT-{name}.json", text, cwd=tmp_path)
    shell("mkdir -p data/mt_data/train_data; python -", script.read_text().replace("/path/to/", ""), cwd=tmp_path)
    for name, (text, language) in corpora.items():
        samples = json.loads((tmp_path / f"data/mt_data/train_data/SiMT-{name}.json").read_text())
        pairs = shell("mr-cut --raw source,target", text).rows
        given = json.loads((tmp_path / f"SiMT-{name}.json").read_text())
        assert len(samples) == 3 * len(pairs) and samples[0]["output"].count("<|end-of-read|>") > 1
        for number, sample in enumerate(samples):
            latency = ("low", "medium", "high")[number % 3]
            assert sample["instruction"].endswith(f"English text into {language} with {latency} latency.")
            turns = [turn.split("<|end-of-read|>") for turn in sample["output"].split("<|end-of-write|>")[:-1]]
            sides = given[number]["source_chunks"], given[number]["target_chunks"]
            assert ["".join(side) for side in sides] == pairs[number // 3]
            # The script strips each turn.
            assert turns == [[read.strip(), written.strip()] for read, written in zip(*sides, strict=True)]


@pytest.mark.soak
def test_the_manual_goes_from_two_raw_files_to_the_turns_that_it_shows(tmp_path):
    corpus, page = shared("data/enja-kyoto/train.tsv.gz"), (ROOT / "docs/export.md").read_text()
    shell(f"head -n 4000 <(gzip -dc {corpus}) >pairs; cut -f1 pairs >train.en; cut -f2 pairs >train.ja", cwd=tmp_path)
    pipeline, command, printed = re.search(
        r"```sh\n(.*?)```.*?```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL
    ).groups()
    assert shell(pipeline + command, cwd=tmp_path).out == printed != ""
