"""The compiled model against plain Python and NumPy."""

from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from support import block_of, line_of, links_of, rows_of, tokens

from mrtools.align import hmm
from mrtools.align.cooccurrence import MIN_SHARE, count_cooccurrences
from mrtools.align.corpus import AlignmentCorpus, hash_block
from mrtools.align.jobs import learn_and_align
from mrtools.align.jumps import AFTER, CLASSES, END, JUMPS_SHAPE, REACH, START, lay_out
from mrtools.align.lexicon import NULL, Lexicon
from mrtools.align.numbering import Numbering
from mrtools.align.word_hashes import hash_words
from mrtools.runtime.kernels import kernel
from mrtools.runtime.simd import LANES
from mrtools.stream.column import Column
from mrtools.stream.files import Batch

forward_backward = hmm.forward_backward


def align(text):
    _, outputs = learn_and_align([Batch("test", 1, text.encode())])
    return [links_of(row[2]) for output in outputs for row in rows_of(output.data.decode())]


@kernel
def run_hmm(lexicon, jumps, words, n, odds, room, posteriors, counts):
    forward_backward(lexicon, jumps, words, n, odds, room, posteriors, counts)


def exact_posteriors(odds, stay, rows, jumps):
    """By summing over every alignment, with None for no link."""
    m, n = odds.shape

    def weight(row, jump):
        return float(jumps[row, min(max(jump, -REACH), REACH - 1) + REACH])

    links, counts, total = np.zeros((m, n)), np.zeros(jumps.shape), 0
    inside = {(row, k): sum(weight(row, i - k) for i in range(n)) for row, _ in rows for k in range(n)}
    for path in product([None, *range(n)], repeat=m):
        probability, state, taken = 1.0, 0, []
        for j, (i, (before, after)) in enumerate(zip(path, rows, strict=True)):
            if i is None:
                probability *= stay[j]
                continue
            probability *= (1 - float(NULL)) * weight(before, i - state) / inside[before, state]
            probability *= weight(after, i - state) * float(odds[j, i])
            taken += (before, i - state), (after, i - state)
            state = i
        probability *= weight(END, n - state)
        total += probability
        for j, i in enumerate(path):
            if i is not None:
                links[j, i] += probability
        for row, jump in [*taken, (END, n - state)]:
            if -REACH <= jump < REACH:
                counts[row, jump + REACH] += probability
    return links / total, counts / total


