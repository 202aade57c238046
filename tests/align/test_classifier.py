"""The link classifier against NumPy, and the aligners that have none."""

from itertools import product

import numpy as np
import pytest
from support import FIXTURES, block_of, links_of, rows_of, shared

from mrtools.align import storage
from mrtools.align.agreement import CANDIDATES, infer
from mrtools.align.aligner import StatisticalAligner
from mrtools.align.classifier import FEATURES, TRAITS, WORD_FEATURES, Classifier
from mrtools.align.corpus import AlignmentCorpus, hash_block
from mrtools.align.jobs import learn_and_align
from mrtools.align.jumps import lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.stream.files import Batch


def learn(text):
    return learn_and_align([Batch("test", 1, text.encode())])[0]


def plain_candidates(grid):
    counted, found = grid * (grid > 0.04), set(map(tuple, np.argwhere(grid > 0.04).tolist()))
    for cell, axis, steps in product(np.argwhere(grid > 0.4).tolist(), (0, 1), ([1, 2, 3], [-1])):
        for word in (cell[axis] + step for step in steps):
            if not 0 <= word < grid.shape[axis] or counted.take(word, axis).sum() > 0.6:
                break
            found.add((cell[0], word) if axis else (word, cell[1]))
    return found


def test_features_and_links_equal_those_of_numpy(pairs):
    aligner, rows, linked = storage.load(FIXTURES / "format2.aligner"), rows_of(pairs), 0
    lexicon, weights = Lexicon.of(aligner.vocabulary, aligner.table), aligner.weights
    classifier = Classifier.of(aligner.vocabulary, lexicon, weights)
    for number in range(40):  # the second half of each pair is no translation, so its posteriors are doubtful
        block = block_of(f"{rows[number][0]} {rows[-number][0]}\t{rows[number][1]} {rows[100 + number][1]}\n")
        sides, (grid,) = [aligner.vocabulary.encode(side) for side in hash_block(block)], aligner.posteriors(block)
        places, features, _ = infer(lexicon, lay_out(aligner.jumps), *sides, CANDIDATES, classifier)
        cells, features = np.divmod(places, grid.shape[1]), features.reshape(-1, 2, FEATURES)
        assert sorted(zip(*cells, strict=True)) == sorted(plain_candidates(grid))
        np.testing.assert_allclose(features[:, :, WORD_FEATURES].mean(axis=1), grid[cells], atol=1e-6)
        for side, own in enumerate((grid, grid.T)):
            totals, i, j = (own * (own > 0.04)).sum(axis=1), cells[side] + 3, cells[1 - side] + 3
            seen = np.pad(np.c_[classifier.traits[sides[side].words], totals.clip(max=2)], ((3, 3), (0, 0)))
            free, near = (1 - seen[:, TRAITS]).clip(min=0), np.pad(own, 3)
            chain = np.maximum(near[i - 2, j], near[i - 3, j] * free[i - 2]) * free[i - 1]
            diagonals = near[i - 1, j - 1] + near[i + 1, j + 1], near[i - 1, j + 1] + near[i + 1, j - 1]
            expected = np.c_[seen[i - 1], seen[i], seen[i + 1], near[i - 1, j], near[i + 1, j], chain, *diagonals]
            columns = np.r_[:WORD_FEATURES, WORD_FEATURES + 3 : FEATURES - 1]
            np.testing.assert_allclose(features[:, side, columns], expected, atol=1e-5)
        hidden = (both.reshape(len(places), -1) @ weights[:-3] + weights[-3] for both in (features, features[:, ::-1]))
        chosen = sum(units.clip(min=0) for units in hidden) @ weights[-2] + weights[-1].sum() > 0
        assert aligner.links(block).of_line(0) == sorted(zip(cells[0][chosen], cells[1][chosen], strict=True))
        linked += chosen.sum()
    assert linked > 300


def test_where_words_open_and_close_clauses():
    words = AlignmentCorpus.collect([hash_block(block_of("a a a a , b b, b\tc\n"))]).vocabulary
    places = sorted(zip(words.occurrences.tolist(), words.sides.tolist(), words.places.tolist(), strict=True))
    assert places == [(1, 0, [0, 0, 1]), (1, 1, [1, 1, 0]), (3, 0, [2, 2, 0]), (4, 0, [1, 1, 0])]


@pytest.mark.parametrize(("code", "unseen", "slack"), [("fr", 0, 0.005), ("ja", 291, 0), ("zh", 225, 0)])
def test_it_beats_the_threshold_on_held_out_pairs_and_keeps_up_in_french(code, unseen, slack):
    rows = rows_of(shared(f"data/gold/en{code}.tsv").read_text())
    text, errors = "".join(f"{source}\t{target}\n" for source, target, _ in rows), []
    learnt = learn(text)
    for weights in learnt.weights, None:
        links = StatisticalAligner(learnt.vocabulary, learnt.table, learnt.jumps, (False, False), weights).links
        found, right, total = links(block_of(text)), 0, 0
        for line in range(unseen, len(rows)):
            own, gold = set(found.of_line(line)), rows[line][2]
            sure = links_of(" ".join(link for link in gold.split() if "-" in link))
            right += len(own & sure) + len(own & links_of(gold.replace("?", "-")))
            total += len(own) + len(sure)
        errors.append(1 - right / total)
    assert errors[0] < errors[1] + slack


@pytest.mark.parametrize("name", ["format1.aligner", "format2.aligner"])
def test_a_stored_aligner_is_saved_again_as_it_was(name, tmp_path):
    storage.save(storage.load(FIXTURES / name), tmp_path / name)
    np.testing.assert_equal(dict(np.load(tmp_path / name)), dict(np.load(FIXTURES / name)))
