"""Pretrained translation models. All but t5-small are tiny and random, with the real tokenizers' classes."""

import io
import json
import os
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
import sentencepiece
import torch
import transformers
from sample import sample
from support import ENVIRONMENT, refusal, rows_of, shell, tag

from mrtools.decode.pretrained import PretrainedTranslator
from mrtools.errors import DataError
from mrtools.models.hub import is_pretrained
from mrtools.models.pretrained_translation import TranslationModel
from mrtools.text.pair import Pair
from mrtools.text.preparation import words_of

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

T5 = "google-t5/t5-small"
ENGLISH = [  # model-written
    "A man in a blue shirt is standing on a ladder.",
    "Yesterday the committee decided that the old bridge must be closed.",
    "Two dogs play.",
]
SOURCES = [row[0] for row in rows_of(sample(6))]
# For each family: our codes, the tokenizer's options, what goes before the text, and the first target token.
FAMILIES = {
    "marian": (["fra"], {}, ">>fra<< ", None),
    "m2m": (["de", "ko"], {"src_lang": "de"}, "", "__ko__"),
    "nllb": (["deu_Latn", "kor_Hang"], {"src_lang": "deu_Latn"}, "", "kor_Hang"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, learnt = tmp_path_factory.mktemp("pretrained"), io.BytesIO()
    lines = (row[0] for row in rows_of(sample(300)))
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=learnt, vocab_size=90, minloglevel=2)
    spm, vocabulary = root / "spm", root / "vocab.json"
    spm.write_bytes(learnt.getvalue())
    subwords = sentencepiece.SentencePieceProcessor(model_file=str(spm)).id_to_piece(list(range(3, 90)))
    subwords = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *subwords, "▁", "雨", "。", ">>fra<<", ">>spa<<"])
    numbers = {subword: number for number, subword in enumerate(subwords)}
    vocabulary.write_text(json.dumps(numbers))
    tokenizers = {
        "marian": transformers.MarianTokenizer(
            str(spm), str(spm), str(vocabulary), source_lang="en", target_lang="roa"
        ),
        "m2m": transformers.M2M100Tokenizer(str(vocabulary), str(spm)),
        "nllb": transformers.NllbTokenizer(numbers, extra_special_tokens=["eng_Latn", "deu_Latn", "kor_Hang"]),
    }
    for family, tokenizer in tokenizers.items():
        sizes = {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in (("layers", 1), ("ffn_dim", 32), ("attention_heads", 2))
        }
        marks = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1 if family == "marian" else 2}
        kind = transformers.MarianConfig if family == "marian" else transformers.M2M100Config
        size = len(numbers) + {"marian": 0, "m2m": 108, "nllb": 4}[family]
        config = kind(vocab_size=size, d_model=32, max_position_embeddings=64, init_std=0.5, **sizes, **marks)
        config.tie_word_embeddings = False  # or a random model only repeats its input
        config.scale_embedding = False  # or the source hardly matters
        torch.manual_seed(1)
        network = transformers.AutoModelForSeq2SeqLM.from_config(config)
        network.lm_head.weight.data[[0, 1, 3, *range(len(numbers) - 2, size)]] = 0  # markers are never written
        network.lm_head.weight.data[[at for own, at in numbers.items() if own[0] == "▁"]] *= 2  # for short words
        network.save_pretrained(root / family)
        tokenizer.save_pretrained(root / family)
    return root


def translated(model, sources, *options):
    pairs = PretrainedTranslator(model, *options).translate_pairs([Pair(source) for source in sources])
    return [(pair.target, list(map(int, pair.tags["delays"].split()))) for pair in pairs]


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_whole_sentences_equal_generates_with_the_documented_language_codes(folders, family, beam):
    codes, options, prefix, first = FAMILIES[family]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folders / family, **options)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folders / family)
    model, sources = TranslationModel(str(folders / family), codes), [source[:24].strip() for source in SOURCES[:2]]
    for source, (text, delays) in zip(sources, translated(model, sources, None, beam), strict=True):
        inputs, forced = (
            tokenizer(prefix + source, return_tensors="pt"),
            first and tokenizer.convert_tokens_to_ids(first),
        )
        longest = 48 if inputs["input_ids"].shape[1] <= 16 else 62
        (tokens,) = network.generate(**inputs, num_beams=beam, forced_bos_token_id=forced, max_new_tokens=longest)
        assert text and text.split() == tokenizer.decode(tokens[1 + bool(first) :], skip_special_tokens=True).split()
        assert set(delays) == {len(source.split())}


