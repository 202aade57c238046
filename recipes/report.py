"""A study's tables and plot, from the translations and measures in its folder. The Makefile runs this."""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from estimates import (
    LATENCIES,
    Measure,
    Scores,
    at_latency,
    by_judge,
    by_latency,
    by_quality,
    gain,
    read_system,
    seed_margin,
)

from mrtools.errors import DataError
from mrtools.measure.adequacy import judge_system, load_judges
from mrtools.measure.quality import Scorer
from mrtools.measure.system import System, read_references
from mrtools.show import curves
from mrtools.stream.block import Rules
from mrtools.stream.files import read_batches
from mrtools.stream.reader import read_blocks

INTERVALS = (
    "A cell gives a score, and then its gain over `offline` with a 95% interval. The interval covers the choice of "
    "sentences, by paired bootstrap, and the variance between seeds, as far as systems have several."
)
JUDGED = {"hallucination": "Words without a link to the source, in %", "similarity": "Similarity to the source, in %"}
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

    @cached_property
    def outputs(self) -> list[System]:
        return [read_system(folder / f"{self.split}.tsv") for folder in self.folders]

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


def measured(points: list[Point], measure: Measure) -> dict[Point, Scores]:
    return {point: np.array(list(map(measure, point.outputs))) for point in points}


def gain_table(title: str, scores: dict[Point, Scores], decimals: int = 1, by_laal: bool = False) -> Iterator[str]:
    """Each point is compared with `offline` at the same k, or else on its curve at the same LAAL."""
    offline = {point: own for point, own in scores.items() if point.system == "offline"}
    seeds = seed_margin(scores.values())

    def cell(point: Point) -> str:
        text = f"{scores[point][:, 0].mean():.{decimals}f}"
        if not point.is_compared:
            return text
        if by_laal:
            theirs = at_latency({other.mean("laal"): own for other, own in offline.items()}, point.mean("laal"))
        else:
            theirs = next(own for other, own in offline.items() if other.k == point.k)
        found, margin = gain(scores[point], theirs, seeds)
        return f"{text}, {found:+.{decimals}f} ± {margin:.{decimals}f}"

    return by_k(title, list(scores), cell)


def quality_tables(points: list[Point], study: Path, online: bool) -> Iterator[str]:
    scorer = Scorer(points[0].outputs[0].references)
    has_curve = len({point.mean("laal") for point in points if point.system == "offline"}) > 1
    for name in "BLEU", "chrF":
        scores = measured(points, by_quality(scorer, name.lower()))
        yield from gain_table(name, scores)
        yield from gain_table(f"{name}, against `offline` at the same LAAL", scores, by_laal=True) if has_curve else ()
        yield from online_tables(name, scores, study) if online else ()
    if repeated := [point for point in points if len(point.folders) > 1]:
        yield from by_k("BLEU of each seed", repeated, lambda p: ", ".join(f"{b:.1f}" for b in p.each("bleu")))
    yield from by_k("Length over the references'", points, lambda point: f"{point.mean('length_ratio'):.3f}")


def online_tables(name: str, offline: dict[Point, Scores], study: Path) -> Iterator[str]:
    """The second is the paper's Figure 6."""
    online = measured(list(offline), by_quality(Scorer(read_targets(study / "online/pairs.tsv")), name.lower()))
    yield from gain_table(f"{name} on the online references", online)
    gaps = {point: online[point] - offline[point] for point in offline}
    yield from gain_table(f"{name} on the online references, less that on the offline ones", gaps)


def adequacy_tables(points: list[Point], aligner: Path | None, encoder: str | None) -> Iterator[str]:
    for key, judge in load_judges(aligner, encoder, None, None).items():
        try:
            judge_system(judge, points[0].outputs[0])
        except DataError as unsuitable:  # which must not cost a study its other tables
            yield f"\n### {JUDGED[key]}\n\nNot measured: {unsuitable}"
        else:
            yield from gain_table(JUDGED[key], measured(points, by_judge(judge)))


def latency_tables(points: list[Point]) -> Iterator[str]:
    simultaneous = [point for point in points if point.k != "inf"]
    for name in LATENCIES:
        yield from gain_table(f"{name.upper()}, in source words", measured(simultaneous, by_latency(name)), decimals=2)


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
        chosen = re.search(r"/refined-both[^/]*/scored/kept-?(\w*)(/unmoved)?$", corpus)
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
        series.setdefault(point.system, []).append(
            {"laal": laal, "bleu": point.mean("bleu"), "chrf": point.mean("chrf")}
        )
    return curves.draw(series, ["laal"], ["bleu", "chrf"], baseline="offline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("split")
    parser.add_argument("folders", type=Path, nargs="+", help="named SYSTEM/K, with offline's first")
    parser.add_argument("--aligner", type=Path, help="for the hallucination rate")
    parser.add_argument("--encoder", help="for the similarity in meaning")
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
    lines += "", INTERVALS, *quality_tables(points, given.study, given.online)
    lines += *adequacy_tables(points, given.aligner, given.encoder), *latency_tables(points)
    if given.order:
        lines += by_k("Tau of the output against the source", points, lambda p: f"{p.mean('tau', '.tau'):.3f}")
        lines += corpus_table(points, given.study)
    lines += "", f"Signature: `{points[0].each('signature')[0]}`", ""
    (given.study / given.split / "results.md").write_text("\n".join(lines))
    (given.study / given.split / "quality-latency.svg").write_bytes(plot(points))


if __name__ == "__main__":
    main()
