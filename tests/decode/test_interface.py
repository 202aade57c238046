"""What the translators accept and refuse, on stored models."""

from argparse import Namespace

import pytest
from support import FIXTURES, shell

from mrtools.decode import translator as module
from mrtools.decode.incremental import IncrementalTranslator
from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.text.pair import Pair

WAITK = FIXTURES / "format1.waitk"


@pytest.fixture
def translator():
    return Translator(storage.load(str(WAITK)), 3)


def test_a_string_is_not_a_list_of_words(translator):
    for call, text in (translator.translate, ["my farmer"]), (IncrementalTranslator(translator).read, "my farmer"):
        with pytest.raises(TypeError, match="list of words"):
            call(text)


def test_wrong_models_and_settings_are_refused(translator):
    with pytest.raises(ValueError, match="mr-nat-train"):
        Translator(storage.load(FIXTURES / "format1.nat"))
    for name in "k", "beam", "rate":
        with pytest.raises(ValueError, match="at least 1"):
            Translator(translator.model, **{name: 0})
    with pytest.raises(ValueError, match="wait-k or adaptive"):
        Translator(translator.model, policy="eager")
    with pytest.raises(DataError, match="no adaptive policy; fine-tune"):
        Translator(translator.model, 3, policy="adaptive")
    assert "no --policy" in " ".join(shell("mr-translate -k inf --policy adaptive", "a\n", 2).messages)
    assert "takes no --rate" in " ".join(shell("mr-translate -k inf --rate 2", "a\n", 2).messages)


def test_any_iterable_of_pairs_is_translated_and_the_first_is_sampled(translator, monkeypatch):
    samples, text = [], "my farmer slept ."
    monkeypatch.setattr(module, "warn_of_mismatch", lambda _, texts: samples.append(texts))
    with pytest.raises(DataError, match="^pair:2: expected a Pair"):
        translator.translate_pairs([Pair(text), text])
    assert translator.translate_pairs([]) == []
    (expected,) = translator.translate(iter([text.split()]))
    for source in text, f"{text}\n":
        assert translator.translate_pairs(iter([Pair(source)]))[0].target.split() == expected.words != []
    assert samples == [[text]]


def test_a_sentence_that_grows_too_long_is_an_error(translator):
    with pytest.raises(DataError, match="1,022 subwords"):
        IncrementalTranslator(translator).read(["the"] * 1023)


def test_simuleval_goes_on_after_a_sentence_that_is_too_long():
    agent_class = pytest.importorskip("mrtools.decode.agent").WaitkAgent
    agent = agent_class(Namespace(model=WAITK, device="cpu", k=3, rate=None))
    for words, writes in (["the"] * 1023, False), (["my", "farmer", "slept", "."], True):
        agent.reset()
        agent.states.source, agent.states.source_finished = words, True
        action = agent.policy()
        assert (bool(action.content), action.finished) == (writes, True)
    with pytest.raises(SystemExit, match="at least 1"):
        agent_class(Namespace(model=WAITK, device="cpu", k=0, rate=None))
