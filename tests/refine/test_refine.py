"""mr-nat-train and mr-refine: the model mends, and the batched code equals Algorithm 2 written out plainly."""

import math
import re
from dataclasses import replace
from fractions import Fraction
from functools import partial
from random import Random

import numpy as np
import pytest
import sample
import torch
from rapidfuzz.distance import LCSseq
from support import block_of, chunked, links_of, refusal, reordered, rows_of, shell, tag

from mrtools.chunk.aware import Aware
from mrtools.models import storage
from mrtools.models.model import build
from mrtools.models.symbols import BOS, EOS, UNK
from mrtools.models.transformer import causal_mask, prefix_mask
from mrtools.models.vocabulary import Vocabulary
from mrtools.refine.canvas import INSERTED, Canvas
from mrtools.refine.chunkwise import Draft, refine_drafts
from mrtools.refine.editor import Editor
from mrtools.refine.faithful import ContentCheck
from mrtools.refine.fusion import AutoregressiveFusion
from mrtools.refine.levenshtein import LevenshteinRefiner, draft_of
from mrtools.refine.stage import refine_stream
from mrtools.refine.subwords import SplitWords
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import read_pairs
from mrtools.train.corpus import Corpus
from mrtools.train.levenshtein_task import LevenshteinTask

PARTICLES = {"は", "が", "を", "で", "に", "と"}


@pytest.fixture(scope="module")
def stream(known):
    return reordered(chunked("".join(known.splitlines(keepends=True)[:25]), Aware(2, 2)))


@pytest.fixture(scope="module")
def drafts(stream):
    return list(map(draft_of, read_pairs(block_of(stream))))


def restless(model, seed=3):
    """An untrained model that deletes and inserts all the time, with up to two slots in a gap."""
    network = build("nat", model.network.architecture)
    network.initialise(torch.Generator().manual_seed(seed))
    network.slot_head.data[:3] *= torch.tensor([[3.0], [1.0], [1.0]])
    network.slot_head.data[3:] = network.slot_head.data[:3].mean(0)  # never the best
    network.delete_head.data *= 50
    return replace(model, network=network, delete_margin=0.3)


def test_a_tiny_model_mends_the_toy_language(toy):
    random, pairs = Random(0), [[side.split() for side in line.split("\t")] for line in toy.lines[3000:]]
    refine = partial(refine_drafts, Editor(toy.model("nat")))

    def share_restored(spoil):
        spoilt = [
            spoil(target, random.choice([at for at, w in enumerate(target) if w in PARTICLES])) for _, target in pairs
        ]
        found = refine([Draft(x, y, [(len(x), len(y))]) for (x, _), y in zip(pairs, spoilt, strict=True)])
        return np.mean([result.words == target for result, (_, target) in zip(found, pairs, strict=True)])

    assert share_restored(lambda words, at: words) > 0.9
    assert share_restored(lambda words, at: words[:at] + words[at + 1 :]) > 0.8
    assert share_restored(lambda words, at: words[: at + 1] + words[at:]) > 0.8


def test_refining_keeps_the_order_of_the_draft(toy, drafts):
    nouns = {japanese for _, japanese in sample.PEOPLE + sample.THINGS + sample.PLACES + sample.DAYS}
    verbs = {japanese for _, japanese in sample.ACTIONS + sample.DEEDS + sample.REPORTS}
    results = refine_drafts(Editor(toy.model("nat")), [draft._replace(fixed=False) for draft in drafts], faithful=True)
    assert any(result.words != draft.target for result, draft in zip(results, drafts, strict=True))
    for result, draft in zip(results, drafts, strict=True):
        before, after = ([word for word in words if word in nouns | verbs] for words in (draft.target, result.words))
        assert LCSseq.similarity(before, after) >= len(before) - 1
    assert sum(result.words[-2] in verbs for result in results) < len(results) / 2, "the verb is last again"


def test_refining_leaves_a_moved_verb_where_the_draft_has_it(toy, drafts):
    verbs = {japanese for _, japanese in sample.ACTIONS + sample.DEEDS + sample.REPORTS}
    moved = [draft._replace(fixed=False) for draft in drafts if draft.target[-2] not in verbs]
    results = refine_drafts(Editor(toy.model("nat")), moved)
    assert sum(result.words != draft.target for result, draft in zip(results, moved, strict=True)) > 10
    # To move a word, the model would have to delete it and insert it anew.
    stayed = [
        {at} in result.origins
        for result, draft in zip(results, moved, strict=True)
        for at, word in enumerate(draft.target)
        if word in verbs
    ]
    assert np.mean(stayed) > 0.9


