"""Print our figures beside those of the peers found on PATH, as Markdown tables (docs/benchmarks.md)."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from shlex import quote

from adequacy import adequacy
from alignment import filters, find_peers, quality, raw, scale, speed, startup
from commands import cores, corpus_commands, neural_commands
from diagnostics import measures, truth
from distilling import distilling
from fit import fit
from gpu import gpu
from harness import HERE, run
from language_model import language_model
from line import line
from phrases import phrases
from refinement import mending, refinement, refining
from simultaneous import live, policies
from stages import stages
from translation import decoding, learning, training
from turns import turns

_PARTS = speed, stages, quality, fit, phrases, filters, startup, raw, scale, cores, measures, truth
_PARTS += training, learning, decoding, distilling, policies, live, adequacy, turns, language_model
_PARTS += line, mending, refinement, refining, corpus_commands, neural_commands, gpu
PARTS: dict[str, Callable[[Path], None]] = {part.__name__: part for part in _PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared/data", help="the folder of corpora")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the files there")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    data = arguments.data.resolve()
    print(f"{os.cpu_count()} cores; peers: {', '.join(find_peers()) or 'none found on PATH'}")
    with tempfile.TemporaryDirectory() as folder:
        os.makedirs(arguments.keep or folder, exist_ok=True)
        os.chdir(arguments.keep or folder)
        run(f"python {quote(str(HERE.parent / 'demo/sample.py'))} >sample.tsv")
        for mode in "align", "fixed", "optimal", "phrase":  # compile now, not in a timed run
            run(f"mr-tokenize sample.tsv | mr-align | mr-chunk --mode {mode} | mr-reorder | mr-report >out.html")
        for name in arguments.parts or PARTS:
            if name in ("startup", "gpu") or data.is_dir():
                PARTS[name](data)
            else:
                print(f"\nSkipped {name}: there is no folder {data}; name one with DATA=")


if __name__ == "__main__":
    main()
