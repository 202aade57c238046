"""A new model's first weights, on a corpus whose dictionary is known."""

import random
import string

import pytest
import torch

from mrtools.models.symbols import EOS
from mrtools.models.transformer import causal_mask, padding_mask
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.train import lexical_start
from mrtools.train.corpus import read_corpus
from mrtools.train.distributed import Distributed
from mrtools.train.run import Request, prepare

DICTIONARY = dict(zip(string.ascii_lowercase[:24], "αβγδεζηθικλμνξοπρστυφχψω", strict=True))


@pytest.fixture(scope="module")
def corpus():
    chance = random.Random(1)
    sentences = [chance.sample(list(DICTIONARY), 4) for _ in range(900)]
    text = "".join(f"{' '.join(words)}\t{' '.join(sorted(map(DICTIONARY.get, words)))}\n" for words in sentences)
    return read_corpus([Batch("in", 1, text.encode())], None, Rules("train"))


@pytest.mark.parametrize("budget", [lexical_start.MOST_COOCCURRENCES, 5000])
def test_an_untrained_model_translates_single_words(corpus, budget, tmp_path, monkeypatch):
    monkeypatch.setattr(lexical_start, "MOST_COOCCURRENCES", budget)
    monkeypatch.setattr(lexical_start, "_ROWS_AT_ONCE", 100)
    network = prepare(Request("nmt", tmp_path), corpus, Distributed(torch.device("cpu"))).task.model.network
    source = torch.tensor([corpus.source.encode([word]) for word in DICTIONARY])
    begun = torch.full_like(source, EOS)
    states = network.decode(begun, causal_mask(begun), network.encode(source, False), padding_mask(source))
    best = network.logits(states)[:, 0].argmax(1, keepdim=True)
    assert best.tolist() == [corpus.target.encode([word]) for word in DICTIONARY.values()]
