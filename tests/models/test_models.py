"""The parts of a model against torch's own, its vocabulary, and its folder."""

import json
import shutil
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from support import ROOT, shell
from torch.nn import functional

from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.attention import attend
from mrtools.models.linear import linear
from mrtools.models.symbols import UNK
from mrtools.models.transformer import Architecture, Stack, Transformer, causal_mask, padding_mask, to_bias
from mrtools.models.vocabulary import Vocabulary
from mrtools.train import optimiser
from mrtools.train.batches import Batches
from mrtools.train.dropout import seeded_dropout
from mrtools.train.loss import IGNORED, cross_entropy
from mrtools.train.orthogonal import orthogonalise


def network_of(stack):
    network = Transformer(Architecture(20, 20, 16, stack, stack))
    network.initialise(torch.Generator().manual_seed(0))
    return network


@pytest.mark.parametrize("pre_norm", [True, False])
@pytest.mark.parametrize("length", [5, 70])
def test_a_layer_equals_torchs(pre_norm, length):
    network = network_of(Stack(1, 2, 32, pre_norm))
    ours, theirs = (
        network.decoder[0],
        torch.nn.TransformerDecoderLayer(16, 2, 32, 0, batch_first=True, norm_first=pre_norm),
    )
    names = {"self_attn.in_proj_": "self_in.", "self_attn.out_proj": "self_out", "multihead_attn.out_proj": "cross_out"}
    names |= {
        "linear1": "feed_in",
        "linear2": "feed_out",
        "norm1": "self_norm",
        "norm2": "cross_norm",
        "norm3": "feed_norm",
    }
    state = {
        new + name[len(old) :]: w
        for name, w in theirs.state_dict().items()
        for old, new in names.items()
        if name.startswith(old)
    }
    for part in "weight", "bias":
        state[f"cross_query.{part}"], state[f"cross_memory.{part}"] = theirs.state_dict()[
            f"multihead_attn.in_proj_{part}"
        ].split([16, 32])
    ours.load_state_dict(state)
    x, source, tokens = (
        torch.randn(2, length, 16),
        torch.randn(2, length, 16),
        torch.tensor([[5] * length, [5] * (length - 2) + [1, 1]]),
    )
    found = ours(
        x,
        to_bias(causal_mask(tokens), x),
        None,
        (ours.split(ours.cross_memory(source), 2), to_bias(padding_mask(tokens), x)),
    )
    torch.testing.assert_close(found, theirs(x, source, ~causal_mask(tokens)[0], memory_key_padding_mask=tokens == 1))


@pytest.mark.parametrize("inner", [8, 256, 300])
def test_linear_and_the_loss_have_torchs_values_and_gradients(inner, monkeypatch):
    monkeypatch.setattr("mrtools.models.linear._ONEDNN", torch.backends.mkldnn.is_available())
    torch.manual_seed(0)
    inputs = [
        (torch.randn(shape) / 4).requires_grad_() for shape in ((3, 200, inner), (256, inner), (256,), (9000, 256))
    ]
    x, weight, bias, output = inputs
    labels = torch.randint(9000, (3, 200)).masked_fill(torch.rand(3, 200) < 0.1, IGNORED)
    ours = cross_entropy(linear(x, weight, bias), output, labels, 0.1) / 600
    logits = (functional.linear(x, weight, bias) @ output.T).flatten(0, 1)
    theirs = (
        functional.cross_entropy(logits, labels.flatten(), ignore_index=IGNORED, reduction="sum", label_smoothing=0.1)
        / 600
    )
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, inputs)], [theirs, *torch.autograd.grad(theirs, inputs)]
    )


@pytest.mark.parametrize("shape", [(256,), (1, 1, 256), (2, 2, 256), (5, 1, 256), (1, 260)])
def test_linear_for_a_few_rows_equals_torchs(shape, monkeypatch):
    monkeypatch.setattr("mrtools.models.linear._ONEDNN", True)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    x, bias = torch.randn(*shape, 2)[..., 0], torch.randn(301).index_fill(0, torch.tensor(3), -torch.inf)
    weight = (torch.randn(301, shape[-1]) / 16).requires_grad_()
    with torch.inference_mode():
        torch.testing.assert_close(linear(x, weight, bias), functional.linear(x, weight, bias))
    assert linear(x, weight, bias).requires_grad


