"""A saved aligner: one NumPy archive of plain arrays (docs/aligner.md), written atomically and checked when read."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from mrtools.align.aligner import StatisticalAligner
from mrtools.align.classifier import WEIGHTS_SHAPE
from mrtools.align.corpus import WordIndex
from mrtools.align.jumps import JUMPS_SHAPE
from mrtools.align.table import Table
from mrtools.errors import DataError
from mrtools.runtime.atomic import check_folder, head_of, replacing

FORMAT = 2
_VERSION = "mrtools_aligner_format"
_TYPES = {
    "keys": "<u8",
    "occurrences": "<i8",
    "offsets": "<i8",
    "partners": "<i4",
    "counts": "<f4",
    "jumps": "<f4",
    "segments": "|b1",
    "places": "<i8",
    "weights": "<f4",
}
_ARRAYS = {1: list(_TYPES)[:-2], 2: list(_TYPES)}  # by format; the first serves an aligner without a classifier


def check_destination(path: Path) -> None:
    """Refuse, before any training, a path that cannot be written or that holds something else."""
    check_folder(path)
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise DataError(f"{path}: exists and is not a saved aligner; remove it or choose another name")


def _may_replace(path: Path) -> bool:
    head = head_of(path, 64)
    return not head or (head.startswith(b"PK") and _VERSION.encode() in head)


def save(aligner: StatisticalAligner, path: Path) -> None:
    if not len(aligner.vocabulary):
        raise DataError(f"{path}: not written, since the input has no pairs to learn from")
    words, version = aligner.vocabulary, 1 if aligner.weights is None else FORMAT
    values = (
        words.keys,
        words.occurrences,
        *aligner.table,
        aligner.jumps,
        aligner.segments,
        words.places,
        aligner.weights,
    )
    named = zip(_ARRAYS[version], values, strict=False)
    arrays: dict[str, Any] = {name: np.asarray(value, _TYPES[name]) for name, value in named}
    check_destination(path)  # again, since a file may have come during the training
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **({_VERSION: np.int64(version)} | arrays))


def load(path: Path) -> StatisticalAligner:
    with path.open("rb") as file:
        try:
            archive = np.load(BytesIO(xopen(file, "rb", threads=0).read()), allow_pickle=False)
            version = int(archive[_VERSION])
            arrays = {name: archive[name] for name in _ARRAYS.get(version, [])}
        except Exception as error:  # zip and NumPy have many ways to fail on a foreign file
            raise DataError(f"{path}: damaged, or not a file written by mr-align --save") from error
    if version not in _ARRAYS:
        raise DataError(f"{path}: saved in format {version}, but this version reads up to {FORMAT}; upgrade mrtools")
    if not _is_consistent(arrays):
        raise DataError(f"{path}: damaged: its tables do not fit together")
    keys, occurrences, offsets, partners, counts, jumps, segments, *newer = map(np.ascontiguousarray, arrays.values())
    places, weights = newer or (np.zeros((len(keys), 3), np.int64), None)
    vocabulary, table = WordIndex(keys, occurrences, places), Table(offsets, partners, counts)
    return StatisticalAligner(vocabulary, table, jumps, (bool(segments[0]), bool(segments[1])), weights)


def _is_consistent(arrays: dict[str, NDArray[Any]]) -> bool:
    """Compiled code indexes with these numbers unchecked."""
    if any(not isinstance(array, np.ndarray) or array.dtype != _TYPES[name] for name, array in arrays.items()):
        return False
    keys, occurrences, offsets, partners, counts, jumps, _, *newer = arrays.values()
    words, pairs = keys.size, partners.size
    shapes = [(words,), (words,), (words + 2,), (pairs,), (pairs,), JUMPS_SHAPE, (2,), (words, 3), WEIGHTS_SHAPE]
    return bool(
        [array.shape for array in arrays.values()] == shapes[: len(arrays)]
        and (occurrences > 0).all()
        and (offsets[0], offsets[-1]) == (0, pairs)
        and (offsets[:-1] <= offsets[1:]).all()
        and ((partners >= 0) & (partners < words)).all()
        and (np.isfinite(counts) & (counts >= 0)).all()
        and (np.isfinite(jumps) & (jumps > 0)).all()
        and (
            not newer or (((newer[0] >= 0) & (newer[0] <= occurrences[:, None])).all() and np.isfinite(newer[1]).all())
        )
    )
