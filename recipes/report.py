"""A study's tables and plot, from the translations and measures in its folder. The Makefile runs this."""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import exp
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import interp1d

from mrtools.measure.quality import Scorer, interval
from mrtools.measure.system import read_references
from mrtools.show import curves
from mrtools.stream.block import Rules
from mrtools.stream.files import read_batches
from mrtools.stream.reader import read_blocks

SMOKE = "These scores mean nothing. The `smoke` profile only shows that every stage runs; its models are far too small."


@dataclass(eq=False)
class Point:
    """A system at one k. Its measures are means over its seeds."""

    system: str
    k: str
    split: str
    folders: list[Path] = field(default_factory=list)

    def each(self, key: str, measure: str = "") -> list[Any]:
        return [json.loads((folder / f"{self.split}{measure}.json").read_text())[key] for folder in self.folders]

    def mean(self, key: str, measure: str = "") -> float:
        return float(np.array(self.each(key, measure), float).mean())

    @property
    def is_compared(self) -> bool:
        return self.system != "offline" and self.k != "inf"


def read_targets(path: Path) -> list[str]:
    with path.open("rb") as file:
        return read_references(read_blocks(read_batches(file, str(path)), Rules(bare="text")))


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"\n### {title}\n"
    for cells in header, ["---"] * len(header), *rows:
        yield "| " + " | ".join(cells).replace("+nan", "nan").replace("nan", "undefined") + " |"


def by_k(title: str, points: list[Point], cell: Callable[[Point], str]) -> Iterator[str]:
    ks, cells = sorted({point.k for point in points}, key=float), {(p.system, p.k): cell(p) for p in points}
    seeds = {point.system: len(point.folders) for point in points}
    rows = ([f"`{name}`", str(count), *(cells.get((name, k), "") for k in ks)] for name, count in seeds.items())
    return table(title, ["system", "seeds", *(f"k={k}" for k in ks)], rows)


def with_gains(points: list[Point], references: Path, metric: str) -> dict[Point, tuple[float, str]]:
    """Each point's score, alone and as a cell with its gain over `offline`. All get the same resamples."""
    scorer = Scorer(read_targets(references))

    def scores(folder: Path, split: str) -> NDArray[np.float64]:
        statistics = scorer.statistics(read_targets(folder / f"{split}.tsv"), metric)
        return np.array([scorer.score(statistics, metric), *scorer.resample(statistics, metric)])

    means = {point: np.mean([scores(folder, point.split) for folder in point.folders], axis=0) for point in points}
    offline, cells = {point.k: means[point] for point in points if point.system == "offline"}, {}
    for point, own in means.items():
        cell = f"{own[0]:.1f}"
        if point.is_compared:
            gains = own - offline[point.k]
            cell += ", {:+.1f} ({:+.1f} to {:+.1f})".format(gains[0], *interval(gains[1:]))
        cells[point] = own[0], cell
    return cells


def quality_tables(points: list[Point], study: Path, online: bool) -> Iterator[str]:
    references = study / points[0].split / "pairs.tsv"
    bleu, chrf = (with_gains(points, references, metric) for metric in ("bleu", "chrf"))
    gain = "and its gain over `offline` with a 95% interval by paired bootstrap"
    yield from by_k(f"BLEU, {gain}", points, lambda point: bleu[point][1])
    yield from by_k(f"chrF, {gain}", points, lambda point: chrf[point][1])
    if repeated := [point for point in points if len(point.folders) > 1]:
        yield from by_k("BLEU of each seed", repeated, lambda p: ", ".join(f"{b:.1f}" for b in p.each("bleu")))
    yield from by_k("Length over the references', and BLEU without its brevity penalty", points, _length)
    if online:
        other = with_gains(points, study / "online/pairs.tsv", "bleu")
        title = f"BLEU on the online references, {gain}; and that BLEU less the one on the offline references"
        yield from by_k(title, points, lambda point: f"{other[point][1]}; {other[point][0] - bleu[point][0]:+.1f}")


def _length(point: Point) -> str:
    runs = zip(point.each("bleu"), point.each("length_ratio"), strict=True)
    unpenalised = fmean(bleu and bleu * exp(max(1 / ratio - 1, 0)) for bleu, ratio in runs)
    return f"{point.mean('length_ratio'):.2f}, {unpenalised:.1f}"