@pytest.mark.parametrize("fixed", [True, False])
def test_a_faithful_result_has_the_drafts_nouns_and_verbs_in_their_order(toy, drafts, fixed):
    words = sample.PEOPLE + sample.THINGS + sample.PLACES + sample.DAYS + sample.ACTIONS + sample.DEEDS + sample.REPORTS
    stems = re.compile("|".join(re.match("[^ぁ-ん]+|..", japanese)[0] for _, japanese in words))
    own = [draft._replace(fixed=fixed) for draft in drafts]
    expected = [stems.findall("".join(draft.target)) for draft in own]
    for model in toy.model("nat"), restless(toy.model("nat")):
        free, faithful = (refine_drafts(Editor(model), own, faithful=choice) for choice in (False, True))
        assert [stems.findall("".join(result.words)) for result in faithful] == expected
        assert [stems.findall("".join(result.words)) for result in free] != expected
        assert [result.words[-2:] for result in faithful] == [draft.target[-2:] for draft in own]
        assert any(result.words != draft.target for result, draft in zip(faithful, own, strict=True))


def test_without_a_tagger_only_frequent_short_words_without_strong_links_may_change(toy):
    nat = toy.model("nat")
    nat = replace(nat, target=nat.source)  # writes English
    nat.network.architecture = replace(nat.network.architecture, target_symbols=len(nat.target))
    target = "the teacher did not buy my key at the park".split()  # noqa: SIM905
    pair = Pair("Lehrer kauft meinen Schlüssel nicht im Park", " ".join(target), links=[(1, 4), (2, 5), (3, 6)])
    results = [LevenshteinRefiner(Editor(restless(nat, seed))).refine([pair])[0].target_words for seed in range(12)]
    content = ["teacher", "not", "buy", "my", "key", "park"]
    assert all([word for word in words if word in content or len(word) > 3] == content for words in results)
    assert any(words != target for words in results)


@torch.no_grad()
def plain_vote(at, seen, left, k):
    """The log probabilities with which decoding would choose the subword after `left`."""
    source_opens, opens = (
        torch.tensor(
            [at.unit == "piece" or n in (EOS, UNK) or symbol[0] == "▁" for n, symbol in enumerate(own.symbols)]
        )
        for own in (at.source, at.target)
    )

    def chances(last):
        subwords = [*left, last]
        units = [int(opens[subwords[1 : p + 1]].sum()) for p in range(len(subwords))]
        visible = [int((source_opens[seen].cumsum(0) <= k + math.floor(unit / at.rate)).sum()) for unit in units]
        target, memory = torch.tensor([[EOS, *left]]), at.network.encode(torch.tensor([seen]), at.causal)
        state = at.network.decode(target, causal_mask(target), memory, prefix_mask(torch.tensor([visible]), len(seen)))
        return (state[0, -1] @ at.network.output.T).softmax(0)

    going_on, anew = chances(BOS), chances(EOS)
    return torch.where(opens, going_on[opens].sum() * anew / anew[opens].sum(), going_on).log()


