"""The hallucination rate and the similarity to the source."""

import json
import shutil
from random import Random

import pytest
from scoring import rows, score
from support import links_of, rows_of, shared, shell

from mrtools.align import storage
from mrtools.align.jobs import align_stream, learn_and_align
from mrtools.errors import DataError
from mrtools.measure.adequacy import Hallucination, load_judges
from mrtools.stream.files import Batch


def learnt(text):
    aligner, outputs = learn_and_align([Batch("test", 1, text.encode())])
    return aligner, b"".join(output.data for output in outputs).decode()


@pytest.fixture(scope="module")
def aligner(pairs):
    return learnt(pairs)[0]


def translated(pairs, change, size=60):
    return "".join(f"{s}\t{change(t)}\t\tmr:ref={t}\n" for s, t in rows_of(pairs)[:size])


def test_the_hallucination_rate_of_links_in_column_3():
    text = "a b\tx y z\t0-0 1-0\tmr:ref=x\nc\tv w\t0-1\tmr:ref=w\nd\tu\t\tmr:ref=u\ne\t\t\tmr:ref=t\n"
    assert score(text)["hallucination"] == pytest.approx(4 / 6)
    assert score(text.replace("\n", "\tmr:order=0\n"))["hallucination"] is None
    assert score("a\tx\t\tmr:ref=x\n")["hallucination"] is None


def test_a_saved_aligner_finds_added_words_and_agrees_with_mr_align(aligner, pairs, tmp_path):
    padded, clean = translated(pairs, lambda text: f"{text} 甲 乙 丙"), translated(pairs, str)
    linked = b"".join(output.data for output in align_stream(aligner, [Batch("test", 1, padded.encode())])).decode()
    words = sum(len(row[1].split()) for row in rows_of(linked))
    expected = 1 - sum(len({t for _, t in links_of(row[2])}) for row in rows_of(linked)) / words
    storage.save(aligner, tmp_path / "aligner")
    (tmp_path / "clean").write_text(clean)
    found = json.loads(shell("mr-score --json --aligner aligner --baseline clean", padded, cwd=tmp_path).out)
    assert [found["hallucination"], score(linked)["hallucination"]] == pytest.approx([expected] * 2)
    share, floor = 3 * 60 / words, found["hallucination_ref"]
    assert found["hallucination"] == pytest.approx(share + (1 - share) * floor, abs=0.04)
    assert found["hallucination_gain"] == pytest.approx(expected - floor) and found["hallucination_p"] < 0.01


def test_links_that_cannot_bear_a_figure_give_none(aligner, pairs, caplog):
    text = translated(pairs, str)
    own, linked = learnt(text)
    assert score(linked)["hallucination"] is None and "learnt these links from" in caplog.messages[-1]
    with pytest.raises(DataError, match="learnt from these very sentences"):
        score(text, judges={"hallucination": Hallucination(own, "own")})
    judges = {"hallucination": Hallucination(aligner, "saved")}
    swapped = "".join(f"{t}\t{s}\t\tmr:ref={s}\n" for s, t in rows_of(pairs)[:60])
    with pytest.raises(DataError, match="saved: prefers .* cannot judge"):
        score(swapped, judges=judges)
    with pytest.raises(DataError, match="test:1: no source text"):
        score("x y\n", "x y\n", judges=judges)


def sentence_model(tiny_bert, folder, pooling, *rest):
    shutil.copytree(tiny_bert, folder, dirs_exist_ok=True)
    kinds = ["Transformer", "Pooling", *rest]
    modules = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    for kind, config in ("Pooling", pooling), ("Dense", {"activation_function": "torch.nn.modules.activation.Tanh"}):
        (folder / kind).mkdir(exist_ok=True)
        (folder / kind / "config.json").write_text(json.dumps(config))
    return str(folder)


@pytest.mark.parametrize("pooling", [{"pooling_mode_mean_tokens": True}, {"pooling_mode": "cls"}])
def test_the_similarity_is_the_cosine_of_the_models_vectors(pooling, tiny_bert, tmp_path):
    import torch
    from safetensors.torch import save_file
    from transformers import AutoModel, AutoTokenizer

    name = sentence_model(tiny_bert, tmp_path, pooling, "Dense", "Normalize")
    torch.manual_seed(0)
    dense = torch.nn.Linear(128, 8)
    save_file({f"linear.{key}": value for key, value in dense.state_dict().items()}, f"{name}/Dense/model.safetensors")
    model, tokenizer = AutoModel.from_pretrained(name).eval(), AutoTokenizer.from_pretrained(name)

    def vector(text):
        states = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        return dense(states[0] if "pooling_mode" in pooling else states.mean(0)).tanh()

    pairs = [("w1 w2 w3", "w3 w1x"), ("w4", "w5 w6 w7 , w8"), ("w9", "")]
    text = "".join(f"{source}\t{target}\t\tmr:ref={source}\n" for source, target in pairs)
    cosines = [torch.cosine_similarity(vector(source), vector(target), 0).item() for source, target in pairs[:2]]
    found = score(text, judges=load_judges(None, name, "cpu", None))
    assert [found["similarity"], found["similarity_ref"]] == pytest.approx([sum(cosines) / 3, 1], abs=1e-6)


def test_all_of_a_long_sentence_counts_and_unknown_models_are_refused(tiny_bert, tmp_path):
    words = [f"w{number}" for number in Random(0).sample(range(200), 60)]
    name = sentence_model(tiny_bert, tmp_path, {"pooling_mode": "mean"})
    judge = load_judges(None, name, "cpu", None)["similarity"]
    same, other_end = judge.ratios(
        [" ".join(words[:40])] * 2, [" ".join(words[:40]), " ".join(words[:20] + words[40:])]
    )
    assert same[0] == pytest.approx(1) and other_end[0] < 0.99
    with pytest.raises(DataError, match="has no modules.json"):
        load_judges(None, str(tiny_bert), "cpu", None)
    for pooling, *rest in [{"pooling_mode_max_tokens": True}], [{"pooling_mode": "mean"}, "Code"]:
        with pytest.raises(DataError, match="only mean or CLS pooling"):
            load_judges(None, sentence_model(tiny_bert, tmp_path, pooling, *rest), "cpu", None)


@pytest.mark.soak
def test_monotonic_translations_by_people_lose_bleu_but_no_similarity():
    offline, online = (shared(f"data/online-refs/enzh.{kind}.tsv").read_text() for kind in ("offline", "online"))
    offline, online = ("".join(text.splitlines(keepends=True)[:200]) for text in (offline, online))
    judges = load_judges(None, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "cpu", None)
    first, second = rows(offline, online, refs=[offline], judges=judges)
    assert second["bleu"] < 70 and second["similarity"] >= first["similarity"] > 0.7
