"""mr-align --encoder. A tiny untrained BERT knows only that equal words match, which makes the right links known."""

import json
import pickle
import shutil
from random import Random

import numpy as np
import pytest
import torch
from support import ENVIRONMENT, ROOT, block_of, links_of, refusal, rows_of, shared, shell, tag

from mrtools.align import storage
from mrtools.align.encoder import EncoderAligner, usual_layers
from mrtools.errors import DataError
from mrtools.filter.bertscore import load_encoder
from mrtools.models.pretrained import Encoder

CPU = torch.device("cpu")


def load(folder):
    return Encoder(str(folder), usual_layers, CPU)


def aligned(folder, text):
    return rows_of(EncoderAligner(load(folder)).align(block_of(text, stage="align")).data.decode())


def shuffled(random, length):
    source = [f"w{number}" for number in random.sample(range(200), length)]
    target = random.sample(source, length)
    return f"{' '.join(source)}\t{' '.join(target)}\n", {(s, target.index(word)) for s, word in enumerate(source)}


def test_equal_words_are_linked_at_any_length_and_in_any_batch(tiny_bert):
    random = Random(6)
    lines, links = zip(*(shuffled(random, length) for length in [1, 2, 5, 14, 15, 31, 90] * 8), strict=True)
    rows = aligned(tiny_bert, "".join(lines))
    assert [links_of(row[2]) for row in rows] == list(links)
    assert aligned(tiny_bert, "".join(lines[2:6])) == rows[2:6]


def test_indices_hold_around_words_without_subwords_and_of_several(tiny_bert):
    (row, blank) = aligned(tiny_bert, "\u200b w1 w2x \u3000 w3\tw3 \xa0 w2x w1\n\u200b\tw1\n")
    assert (row[2], blank[2]) == ("1-3 2-2 4-0", "")
    assert load(tiny_bert).closing[0] not in load(tiny_bert).split_words([["[SEP]"]])[0].subwords


def test_the_command_skips_and_segments_as_the_statistical_aligner_does(tiny_bert):
    many_subwords = ",".join(["w1"] * 2500)
    text = f"w1 w2\t雨が降る\t\tid\n\n{many_subwords}\t雨\nw1\t東京に行きます\n"
    result = shell(f"mr-align --encoder {tiny_bert}", text)
    assert result.rows[0][1::2] == ["雨 が 降る", "id"]
    assert [tag(row, "skip") for row in result.rows] == [None, "align:empty", "align:too-long", None]
    assert "1 skipped as empty, 1 skipped as too long" in result.messages[-1]
    assert "earlier" not in result.messages[-1]


def test_a_saved_aligner_decides_what_the_encoder_cannot(tiny_bert):
    text = (ROOT / "tests/fixtures/format1.tsv").read_text()
    learnt = storage.load(ROOT / "tests/fixtures/format1.aligner")
    block = block_of(text)
    expected = block.links.keys()
    shares = [
        np.isin(expected, block_of(EncoderAligner(load(tiny_bert), own).align(block).data).links.keys()).mean()
        for own in (None, learnt)
    ]
    assert shares[1] > shares[0] + 0.3


class Trap:
    def __reduce__(self):
        return open, (self.path, "w")


def test_bad_models_are_refused_and_run_nothing(tiny_bert, tmp_path):
    with pytest.raises(DataError, match="no layer 7"):
        Encoder(str(tiny_bert), lambda depth: [7], CPU)
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    (folder / "model.safetensors").unlink()
    trap = Trap()
    trap.path = str(tmp_path / "ran")
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(trap, 2))
    with pytest.raises(DataError, match="cannot be loaded"):
        load(folder)
    assert not (tmp_path / "ran").exists()
    torch.save({"other": torch.zeros(1)}, folder / "pytorch_model.bin")
    with pytest.raises(DataError, match="do not fit"):
        load(folder)


def test_a_missing_model_device_or_extra_is_one_line(tmp_path):
    offline = ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}
    assert "no-such/model: cannot be loaded" in refusal("mr-align --encoder no-such/model", "a\tb\n", env=offline)
    assert "device cuda:99 cannot be used" in refusal("mr-align --encoder x --device cuda:99", "a\tb\n")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    assert f"-m pip install --editable '{ROOT}[neural]'" in refusal(
        f"PYTHONPATH={tmp_path} mr-align --encoder x", "a\tb\n"
    )


@pytest.mark.parametrize("cached", [["bare"], ["owned"], ["bare", "owned"]])
def test_a_cached_model_is_found_under_either_name_and_the_given_one_first(tiny_bert, tmp_path, monkeypatch, cached):
    names = {"bare": "bert-base-multilingual-cased", "owned": "google-bert/bert-base-multilingual-cased"}
    for form in cached:
        entry = tmp_path / f"models--{names[form].replace('/', '--')}"
        folder = shutil.copytree(tiny_bert, entry / "snapshots" / ("0" * 40))
        (entry / "refs").mkdir()
        (entry / "refs/main").write_text(folder.name)
        (folder / "config.json").write_text(
            json.dumps(json.loads((folder / "config.json").read_text()) | {"form": form})
        )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for form, name in names.items():
        for encoder in load(name), load_encoder(name, 1, CPU):
            assert (encoder.name, encoder.model.config.form) == (name, form if form in cached else cached[0])
        with pytest.raises(DataError, match="no layer 7"):
            load_encoder(name, 7, CPU)
    with pytest.raises(DataError, match="^other/bert-base-multilingual-cased: cannot be loaded"):
        load(f"other/{names['bare']}")


def test_labse_on_spanish():
    gold = shared("data/gold/enes.tsv")
    command = f"mr-align --encoder sentence-transformers/LaBSE | mr-aer --json <(tail -n 100 {gold})"
    assert json.loads(shell(f"tail -n 100 {gold} | {command}").out)["aer"] < 13