@pytest.mark.parametrize(("queries", "slots", "channels"), [(1, 1, 16), (1, 37, 64), (5, 60, 32)])
def test_attention_for_decoding_equals_torchs(queries, slots, channels, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    query = torch.randn(3, queries, 4, channels).transpose(1, 2)
    keys, values = torch.randn(2, 3, 4, slots + 9, channels)[..., :slots, :]  # as a cache gives them
    mask = (torch.rand(3, 1, queries, slots) < 0.5) | (torch.arange(slots) == 0)
    expected = torch.nn.functional.scaled_dot_product_attention(query, keys, values, mask).transpose(1, 2).flatten(2)
    with torch.inference_mode():
        torch.testing.assert_close(attend(query, keys, values, torch.where(mask, 0, -torch.inf)), expected)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="the oldest torch has no Muon to compare with")
def test_the_optimiser_follows_torchs_muon_and_adam(monkeypatch):
    monkeypatch.setattr("mrtools.train.orthogonal.has_bf16", lambda device: True)  # torch's has no other way
    network = network_of(Stack(2, 2, 32))
    ours, named = optimiser.Optimiser(network), dict(network.named_parameters())
    before = {name: weight.detach().clone() for name, weight in named.items()}
    matrices = {name for name, weight in named.items() if weight.dim() == 2 and "embedding" not in name}
    theirs = [
        torch.optim.Muon(
            [named[name] for name in matrices], 0.01, optimiser.WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.Adam([named[name] for name in named.keys() - matrices], 0.01, optimiser.BETAS, 1e-9),
    ]
    for step in range(3):
        for name, gradient in ours.views(ours.gradients.normal_(generator=torch.Generator().manual_seed(step))).items():
            named[name].grad = gradient.clone()
        ours.step(0.01, step)
        for own in theirs:
            own.step()
    for name, weight in ours.views(ours.weights).items():
        # Newton-Schulz in bfloat16 magnifies rounding.
        assert (weight - named[name]).norm() < (0.15 if name in matrices else 1e-4) * (weight - before[name]).norm()


def test_an_epoch_has_every_pair_once_within_the_budget():
    lengths = np.random.default_rng(0).integers(1, 60, (3000, 2))
    lengths[7] = 900
    batches = Batches(lengths, 500, seed=1)
    first, second = ([batches.at(epoch * len(batches) + step) for step in range(len(batches))] for epoch in (0, 1))
    for epoch in first, second:
        assert sorted(np.concatenate(epoch)) == list(range(3000))
        assert all(len(batch) == 1 or len(batch) * (lengths[batch].max() + 1) <= 500 for batch in epoch)
    assert np.concatenate(first).tolist() != np.concatenate(second).tolist()
    assert Batches(lengths, 500, seed=1).at(3).tolist() == first[3].tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_anew_each_time(dtype):
    x = torch.ones(300, 20, 256, dtype=dtype)

    def masks(seed, step, first_row):
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            dropout = seeded_dropout(0.25, seed, step, first_row, x.device)
            return dropout(x).float(), dropout(x).float()

    first, second = masks(1, 0, 0)
    assert (first.mean(), (first == 0).float().mean()) == pytest.approx((1, 0.25), abs=0.01)
    for other in second, masks(2, 0, 0)[0], masks(1, 1, 0)[0], masks(1, 0, 1)[0], first.roll(1, 0):
        assert ((first == 0) & (other == 0)).float().mean() == pytest.approx(0.25**2, abs=0.01)
    assert first.equal(masks(1, 0, 0)[0])


@pytest.mark.parametrize("shape", [(64, 64), (64, 256), (192, 64)])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape, bfloat16, monkeypatch):
    monkeypatch.setattr("mrtools.train.orthogonal.has_bf16", lambda device: bfloat16)
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrices = torch.stack([left * torch.logspace(0, -2, 64) @ right, left[:, :1] @ right[:1], torch.zeros(shape)])
    full, rank_one, zero = left.T @ orthogonalise(1e-3 * matrices).float() @ right.T
    assert 0.65 < full.diag().min() < full.diag().max() < 1.25
    assert (full - full.diag().diag()).abs().max() < (0.15 if bfloat16 else 0.001)
    assert 0.65 < rank_one[0, 0] < 1.25
    assert not zero.any()


