"""mr-fairseq. The tests against real fairseq skip where there is none (see `support.fairseq`)."""

import os
import re
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest
import torch
from subword_nmt.learn_bpe import learn_bpe
from support import FIXTURES, ROOT, fairseq, needs_fairseq, refusal, shell

from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.fairseq.files import SideFiles, export_model, import_model
from mrtools.models.levenshtein import gaps
from mrtools.models.symbols import BOS, EOS, PAD, pad
from mrtools.models.transformer import causal_mask, padding_mask
from mrtools.refine.canvas import Canvas
from mrtools.refine.editor import Editor

SMALL = "--encoder-layers 2 --decoder-layers 1 --encoder-embed-dim 32 --decoder-embed-dim 32 --encoder-ffn-embed-dim 48"
TRAIN = f"fairseq-train bin {SMALL} --optimizer adam --lr 0.01 --max-tokens 500 --max-update 5"
TRAIN += " --num-workers 0 --cpu --disable-validation"


def imported(folder, *sides, **options):
    return import_model(folder / "model.pt", folder, *(sides or (SideFiles(), SideFiles())), **options)


def generate(folder, model, sources, options):
    """What fairseq-generate makes of an exported model."""
    (folder / "test.src").write_text(
        "".join(" ".join(model.source.symbols[p] for p in model.source.encode(words)) + "\n" for words in sources)
    )
    fairseq("fairseq-preprocess -s src -t tgt --only-source --testpref test --srcdict dict.src.txt", cwd=folder)
    shell("mv data-bin bin; cp dict.tgt.txt bin", cwd=folder)
    printed = fairseq(
        f"fairseq-generate bin -s src -t tgt --path model.pt --cpu --post-process sentencepiece {options}", cwd=folder
    ).out
    return [text for _, text in sorted((int(n), text) for n, text in re.findall(r"(?m)^D-(\d+)\t\S+\t(.*)$", printed))]


def test_a_round_trip_changes_nothing(toy, tmp_path):
    shell(f"mr-fairseq export {toy.path('nmt')} -o out && mr-fairseq import out/model.pt -o back", cwd=tmp_path)
    assert (tmp_path / "back/weights.safetensors").read_bytes() == (
        toy.path("nmt") / "weights.safetensors"
    ).read_bytes()
    sources = [*toy.sources, ["Kyōto", "▁"]]
    back, original = storage.load(tmp_path / "back"), toy.model("nmt")
    # A checkpoint has no rate, which sets the limit on a translation's length.
    assert Translator(back, rate=original.rate).translate(sources) == Translator(original).translate(sources)
    assert "holds a finished model" in refusal("mr-fairseq import out/model.pt -o back", cwd=tmp_path)
    with pytest.raises(DataError, match="wait-k model cannot"):
        export_model(toy.model("waitk"), tmp_path)


@pytest.mark.parametrize(
    ("options", "weights", "expected"),
    [
        ({"layernorm_embedding": True}, {}, "--layernorm-embedding is not supported"),
        ({"no_scale_embedding": True}, {}, "--no-scale-embedding"),
        ({"encoder_unheard_of": 3}, {}, "--encoder-unheard-of"),
        ({"arch": "lstm"}, {}, "--arch lstm"),
        ({"activation_fn": "tanh"}, {}, "--activation-fn tanh"),
        ({"decoder_embed_dim": 8}, {}, "--decoder-embed-dim 8"),
        ({}, {"encoder.adapter.weight": torch.zeros(1)}, "encoder.adapter.weight"),
        ({"encoder_layers": 3}, {}, "encoder.layers.2.* is missing"),
        ({"extra": os.system}, {}, "it would run posix.system"),
    ],
)
def test_what_we_cannot_follow_is_refused_by_name(toy, tmp_path, monkeypatch, options, weights, expected):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    export_model(toy.model("nmt"), tmp_path)
    checkpoint = torch.load(tmp_path / "model.pt", weights_only=False)
    changed = {"args": Namespace(**vars(checkpoint["args"]) | options), "model": checkpoint["model"] | weights}
    torch.save(checkpoint | changed, tmp_path / "model.pt")
    with pytest.raises(DataError, match=expected):
        imported(tmp_path)


def test_numpy_statistics_are_skipped_and_not_built(tmp_path, monkeypatch):
    export_model(model := storage.load(FIXTURES / "format1.nmt"), tmp_path)
    checkpoint = torch.load(tmp_path / "model.pt", weights_only=False)
    checkpoint["extra_state"] |= {"counts": np.arange(4), "best": np.float64(2.5), "any": np.array([None])}
    torch.save(checkpoint, tmp_path / "model.pt")
    monkeypatch.delattr(np._core.multiarray, "_reconstruct")
    assert imported(tmp_path).network.output.equal(model.network.output)


