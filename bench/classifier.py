"""Fit the aligner's link classifier on model-labelled pairs, and print its weights.

    python bench/classifier.py FOLDER > weights && mv weights mrtools/align/classifier.txt

FOLDER holds tokenised pairs, with English first. For each language, such as ja, it has these files:

    ja.tsv        a few hundred pairs with an encoder's links
    ja.NAME.tsv   more pairs, without links. An aligner learns from ja.tsv and each such file in turn.

The links come from these commands, where `pairs` is the first pairs of `corpus`:

    mr-align --save aligner corpus > /dev/null
    mr-align --encoder sentence-transformers/LaBSE --model aligner --precision bfloat16 pairs | cut -f1-3 > ja.tsv

The weights are shipped, so the text needs a permissive licence. docs/aligner.md names it. Never fit on gold links.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from mrtools.align.agreement import CANDIDATES, LINKS, infer
from mrtools.align.classifier import FEATURES, NO_CLASSIFIER, Classifier
from mrtools.align.corpus import AlignmentCorpus, hash_block
from mrtools.align.jumps import lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.align.training import train
from mrtools.runtime.simd import LANES
from mrtools.stream.block import Block, Rules
from mrtools.stream.lines import Lines

ANCHOR = 0.2  # the share of a label that is the threshold's decision, which holds better in an unseen language
LEAST_LOG_ODDS = -0.4  # of a link. For the best AER, a cell need not be quite as likely as not.
LARGE = 10_000  # a corpus of more pairs counts twice, since few languages have one
PENALTY, STEPS, BATCH, LEARNING_RATE = 1e-4, 6000, 512, 0.02

ARTICLES, WITHOUT_ARTICLES = {"a", "an", "the"}, {"ja", "ko", "ru", "zh"}
AUXILIARIES = {"to", "be", "is", "are", "was", "were", "been", "being", "will", "would"}
AUXILIARIES |= {"have", "has", "had", "do", "does", "did"}
PREPOSITIONS = {"of", "in", "on", "at", "for", "with", "by", "from"}
CASE_MARKERS = {"は", "が", "を"}
PARTICLES = CASE_MARKERS | {"に", "の", "と", "で", "も", "へ", "や", "か", "から", "まで", "より", "的"}

Cells = set[tuple[int, int]]


def continues(code: str, before: str, word: str) -> bool:
    """Whether a word may be an ending, or a part that the segmenter cut off."""
    if code == "ja":
        return (before + word).isalpha() and not {before, word} & PARTICLES
    return code == "zh" and (before + word).isalpha() and len(before + word) == 2 and word not in PARTICLES


def corrected(code: str, source: list[str], target: list[str], links: Cells) -> Cells:
    """The encoder pairs off function words that have no counterpart. People omit them, or link them with their head."""
    links = {
        (i, j)
        for i, j in links
        if any(map(str.isalnum, source[i])) == any(map(str.isalnum, target[j]))
        and not (source[i] in ARTICLES and code in WITHOUT_ARTICLES)
        and target[j] not in CASE_MARKERS
    }
    for word in range(1, len(target)):
        taken = any(j == word and not (code == "ja" and source[i] in AUXILIARIES) for i, j in links)
        if not taken and continues(code, target[word - 1], target[word]):
            links |= {(i, word) for i, j in links if j == word - 1}
    for word in reversed(range(len(source))):
        if code != "ja" and source[word] in AUXILIARIES | PREPOSITIONS and all(i != word for i, _ in links):
            links |= {(word, j) for i, j in links if i == word + 1}
    return links


def parse(rows: list[list[str]]) -> Block:
    text = "".join("\t".join(row) + "\n" for row in rows)
    return Block.parse("pairs", np.arange(len(rows)), Lines.cut(text.encode()), Rules())


def read(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").split("\n")[:-1]]


def examples(more: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, labels and weights."""
    code = more.name.partition(".")[0]
    rows = read(more.with_name(f"{code}.tsv"))
    corpus = AlignmentCorpus.collect([hash_block(parse([row[:2] for row in rows + read(more)]))])
    table, jumps = train(corpus, 1)
    lexicon = Lexicon.of(corpus.vocabulary, table)
    model = lexicon, lay_out(jumps), *corpus.pairs(0, len(rows))
    cells, features, _ = infer(*model, CANDIDATES, Classifier.of(corpus.vocabulary, lexicon, NO_CLASSIFIER.weights))
    links, first, wanted = parse(rows).links, 0, []
    for line, row in enumerate(rows):
        source, target = (side.lower().split(" ") for side in row[:2])
        wanted += [first + i * len(target) + j for i, j in corrected(code, source, target, set(links.of_line(line)))]
        first += len(source) * len(target)
    linked = np.isin(cells, wanted)
    labels = (1 - ANCHOR) * linked + ANCHOR * np.isin(cells, infer(*model, LINKS).places)
    return features.reshape(-1, 2, FEATURES), labels, np.full(len(cells), (1 + (len(corpus) > LARGE)) / linked.sum())


def fit(features: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(2 * FEATURES, LANES), torch.nn.Linear(LANES, 1)
    optimiser = torch.optim.Adam([*hidden.parameters(), *output.parameters()], LEARNING_RATE, (0.9, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(step / 100, 1 - step / STEPS))
    for rows in torch.multinomial(weights, STEPS * BATCH, replacement=True).view(STEPS, BATCH):
        units = sum(hidden(sides.flatten(1)).relu() for sides in (features[rows], features[rows].flip(1)))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(output(units)[:, 0], labels[rows])
        optimiser.zero_grad()
        (loss + PENALTY * (hidden.weight.square().sum() + output.weight.square().sum())).backward()
        optimiser.step()
        schedule.step()
    bias = torch.nn.functional.pad(output.bias - LEAST_LOG_ODDS, (0, LANES - 1))
    return torch.vstack([hidden.weight.T, hidden.bias, output.weight, bias]).detach()


if __name__ == "__main__":
    columns = zip(*map(examples, sorted(Path(sys.argv[1]).glob("*.*.tsv"))), strict=True)
    fitted = fit(*(torch.tensor(np.concatenate(column), dtype=torch.float32) for column in columns))
    np.savetxt(sys.stdout, fitted, "%6.3f", header="Written by bench/classifier.py. classifier.py has the layout.")
