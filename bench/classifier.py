"""Fit the aligner's link classifier on the gold pairs that are for choosing settings, and print its weights.

    python bench/classifier.py DATA > weights && mv weights mrtools/align/classifier.txt

The settings below were chosen on the same pairs, by cross-validation and by leaving out whole languages.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from alignment import GOLD, gold_corpus
from xopen import xopen

from mrtools.align.agreement import CANDIDATES, LINKS, infer
from mrtools.align.classifier import FEATURES, NO_CLASSIFIER, Classifier
from mrtools.align.corpus import AlignmentCorpus, hash_block
from mrtools.align.jumps import lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.align.training import train
from mrtools.runtime.simd import LANES
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import offsets_of
from mrtools.stream.lines import Lines

# The language, how many lines of its corpus the aligner learns from, and the weight of its gold links.
CASES = [("ja", None, 2), ("ja", 8000, 1), ("ja", 582, 0.5), ("zh", None, 2), ("zh", 450, 1)]
CASES += [(code, None, 1) for code in ("es", "et", "hu", "nl", "ru")]
ANCHOR = 0.2  # the share of a label that is the threshold's decision, which holds better in an unseen language
LEAST_LOG_ODDS = -0.4  # of a link. For the best AER, a cell need not be quite as likely as not.
PENALTY, STEPS, BATCH, LEARNING_RATE = 1e-4, 6000, 512, 0.02


def read(paths: list[Path], columns: int, count: int | None) -> Block:
    lines = [line for path in paths for line in xopen(path, "rb").read().split(b"\n")[:-1]][:count]
    text = b"".join(b"\t".join(line.split(b"\t")[:columns]) + b"\n" for line in lines)
    return Block.parse("gold", np.arange(len(lines)), Lines.cut(text), Rules())


def examples(data: Path, code: str, lines: int | None, weight: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, labels and weights."""
    corpus = AlignmentCorpus.collect([hash_block(read(gold_corpus(data, code), 2, lines))])
    gold, (table, jumps) = read([data / f"gold/en{code}.tsv"], 3, GOLD[code][1]), train(corpus, 1)
    lexicon = Lexicon.of(corpus.vocabulary, table)
    model = lexicon, lay_out(jumps), *corpus.pairs(0, len(gold))
    cells, features, _ = infer(*model, CANDIDATES, Classifier.of(corpus.vocabulary, lexicon, NO_CLASSIFIER.weights))
    widths, firsts = gold.target.counts, offsets_of(gold.source.counts * gold.target.counts)
    sure, possible = (
        np.isin(cells, firsts[links.lines] + links.source * widths[links.lines] + links.target)
        for links in (gold.links, gold.possible)
    )
    labels = (1 - ANCHOR) * np.maximum(sure, possible / 2) + ANCHOR * np.isin(cells, infer(*model, LINKS).places)
    return features.reshape(-1, 2, FEATURES), labels, np.full(len(cells), weight / len(gold.links.source))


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
    columns = zip(*(examples(Path(sys.argv[1]), *case) for case in CASES), strict=True)
    fitted = fit(*(torch.tensor(np.concatenate(column), dtype=torch.float32) for column in columns))
    np.savetxt(sys.stdout, fitted, "%6.3f", header="Written by bench/classifier.py. classifier.py has the layout.")
