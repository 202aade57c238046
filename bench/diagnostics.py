"""The speed of the measures, and how true a tau each aligner's links give."""

import json
import time
from itertools import islice
from pathlib import Path
from shlex import quote
from statistics import mean

from alignment import BENCH, GOLD, prepare
from harness import median, output, row, run, table
from scipy.stats import kendalltau

ENCODER = "--encoder sentence-transformers/LaBSE"


def measures(data: Path) -> None:
    lines = prepare(data / BENCH)
    run("mr-align in.tsv | mr-chunk | mr-reorder >one.tsv; for i in {1..10}; do cat one.tsv; done >ten.tsv")
    with open("one.tsv", newline="\n") as stream:
        start = time.perf_counter()
        for line in islice(stream, 10_000):
            links = [tuple(map(int, link.split("-"))) for link in line.rstrip("\n").split("\t")[2].split()]
            if len(links) > 1:
                kendalltau(*zip(*links, strict=True))
        scipy = 10_000 / (time.perf_counter() - start)
    title = f"Lines per second; a loop over `scipy.stats.kendalltau` does {scipy:,.0f}"
    table(title, "command", f"{lines:,} lines", f"{10 * lines:,} lines")
    for command in "mr-tau", "mr-tau --each", "mr-seqrep", "mr-report":
        cells = []
        for name, count in ("one", lines), ("ten", 10 * lines):
            seconds, megabytes = median(f"{command} {name}.tsv >/dev/null")
            ratio = f" ({count / seconds / scipy:.0f}x)" if "tau" in command else ""
            cells.append(f"{count / seconds:,.0f}{ratio}, {megabytes:.0f} MB")
        row([f"`{command}`", *cells])


def truth(data: Path) -> None:
    columns = "mr-align", "--encoder", "--encoder --model"
    table("Tau, and AER (on the pairs that no setting was chosen on)", "English and", "gold tau", *columns)
    gaps: dict[str, list[float]] = {column: [] for column in columns}
    for code, (more, tuned) in (GOLD | {"ko-content-words": ("enko-pydocs/train.tsv.gz", 442)}).items():
        path = data / f"gold/en{code}.tsv"
        gold, pairs = quote(str(path)), path.read_bytes().count(b"\n")
        prepare(*([data / BENCH] if code == "ja" else [path, data / more] if more else [path]))
        commands = [f"mr-align --save aligner in.tsv | sed -n 1,{pairs}p", f"mr-align {ENCODER} {gold}"]
        if code in ("ja", "zh"):  # the others have no corpus to speak of
            commands.append(f"mr-align {ENCODER} --model aligner {gold}")
        true_tau, cells = json.loads(output(f"mr-tau --json {gold}"))["tau"], []
        for column, command in zip(columns, commands, strict=False):
            run(f"{command} | cut -f3 >links")
            tau = json.loads(output("mr-tau --json links"))["tau"]
            whole, held_out = (
                json.loads(output(f"tail -n +{first} links | mr-aer --json <(tail -n +{first} {gold})"))["aer"]
                for first in (1, tuned + 1)
            )
            cells.append(f"{tau:.3f}" + (f", {whole:.1f} ({held_out:.1f})" if code in GOLD else ""))
            gaps[column].append(abs(tau - true_tau))
        row([code, f"{true_tau:.3f}", *cells, *[""] * (len(columns) - len(cells))])
    row(["mean gap in tau", "", *(f"{mean(gaps[column]):.3f}" for column in columns[:2]), ""])