@pytest.mark.parametrize("name", ["model.pt", "dict.src.txt", "spm.tgt.model"])
def test_export_replaces_only_an_export(tmp_path, name):
    model = storage.load(FIXTURES / "format1.nmt")
    for _ in "in an empty folder", "beside an earlier export":
        torch.save({"optimizer_history": [{"num_updates": 9}]}, tmp_path / name)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(DataError, match=f"{name}: not written by mrtools"):
            export_model(model, tmp_path, overwrite=True)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        (tmp_path / name).unlink()
        export_model(model, tmp_path / "scratch")
        export_model(model, tmp_path / "scratch", overwrite=True)
        shell("mv scratch/* . && rmdir scratch", cwd=tmp_path)
    with pytest.raises(DataError, match="holds a finished model"):
        export_model(model, tmp_path, overwrite=False)


def test_a_replaced_model_leaves_none_of_its_files_and_all_of_the_users(tmp_path):
    model = storage.load(FIXTURES / "format1.nmt")
    words = replace(model.source, spm=None, dictionary=b"a\n")
    for name in "source.bpe", "codes.src":
        (tmp_path / name).write_text("mine")
    for own in model, replace(model, source=words):
        export_model(own, tmp_path)
        storage.save(own, tmp_path)
    ours = "config.json weights.safetensors source.dict target.spm model.pt dict.src.txt dict.tgt.txt spm.tgt.model"
    assert set(os.listdir(tmp_path)) == {"source.bpe", "codes.src", *ours.split()}


def test_import_never_replaces_a_users_config(tmp_path):
    export_model(storage.load(FIXTURES / "format1.nmt"), tmp_path)
    (tmp_path / "config.json").write_text("{}")
    assert "not written by mrtools" in refusal("mr-fairseq import model.pt -o . --overwrite", cwd=tmp_path)
    assert (tmp_path / "config.json").read_text() == "{}"


def test_dictionaries_and_subword_models_must_fit(toy, tmp_path):
    export_model(toy.model("nmt"), tmp_path)
    dictionary = tmp_path / "dict.src.txt"
    dictionary.write_bytes(b"\xef\xbb\xbf" + dictionary.read_bytes().replace(b"\n", b"\r\n"))
    assert imported(tmp_path).source.symbols == toy.model("nmt").source.symbols
    with pytest.raises(DataError, match="symbols, but the checkpoint's source has"):
        imported(tmp_path, SideFiles(tmp_path / "dict.tgt.txt"), SideFiles())
    with pytest.raises(DataError, match="not a SentencePiece model"):
        imported(tmp_path, SideFiles(spm=dictionary), SideFiles())
    (tmp_path / "spm.tgt.model").unlink()
    with pytest.raises(DataError, match="--target-spm"):
        imported(tmp_path)


@pytest.fixture(scope="module")
def binarised(toy, tmp_path_factory):
    """English in subword-nmt's subwords, and Japanese in words."""
    folder = tmp_path_factory.mktemp("fairseq")
    shell(f"head -n 300 {toy.folder}/train.tsv | tee >(cut -f2 >t.ja) | cut -f1 >words.en", cwd=folder)
    with (folder / "words.en").open() as words, (folder / "codes").open("w") as codes:
        learn_bpe(words, codes, 60)
    shell("subword-nmt apply-bpe -c codes <words.en >t.en", cwd=folder)
    fairseq("fairseq-preprocess -s en -t ja --trainpref t --validpref t --destdir bin", cwd=folder)
    return folder


