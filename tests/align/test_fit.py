"""mr-align --score: against plain NumPy, and on pairs that are known to be wrong."""

import gzip
from collections import Counter

import numpy as np
import pytest
from support import FIXTURES, block_of, rows_of, shared, shell, tag

from mrtools.align import storage
from mrtools.align.corpus import hash_block
from mrtools.align.fit import FEWEST_COUNTS, HALF_WEIGHT, NULL_FACTOR, PRIOR_WEIGHT
from mrtools.align.jumps import AFTER, REACH, START
from mrtools.align.lexicon import DISCOUNT, NULL, SMOOTHING, SPELLING, Lexicon


def with_wrong_targets(text):
    """Every tenth pair gets the next one's target."""
    rows = rows_of(text)
    return "".join(f"{row[0]}\t{rows[at + (at % 10 == 0)][1]}\n" for at, row in enumerate(rows[:-1]))


def fits_of(text):
    return np.array([float(tag(row, "fit") or "inf") for row in rows_of(text)])


def found(fits):
    return np.mean(np.argsort(fits, kind="stable")[: len(fits) // 10] % 10 == 0)


@pytest.fixture(scope="module")
def scored(pairs, tmp_path_factory):
    model, noisy = tmp_path_factory.mktemp("fit") / "aligner", with_wrong_targets(pairs)
    return model, noisy, shell(f"mr-align --score --save {model}", noisy).out


def plain_fit(aligner, line):
    block, lexicon, table = block_of(line), Lexicon.of(aligner.vocabulary, aligner.table), aligner.table
    source, target = map(aligner.vocabulary.encode, hash_block(block))
    counts = Counter()
    for word in {*source.words, *target.words}:
        for at in range(table.offsets[word], table.offsets[word + 1]):
            counts[frozenset((word, table.partners[at]))] = float(table.counts[at])
    for (i, j), posterior in np.ndenumerate(aligner.posteriors(block)[0]):
        counts[frozenset((source.words[i], target.words[j]))] -= posterior
    evidence = np.zeros((len(source.words), len(target.words)))
    for i, j in np.ndindex(evidence.shape):
        count = max(counts[frozenset((source.words[i], target.words[j]))], 0)
        a, b = int(source.bigrams[i]), int(target.bigrams[j])
        dice = 2 * (a & b).bit_count() / (a.bit_count() + b.bit_count())
        evidence[i, j] = count**2 / (count + DISCOUNT) + SPELLING * (max(dice - 0.4, 0) / 0.6) ** 2
    means = []
    sides = (source.words, target.words, evidence), (target.words, source.words, evidence.T)
    for jumps, (words, given, own) in zip(aligner.jumps, sides, strict=True):
        places = np.arange(len(given))
        jump = (places - places[:, None]).clip(-REACH, REACH - 1) + REACH
        state, before, logs = 1.0 * (places == 0), START, []
        for word, row in zip(words, own, strict=True):
            odds = (row * lexicon.rarity[word] + SMOOTHING) * np.minimum(lexicon.scale[given], 1 / FEWEST_COUNTS)
            moves = jumps[before][jump] / jumps[before][jump].sum(axis=1, keepdims=True)
            linked = state @ (moves * jumps[AFTER + lexicon.classes[word]][jump]) * odds
            state = (1 - NULL) * linked + NULL * NULL_FACTOR * lexicon.null_odds[word] * state
            logs.append(min(np.log(state.sum()), 0))
            state, before = state / state.sum(), lexicon.classes[word]
        seen = np.append(aligner.vocabulary.occurrences, 1)[words]
        weights = np.log(1 + lexicon.rarity[words]) * seen / (seen + HALF_WEIGHT)
        means.append(np.average([0, *logs], weights=[PRIOR_WEIGHT, *weights]))
    return np.exp(np.mean(means))


def test_the_fit_is_that_of_a_plain_forward_algorithm(scored):
    model, noisy, _ = scored
    rows = rows_of(noisy)[:40]
    lines = [f"{source}\t{target}\n" for source, target in rows]
    lines += ["\t".join(" ".join(side) for side in zip(*rows[:5], strict=True)) + "\n", "Zanzibar 7\tZansibar 7 x\n"]
    aligner = storage.load(model)
    fits = fits_of(shell(f"mr-align --score --segment none --model {model}", "".join(lines)).out)
    assert fits == pytest.approx([plain_fit(aligner, line) for line in lines], abs=1e-4)


def test_wrong_pairs_and_unknown_text_fit_worst(scored):
    model, noisy, out = scored
    fits = fits_of(out)
    assert found(fits) > 0.9 and fits.min() > 0 and fits.max() <= 1
    unknown = "".join(f"{source}\tλόγος χωρίς νόημα\n" for source, _ in rows_of(noisy)[:50])
    assert fits_of(shell(f"mr-align --score --model {model}", unknown).out).max() < np.percentile(fits, 15)


def test_wrong_pairs_are_found_in_a_real_corpus():
    text = gzip.decompress(shared("data/enko-pydocs/train.tsv.gz").read_bytes()).decode()
    assert found(fits_of(shell("mr-align --score", with_wrong_targets(text)).out)) > 0.92


def test_a_fit_depends_only_on_its_line_and_the_aligner_and_changes_nothing_else(scored):
    model, noisy, out = scored
    assert shell(f"tac | mr-align --score --threads 3 --model {model} | tac", noisy).out == out
    assert shell(f"sed -n 5p | mr-align --score --model {model}", noisy).rows == rows_of(out)[4:5]
    assert shell("mr-align", noisy).rows == [row[:-1] for row in rows_of(out)]


def test_skipped_lines_get_no_fit_and_old_aligners_can_score(pairs):
    command = f"mr-align --score --model {FIXTURES}/format1.aligner"
    rows = shell(command, "\n" + "w " * 1001 + "\tx\n" + pairs.partition("\n")[0] + "\t\tid\tmr:fit=9\n").rows
    assert [tag(row, "fit") for row in rows[:2]] == [None, None]
    assert rows[2][3] == "id" and 0 < float(tag(rows[2], "fit")) <= 1
    assert shell(command, "\n").rows == rows[:1] and shell("mr-align --score").out == ""


def test_reordering_and_realigning_keep_the_fit(scored):
    after = shell("mr-chunk --mode align | mr-reorder | mr-align", scored[2])
    assert any(tag(row, "ref") != row[1] for row in after.rows)
    assert fits_of(after.out).tolist() == fits_of(scored[2]).tolist()


def test_an_encoder_is_refused():
    assert "--score does not use an encoder" in shell("mr-align --score --encoder x", status=2).messages[-1]


def test_a_translation_removes_the_fit(scored):
    (row,) = shell(f"sed -n 2p | mr-translate --model {FIXTURES}/format1.waitk", scored[2]).rows
    assert tag(row, "ref") and tag(row, "fit") is None
