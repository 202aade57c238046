"""The three stages beside fast_align, and `--mode optimal` beside the checkout that OLD_RELEASE names.

Each row is for this processor's own vector instructions, and for AVX2 if it has more. STAGES_PAIRS shortens the inputs.
"""

import os
from pathlib import Path
from shlex import quote

from alignment import BENCH, find_peers, prepare
from harness import HERE, instruction_sets, median, row, run, table

PAIRS = int(os.environ.get("STAGES_PAIRS", "200000"))
CHINESE = "enzh-coursera/train.tsv.gz"
MODES = {BENCH: ("phrase", "align"), CHINESE: ("align",), "enko-pydocs/train.tsv.gz": ("align",)}


def pipeline(mode: str, name: str) -> str:
    return f"mr-align <{name} | mr-chunk --mode {mode} | mr-reorder >out.tsv"


def stages(data: Path) -> None:
    limits = instruction_sets()
    run(f"python -m compileall -q {quote(str(HERE.parent / 'mrtools'))}")  # as pip does when it installs
    for limit in limits.values():
        for mode in "phrase", "align":
            run(limit + pipeline(mode, "sample.tsv"))
    peer = find_peers().get("fast_align")
    table("All three stages, in seconds", "corpus", "`--mode`", "fast_align", *limits)
    for corpus, modes in MODES.items():
        prepare(data / corpus)
        run(f"sed -i {PAIRS}q in.tsv in.fa")
        theirs = run(peer).seconds if peer else 0
        for mode in modes:
            times = [median(limit + pipeline(mode, "in.tsv")).seconds for limit in limits.values()]
            cells = [f"{ours:.2f}" + f" ({theirs / ours:.1f}x)" * bool(peer) for ours in times]
            row([corpus.split(".")[0], mode, f"{theirs:.1f}" if peer else "", *cells])
    if release := os.environ.get("OLD_RELEASE"):
        long_lines(data, release, limits)


def long_lines(data: Path, release: str, limits: dict[str, str]) -> None:
    title = "`mr-chunk --mode optimal` on lines of eight sentences, lines a second"
    table(title, "instructions", "lines", "the old release", "ours")
    prepare(data / CHINESE)
    joined = [f"<(head -n {min(PAIRS, 40_000)} in.tsv | cut -f{side} | paste -d ' '{' -' * 8})" for side in (1, 2)]
    run(f"mr-align --save zh.aligner in.tsv >out.tsv; paste {' '.join(joined)} | mr-align --model zh.aligner >once.tsv")
    run(f"cat{' once.tsv' * 6} >long.tsv")
    lines = Path("long.tsv").read_bytes().count(b"\n")
    commands = {"old.tsv": f"PYTHONPATH= NUMBA_CACHE_DIR=$PWD/old {quote(release)}/bin/mr-chunk", "new.tsv": "mr-chunk"}
    for name, limit in limits.items():
        speeds = []
        for result, command in commands.items():
            run(f"{limit} {command} --mode optimal --rate 1 <(head once.tsv)")
            speeds.append(lines / run(f"{limit} {command} --mode optimal --rate 1 long.tsv >{result}").seconds)
        run("cmp old.tsv new.tsv")
        row([name, f"{lines:,}", f"{speeds[0]:,.0f}", f"{speeds[1]:,.0f} ({speeds[1] / speeds[0]:.1f}x)"])