def test_the_loss_in_bfloat16_has_the_gradients_of_float64():
    torch.manual_seed(0)
    inputs = [(torch.randn(rows, 256) / 4).requires_grad_() for rows in (800, 9000)]
    labels = torch.randint(9000, (800,))
    with torch.autocast("cpu"):
        ours = cross_entropy(*inputs, labels, 0.1)
    logits = inputs[0].double() @ inputs[1].double().T
    exact = functional.cross_entropy(logits, labels, reduction="sum", label_smoothing=0.1)
    assert ours.item() == pytest.approx(exact.item(), rel=1e-4)
    for found, expected in zip(torch.autograd.grad(ours, inputs), torch.autograd.grad(exact, inputs), strict=True):
        assert (found - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize(
    "limit", ["ONEDNN_MAX_CPU_ISA=AVX2", "MKL_ENABLE_INSTRUCTIONS=AVX2", "ATEN_CPU_CAPABILITY=avx2"]
)
def test_a_processor_held_to_avx2_gets_float32_and_torchs_linear(limit):
    code = "from mrtools.models import devices as d, linear\n"
    code += "print(linear._ONEDNN, d.choose_precision('auto', d.CPU, 512))"
    assert shell(f'{limit} python -c "{code}"', cwd=ROOT).out == "False torch.float32\n"


def test_any_word_survives_the_vocabulary(pairs):
    vocabulary = Vocabulary.learn(Counter([*pairs.split(), "<unk>", "a▁b", "no\xa0break", "c\rd"] * 3))
    random = Random(7)
    alphabet = [
        *"the先生ＡＢ①½▁\xa0\u3000\u200b\u2028\ufeff\r\x1b😀é",
        "e\u0301",
        "<unk>",
        "</s>",
        "@@",
        "<0x41>",
        "NULL",
    ]
    for _ in range(500):
        words = ["".join(random.choices(alphabet, k=random.randint(1, 4))) for _ in range(random.randint(0, 5))]
        subwords = vocabulary.encode(words)
        assert min(subwords, default=UNK + 1) > UNK
        assert vocabulary.decode(subwords) == " ".join(words)


def test_the_vocabulary_shrinks_to_fit_and_ignores_the_order_of_lines(pairs):
    assert len(Vocabulary.learn(Counter(["b"]))) < 270
    assert Vocabulary.learn(Counter(pairs.split())) == Vocabulary.learn(Counter(pairs.split()[::-1]))


def edit_config(**changes):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        config["architecture"] |= changes.pop("architecture", {})
        (folder / "config.json").write_text(json.dumps(config | changes))

    return edit


def zero(name, size):
    def edit(folder):
        with (folder / name).open("r+b") as file:
            file.seek(300_000)
            file.write(bytes(size))

    return edit


def test_a_model_without_checksums_is_refused_if_its_damage_shows(toy, tmp_path):
    folder = shutil.copytree(toy.path("waitk"), tmp_path / "model")
    edit_config(mrtools_model_format=1, sha256=None, segments=[False, False])(folder)
    assert storage.load(folder).target == toy.model("waitk").target
    shutil.copy(folder / "source.spm", folder / "target.spm")
    with pytest.raises(DataError, match="vocabularies do not fit"):
        storage.load(folder)
    zero("weights.safetensors", 256_000)(folder)
    with pytest.raises(DataError, match="all zeros"):
        storage.load(folder)


def truncate(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-40])


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (truncate("weights.safetensors"), "damaged"),
        (truncate("config.json"), "damaged"),
        (truncate("source.spm"), "damaged"),
        (
            lambda folder: shutil.copy(folder / "source.spm", folder / "target.spm"),
            "target.spm does not match its checksum",
        ),
        (edit_config(mrtools_model_format=99), "upgrade mrtools"),
        (zero("weights.safetensors", 4), "weights.safetensors does not match its checksum"),
        (edit_config(rate="1e999999999"), "damaged"),
        (edit_config(k=0), "damaged"),
        (edit_config(architecture={"width": 2**40}), "damaged"),
        (edit_config(architecture={"encoder": {"layers": 10**9, "heads": 1, "feed_forward": 1}}), "damaged"),
    ],
)
def test_a_damaged_model_is_refused(toy, tmp_path, damage, expected):
    damage(folder := shutil.copytree(toy.path("waitk"), tmp_path / "model"))
    with pytest.raises(DataError, match=expected):
        storage.load(folder)
