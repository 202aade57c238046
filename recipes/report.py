"""A study's tables and plot, from the measures in its folder. The Makefile runs this."""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scipy.interpolate import interp1d

from mrtools.show import plots


@dataclass(frozen=True)
class Point:
    """A system at one k."""

    system: str
    k: str
    corpus: Path  # the added pairs of the model that the dev set chose, before mixing
    score: dict[str, Any]
    order: dict[str, Any]  # empty unless it was measured
    online: dict[str, Any]  # empty unless it was measured


def read_point(study: Path, folder: Path, split: str, measures: list[str]) -> Point:
    def read(name: str) -> Any:
        return json.loads((folder / name).read_text()) if name in measures else {}

    corpus = study / (folder / "choice").read_text().strip().partition("/mix-")[0].partition("/model-")[0]
    found = map(read, (f"{split}.json", f"{split}.tau.json", "online.json"))
    return Point(folder.parent.name, folder.name, corpus, *found)


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"\n### {title}\n"
    for cells in header, ["---"] * len(header), *rows:
        yield "| " + " | ".join(cells) + " |"


def by_k(title: str, points: list[Point], cell: Callable[[Point], str]) -> Iterator[str]:
    ks, cells = list(dict.fromkeys(point.k for point in points)), {(p.system, p.k): cell(p) for p in points}
    systems = dict.fromkeys(point.system for point in points)
    rows = ([f"`{system}`", *(cells.get((system, k), "") for k in ks)] for system in systems)
    return table(title, ["system", *(f"k={k}" for k in ks)], rows)


def with_gain(point: Point, metric: str, online: bool = False) -> str:
    score = point.online if online else point.score
    if point.system == "offline" or point.k == "inf":
        return f"{score[metric]:.1f}"
    gain, low, high = (score[f"{metric}_gain{end}"] for end in ("", "_low", "_high"))
    return f"{score[metric]:.1f}, {gain:+.1f} ({low:+.1f} to {high:+.1f})"


def shown(value: float | None, form: str) -> str:
    return "undefined" if value is None else format(value, form)


def system_tables(points: list[Point]) -> Iterator[str]:
    for metric, name in ("bleu", "BLEU"), ("chrf", "chrF"):
        title = f"{name}, and its gain over `offline` with a 95% interval by paired bootstrap"
        yield from by_k(title, points, partial(with_gain, metric=metric))

    title = "Length over the references', in BLEU's tokens; below 1, BLEU has a penalty"
    yield from by_k(title, points, lambda point: shown(point.score["length_ratio"], ".3f"))
    curve = {p.score["laal"]: p.score["bleu"] for p in points if p.system == "offline" and p.score["laal"] is not None}

    def latency(point: Point) -> str:
        laal = point.score["laal"]
        if len(curve) < 2 or laal is None or point.system == "offline" or point.k == "inf":
            return shown(laal, ".2f")
        offline = interp1d(list(curve), list(curve.values()), fill_value="extrapolate")(laal)
        return f"{laal:.2f}, {point.score['bleu'] - offline:+.1f}"

    yield from by_k("LAAL, and the BLEU gain over the line through `offline`'s points at that LAAL", points, latency)
    if points[0].order:
        yield from by_k("Tau of the output against the source", points, lambda p: shown(p.order["tau"], ".3f"))
    if points[0].online:

        def online(point: Point) -> str:
            return f"{with_gain(point, 'bleu', online=True)}; {point.online['bleu'] - point.score['bleu']:+.1f}"

        yield from by_k("BLEU on the online references, and its gain; less that on the offline ones", points, online)


def corpus_table(points: list[Point]) -> Iterator[str]:
    ks = [point.k for point in points if point.system == "offline"]
    users: dict[tuple[str, Path], list[str]] = {}
    for point in points:
        if point.k != "inf":
            users.setdefault((point.system, point.corpus), []).append(point.k)
    rows = []
    for (system, corpus), own in users.items():
        plain, paced, repetition = map(json.loads, (corpus / "measures.jsonl").read_text().splitlines())
        chosen = re.search(r"/refined-both[^/]*/scored/kept-?(\w*)$", str(corpus))
        prefix = f", {chosen[1] or 'both'}" if chosen else ""
        guessed = (f"{shown(plain[f'k_ar_{k}'], '.1%')} ({shown(paced[f'k_ar_{k}'], '.1%')})" for k in ks)
        repeats = (shown(repetition[f"seq_rep_{n}"], ".3f") for n in (1, 2))
        name = f"`{system}`{prefix}" + (f" (k={','.join(own)})" if own != ks else "")
        rows.append([name, f"{repetition['sentences']:,}", shown(plain["tau"], ".3f"), *guessed, *repeats])
    header = ["system", "pairs", "tau", *(f"{k}-AR" for k in ks), "seq-rep-1", "seq-rep-2"]
    return table(
        "The corpus, and the pairs that each system adds; in brackets, k-AR at the corpus's rate", header, rows
    )


def plot(points: list[Point]) -> str:
    curves: dict[str, list[tuple[float, float]]] = {}
    for point in points:
        if point.k != "inf":
            curves.setdefault(point.system, []).append((point.score["laal"], point.score["bleu"]))
    levels = {point.system: point.score["bleu"] for point in points if point.k == "inf"}
    return plots.named_lines("LAAL, in source words", "BLEU", curves, levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("split")
    parser.add_argument("points", type=Path, nargs="+", help="folders named SYSTEM/K, with offline's first")
    parser.add_argument("--measures", nargs="+", help="the files to read in each")
    given = parser.parse_args()
    points = [read_point(given.study, folder, given.split, given.measures) for folder in given.points]
    lines = [f"## On the {given.split} set, of {points[0].score['pairs']:,} sentences", *system_tables(points)]
    lines += corpus_table(points) if points[0].order else []
    (given.study / given.split / "results.md").write_text(
        "\n".join([*lines, "", f"`{points[0].score['signature']}`", ""])
    )
    (given.study / given.split / "quality-latency.svg").write_text(plot(points))


if __name__ == "__main__":
    main()