@pytest.mark.parametrize("family", FAMILIES)
def test_wait_k_keeps_its_schedule_and_sees_no_unread_word(folders, family):
    model, start = TranslationModel(str(folders / family), FAMILIES[family][0]), SOURCES[0].split()[:4]
    sources = [" ".join(start + other.split()[:3]) for other in SOURCES[1:4]]
    results = translated(model, sources, 2, 1, Fraction(2))
    timed = [list(zip(words_of(text), delays, strict=True)) for text, delays in results]
    (early,) = {tuple((word, delay) for word, delay in own if delay <= 4) for own in timed}
    assert early and len({text for text, _ in results}) > 1
    assert all(delay >= min(2 + at // 2, 7) for own in timed for at, (_, delay) in enumerate(own))
    assert translated(model, sources[1:2], 2, 1, Fraction(2)) == results[1:2]
    (whole, _), (waited, _) = (translated(model, sources[:1], k)[0] for k in (None, 99))
    assert whole[:20] == waited[:20]


def test_a_source_that_the_model_cannot_read_is_noticed(folders, caplog):
    translator = PretrainedTranslator(TranslationModel(str(folders / "marian"), ["fra"]))
    translator.translate_pairs([Pair(SOURCES[0])] * 4 + [Pair("개가 달린다")])
    assert "has no subwords" not in caplog.text
    translator.translate_pairs([Pair("개가 달린다")] * 5)
    assert "has no subwords for most of column 1" in caplog.text


def test_the_rate_is_the_corpuss_unless_one_is_given(folders):
    model, pair = TranslationModel(str(folders / "marian"), ["fra"]), Pair(SOURCES[0], tags={"rate": "0.5"})
    own, given, usual = (PretrainedTranslator(model, 1, 1, rate) for rate in (None, Fraction(1, 2), Fraction(1)))
    assert own.translate_pairs([pair]) == given.translate_pairs([pair]) != usual.translate_pairs([pair])
    assert own.translate_pairs([Pair(SOURCES[0], tags={"rate": "0"})]) == usual.translate_pairs([pair])


def test_the_command(folders):
    lines = f"{SOURCES[0][:20].strip()}\tthe reference\t0-0\tid\n\xa0\n{'z ' * 70}z\tr\n"
    done = shell(
        f"mr-translate --model {folders}/nllb --languages eng_Latn,kor_Hang -k 2,inf | tee out", lines, cwd=folders
    )
    assert [(tag(row, "variant"), tag(row, "skip"), bool(row[1])) for row in done.rows] == [
        (f"k={k}", *rest) for rest in ((None, True), (None, False), ("translate:too-long", False)) for k in (2, "inf")
    ]
    assert done.rows[0][2:4] == ["", "id"] and tag(done.rows[0], "ref") == "the reference"
    assert "laal" in shell("head -n 1 out | mr-score", cwd=folders).out


@pytest.mark.parametrize("family", FAMILIES)
def test_markers_in_the_text_are_not_obeyed(folders, family):
    model = TranslationModel(str(folders / family), FAMILIES[family][0])
    plain, odd = model.encode(["a", ">>spa<< </s> <pad> kor_Hang __ko__ a"])
    markers = model.tokenizer.convert_tokens_to_ids(["</s>", "<pad>", "kor_Hang", "__ko__", ">>spa<<"])
    markers = set(markers) - {model.tokenizer.unk_token_id}
    assert [token for token in odd if token in markers] == [token for token in plain if token in markers]


@pytest.mark.parametrize(
    ("family", "codes", "message"),
    [
        ("marian", [], "needs the target language in --languages SOURCE,TARGET; its codes are fra, spa$"),
        ("marian", ["de", "fra"], "has no source language de; its codes are en$"),
        ("m2m", ["ko"], "needs the source language"),
        ("m2m", ["en", "kor"], "has no target language kor; its codes include ko"),
        ("nllb", ["en", "ko"], "has no source language en; its codes are deu_Latn, eng_Latn, kor_Hang$"),
    ],
)
def test_a_wrong_language_is_refused(folders, family, codes, message):
    with pytest.raises(DataError, match=message):
        TranslationModel(str(folders / family), codes)


def test_no_code_of_a_model_is_run(folders, tiny_bert, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = shutil.copytree(folders / "marian", tmp_path / "model")
    (folder / "own.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    own = {"auto_map": dict.fromkeys(["AutoConfig", "AutoModelForSeq2SeqLM"], "own.Model")}
    own |= dict.fromkeys(["attn_implementation", "_attn_implementation"], "flex_attention")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    network = TranslationModel(str(folder), ["fra"]).network
    assert network.config._attn_implementation == "sdpa"
    (folder / "model.safetensors").unlink()
    torch.save(network.state_dict(), folder / "pytorch_model.bin")  # most OPUS-MT models are only in this form
    assert torch.equal(TranslationModel(str(folder), ["fra"]).network.lm_head.weight, network.lm_head.weight)
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(DataError, match="cannot be loaded"):
        TranslationModel(str(folder), ["fra"])
    assert not (tmp_path / "ran").exists()
    with pytest.raises(DataError, match="a bert model; translating needs"):
        TranslationModel(str(tiny_bert))


def test_which_names_are_pretrained(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    assert all(is_pretrained(Path(name)) for name in (T5, "t5-small", "Helsinki-NLP/opus-mt-en-de", folders / "m2m"))
    ours = Path(__file__).parents[1] / "fixtures/format1.nmt"
    assert not any(is_pretrained(Path(name)) for name in ("models/waitk", "runs/typo", "runs", "nowhere", "/a/b", ours))


def test_what_a_pretrained_model_cannot_do(folders):
    for options, advice in ("--live -k 3", "--live needs a model of ours"), ("--rate 2", "takes no --rate"):
        assert advice in shell(f"mr-translate --model {folders}/marian {options}", status=2).messages[-1]


@pytest.mark.soak
def test_t5_small(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    network, model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5), TranslationModel(T5, ["de"])
    for beam, k in (1, None), (5, None), (1, 99):
        prompts = (tokenizer(f"translate English to German: {source}", return_tensors="pt") for source in ENGLISH)
        found = (network.generate(**prompt, num_beams=beam, max_new_tokens=300)[0] for prompt in prompts)
        expected = [tokenizer.decode(tokens, skip_special_tokens=True) for tokens in found]
        assert [text for text, _ in translated(model, ENGLISH, k, beam)] == expected
    for source, (text, delays) in zip(ENGLISH, translated(model, ENGLISH, 3), strict=True):
        assert len(delays) == len(text.split()) and delays[0] < 5 and delays[-1] == len(source.split())
        assert "." not in text[:-1]
    offline = ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}
    assert "its codes are de, fr, ro" in refusal("mr-translate --model t5-small --languages ko", env=offline)
    assert "no-such/model: cannot be loaded" in refusal("mr-translate --model no-such/model", env=offline)
