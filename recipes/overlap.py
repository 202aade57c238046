"""overlap.py NAME HELD_OUT TRAIN: a warning, on both outputs, if too many held-out pairs are also training pairs."""

import sys
from collections.abc import Iterator

from mrtools.stream.checks.overlap import overlap_warning


def pairs(path: str) -> Iterator[str]:
    with open(path, encoding="utf-8", newline="\n") as file:
        yield from file


def main(name: str, held_out: str, train: str) -> None:
    if warning := overlap_warning(name, pairs(held_out), "TRAIN", pairs(train)):
        for output in sys.stdout, sys.stderr:
            print(f"Warning: {warning}", file=output)


if __name__ == "__main__":
    main(*sys.argv[1:])