def plain_refine(nat, draft, rounds, at=None, alpha=0, k=None):
    network, output, done = nat.network, [], 0
    for read, written in draft.ends:
        source = nat.source.encode(draft.source[:read])
        tokens = torch.tensor([[BOS, *source, EOS]])
        memory, frozen = network.encode(tokens, False), len(output) * draft.fixed

        def states(canvas, memory=memory, tokens=tokens):
            return network.read(torch.tensor([[BOS, *(subword for subword, _ in canvas), EOS]]), memory, tokens)[0]

        canvas, done = [(subword, False) for subword in output + nat.target.encode(draft.target[done:written])], written
        for _ in range(rounds):
            longest = max(2 * len(source) + 10, len(canvas))
            scores = states(canvas)[1:] @ network.delete_head.T
            canvas = [
                item
                for at_, item in enumerate(canvas)
                if at_ < frozen or scores[at_, 1] <= scores[at_, 0] + nat.delete_margin
            ]
            own, slotted, room = states(canvas), [], longest - len(canvas)
            for gap, count in enumerate((torch.cat([own[:-1], own[1:]], 1) @ network.slot_head.T).argmax(1).tolist()):
                count = min(count, room) * (gap >= frozen)
                slotted, room = slotted + [(UNK, True)] * count + canvas[gap : gap + 1], room - count
            canvas, chances = slotted, (states(slotted)[1:] @ network.output.T).log_softmax(1)
            for slot in [at_ for at_, (subword, _) in enumerate(canvas) if subword == UNK]:
                mixed = (1 - alpha) * chances[slot]
                if alpha:
                    seen = at.source.encode(draft.source[:read]) + [EOS] * (read == len(draft.source) or not at.causal)
                    mixed = mixed + alpha * plain_vote(at, seen, [subword for subword, _ in canvas[:slot]], k or 999)
                mixed[:260] = -math.inf  # the markers and the bytes
                canvas[slot] = int(mixed.argmax()), True
        while read < len(draft.source) and canvas and canvas[-1][1] and nat.target.decode([canvas[-1][0]]) == "。":
            canvas.pop()
        output = [subword for subword, _ in canvas]
    return nat.target.decode(output)


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize(
    ("kind", "unit", "alpha", "k", "rounds"),
    [
        (None, None, 0, None, 2),
        ("waitk", "word", 0.5, 2, 1),
        ("waitk", "piece", 0.25, 2, 1),
        ("nmt", "word", 0.5, None, 1),
    ],
)
def test_batched_refining_equals_the_plain_algorithm(toy, drafts, fixed, kind, unit, alpha, k, rounds):
    at, own = (
        kind and replace(toy.model(kind), unit=unit, rate=Fraction(3, 2)),
        [draft._replace(fixed=fixed) for draft in drafts[:10]],
    )
    for nat in toy.model("nat"), restless(toy.model("nat")):
        found = refine_drafts(Editor(nat, rounds, at and AutoregressiveFusion(at, alpha, k)), own)
        assert [" ".join(result.words) for result in found] == [
            plain_refine(nat, draft, rounds, at, alpha, k) for draft in own
        ]
        assert sum(result.inserted for result in found) and sum(result.deleted for result in found)


def test_later_source_changes_nothing_that_a_fixed_prefix_has_written(toy, drafts):
    refine = partial(
        refine_drafts,
        Editor(restless(toy.model("nat")), fusion=AutoregressiveFusion(toy.model("waitk"), 0.5, 30)),
        tracing=True,
    )
    long = [draft for draft in drafts if len(draft.ends) > 2]
    other = [d._replace(source=d.source[: d.ends[1][0]] + ["key"] * (len(d.source) - d.ends[1][0])) for d in long]
    results = list(zip(refine(long), refine(other), strict=True))
    for one, two in results:
        assert [step for step in one.trace if step[0] in "12"] == [step for step in two.trace if step[0] in "12"]
        written = next(step for step in one.trace if step.startswith("3 append")).removeprefix("3 append").split("[")[0]
        assert "".join(one.words).startswith(written.replace(" ", ""))
    assert any(one.words != two.words for one, two in results)


def test_unknown_text_survives_any_editing(toy):
    words = ["ＡＢ", "①", "½", "😀é", "▁"]
    for seed in range(5):
        (result,) = refine_drafts(
            Editor(restless(toy.model("nat"), seed), 2), [Draft(["a"] * 30, words, [(30, 5)], False)]
        )
        assert [word for own in result.words for word in words if own.startswith(word)] == words
    # With a dictionary of whole words, an unknown one is <unk>, and must not be taken for a slot.
    model = restless(toy.model("nat"))
    whole = Vocabulary(dictionary="".join(f"w{number}\n" for number in range(len(model.target) - 4)).encode())
    (result,) = refine_drafts(Editor(replace(model, target=whole)), [Draft(["a"] * 9, ["w1", "Kyōto", "w2"], [(9, 3)])])
    assert result.words.count("Kyōto") == 1 and result.inserted