def fairseq_computes(folder, checkpoint, data, source, target):
    torch.save((source, target), folder / "in.pt")
    fairseq(f"python {ROOT}/tests/models/fairseq_logits.py {checkpoint} {data} in.pt out.pt", cwd=folder)
    return torch.load(folder / "out.pt")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--encoder-normalize-before --decoder-normalize-before --share-decoder-input-output-embed --activation-fn gelu",
        "--criterion label_smoothed_cross_entropy --label-smoothing 0.1 --lr-scheduler inverse_sqrt --eval-bleu "
        """--eval-bleu-args '{"beam": 1, "max_len_b": 5}' --eval-bleu-remove-bpe --eval-bleu-print-samples """
        "--best-checkpoint-metric bleu --maximize-best-checkpoint-metric",
    ],
)
@needs_fairseq
def test_imported_logits_agree_with_fairseq(toy, binarised, tmp_path, options):
    train = TRAIN.removesuffix(" --disable-validation" * ("--eval-bleu" in options))
    fairseq(f"{train} --arch transformer {options} --save-dir {tmp_path}", cwd=binarised)
    checkpoint = tmp_path / "checkpoint_last.pt"
    assert (b"numpy" in checkpoint.read_bytes()) == ("--eval-bleu" in options)
    shell(f"mr-fairseq import {checkpoint} --data bin --source-bpe codes -o {tmp_path}/ours", cwd=binarised)
    model, pairs = (
        storage.load(tmp_path / "ours"),
        [[side.split() for side in line.split("\t")] for line in toy.lines[:6]],
    )
    subwords = [" ".join(model.source.symbols[subword] for subword in model.source.encode(words)) for words, _ in pairs]
    assert subwords == (binarised / "t.en").read_text().splitlines()[:6]
    assert model.source.decode(model.source.encode(pairs[0][0])).split() == pairs[0][0]
    source = pad([[*model.source.encode(words), EOS] for words, _ in pairs])
    target = pad([[EOS, *model.target.encode(words)] for _, words in pairs])
    states = model.network.decode(
        target, causal_mask(target), model.network.encode(source, False), padding_mask(source)
    )
    theirs = fairseq_computes(binarised, checkpoint, "bin", source, target)
    assert (states @ model.network.output.T - theirs)[target != PAD].abs().max() < 1e-4


@pytest.mark.parametrize("beam", [1, 5])
@needs_fairseq
def test_fairseq_generates_our_text_from_our_export(toy, tmp_path, beam):
    export_model(model := toy.model("nmt"), tmp_path)
    sources = toy.sources + [words[-2::-1][:6] for words in toy.sources]
    ours = [" ".join(result.words) for result in Translator(model, beam=beam).translate(sources)]
    theirs = generate(tmp_path, model, sources, f"--beam {beam}")
    # A translation that never ends is cut at another length there.
    ending = [row for row, text in enumerate(theirs) if len(text.split()) < 2 * len(sources[row]) + 20]
    assert len(ending) > 150
    assert [theirs[row] for row in ending] == [ours[row] for row in ending]


@needs_fairseq
def test_an_imported_levenshtein_model_has_fairseqs_scores(toy, binarised, tmp_path):
    options = "--arch levenshtein_transformer --task translation_lev --criterion nat_loss --noise random_delete"
    options += " --encoder-learned-pos --decoder-learned-pos --apply-bert-init"
    fairseq(f"{TRAIN} {options} --save-dir {tmp_path}", cwd=binarised)
    checkpoint = tmp_path / "checkpoint_last.pt"
    model = import_model(checkpoint, binarised / "bin", SideFiles(bpe=binarised / "codes"), SideFiles())
    source, canvas = canvases(model, [line.split("\t") for line in toy.lines[:6]])
    network = model.network
    states = network.read(canvas, network.encode(source, False), source)
    ours = network.delete_scores(states), gaps(states) @ network.slot_head.T, states @ network.output.T
    for own, theirs in zip(ours, fairseq_computes(binarised, checkpoint, "bin", source, canvas), strict=False):
        assert (own - theirs)[canvas[:, -own.shape[1] :] != PAD].abs().max() < 1e-4
    export_model(model, tmp_path)
    assert (fairseq_computes(tmp_path, "model.pt", ".", source, canvas)[0] - ours[0])[canvas != PAD].abs().max() < 1e-4


def canvases(model, pairs):
    sides = zip((model.source, model.target), zip(*pairs, strict=True), strict=True)
    return [pad([[BOS, *vocabulary.encode(text.split()), EOS] for text in texts]) for vocabulary, texts in sides]


def test_only_a_portable_refiner_is_exported(toy, tmp_path):
    with pytest.raises(DataError, match="--portable"):
        export_model(toy.model("nat"), tmp_path)


@needs_fairseq
def test_one_round_of_ours_equals_one_of_fairseqs(toy, tmp_path):
    toy.shell(f"mr-nat-train --portable --init {toy.path('nmt')} --steps 300 -o {tmp_path}/ours train.tsv")
    export_model(model := storage.load(tmp_path / "ours"), tmp_path)
    pairs = [line.replace(" を", "").replace(" で", " で で").split("\t") for line in toy.lines[3000:]]
    *_, theirs = fairseq_computes(tmp_path, "model.pt", ".", *canvases(model, pairs))
    ours = [
        Canvas.of(model.source.encode(source.split()), model.target.encode(target.split())) for source, target in pairs
    ]
    Editor(model).edit(ours)
    assert [canvas.subwords for canvas in ours] == [row[1 : row.index(EOS)] for row in theirs.tolist()]
    assert sum(min(canvas.origins) < 0 for canvas in ours) > 30
