"""Noticing a held-out set whose pairs are also training pairs."""

from collections import Counter
from collections.abc import Iterable, Iterator

TOO_MANY = 0.05  # real dev sets share a few short sentences with their corpus


def overlap_warning(name: str, held_out: Iterable[str], train_name: str, train: Iterable[str]) -> str | None:
    """A pair is a source and a target with a tab between them. Only the held-out pairs are kept in memory."""
    counts = Counter(_unspaced(held_out))
    shared = sum(counts[pair] for pair in set(filter(counts.__contains__, _unspaced(train))))
    if not shared or (share := shared / counts.total()) < TOO_MANY:
        return None
    return (
        f"{shared:,} of the {counts.total():,} pairs of {name} ({share:.0%}) are also in {train_name}. "
        "This overlap makes the scores on that set too high."
    )


def _unspaced(pairs: Iterable[str]) -> Iterator[str]:
    """Without spaces, a pair equals its tokenised form."""
    return filter(None, (pair.replace(" ", "").strip() for pair in pairs))
