"""The aligner, the chunker and the reorderer, beside the aligners found on PATH."""

import gzip
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from shlex import quote
from statistics import mean

from harness import HERE, median, row, run, table

PIPELINE = "mr-align <in.tsv | mr-chunk | mr-reorder >out.tsv"
SYMMETRISE = "atools -i forward -j reverse -c grow-diag-final-and >links"
# For each gold set: the text that follows its pairs, and how many of its first pairs the settings were chosen on.
GOLD = {
    "ja": (None, 291),
    "zh": ("enzh-coursera/train.tsv.gz", 225),
    **{code: (f"gold/en{code}.more.tsv", 90 if code == "ru" else 105) for code in ("es", "et", "hu", "nl", "ru")},
    "fr": (None, 0),
}
BENCH = "enja-kyoto/bench100k.tsv.gz"
ORACLE = HERE.parent / "tests/chunk/oracle.py"


def find_peers() -> dict[str, str]:
    """Commands that turn the prepared input into the file `links`."""
    peers = {}
    if shutil.which("atools") and shutil.which("fast_align"):
        # Side by side with half the cores each is its fastest.
        one = f"OMP_NUM_THREADS={max((os.cpu_count() or 1) // 2, 1)} fast_align -i in.fa -d -o -v"
        peers["fast_align"] = f"{one} >forward & {one} -r >reverse; wait $!; {SYMMETRISE}"
    if shutil.which("atools") and shutil.which("eflomal-align"):
        peers["eflomal"] = f"eflomal-align --overwrite -i in.fa -f forward -r reverse; {SYMMETRISE}"
    for python in filter(None, (shutil.which("python", path=folder) for folder in os.get_exec_path())):
        if not subprocess.run([python, "-c", "import numpy, thot"], capture_output=True).returncode:
            peers["sil-thot"] = f"{quote(python)} {quote(str(HERE / 'thot_align.py'))} <in.fa >links"
    return peers


def prepare(*paths: Path) -> int:
    """Write the pairs as `in.tsv`, and in lower case, which suits the peers, as `in.fa`. Returns their number."""
    count = 0
    with open("in.tsv", "wb") as ours, open("in.fa", "wb") as theirs:
        for path in paths:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
                for line in lines:
                    pair = line.rstrip(b"\n").split(b"\t")[:2]
                    ours.write(b"\t".join(pair) + b"\n")
                    # The peers would also split at these two, and shift their links.
                    text = b" ||| ".join(pair).decode().lower().replace("\u3000", "_").replace("\xa0", "_")
                    theirs.write(text.encode() + b"\n")
                    count += 1
    return count


def speed(data: Path) -> None:
    peers = find_peers()
    table("Wall time", "corpus", "pairs", "all three stages", *peers)
    for corpus in BENCH, "enzh-coursera/train.tsv.gz", "enko-pydocs/train.tsv.gz":
        pairs, ours = prepare(data / corpus), median(PIPELINE)
        theirs = [run(command) for command in peers.values()]
        cells = [
            f"{peer.seconds:.1f} s ({peer.seconds / ours.seconds:.1f}x), {peer.megabytes:.0f} MB" for peer in theirs
        ]
        row([corpus.split(".")[0], f"{pairs:,}", f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB", *cells])


def error_rate(gold: Path, first: int) -> float:
    """Of the file `links`, on the gold pairs after the `first` few."""
    last = gold.read_bytes().count(b"\n")
    part = f"sed -n {first + 1},{last}p"
    run(f"{part} links | mr-aer --json <({part} {quote(str(gold))}) >score")
    return float(json.loads(Path("score").read_text())["aer"])


def gold_corpus(data: Path, code: str) -> list[Path]:
    """The files of a corpus that starts with a language's gold pairs."""
    gold, more = data / f"gold/en{code}.tsv", GOLD[code][0]
    return [data / BENCH] if code == "ja" else [gold, data / more] if more else [gold]


def quality(data: Path) -> None:
    aligners = {"mr-align": "mr-align in.tsv | cut -f3 >links"} | find_peers()
    aligners.pop("sil-thot", None)  # it gives fast_align's links
    table("AER on all gold pairs (and on those that no setting was chosen on)", "English and", *aligners)
    scores: dict[str, list[tuple[float, float]]] = {}

    def report(name: str, pairs: Iterable[tuple[float, float]]) -> None:
        row([name, *(f"{whole:.1f} ({held_out:.1f})" for whole, held_out in pairs)])

    for code, (_, tuned) in GOLD.items():
        gold = data / f"gold/en{code}.tsv"
        prepare(*gold_corpus(data, code))
        scores[code] = []
        for command in aligners.values():
            run(command)
            scores[code].append((error_rate(gold, 0), error_rate(gold, tuned)))
        report(code, scores[code])
    columns = zip(*(scores[code] for code in ("es", "et", "hu", "nl", "ru")), strict=True)
    report("mean of es to ru", ((mean(s[0] for s in column), mean(s[1] for s in column)) for column in columns))


def filters(data: Path) -> None:
    table("`mr-chunk | mr-reorder`, lines per second", "mode", "ours", "plain Python")
    lines = prepare(data / BENCH)
    run("mr-align in.tsv >aligned.tsv; head -n 3000 aligned.tsv >few.tsv")
    row(["phrase", f"{lines / median('mr-chunk aligned.tsv | mr-reorder >out.tsv').seconds:,.0f}", ""])
    for mode, setting in ("align", "2 2"), ("fixed", "4"), ("optimal", "4 0.5"):
        ours = lines / median(f"mr-chunk --mode {mode} aligned.tsv | mr-reorder >out.tsv").seconds
        theirs = 3000 / run(f"python {quote(str(ORACLE))} {mode} {setting} <few.tsv >out.tsv").seconds
        row([mode, f"{ours:,.0f}", f"{theirs:,.0f} ({ours / theirs:.0f}x)"])


def startup(_: Path) -> None:
    table("Start-up", "command", "seconds")
    run("head -n 10 sample.tsv >ten.tsv")
    cold = run("export NUMBA_CACHE_DIR=$PWD/cold; mr-align ten.tsv | mr-chunk | mr-reorder")
    row(["the three stages, compiling", f"{cold.seconds:.0f}"])


def raw(data: Path) -> None:
    table("All three stages on raw text", "corpus", "pairs", "seconds", "MB", "reordered")
    for corpus in "enja-kyoto", "enko-pydocs":
        pairs, ours = prepare(data / corpus / "train.tsv.gz"), run(PIPELINE)
        share = Path("log").read_text().rpartition("reordered (")[2].partition(")")[0]
        row([corpus, f"{pairs:,}", f"{ours.seconds:.1f}", f"{ours.megabytes:.0f}", share])


def scale(data: Path) -> None:
    table("`mr-align` on large corpora", "pairs", "seconds", "µs a pair", "MB")
    run(f"mr-tokenize {quote(str(data / 'enja-kyoto/train.tsv.gz'))} >kyoto.tsv")
    for pairs in 500_000, 1_000_000, 2_000_000:
        run(f"python {quote(str(HERE / 'enlarge.py'))} kyoto.tsv {pairs} >large.tsv")
        ours = run("mr-align large.tsv >/dev/null")
        row([f"{pairs:,}", f"{ours.seconds:.0f}", f"{ours.seconds / pairs * 1e6:.0f}", f"{ours.megabytes:.0f}"])
