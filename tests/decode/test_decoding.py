"""Wait-k reads only what it may, and the fast searches equal slow plain ones."""

import json
import math
from dataclasses import replace
from fractions import Fraction
from random import Random

import numpy as np
import pytest
import torch
from sacrebleu import corpus_bleu
from support import FIXTURES, refusal, shell, soak, tag

from mrtools.decode.beam import beam_search
from mrtools.decode.greedy import Source
from mrtools.decode.incremental import IncrementalTranslator
from mrtools.decode.logits import BATCH_CHANNELS, best, wide_space_bias
from mrtools.decode.policy import WaitK
from mrtools.decode.translator import Translator, load_model
from mrtools.errors import DataError
from mrtools.measure.latency import latency
from mrtools.models import storage
from mrtools.models.devices import CPU
from mrtools.models.int8 import has_int8
from mrtools.models.symbols import BOS, EOS, PAD, UNK
from mrtools.models.transformer import causal_mask, padding_mask, prefix_mask
from mrtools.train.corpus import Corpus
from mrtools.train.translation_task import TranslationTask

SCHEDULES = [(k, rate) for k in (1, 2, 3, 5, 8) for rate in (Fraction(1), Fraction(1, 2), Fraction(7, 5), Fraction(3))]
KINDS = ["waitk", "waitk-piece", "nmt", "nmt-piece", "stored"]
POLICIES = [*((kind, "wait-k") for kind in KINDS), *((kind, "adaptive") for kind in ("waitk", "waitk-piece", "stored"))]


def scores(model, source, target, visible=None, banned=True):
    """One pass over one pair, without a cache: the log probabilities after each position."""
    source, target = torch.tensor([source]), torch.tensor([[EOS, *target]])
    mask = padding_mask(source) if visible is None else prefix_mask(torch.tensor([visible]), source.shape[1])
    with torch.no_grad():
        states = model.network.decode(target, causal_mask(target), model.network.encode(source, model.causal), mask)
        found = (states[0] @ model.network.output.T + banned * wide_space_bias(model)).log_softmax(1)
    if banned:
        found[:, model.target.banned_ids] = found[0, EOS] = -math.inf
    return found


def model_of(toy, kind):
    """The toy's words are mostly single subwords. Those of the stored model, which counts words, are not."""
    if kind == "stored":
        return storage.load(FIXTURES / "format3.adaptive")
    model = toy.model(kind.removesuffix("-piece"))
    return replace(model, unit="piece", rate=model.subword_rate, subword_rate=None) if "piece" in kind else model


def plain_gain(model, source, target, visible):
    """What the head expects from reading on, at the last position."""
    source, target = torch.tensor([source]), torch.tensor([[EOS, *target]])
    with torch.no_grad():
        memory, mask = model.network.encode(source, True), prefix_mask(torch.tensor([visible]), source.shape[1])
        state = model.network.decode(target, causal_mask(target), memory, mask)[0, -1]
        logits = state @ model.network.output.T + wide_space_bias(model)
        logits[[*model.target.banned_ids, *[EOS] * (target.shape[1] == 1)]] = -math.inf
        chances = logits.softmax(0)
        certainty = [*chances.sort().values[[-1, -2]], torch.special.entr(chances).sum() / 4, chances[EOS]]
        return model.gain_head(torch.cat([state, memory[-1][1, 0, :, -1].flatten(), torch.stack(certainty)]))[0]


