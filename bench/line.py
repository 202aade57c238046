"""From aligned pairs to the kept corpus, beside release 0.3.0, whose checkout OLD_RELEASE names.

Both sides use the same models, which that release trains unless line/models in the --keep folder has them.
"""

import os
from contextlib import chdir
from pathlib import Path
from shlex import quote

from harness import instruction_sets, row, run, table
from refinement import PAPER_CHUNKS

PAIRS = int(os.environ.get("LINE_PAIRS", "2000"))  # the old line gets every tenth of them
DRAFTS = PAIRS // 5
DEFAULTS = "mr-refine --device cpu | mr-filter-bertscore --device cpu"
OUR_LINE = f"mr-chunk | mr-reorder --changed | {DEFAULTS}"
FAST_LINE = OUR_LINE.removesuffix("--device cpu") + "--no-bertscore --min-fluency 0.8"
OLD_LINE = f"{PAPER_CHUNKS} | {DEFAULTS.replace('mr-refine', 'mr-refine --alpha 0.25 --prefix fixed,free')}"


def line(data: Path) -> None:
    if not (release := os.environ.get("OLD_RELEASE")):
        print("\nSkipped line: set OLD_RELEASE to the absolute path of a checkout of release 0.3.0")
        return
    Path("line").mkdir(exist_ok=True)
    with chdir("line"):
        old = f"export PATH={quote(release)}/bin:$PATH;"
        _prepare(quote(str(data / "enko-pydocs/train.tsv.gz")), old)
        for instructions, limit in instruction_sets().items():
            for side, chunk in (old, PAPER_CHUNKS), ("", "mr-chunk | mr-reorder --changed"):
                run(f"{limit}{side} cat few | {chunk} | mr-refine --device cpu")  # compile now, not in a timed run
            their_start, our_start = (_start_up(limit + side, DEFAULTS) for side in (old, ""))
            fast_start = _start_up(limit, FAST_LINE[FAST_LINE.index("mr-refine") :])
            starts = f"{their_start:.1f} s for 0.3.0, {our_start:.1f} s for ours, {fast_start:.1f} s with no encoder"
            title = f"{instructions}: lines of enko-pydocs a second, without start-up ({starts})"
            table(title, "work", "0.3.0", "ours", "ratio", "0.3.0 kept", "we kept")
            old_line = _race(limit + old, OLD_LINE, "few", their_start)
            races = {
                "the line with no encoder, pairs": (old_line, _race(limit, FAST_LINE, "pairs", fast_start)),
                "the line with its defaults, pairs": (old_line, _race(limit, OUR_LINE, "pairs", our_start)),
                "refining and filtering, drafts": (
                    _race(limit + old, DEFAULTS, "drafts", their_start),
                    _race(limit, DEFAULTS, "drafts", our_start),
                ),
            }
            for work, ((theirs, they_kept), (ours, we_kept)) in races.items():
                row([work, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.1f}x", they_kept, we_kept])


def _prepare(corpus: str, old: str) -> None:
    trainers = {"waitk": "mr-waitk-train --steps 900", "nat": "mr-nat-train --init models/waitk --steps 1400"}
    for name, trainer in trainers.items():
        if not Path("models", name, "config.json").exists():
            run(f"{old} {trainer} {corpus}")
    run(f"mr-align {corpus} | shuf -n {PAIRS} --random-source {corpus} >pairs; sed -n 1~10p pairs >few")
    run(f"mr-chunk pairs | mr-reorder --changed | sed -n 1,{DRAFTS}p >drafts")


def _start_up(setup: str, command: str) -> float:
    """The time for one draft. The first run also fills the caches."""
    return min(run(f"{setup} sed -n 1p drafts | {command}").seconds for _ in range(2))


def _race(setup: str, command: str, name: str, start_up: float) -> tuple[float, str]:
    seconds = run(f"{setup} cat {name} | {command} >kept").seconds
    given, kept = (Path(file).read_bytes().count(b"\n") for file in (name, "kept"))
    return given / (seconds - start_up), f"{kept:,} of {given:,}"
