"""Every neural command on pretend GPUs gives what it gives on the CPU, also when memory runs out."""

import io
import json
import re
import shutil
from dataclasses import replace

import pytest
import sentencepiece
import torch
import transformers
from pretend_cuda import Machine, run
from safetensors.torch import save_file
from support import COMMANDS, FIXTURES, ROOT, rows_of, shell

from mrtools.models import storage
from mrtools.models.model import build

pytestmark = [pytest.mark.xdist_group("pretend_cuda"), pytest.mark.filterwarnings("ignore:Recommended")]

GPU = "--device cuda:1"  # not the first, which is where a tensor goes that is sent to plain `cuda`
HALVED = "out of GPU memory; going on with smaller batches"
INFERENCE = [
    "mr-translate --model format3.waitk -k 2,inf",
    "mr-translate --model format1.waitk -k 3",
    "mr-translate --model format3.adaptive -k 3 --policy adaptive",
    "mr-translate --model format1.nmt -k 3",
    "mr-translate --model format1.nmt --beam 3",
    "mr-translate --model marian --beam 2",
    "mr-translate --model marian -k 2",
    "mr-refine --nat nat --prefix fixed,free --rounds 2 --allow-content-changes",
    "mr-refine --nat nat --at format3.waitk --alpha 0.25 --at-k 2 --allow-content-changes",
    "mr-filter-bertscore --model bert --score-only",
    "mr-align --encoder bert --model format1.aligner",
    "mr-score --encoder bert --json",
]
TRAINING = [
    "mr-waitk-train --init format3.waitk -k 2,4",
    "mr-nmt-train --init format1.nmt",
    "mr-nat-train --init nat",
    "mr-nat-train --init format1.nat --noise fairseq",
]
DECIMAL = re.compile(r"\d+\.\d+")
SHORT = "--steps 2 --batch-tokens 2000 --dev dev.tsv format1.tsv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The stored models, and untrained ones of the other kinds."""
    folder = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("gpu"), dirs_exist_ok=True)
    shell(
        "head -n 3 format1.tsv >dev.tsv; head -n 6 format1.tsv | mr-chunk --mode align | mr-reorder >drafts", cwd=folder
    )
    text = (folder / "drafts").read_text()
    torch.manual_seed(0)
    write_refiner(folder / "format3.waitk", folder / "nat")
    write_wide_model(folder / "format3.waitk", folder / "wide")
    write_encoder(text, folder / "bert")
    write_translator(text, folder / "marian")
    return folder


def write_refiner(translator, folder):
    """With the translator's vocabulary, and heads that often delete and insert."""
    model = storage.load(translator)
    network = build("nat", replace(model.network.architecture, local_attention_bias=True))
    network.initialise(torch.Generator().manual_seed(0))
    network.slot_head.data[2:] = 0
    network.slot_head.data[0] = -network.slot_head.data[1]
    network.slot_head.data[:2] *= 100
    storage.save(replace(model, kind="nat", network=network, unit="piece", subword_rate=None, gain_head=None), folder)


def write_wide_model(translator, folder):
    """Wide enough for the kernels that only a CPU has. Untrained, it also tries to go on with finished words."""
    model = storage.load(translator)
    network = build("waitk", replace(model.network.architecture, width=256, tied=False))
    network.initialise(torch.Generator().manual_seed(0))
    network.decoder[0].cross_out.weight.data *= 100  # so that each new source word changes its mind
    network.output.data[model.target_units.opening] *= 1.6
    storage.save(replace(model, network=network), folder)


def write_encoder(text, folder):
    """Some sentences are longer than its window."""
    words = sorted({word for row in rows_of(text) for word in " ".join(row[:2]).split()})
    numbers = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.BertTokenizer(vocab=numbers, do_lower_case=False, tokenize_chinese_chars=False).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(numbers), max_position_embeddings=16, initializer_range=0.2, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    settings = {"Pooling": {"pooling_mode": "cls"}, "Dense": {"activation_function": "torch.nn.Tanh"}}
    modules = [{"path": kind, "type": kind} for kind in ("Transformer", *settings)]
    (folder / "modules.json").write_text(json.dumps(modules))
    for kind, config in settings.items():
        (folder / kind).mkdir()
        (folder / kind / "config.json").write_text(json.dumps(config))
    save_file({"linear.weight": torch.randn(8, 32) / 8}, folder / "Dense/model.safetensors")