def plain_search(model, words, k, rate, policy):
    """The encoder is only ever given what has been read. Returns the subwords, and what was read for each unit."""
    source, in_words = model.source.encode(words), model.unit == "word"
    units = [model.source.split(word) for word in words] if in_words else [[subword] for subword in source]
    opens = torch.tensor([n == EOS or symbol.startswith("▁") for n, symbol in enumerate(model.target.symbols)])
    written, windows, delays, finished, ahead, committed = [], [], [], 0, 0, False
    count = 0
    while True:
        wait_0 = math.floor((finished if in_words else len(written)) / rate)
        count = max(count, wait_0 + max(k - 2, 1)) if policy == "adaptive" else k + wait_0 + ahead
        read = sum(map(len, [*units, [EOS]][:count]))
        if model.causal:
            found = scores(model, [*source, EOS][:read], written, [*windows, read])[-1]
        else:
            found = scores(model, [*source[:read], EOS], written)[-1]
        subword = int((found.where(opens, -math.inf) if committed else found).argmax())
        longest = math.ceil(2 * max(rate, model.subword_rate or model.rate, 1) * min(read, len(source))) + 20
        waits = policy == "adaptive" and (committed or not written or not in_words) and count < len(units)
        if waits and (beyond := count - wait_0 - k) < 4:
            waits = plain_gain(model, source[:read], written, [*windows, read]) >= 0.16 + 0.07 * beyond
        else:
            waits = False
        if in_words and written and opens[subword] and not committed:
            finished, committed = finished + 1, True
            delays += [min(count, len(units))] * (len(model.target.decode(written).split()) - len(delays))
        elif subword != EOS and not waits and len(written) < longest:
            written, windows, committed = [*written, subword], [*windows, read], False
            delays += [min(count, len(units))] * (not in_words)
        elif count >= len(units):
            return written, delays + [len(units)] * (in_words and not committed)
        else:
            ahead, count = ahead + 1, count + 1


@pytest.mark.parametrize(("kind", "policy"), POLICIES)
def test_batched_cached_decoding_equals_the_training_pass_on_what_was_read(toy, kind, policy):
    model, random, ahead = model_of(toy, kind), Random(1), 0
    for k, rate in SCHEDULES[:: 1 if (kind, policy) == ("waitk", "wait-k") else 3]:
        sentences, translator = random.sample(toy.sources, 3), Translator(model, k, rate=rate, policy=policy)
        search = translator.start(len(sentences))
        search.advance([translator.extend(Source([], []), words) for words in translator.split_sources(sentences)])
        for words, found, result in zip(sentences, search.hypotheses, translator.translate(sentences), strict=True):
            subwords, delays = plain_search(model, words, k, rate, policy)
            assert found.subwords == subwords
            assert (result.delays if model.unit == "word" else found.reads[:-1]) == delays
            ahead += found.ahead
    assert ahead, "no sentence read on of its own accord"


@pytest.mark.parametrize(("kind", "policy"), POLICIES)
@pytest.mark.parametrize(("k", "rate"), SCHEDULES[::3])
def test_unread_words_change_nothing_that_was_written(toy, kind, policy, k, rate):
    random, translator = Random(k), Translator(model_of(toy, kind), k, rate=rate, policy=policy)
    first = [[*words[:-1], "Kyōto"] if number % 2 else words for number, words in enumerate(toy.sources[:12])]
    cuts = [random.randrange(1, len(words)) for words in first]
    second = [words[:cut] + random.choice(toy.sources)[::-1] for words, cut in zip(first, cuts, strict=True)]
    results = list(zip(translator.translate(first), translator.translate(second), cuts, strict=True))
    written = [[[w for w in zip(*own, strict=True) if w[1] <= cut] for own in pair] for *pair, cut in results]
    assert all(one == other for one, other in written)
    assert any(one for one, _ in written)
    assert any(one.words != other.words for one, other, _ in results)


@pytest.mark.parametrize("unit", ["word", "piece"])
@pytest.mark.parametrize(("k", "rate"), SCHEDULES[::3])
def test_training_sees_exactly_what_decoding_sees(unit, k, rate):
    model = replace(storage.load(FIXTURES / "format3.waitk"), unit=unit, rate=rate)
    texts = "my Xy teacher slept at Kyōto on Monday .", "私 の 有名 な 先生 は 京都 で 眠った 。", "a farmer", "農家"
    vocabularies = [model.source, model.target] * 2
    words = [list(map(vocabulary.split, text.split())) for vocabulary, text in zip(vocabularies, texts, strict=True)]
    sides = [[subword for word in side for subword in word] for side in words]
    assert all(len(sides[side]) > len(words[side]) for side in (0, 1))
    offsets = np.cumsum([0, *map(len, sides)])
    task = TranslationTask(model, Corpus(*vocabularies[:2], model.forms, np.hstack(sides), offsets, [], "", None), [k])
    expected = 0.0
    for pair in 0, 2:
        x, y = (
            [*(words[n] if unit == "word" else [[subword] for subword in sides[n]]), [EOS]] for n in (pair, pair + 1)
        )
        seen = [sum(map(len, x[: k + math.floor(number / rate)])) for number in range(len(y))]
        written, windows = [], []
        for number, word in enumerate(y):
            for at, subword in enumerate(word):
                tries = {seen[number], seen[number - (unit == "word" and number > 0 and not at)]}
                for read in tries:
                    found = scores(model, [*sides[pair], EOS][:read], written, [*windows, read], banned=False)[-1]
                    expected -= 0.9 * found[subword] + 0.1 * found.mean()
                written, windows = [*written, subword], [*windows, seen[number]]
    loss = task.loss(model.network, task.examples(np.arange(2), np.random.default_rng(0)), None)
    assert loss.item() == pytest.approx(float(expected), rel=1e-5)