def test_a_faithful_refiner_edits_only_before_a_seam():
    words = ["彼", "は", "読んだ", "本", "を", "庭", "で", "友達", "と", "一緒", "に", "、", "静か", "に", "。"]
    vocabulary = Vocabulary(dictionary="".join(f"{word}\n" for word in dict.fromkeys(words)).encode())
    draft, (comma,) = SplitWords(vocabulary, words), vocabulary.split("、")

    def stays(at, seams):
        canvas = Canvas.of([], draft.subwords)
        before = canvas.entries
        canvas.restore([*before[:at], (comma, INSERTED), *before[at:]])
        ContentCheck(draft, [], seams).undo_changes(canvas, before, len(words))
        return canvas.entries != before

    assert [at for at in (3, 7, 9, 11) if stays(at, [3, 11])] == [3, 9]  # at 11 there is a comma already
    assert stays(7, None) and not stays(3, [])


@pytest.mark.parametrize("fixed", [True, False])
def test_steps_far_from_a_seam_are_spared_and_the_result_is_the_same(toy, monkeypatch, fixed):
    random, drafts, edited = Random(1), [], []
    for source, target in ([side.split() for side in line.split("\t")] for line in toy.lines[:60]):
        ends = [(min(at, len(source)), at) for at in range(1, len(target))] + [(len(source), len(target))]
        drafts.append(Draft(source, target, ends, fixed, seams=random.sample(range(len(target)), random.randrange(2))))
    editor, edit = Editor(restless(toy.model("nat"), 1)), Editor.edit
    monkeypatch.setattr(Editor, "edit", lambda self, canvases: edited.extend(canvases) or edit(self, canvases))
    spared, count = refine_drafts(editor, drafts, faithful=True), len(edited)
    monkeypatch.setattr(ContentCheck, "is_near_seam", lambda *_: True)
    assert refine_drafts(editor, drafts, faithful=True) == spared
    assert any(result.inserted or result.deleted for result in spared)
    assert count < (len(edited) - count) / 2


def test_names_that_the_source_has_are_not_mangled(toy):
    source, target = ["the", "teacher", "of", "bookstation,", "2027"], ["bookstation의", "(2027)", "parkdoctor"] * 2
    nat = toy.model("nat")
    nat = replace(nat, target=nat.source)  # knows Latin letters, in several subwords
    nat.network.architecture = replace(nat.network.architecture, target_symbols=len(nat.target))
    drafts = [Draft(source * 4, target, [(20, 6)])]
    texts = [" ".join(refine_drafts(Editor(restless(nat, seed), 2), drafts)[0].words) for seed in range(6)]
    assert all(text.count("bookstation") == text.count("2027") == 2 for text in texts)
    assert not all("parkdoctor" in text for text in texts)


@pytest.mark.parametrize("noise", ["faults", "fairseq"])
def test_the_labels_turn_each_draft_into_its_target(toy, noise):
    model = toy.model("nat")
    sides = [
        own.encode(text.split())
        for line in toy.lines[:300]
        for own, text in zip((model.source, model.target), line.split("\t"), strict=True)
    ]
    offsets = np.cumsum([0, *map(len, sides)])
    task = LevenshteinTask(
        model, Corpus(model.source, model.target, model.forms, np.concatenate(sides), offsets, [], "", None), noise
    )
    examples, spoilt = task.examples(np.arange(300), np.random.default_rng(0)), 0
    for target, (_, draft, deletions, kept, counts, slotted, fills) in zip(
        sides[1::2], zip(*(part.tolist() for part in examples), strict=True), strict=True
    ):
        draft, kept, slotted = (own[: own.index(EOS) + 1] for own in (draft, kept, slotted))
        assert [subword for subword, label in zip(draft, deletions, strict=False) if label != 1] == kept
        right = [subword if subword != UNK else fill for subword, fill in zip(slotted, fills, strict=False)]
        assert right[1:-1] == target[: len(right) - 2]
        grown = [own for subword, count in zip(kept, [*counts, 0], strict=False) for own in [subword, *[None] * count]]
        assert all(subword in (None, wanted) for subword, wanted in zip(grown, right, strict=True))
        spoilt += draft != right
    assert spoilt > 180
    assert task.loss(model.network, examples, None).isfinite()


def refined(refiner, text):
    outputs = refine_stream(refiner, [Batch("test", 1, text.encode())], Rules("refine", needs="order"))
    return rows_of(b"".join(output.data for output in outputs).decode())


