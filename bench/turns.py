"""mr-export: words that its turns write too early, turns that end inside a phrase, and its speed (docs/export.md)."""

import json
import re
import resource
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import accumulate
from math import ceil
from pathlib import Path
from shlex import quote
from statistics import mean

import numpy as np
from alignment import BENCH, GOLD, find_peers, prepare
from diagnostics import ENCODER
from harness import HERE, output, row, run, table
from phrases import TRAINING

SIZES = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24]
SIMALIGN = "google-bert/bert-base-multilingual-cased"
CORPORA = {
    "ende-multi30k, raw": "ende-multi30k/train.tsv.gz",
    "enko-pydocs, raw": "enko-pydocs/train.tsv.gz",
    "enzh-coursera, tokenised": "enzh-coursera/train.tsv.gz",
    "bench100k (ja), tokenised": BENCH,
}
Delays = list[int]  # for each target token, the source tokens that were read before it


def turns(data: Path) -> None:
    early_words(data)
    torn_phrases(data)
    export_speed(data)


def words(text: str) -> list[str]:
    return list(filter(None, text.split(" ")))


def sure_links(text: str) -> list[tuple[int, int]]:
    return [(int(s), int(t)) for s, t in re.findall(r"(\d+)-(\d+)", text)]


def exported(aligned: str) -> Iterator[list[Delays]]:
    """For each size, the delays of each pair."""
    records = output(f"mr-export --format jsonl --turn-words {','.join(map(str, SIZES))} {aligned}").split("\n")[:-1]
    delays = []
    for record in map(json.loads, records):
        read = accumulate(len(words(turn)) for turn in record["source_turns"])
        delays.append([n for n, turn in zip(read, record["target_turns"], strict=True) for _ in words(turn)])
    return (delays[first :: len(SIZES)] for first in range(len(SIZES)))


def running_maximum(aligned: str) -> Iterator[list[Delays]]:
    """The usual script: a word waits for the last source word that it or an earlier word is linked to."""
    rows = [line.split("\t") for line in Path(aligned).read_text().split("\n")[:-1]]
    for size in SIZES:
        delays: list[Delays] = []
        for source, target, links in rows:
            needs, read, length = [1] * len(words(target)), 0, len(words(source))
            for s, t in sure_links(links):
                needs[t] = max(needs[t], s + 1)
            delays.append([read := min(max(need, read + size), length) if need > read else read for need in needs])
        yield delays


def lag_and_early(delays: list[Delays], gold: list[list[str]]) -> tuple[float, float]:
    """Average lagging, and the percentage of the words with sure gold links that come before one of their sources."""
    lags, early, linked = [], 0, 0
    for own, (source, _, links) in zip(delays, gold, strict=True):
        length = len(words(source))
        counted = own[: own.index(length) + 1] if length in own else own
        lags.append(mean(delay - t * length / len(own) for t, delay in enumerate(counted)))
        early += len({t for s, t in sure_links(links) if s >= own[t]})
        linked += len({t for _, t in sure_links(links)})
    return mean(lags), 100 * early / linked


def aligners(gold: str) -> dict[str, str]:
    """Commands that write the links of the gold pairs, first, to the file `links`."""
    commands = {"mr-align": "mr-align --segment none in.tsv | cut -f3 >links"}
    commands |= {name: command for name, command in find_peers().items() if name == "fast_align"}
    commands["mr-align --encoder"] = f"cut -f1,2 {gold} | mr-align --segment none {ENCODER} | cut -f3 >links"
    if find_spec("simalign"):
        commands["SimAlign, Argmax"] = f"python {quote(str(HERE / 'simalign_align.py'))} {SIMALIGN} <{gold} >both"
        commands["SimAlign, Argmax"] += "; cut -f1 both >links"
        commands["SimAlign, Itermax"] = "cut -f2 both >links"
    return commands


def early_words(data: Path) -> None:
    results: dict[tuple[str, str], list[str]] = {}
    columns: list[str] = []
    for code in "ja", "zh", "hu":
        curves = {}
        path = data / f"gold/en{code}.tsv"
        gold = [line.split("\t") for line in path.read_text().split("\n")[:-1]]
        prepare(*([data / BENCH] if code == "ja" else [path, data / str(GOLD[code][0])]))
        for name, command in aligners(quote(str(path))).items():
            aligned = f"{code}.{re.sub('[^a-zA-Z]+', '-', name)}.tsv"
            if not Path(aligned).exists():  # a folder that was kept has it
                run(f"{command}; paste <(cut -f1,2 {quote(str(path))}) <(head -n {len(gold)} links) >{aligned}")
            for method, rule in ("`mr-export`", exported), ("running maximum", running_maximum):
                curves[name, method] = np.array(sorted(lag_and_early(delays, gold) for delays in rule(aligned))).T
        lowest = ceil(max(lags[0] for lags, _ in curves.values()))  # that all kinds of turn reach
        for lag in lowest, lowest + 2:
            columns.append(f"{code}, AL {lag}")
            for names, curve in curves.items():
                results.setdefault(names, []).append(f"{np.interp(lag, *curve, right=np.nan):.2f}")
    table("Words written too early, in %", "links", "turns", *columns)
    for names, cells in results.items():
        row([*names, *cells])


def torn_phrases(data: Path) -> None:
    table("Turns that end inside a known phrase of the target, in %", "options", *TRAINING)
    for language, training in TRAINING.items():
        run(f"(cd {quote(str(data))}; {training}; cat phrases/en{language}.tsv) | mr-align | tail -n 500 >{language}")
    for options in "", "--split-phrases":
        cells = []
        for language in TRAINING:
            torn = []
            for record in map(json.loads, output(f"mr-export --format jsonl {options} {language}").split("\n")[:-1]):
                known, ours = (
                    list(accumulate(len("".join(part.split())) for part in parts))
                    for parts in (record["stream_columns"][3].split("¦"), record["target_turns"])
                )
                torn += (end not in known for end in ours[:-1])
            cells.append(f"{100 * mean(torn):.1f}")
        row([f"`{options}`" if options else "default", *cells])


def export_speed(data: Path) -> None:
    header = "corpus", "pairs", "pairs a CPU second", "with `--split-phrases`", "MB", "MB on a quarter of the pairs"
    table("`mr-export --format chat --threads 1`, start-up included", *header)
    for name, corpus in CORPORA.items():
        run(f"mr-align {quote(str(data / corpus))} | mr-chunk --mode phrase | mr-reorder >once.tsv")
        run("for _ in {1..4}; do cat once.tsv; done | sed -n 1,100000p >large.tsv; head -n 25000 large.tsv >small.tsv")
        pairs, export = int(output("wc -l <large.tsv")), "mr-export --format chat --threads 1"
        run(f"head -n 3000 once.tsv | {export}")  # compiles
        rates, peaks = [], []
        for arguments in "large.tsv", "--split-phrases large.tsv", "small.tsv":
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            peaks.append(f"{run(f'{export} {arguments} >/dev/null').megabytes:.0f}")
            rates.append(f"{round(pairs / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before), -2):,.0f}")
        row([name, f"{pairs:,}", *rates[:2], peaks[0], peaks[2]])