def plain_beam(model, source, beam):
    alive, ended = [(0.0, [])], []
    while len(ended) < beam:
        if len(alive[0][1]) == math.ceil(2 * max(model.subword_rate, 1) * len(source)) + 20:
            for total, subwords in alive:
                ended.append(
                    ((total + float(scores(model, [*source, EOS], subwords)[-1, EOS])) / (len(subwords) + 1), subwords)
                )
            break
        candidates = []
        for total, subwords in alive:
            values, choices = scores(model, [*source, EOS], subwords)[-1].topk(2 * beam)
            candidates += [(total + v, [*subwords, c]) for v, c in zip(values.tolist(), choices.tolist(), strict=True)]
        candidates.sort(reverse=True)
        ended += [
            (total / len(subwords), subwords[:-1]) for total, subwords in candidates[:beam] if subwords[-1] == EOS
        ]
        alive = [candidate for candidate in candidates if candidate[1][-1] != EOS][:beam]
    return max(ended)[1]


@pytest.mark.parametrize("beam", [2, 5])
def test_beam_search_equals_a_plain_one(toy, beam):
    model, random = toy.model("nmt"), Random(2)
    # Scrambled, so that the model is unsure and the beam matters.
    sources = [model.source.encode(random.sample(words, len(words))[:8]) for words in toy.sources[:15]]
    found = beam_search(model, sources, beam)
    assert found == [plain_beam(model, source, beam) for source in sources]
    assert found != beam_search(model, sources, 1)


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {"k": 3, "policy": policy}) for kind, policy in POLICIES), ("waitk", {}), ("waitk", {"beam": 3})],
)
def test_batching_changes_nothing(toy, kind, options):
    translator = Translator(model_of(toy, kind), **options)
    assert translator.translate(toy.sources)[:8] == [translator.translate([words])[0] for words in toy.sources[:8]]


def test_bfloat16_changes_few_lines(toy, known):
    drafts = shell("sed -n 1,100p | mr-chunk | mr-reorder", known).out
    for kind in "waitk", "nat":
        assert storage.load(toy.path(kind), precision="bfloat16").network.output.dtype == torch.bfloat16
    for command in "mr-translate -k 5", "mr-translate --model models/waitk --beam 3", "mr-refine --alpha 0.25":
        exact, fast = (toy.shell(f"{command} --precision {name}", drafts).rows for name in ("float32", "bfloat16"))
        assert sum(a != b for a, b in zip(exact, fast, strict=True)) <= 15


@pytest.mark.skipif(not has_int8(CPU), reason="needs AVX2")
def test_int8_changes_few_lines_and_is_what_auto_means(toy):
    exact, fast, auto = (load_model(toy.path("waitk"), CPU, ("waitk",), name) for name in ("float32", "int8", "auto"))
    assert auto.network.quantised_output and not exact.network.quantised_output
    for search in {}, {"beam": 3}, {"k": 3}, {"k": 3, "policy": "adaptive"}:
        expected, found = (Translator(model, **search).translate(toy.sources[:60]) for model in (exact, fast))
        assert sum(a.words != b.words for a, b in zip(expected, found, strict=True)) <= 9