def latency_table(points: list[Point]) -> Iterator[str]:
    curve = {point.mean("laal"): point.mean("bleu") for point in points if point.system == "offline"}

    def cell(point: Point) -> str:
        laal = point.mean("laal")
        if len(curve) < 2 or not point.is_compared:
            return f"{laal:.2f}"
        offline = interp1d(list(curve), list(curve.values()), fill_value="extrapolate")(laal)
        return f"{laal:.2f}, {point.mean('bleu') - offline:+.1f}"

    return by_k("LAAL, and the BLEU gain over the line through `offline`'s points at that LAAL", points, cell)


def corpus_table(points: list[Point], study: Path) -> Iterator[str]:
    ks, rows = [point.k for point in points if point.system == "offline"], []
    users: dict[tuple[str, str], list[str]] = {}
    for point in (point for point in points if point.k != "inf"):
        corpus = re.sub(r"(?s)/(mix|model)-.*", "", (point.folders[0] / "choice").read_text())
        users.setdefault((point.system, corpus), []).append(point.k)
    for (system, corpus), own in users.items():
        plain, paced, repetition = (
            {key: np.nan if value is None else value for key, value in json.loads(line).items()}
            for line in (study / corpus / "measures.jsonl").read_text().splitlines()
        )
        chosen = re.search(r"/refined-both[^/]*/scored/kept-?(\w*)$", corpus)
        name = f"`{system}`" + (f", {chosen[1] or 'both'}" if chosen else "") + f" (k={','.join(own)})" * (own != ks)
        guessed = (f"{plain[f'k_ar_{k}']:.1%} ({paced[f'k_ar_{k}']:.1%})" for k in ks)
        repeats = (f"{repetition[f'seq_rep_{n}']:.3f}" for n in (1, 2))
        rows.append([name, f"{repetition['sentences']:,}", f"{plain['tau']:.3f}", *guessed, *repeats])
    header = ["system", "pairs", "tau", *(f"{k}-AR" for k in ks), "seq-rep-1", "seq-rep-2"]
    return table(
        "The corpus, and the pairs that each system adds; in brackets, k-AR at the text's own rate", header, rows
    )


def plot(points: list[Point]) -> bytes:
    series: dict[str, list[curves.Point]] = {}
    for point in points:
        laal = None if point.k == "inf" else point.mean("laal")
        series.setdefault(point.system, []).append({"laal": laal, "bleu": point.mean("bleu")})
    return curves.draw(series, ["laal"], ["bleu"], baseline="offline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("split")
    parser.add_argument("folders", type=Path, nargs="+", help="named SYSTEM/K, with offline's first")
    parser.add_argument("--order", action="store_true", help="the word order has been measured")
    parser.add_argument("--online", action="store_true", help="there are online references")
    parser.add_argument("--smoke", action="store_true", help="the models are those of the smoke profile")
    given, named = parser.parse_args(), dict[tuple[str, str], Point]()
    for folder in given.folders:
        name = folder.parent.name.partition("+seed-")[0], folder.name
        named.setdefault(name, Point(*name, given.split)).folders.append(folder)
    points = list(named.values())
    lines = [f"## On the {given.split} set, of {points[0].each('pairs')[0]:,} sentences"]
    notes = [SMOKE] * given.smoke
    for path in (given.study / name / "warnings" for name in dict.fromkeys(["dev", given.split])):
        notes += path.read_text().splitlines() if path.exists() else []
    lines += (f"\n**{note}**" for note in notes)
    lines += *quality_tables(points, given.study, given.online), *latency_table(points)
    if given.order:
        lines += by_k("Tau of the output against the source", points, lambda p: f"{p.mean('tau', '.tau'):.3f}")
        lines += corpus_table(points, given.study)
    lines += "", f"Signature: `{points[0].each('signature')[0]}`", ""
    (given.study / given.split / "results.md").write_text("\n".join(lines))
    (given.study / given.split / "quality-latency.svg").write_bytes(plot(points))


if __name__ == "__main__":
    main()