def write_translator(text, folder):
    folder.mkdir()
    learnt, lines = io.BytesIO(), (row[0] for row in rows_of(text))
    options = {"model_type": "word", "vocab_size": 30, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=learnt, **options)
    (folder / "spm").write_bytes(learnt.getvalue())
    subwords = sentencepiece.SentencePieceProcessor(model_proto=learnt.getvalue()).id_to_piece(list(range(3, 30)))
    numbers = {subword: at for at, subword in enumerate(["<s>", "<pad>", "</s>", "<unk>", *subwords])}
    (folder / "numbers").write_text(json.dumps(numbers))
    transformers.MarianTokenizer(*(str(folder / name) for name in ("spm", "spm", "numbers"))).save_pretrained(folder)
    sizes = {"layers": 1, "ffn_dim": 16, "attention_heads": 2}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    marks = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1, "tie_word_embeddings": False}
    config = transformers.MarianConfig(vocab_size=31, d_model=16, max_position_embeddings=20, **sizes, **marks)
    config.init_std = 0.5
    transformers.MarianMTModel(config).save_pretrained(folder)


def decimals(text):
    return list(map(float, DECIMAL.findall(text)))


def test_every_command_with_a_device_is_checked():
    having = {name for name in COMMANDS if r"\-\-device" in (ROOT / f"man/{name}.1").read_text()}
    assert having == {command.split()[0] for command in INFERENCE + TRAINING}


@pytest.mark.parametrize("command", INFERENCE)
def test_a_gpu_with_little_memory_gives_what_the_cpu_gives(command, folder):
    text = (folder / "drafts").read_text()
    expected = run(f"{command} --device cpu", text, cwd=folder)
    # An encoder has room for a few sentences' vectors, but not for those of the whole block.
    machine = Machine(most_numbers=4000) if "bert" in command else Machine(most_rows=3, grace=4)
    found = run(f"{command} {GPU}", text, machine, cwd=folder)
    assert DECIMAL.sub("", found.out) == DECIMAL.sub("", expected.out) and found.out not in ("", text)
    assert decimals(found.out) == pytest.approx(decimals(expected.out), abs=2e-4)
    name = command.split()[0]
    assert found.messages[0] == f"{name}: running on cuda:1 (Pretend, 80 GiB)"
    assert f"{name}: {HALVED}" in found.messages
    assert found.messages[-1:] == expected.messages[-1:] or not expected.messages


@pytest.mark.parametrize("command", [INFERENCE[at] for at in (2, 4, 6, 8, 9, 10)])
def test_inference_in_bfloat16(command, folder):
    text = "".join((folder / "drafts").read_text().splitlines(True)[:2])
    found = run(f"{command} {GPU} --precision bfloat16", text, Machine(), cwd=folder)
    assert len(rows_of(found.out)) == 2 and found.counts["attention"]


@pytest.mark.parametrize(
    "command", [f"{INFERENCE[2]} --live", "mr-translate --model wide -k 1", "mr-translate --model wide --beam 2"]
)
def test_one_sentence(command, folder):
    text = "the teacher said that this farmer sold this letter .\n"
    found = run(f"{command} {GPU}", text, Machine(), cwd=folder)
    assert found.out == run(f"{command} --device cpu", text, cwd=folder).out and found.counts["attention"]


def test_the_fastest_precision_is_one_that_a_gpu_has(folder):
    found = run(f"mr-translate --model wide --beam 2 --precision auto {GPU}", "the teacher\n", Machine(), cwd=folder)
    assert len(rows_of(found.out)) == 1 and found.counts["attention"]


def losses(model):
    return [json.loads(line)["loss"] for line in (model / "log.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("command", TRAINING)
def test_a_gpu_with_little_memory_learns_what_the_cpu_learns(command, folder, tmp_path):
    command = f"{command} {SHORT} --precision float32 --dropout 0 -o {tmp_path}"
    run(f"{command}/cpu --device cpu", cwd=folder)
    found = run(f"{command}/gpu {GPU} --accumulate 2", "", Machine(most_rows=3, grace=5), cwd=folder)
    assert any(HALVED in message for message in found.messages)
    assert losses(tmp_path / "gpu") == pytest.approx(losses(tmp_path / "cpu"), abs=2e-4)
    # Not the keys' biases, whose gradient is only rounding, nor the adaptive policy, which draws its lags by batch.
    cpu, gpu = (storage.load(tmp_path / name).network.parameters() for name in ("cpu", "gpu"))
    torch.testing.assert_close(*([own for own in side if own.dim() == 2] for side in (cpu, gpu)), atol=2e-4, rtol=0)


@pytest.mark.parametrize("command", TRAINING[::2])
def test_training_in_bfloat16_with_dropout(command, folder, tmp_path):
    command = f"{command} {SHORT} --precision bfloat16 --dropout 0.1 -o {tmp_path} {GPU}"
    assert run(command, "", Machine(), cwd=folder).counts["attention"]


def test_a_checkpoint_from_a_cpu_resumes_on_a_gpu(folder):
    command = (
        f"mr-waitk-train --init format1.waitk --steps 4 --validate-every 2 -o format1.unfinished {GPU} format1.tsv"
    )
    assert "resuming at step 2 of 4" in run(command, "", Machine(), cwd=folder).messages[1]
