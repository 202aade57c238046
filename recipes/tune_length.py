"""The `--length-bias` with which a model writes as much for some sources as the dev set's references would.

A bias that suits the dev set need not suit another set, and systems would then differ in length there.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from mrtools.decode.greedy import Source
from mrtools.decode.policy import Hypothesis
from mrtools.decode.translator import Translator, load_model
from mrtools.measure.quality import Scorer
from mrtools.models.devices import choose_device
from mrtools.text.pair import Pair

_NEAR, _MOST_TRIES = 0.004, 14
# A model is sure of most of its ends. At about 7.5 it loses nearly all of them, and its translations become slow.
_UPWARDS, _DOWNWARDS = (3, 5, 6.3, 7, 7.5, 8.5, 12), (-4, -12)


@dataclass
class Retranslator(Translator):
    """For the same sentences under one bias after another. It searches only for those that the bias may change."""

    tried: dict[float, list[Hypothesis]] = field(default_factory=dict)

    def search(self, sources: list[Source]) -> list[Hypothesis]:
        bias, known = self.length_bias, {}
        if (lower := max((other for other in self.tried if other < bias), default=None)) is not None:
            known = {row: own for row, own in enumerate(self.tried[lower]) if bias < lower + own.end_margin}
            known = {row: replace(own, end_margin=lower + own.end_margin - bias) for row, own in known.items()}
        rows = [row for row in range(len(sources)) if row not in known]
        known.update(zip(rows, super().search([sources[row] for row in rows]), strict=True))
        self.tried[bias] = [known[row] for row in range(len(sources))]
        return self.tried[bias]


def nearest_root(excess: Callable[[float], float]) -> float:
    """Of a rising function that is slow to compute: step outwards until its sign changes, and then interpolate."""
    tried = {0.0: excess(0.0)}
    while len(tried) < _MOST_TRIES and min(map(abs, tried.values())) > _NEAR:
        low = max((bias for bias in tried if tried[bias] < 0), default=None)
        high = min((bias for bias in tried if tried[bias] > 0), default=None)
        if low is None:
            bias = next((step for step in _DOWNWARDS if step not in tried), 0.0)
        elif high is None:
            bias = next((step for step in _UPWARDS if step not in tried), 0.0)
        else:
            share = tried[low] / (tried[low] - tried[high])
            bias = round(low + (high - low) * min(max(share, 0.3), 0.7), 2)  # the function is far from straight
        if bias in tried:
            break
        tried[bias] = excess(bias)
    return min(tried, key=lambda bias: abs(tried[bias]))


def read_pairs(path: Path) -> list[Pair]:
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").split("\n"))
    return [Pair(row[0], row[1]) for row in rows if len(row) > 1]


def length_counter(pairs: list[Pair]) -> Callable[[list[str]], float]:
    """For translations of `pairs`: BLEU's tokens for each character of source. Targets only choose the tokeniser."""
    scorer, characters = Scorer([pair.target for pair in pairs]), sum(len(pair.source) for pair in pairs)
    return lambda texts: float(scorer.statistics(texts, "bleu")[:, 0].sum() / characters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path)
    parser.add_argument("ratio", type=float, help="to multiply that length by")
    parser.add_argument("--on", type=Path, help="the pairs whose sources are translated; by default the dev set")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("-k", type=int, required=True)
    parser.add_argument("--policy", default="wait-k")
    given = parser.parse_args()
    dev, pairs = read_pairs(given.dev), read_pairs(given.on or given.dev)
    usual, length = length_counter(dev)([pair.target for pair in dev]), length_counter(pairs)
    model = load_model(given.model, choose_device(), ("waitk",), "float32")
    translator = Retranslator(model, given.k, policy=given.policy)

    def excess(bias: float) -> float:
        translator.length_bias = bias
        return length([pair.target for pair in translator.translate_pairs(pairs)]) / usual - float(given.ratio)

    print(f"{nearest_root(excess):g}")


if __name__ == "__main__":
    main()
