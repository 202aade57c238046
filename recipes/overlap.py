"""overlap.py NAME HELD_OUT TRAIN: a warning, on both outputs, if too many held-out pairs are also training pairs."""

import sys
from collections import Counter
from collections.abc import Iterator

TOO_MANY = 0.05  # real dev sets share a few short sentences with their corpus


def pairs(path: str) -> Iterator[bytes]:
    """Without spaces, so that a pair equals its tokenised form."""
    with open(path, "rb") as file:
        yield from (pair for line in file if (pair := line.replace(b" ", b"").strip()))


def main(name: str, held_out: str, train: str) -> None:
    counts = Counter(pairs(held_out))
    shared = sum(counts[pair] for pair in counts.keys() & filter(counts.__contains__, pairs(train)))
    if shared and (share := shared / counts.total()) >= TOO_MANY:
        for output in sys.stdout, sys.stderr:
            print(
                f"Warning: {shared:,} of the {counts.total():,} pairs of {name} ({share:.0%}) are also in TRAIN. "
                "This overlap makes the scores on that set too high.",
                file=output,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
