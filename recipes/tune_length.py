"""The `--length-bias` with which a model writes as much for some sources as the dev set's references would.

A bias that suits the dev set need not suit another set, and systems would then differ in length there.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mrtools.decode.translator import Translator, load_model
from mrtools.measure.quality import Scorer
from mrtools.models.devices import choose_device
from mrtools.text.pair import Pair

_NEAR, _MOST_TRIES = 0.004, 9
_FIRST_STEP, _MOST_BIAS = 7.5, 12  # a model is sure of most of its ends, so a small bias changes little


def nearest_root(excess: Callable[[float], float]) -> float:
    """Of a rising function that is slow to compute: step outwards until its sign changes, and then interpolate."""
    tried = {0.0: excess(0.0)}
    while len(tried) < _MOST_TRIES and min(map(abs, tried.values())) > _NEAR:
        low = max((bias for bias in tried if tried[bias] < 0), default=None)
        high = min((bias for bias in tried if tried[bias] > 0), default=None)
        if low is None:
            bias = max(min(2 * min(tried), -_FIRST_STEP), -_MOST_BIAS)
        elif high is None:
            bias = min(max(2 * max(tried), _FIRST_STEP), _MOST_BIAS)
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
    translator = Translator(model, given.k, policy=given.policy)
    tried: dict[float, dict[int, Pair]] = {}

    def excess(bias: float) -> float:
        low = max((other for other in tried if other < bias), default=None)
        high = min((other for other in tried if other > bias), default=None)
        known = {}  # a translation that two biases give is also that of any bias between them
        if low is not None and high is not None:
            known = {row: pair for row, pair in tried[low].items() if pair == tried[high][row]}
        rows = [row for row in range(len(pairs)) if row not in known]
        found = replace(translator, length_bias=bias).translate_pairs(pairs[row] for row in rows)
        tried[bias] = known | dict(zip(rows, found, strict=True))
        return length([tried[bias][row].target for row in range(len(pairs))]) / usual - float(given.ratio)

    print(f"{nearest_root(excess):g}")


if __name__ == "__main__":
    main()
