"""CTranslate2 writes what our own search in float32 does."""

from dataclasses import replace
from fractions import Fraction

import pytest
import torch

from mrtools.decode.greedy import Source
from mrtools.decode.logits import wide_space_bias
from mrtools.decode.translator import Translator, load_model
from mrtools.models.devices import CPU
from mrtools.models.engine import Engine
from mrtools.models.int8 import has_int8
from mrtools.models.symbols import EOS, MAX_SUBWORDS
from mrtools.models.transformer import Stack, Transformer

pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="needs AVX2")


def with_exact_engine(model):
    return replace(model, engine=Engine(model.network, model.target.banned_ids, wide_space_bias(model), "float32"))


def untrained(model, **sizes):
    network = Transformer(replace(model.network.architecture, width=32, tied=False, **sizes)).requires_grad_(False)
    generator = torch.Generator().manual_seed(1)
    for weight in network.parameters():
        weight.normal_(0, 0.3, generator=generator)
    return replace(model, network=network)


@pytest.mark.parametrize("beam", [1, 4])
def test_in_float32_it_equals_our_search(toy, beam):
    model, sources = toy.model("nmt"), [*toy.sources[:60], [], ["a"] * (MAX_SUBWORDS + 1)]
    expected = Translator(model, beam=beam).translate(sources)
    assert Translator(with_exact_engine(model), beam=beam).translate(sources) == expected


@pytest.mark.parametrize("pre_norm", [True, False])
def test_so_it_does_with_the_architectures_of_fairseq(toy, pre_norm):
    stacks = {"encoder": Stack(1, 2, 48, pre_norm, True), "decoder": Stack(2, 4, 40, not pre_norm, pre_norm)}
    model, sources = untrained(toy.model("nmt"), activation="gelu", **stacks), toy.sources[:8]
    expected = Translator(model, rate=Fraction(3)).translate(sources)
    assert Translator(with_exact_engine(model), rate=Fraction(3)).translate(sources) == expected


@pytest.mark.parametrize("beam", [1, 3])
def test_bans_and_limits_hold_whatever_the_model_prefers(toy, beam):
    model = untrained(toy.model("nmt"), encoder=Stack(1, 2, 32), decoder=Stack(1, 2, 32))
    network, banned, sources = model.network, model.target.banned_ids, [[9], [9] * MAX_SUBWORDS, [9, 9]]
    network.decoder_norm.weight.zero_(), network.decoder_norm.bias.fill_(1)
    network.output[banned], network.output[EOS] = 3, -3
    no_bias = torch.zeros(len(model.target))
    found = Engine(network, banned, no_bias).search(sources, beam, lambda length: min(length + 5, 30))
    assert list(map(len, found)) == [6, 30, 7] and all(set(banned).isdisjoint(own) for own in found)
    network.output[EOS] = 3
    assert list(map(len, Engine(network, banned, no_bias).search(sources[:1], beam, lambda _: 9))) == [1]


@pytest.mark.parametrize(("lead", "written"), [(2, False), (4, True)])
def test_every_search_starts_a_wide_space_only_if_the_model_is_sure(toy, lead, written):
    model = untrained(toy.model("nmt"), encoder=Stack(1, 2, 32), decoder=Stack(1, 2, 32))
    network, space, other = model.network, model.target.symbols.index("<0xE3>"), len(model.target) - 1
    network.decoder_norm.weight.zero_(), network.decoder_norm.bias.fill_(1 / 32)
    network.output[other], network.output[space] = 20, 20 + lead
    searches = [Translator(own, beam=beam) for own in (model, with_exact_engine(model)) for beam in (1, 3)]
    for translator in *searches, Translator(model, k=2):
        (found,) = translator.search([Source([9], [1])])
        assert set(found.subwords) == {space if written else other}


def test_int8_changes_few_lines_and_none_depends_on_its_shard(toy):
    exact, fast = (load_model(toy.path("nmt"), CPU, ("nmt",), name) for name in ("float32", "auto"))
    assert fast.engine and not exact.engine and not load_model(toy.path("waitk"), CPU, ("waitk",), "auto").engine
    sources = toy.sources[:60]
    for search, most in ({}, 3), ({"beam": 3}, 3), ({"k": 3}, 24):  # at k=3 it guesses among equally likely words
        expected, found = (Translator(model, **search).translate(sources) for model in (exact, fast))
        assert sum(a != b for a, b in zip(expected, found, strict=True)) <= most
        assert Translator(fast, **search).translate(sources[::7]) == found[::7]
    assert Translator(fast).translate([]) == []