@pytest.mark.parametrize(("m", "n"), [(1, 1), (5, 3), (3, 16), (3, 17), (2, 70), (2, 130)])
def test_forward_backward_equals_enumeration(m, n):
    random, width = np.random.default_rng(n), -(-n // LANES) * LANES
    jumps = random.uniform(0.1, 1, JUMPS_SHAPE).astype(np.float32)
    words, classes = np.arange(m, dtype=np.int32), random.integers(0, CLASSES, m, dtype=np.int32)
    null_odds = random.uniform(0.5, 9, m).astype(np.float32)
    odds, posteriors = np.zeros((2, m, width), np.float32)
    odds[:, :n] = random.uniform(0, 2, (m, n)) ** 4
    lexicon = Lexicon(0, null_odds, null_odds, null_odds, classes)
    counts, room = np.zeros(JUMPS_SHAPE[1:], np.float32), hmm.make_room(max(m, n), (m + LANES) * (n + LANES))

    run_hmm(lexicon, lay_out(jumps)[1], words, n, odds, room, posteriors, counts)

    rows = list(zip([START, *classes], AFTER + classes, strict=False))
    expected = exact_posteriors(odds[:, :n], (NULL * null_odds).tolist(), rows, jumps[1])
    np.testing.assert_allclose(posteriors[:, :n], expected[0], atol=1e-5)
    np.testing.assert_allclose(counts, expected[1], atol=1e-5)


def table_as_dict(table):
    rows = np.repeat(np.arange(len(table.offsets) - 1), np.diff(table.offsets)).tolist()
    return dict(zip(zip(rows, table.partners.tolist(), strict=True), table.counts.tolist(), strict=True))


def test_cooccurrences_equal_a_plain_count_and_fit_a_limit(pairs):
    corpus, plain = AlignmentCorpus.collect([hash_block(block_of(pairs))]), Counter()
    for pair in range(len(corpus)):
        source, target = (side.words.tolist() for side in corpus.pairs(pair, pair + 1))
        for a, b in product(source, target):
            plain[max(a, b), min(a, b)] += (len(source) * len(target)) ** -0.5
    share = {pair: count / corpus.vocabulary.occurrences[pair[0]] for pair, count in plain.items()}
    whole = table_as_dict(count_cooccurrences(corpus, 2))
    assert whole == pytest.approx({pair: plain[pair] for pair in plain if share[pair] >= MIN_SHARE}, rel=1e-5)
    small = table_as_dict(count_cooccurrences(corpus, 2, max_pairs=500))
    assert 250 < len(small) <= 500
    assert min(share[pair] for pair in small) >= max(share[pair] for pair in whole.keys() - small.keys())


def test_numbering_equals_a_dict():
    random, numbering, plain = np.random.default_rng(1), Numbering(), {}
    for size in 0, 1, 5, 3000, 20:
        keys = random.integers(0, 2000, size).astype(np.uint64) << np.uint64(8)  # these collide
        assert numbering.find(keys).tolist() == [plain.get(key, -1) for key in keys.tolist()]
        assert numbering.add(keys).tolist() == [plain.setdefault(key, len(plain)) for key in keys.tolist()]


@pytest.mark.parametrize(
    ("a", "b", "same_word", "same_stem"),
    [
        ("Book", '"book",', True, True),
        ("ＡＢ１", "ab1", True, True),
        ("caf\u00e9", "cafe\u0301", True, True),
        ("STRASSE", "straße", True, True),
        ("reading", "reader", False, True),
        ("사용합니다", "사용하여", False, True),
        ("12345", "12346", False, False),
        ("word12", "word13", False, False),
        ("が", "か", False, False),
        (".", ",", False, False),
    ],
)
def test_what_the_aligner_looks_through(a, b, same_word, same_stem):
    word, stem, *_ = hash_words(Column.of([a.encode(), b.encode()]), 0)
    assert (word[0] == word[1], stem[0] == stem[1]) == (same_word, same_stem)


@pytest.mark.parametrize("prefix", ["", "common"])
def test_a_shuffled_cipher_is_solved(prefix):
    random = Random(1)
    words = ["".join(random.choices("abcdefghijklm", k=5)) for _ in range(300)]
    cipher = {word: "".join(random.choices("nopqrstuvwxyz", k=5)) for word in words}
    text, truth = "", []
    for _ in range(1000):
        source, order = random.sample(words, 8), random.sample(range(8), 8)
        text += line_of([prefix + word for word in source], [cipher[source[s]] for s in order], [])
        truth.append({(s, t) for t, s in enumerate(order)})
    assert sum(found == true for found, true in zip(align(text), truth, strict=True)) > 980


def test_an_empty_table_still_links_by_spelling():
    aligner, _ = learn_and_align([])
    assert aligner.links(block_of("Zanzibar\tzanzibar\n")).of_line(0) == [(0, 0)]


def test_swapping_the_sides_mirrors_the_links(pairs):
    swapped = "".join(f"{target}\t{source}\n" for source, target in rows_of(pairs))
    assert align(swapped) == [{(t, s) for s, t in links} for links in align(pairs)]


def test_pairs_of_every_shape_get_links_in_range():
    random, sizes = Random(1), [1, 2, 15, 16, 17, 47, 48, 49, 1000]
    text = "".join(
        line_of(*([f"w{random.randrange(200)}" for _ in range(size)] for size in shape), [])
        for shape in product(sizes, sizes)
    )
    found = align(text)
    assert sum(map(len, found)) > 100
    for (source, target, _), links in zip(rows_of(text), found, strict=True):
        assert all(s < len(tokens(source)) and t < len(tokens(target)) for s, t in links)