def test_int8_is_refused_on_a_gpu(toy):
    with pytest.raises(DataError, match="int8 needs --device cpu"):
        load_model(toy.path("waitk"), torch.device("cuda"), ("waitk",), "int8")


@pytest.mark.parametrize("kind", KINDS)
def test_the_search_for_whole_sentences_equals_that_with_a_policy(toy, kind, monkeypatch):
    monkeypatch.setattr("mrtools.decode.rows._CHANNELS_IN_CACHE", 1 << 12)
    model, sources = model_of(toy, kind), toy.sources[:20]
    assert Translator(model).translate(sources) == Translator(model, policy=WaitK(None, model.rate)).translate(sources)


def test_batches_on_threads_of_their_own_change_nothing(toy, monkeypatch):
    translator, threads = Translator(toy.model("waitk"), 3), torch.get_num_threads()
    expected = translator.translate(toy.sources)
    monkeypatch.setitem(BATCH_CHANNELS, "cpu", 1 << 13)
    torch.set_num_threads(2)
    try:
        assert translator.translate(toy.sources) == expected
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("kind", "policy", "k"), [*((*own, 3) for own in POLICIES), ("waitk", "wait-k", 1), ("waitk", "wait-k", None)]
)
def test_word_by_word_gives_the_words_and_delays_of_a_batch(toy, kind, policy, k):
    translator = Translator(model_of(toy, kind), k, policy=policy)
    sources = [*toy.sources[:8], ["Kyōto-shi,", "hello"], ["key"]]
    for source, expected in zip(sources, translator.translate(sources), strict=True):
        sentence, written = IncrementalTranslator(translator), []
        for read, word in enumerate(source, 1):
            written += [(new, read) for new in sentence.read([word], last=read == len(source))]
        assert written == list(zip(*expected, strict=True))
        late = IncrementalTranslator(translator)  # which learns of the end only after the last word
        assert late.read(source) + late.read([], last=True) == expected.words


def test_the_adaptive_policy_beats_wait_k_at_its_latency(toy):
    model, references = toy.model("waitk"), [line.split("\t")[1].strip() for line in toy.lines[3000:]]

    def measure(k, policy):
        found = Translator(model, k, policy=policy).translate(toy.sources)
        triples = zip(found, toy.sources, references, strict=True)
        lag = np.mean([latency(own.delays, len(source), len(ref.split())).laal for own, source, ref in triples])
        return lag, corpus_bleu([" ".join(own.words) for own in found], [references], tokenize="none").score

    lag, bleu = measure(3, "adaptive")
    assert bleu > np.interp(lag, *zip(*(measure(k, "wait-k") for k in range(1, 9)), strict=True)) + 2


def test_a_policy_may_go_by_the_scores(toy):
    class Confident:
        def __init__(self, least):
            self.least = least

        def reads(self, hypothesis):
            return max(1, hypothesis.wanted)

        def waiting(self, hypotheses, scores):
            return [row for row in hypotheses if scores.logits[row].softmax(0).max() <= self.least]

    model, sources = toy.model("waitk"), toy.sources[:8]
    bold, never = (Translator(model, policy=Confident(least)).translate(sources) for least in (0.5, 1))
    assert all(set(result.delays) == {len(source)} for result, source in zip(never, sources, strict=True))
    assert all(result.delays[0] < len(source) for result, source in zip(bold, sources, strict=True))


def test_column_2_is_the_reference_unless_it_is_a_translation(toy):
    toy.path("waitk")
    line = "my farmer slept .\treordered\t\tmr:ref=original\tmr:bertscore=0.5\n"
    for command in "mr-translate", "mr-translate | mr-translate -k 1":
        (row,) = toy.shell(command, line).rows
        assert (tag(row, "ref"), tag(row, "bertscore")) == ("reordered", None)


def test_best_equals_topk():
    values = torch.randn(50, 3001, generator=torch.Generator().manual_seed(0))
    values[0, -1] = 9
    for count in 1, 10:
        assert all(map(torch.equal, best(values, count), values.topk(count)))


