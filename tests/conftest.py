import logging
import os

import pytest
from sample import sample
from support import ENVIRONMENT, ROUTINE, Toy


def pytest_configure():
    # These notices would fail a test that expects none.
    logging.getLogger("mrtools").addFilter(lambda record: not ROUTINE.search(record.getMessage()))
    if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads wait by spinning, so they must not outnumber the cores
        os.environ["OMP_NUM_THREADS"] = ENVIRONMENT["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker trains the toy models, and runs all that needs them."""
    for item in items:
        if "toy" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("toy"))


@pytest.fixture(scope="session")
def known():
    """Synthetic pairs with their true links."""
    return sample(1500)


@pytest.fixture(scope="session")
def pairs(known):
    return "".join(line.rpartition("\t")[0] + "\n" for line in known.splitlines())


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A folder with an untrained encoder of 16 positions, whose vectors depend on little but the subword."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    subwords = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##x", ",", *(f"w{number}" for number in range(200))]
    BertTokenizer(
        vocab={subword: number for number, subword in enumerate(subwords)}, model_max_length=16
    ).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    model = BertModel(BertConfig(vocab_size=len(subwords), max_position_embeddings=16, **sizes))
    model.embeddings.position_embeddings.weight.data *= 0.1
    model.embeddings.token_type_embeddings.weight.data *= 0.1
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with train.tsv, test.tsv, and a tiny model of each kind in its default place, trained on first use."""
    return Toy(tmp_path_factory.mktemp("toy"))