def test_words_inherit_links_and_other_columns_stay(toy):
    line = "my farmer slept .\t私の 私の 農家 眠った 。\t0-0 1-2 2-3 3-4\tid\tmr:chunks=0-3:0-4\tmr:variant=a"
    refiner = LevenshteinRefiner(Editor(toy.model("nat")), ["fixed", "free"], faithful=False)
    rows = refined(refiner, f"{line}\tmr:bertscore=0.5\na\t\na\t" + "\u3000" * 400 + "\n")
    assert rows[0][1] == "私の 農家 は 眠った 。"
    assert links_of(rows[0][2]) - {(0, 0)} == {(1, 1), (2, 3), (3, 4)}
    assert rows[0][3:] == ["id", "mr:chunks=0-3:0-4", "mr:variant=a,fixed", "mr:ref=私の 私の 農家 眠った 。"]
    assert [tag(row, "skip") for row in rows] == [None] * 2 + ["refine:empty"] * 2 + ["refine:too-long"] * 2


@pytest.mark.parametrize("prefix", ["fixed", "free"])
def test_chunks_and_the_order_survive_refining(toy, stream, prefix):
    before = read_pairs(block_of(stream))
    for model in toy.model("nat"), restless(toy.model("nat")):
        rows = refined(LevenshteinRefiner(Editor(model), [prefix], faithful=False), stream)
        after = read_pairs(block_of("".join("\t".join(row) + "\n" for row in rows), needs="chunks"))
        assert sum(old.target != new.target and len(new.chunks) > 1 for old, new in zip(before, after, strict=True)) > 5
        for old, new in zip(before, after, strict=True):
            assert [at for chunk in new.chunks for at in chunk.target] == list(range(len(new.target_words)))
            assert {chunk.source[-1] for chunk in new.chunks} <= {chunk.source[-1] for chunk in old.chunks}
            assert len(new.order) == len(new.target_words)
            if model.delete_margin > 1:  # the trained one, which edits whole words
                assert all(
                    at < 0 or new.ref_words[at] in word for at, word in zip(new.order, new.target_words, strict=True)
                )
                for chunk in new.chunks:
                    assert all(
                        s <= chunk.source[-1]
                        for s, t in new.links
                        if t in chunk.target and t != new.chunks[-1].target[-1]
                    )


def test_any_refiner_of_pairs_fits_the_stream():
    class Doubler:
        variants = ("only",)

        def refine(self, pairs):
            return [
                pair.edited([*pair.target_words[:1], *pair.target_words], [{0}, {0}, {1}], [0, 0, 1]) for pair in pairs
            ]

    (row,) = refined(Doubler(), "a b\t雨 だ\t0-0 1-1\tid\tmr:chunks=0:0 1:1\tmr:target-spacing=ww\n")
    assert row[:5] == ["a b", "雨 雨 だ", "0-0 0-1 1-2", "id", "mr:chunks=0:0-1 1:2"]
    assert (tag(row, "target-spacing"), tag(row, "ref"), tag(row, "ref-spacing")) == ("www", "雨 だ", "ww")


def test_the_papers_options_work_as_typed(toy, stream):
    toy.path("nat"), toy.path("waitk")
    result = toy.shell("mr-refine --alpha 0.25 --prefix fixed,free --device cpu --trace", stream)
    assert [tag(row, "ref") for row in result.rows] == [tag(row, "ref") for row in rows_of(stream) for _ in range(2)]
    assert result.messages[0] == "stdin:1 fixed"
    assert any(" insert " in message and "[" in message for message in result.messages)
    assert "of 50 drafts changed" in result.messages[-1]
    shell("mr-tau", result.out)


def test_what_mr_refine_refuses(toy, known, tmp_path):
    nat = toy.path("nat")
    assert "mr-nat-train -o models/nat" in refusal("mr-refine", cwd=tmp_path)
    assert "run mr-reorder first" in refusal(
        f"mr-refine --nat {nat}", chunked(known[: known.index("\n") + 1], Aware(2, 2)), cwd=tmp_path
    )
    assert "cannot wait for --at-k" in refusal(f"mr-refine --nat {nat} --alpha 0.5 --at {toy.path('nmt')} --at-k 3")
    model = toy.model("waitk")
    symbols = "".join(f"{symbol}\n" for symbol in model.target.symbols[:3:-1]).encode()
    storage.save(replace(model, target=replace(model.target, dictionary=symbols)), tmp_path / "models/waitk")
    assert "--vocab-from" in refusal(f"mr-refine --nat {nat} --alpha 0.5", cwd=tmp_path)