@pytest.mark.parametrize(("kind", "delays"), [("waitk", [1, 2, 3, 4, 5]), ("waitk-piece", [2, 2, 2, 3, 4])])
def test_a_word_is_committed_before_more_is_read_unless_subwords_are_counted(toy, kind, delays):
    model = replace(model_of(toy, kind), rate=Fraction(1))
    words = ["the", "Xy", "teacher", "slept", "at", "the", "park", "on", "Monday", "."]
    assert [len(model.source.split(word)) for word in words] == [1, 3, *[1] * 8]
    (found,) = Translator(model, 1).translate([words])
    assert all(len(model.target.split(word)) == 1 for word in found.words[:5])
    assert (found.delays[:5], found.delays[-1]) == (delays, 10)


def test_one_tiny_model_serves_every_latency(toy):
    toy.path("waitk")
    results = [json.loads(toy.shell(f"mr-translate -k {k} test.tsv | mr-score --json").out) for k in (3, "inf")]
    assert results[0]["laal"] < 5 < results[1]["laal"]
    assert 30 < results[0]["bleu"] < 95 < results[1]["bleu"]


def test_the_stream_through_mr_translate(toy):
    toy.path("waitk")
    lines = [
        "my farmer slept .\told\t0-0\tid\tmr:chunks=0-3:0",
        "my farmer slept .\tnewer\t\tmr:ref=first",
        "hello",
        "",
        "my farmer slept .\t\t\tmr:skip=align:empty",
        "a " * 1001 + "\tlong",
        "<s> </s> <unk> ▁ \u3000\tx",
        "a\tb\tc",
    ]
    rows = toy.shell("mr-translate -k 7 --on-error pass", "\n".join(lines) + "\n").rows
    assert rows[0][1:] == ["私の 農家 は 眠った 。", "", "id", "mr:ref=old", "mr:delays=4 4 4 4 4"]
    assert [tag(row, "ref") for row in rows] == ["old", "newer", None, None, "", "long", "x", None]
    assert [bool(row[1]) for row in rows] == [True, True, True, False, True, False, True, True]
    assert [tag(row, "skip") for row in rows[5:]] == ["translate:too-long", None, "translate:malformed"]
    assert rows[7][:3] == ["a", "b", "c"]
    assert {BOS, PAD, UNK} < set(toy.model("waitk").target.banned_ids)


def test_a_missing_model_says_how_to_train_it(tmp_path):
    assert "mr-nmt-train -o models/nmt" in refusal("mr-translate --beam 5", "a\n", cwd=tmp_path)


@pytest.mark.parametrize(
    ("kind", "k"),
    [("waitk", 2), ("waitk", "3 --policy adaptive"), soak("waitk", "inf"), soak("nmt", 3), soak("waitk-piece", 2)],
)
def test_simuleval_gets_the_same_text_delays_and_latency(toy, kind, k, tmp_path):
    pytest.importorskip("simuleval")
    storage.save(model_of(toy, kind), tmp_path / "model")
    options = f"--model model -k {k}"
    text = "".join(toy.lines[3000:3030]) + "Kyōto-shi is far away .\t京都 は 遠い 。\nhello\tやあ\n"
    toy.shell(f"cd {tmp_path}; tee in | cut -f1 >src; cut -f2 in >tgt; mr-translate {options} in >ours", text)
    agent = "--agent-class mrtools.decode.agent.WaitkAgent --latency-metrics AL LAAL AP DAL --no-progress-bar"
    toy.shell(f"cd {tmp_path}; simuleval {agent} {options} --source src --target tgt --output out")
    theirs = [json.loads(line) for line in (tmp_path / "out/instances.log").read_text().splitlines()]
    ours = [line.split("\t") for line in (tmp_path / "ours").read_text().splitlines()]
    assert [(row[1], list(map(int, tag(row, "delays").split()))) for row in ours] == [
        (instance["prediction"], instance["delays"]) for instance in theirs
    ]
    summary = json.loads(toy.shell(f"mr-score --json {tmp_path}/ours").out)
    printed = dict(zip(*map(str.split, (tmp_path / "out/scores.tsv").read_text().splitlines()), strict=True))
    for name in "AL", "LAAL", "AP", "DAL":
        assert summary[name.lower()] == pytest.approx(float(printed[name]), abs=6e-4)
