"""From aligned pairs to the kept corpus, beside release 0.3.0, whose checkout OLD_RELEASE names.

Both sides use the same models, which that release trains unless line/models in the --keep folder has them.
"""

import os
from contextlib import chdir
from pathlib import Path
from shlex import quote

from harness import output, row, run, table
from refinement import PAPER_CHUNKS, RECIPES

PAIRS = int(os.environ.get("LINE_PAIRS", "3000"))  # the old line gets every tenth of them
DRAFTS = PAIRS // 5
AVX2 = "ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 ATEN_CPU_CAPABILITY=avx2"
DEFAULTS = "mr-refine --device cpu | mr-filter-bertscore --device cpu"
OUR_LINE = f"mr-chunk | mr-reorder --changed | {DEFAULTS}"
OLD_LINE = f"{PAPER_CHUNKS} | {DEFAULTS.replace('mr-refine', 'mr-refine --alpha 0.25 --prefix fixed,free')}"


def line(data: Path) -> None:
    if not (release := os.environ.get("OLD_RELEASE")):
        print("\nSkipped line: set OLD_RELEASE to the absolute path of a checkout of release 0.3.0")
        return
    Path("line").mkdir(exist_ok=True)
    with chdir("line"):
        old = f"export PATH={quote(release)}/bin:$PATH;"
        _prepare(quote(str(data / "enko-pydocs/train.tsv.gz")), old)
        # Of two runs on one draft, the first also fills the caches.
        starts = [min(run(f"{side} sed -n 1p drafts | {DEFAULTS}").seconds for _ in range(2)) for side in (old, "")]
        races = {
            "the recommended line, pairs": ((OLD_LINE, "few"), (OUR_LINE, "pairs")),
            "refining and filtering, drafts": ((DEFAULTS, "drafts"), (DEFAULTS, "drafts")),
        }
        title = f"Lines of enko-pydocs a second, without the start-up of {starts[0]:.1f} s and {starts[1]:.1f} s"
        table(title, "work", "instructions", "0.3.0", "ours", "ratio", "0.3.0 kept", "we kept")
        for instructions, limit in _instructions().items():
            for work, (their_race, our_race) in races.items():
                theirs, they_kept = _race(limit + old, *their_race, starts[0])
                ours, we_kept = _race(limit, *our_race, starts[1])
                row([work, instructions, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.1f}x", they_kept, we_kept])


def _prepare(corpus: str, old: str) -> None:
    for name in "waitk", "nat":
        if not Path("models", name, "config.json").exists():
            run(f"{old} {RECIPES['enko-pydocs'][name]} {corpus}")
    run(f"mr-align {corpus} | shuf -n {PAIRS} --random-source {corpus} >pairs; sed -n 1~10p pairs >few")
    run(f"mr-chunk pairs | mr-reorder --changed | sed -n 1,{DRAFTS}p >drafts")
    run(f"{old} cat few | {PAPER_CHUNKS} >old-drafts")  # compile now, not in a timed run


def _instructions() -> dict[str, str]:
    best = output("python -c 'import torch; print(torch.backends.cpu.get_cpu_capability())'").strip()
    return {best: ""} | ({"AVX2": f"export {AVX2};"} if best == "AVX512" else {})


def _race(setup: str, command: str, name: str, start_up: float) -> tuple[float, str]:
    seconds = run(f"{setup} cat {name} | {command} >kept").seconds
    given, kept = (Path(file).read_bytes().count(b"\n") for file in (name, "kept"))
    return given / (seconds - start_up), f"{kept:,} of {given:,}"
