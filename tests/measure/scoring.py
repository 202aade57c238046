"""mr-score's library on strings."""

from dataclasses import replace

from mrtools.measure.summary import compare
from mrtools.measure.system import read_systems
from mrtools.stream.files import Batch


def systems(*outputs, refs=(), unit=None, on_error="stop"):
    """For each output, its variants."""
    files = [[Batch("test", 1, text.encode(errors="surrogateescape"))] for text in outputs]
    read = read_systems(files, [[Batch("ref", 1, text.encode())] for text in refs], on_error)
    return [[replace(own, name=f"s{number}").in_unit(unit) for own in part] for number, part in enumerate(read)]


def rows(*outputs, baseline=None, judges=(), **options):
    read = systems(*outputs, *[baseline] * bool(baseline), **options)
    return compare(
        [own for part in read[: len(outputs)] for own in part], None, read[-1] if baseline else [], dict(judges)
    )


def score(text, *refs, **options):
    (row,) = rows(text, refs=refs, **options)
    return row


def figures(row):
    return {key: value for key, value in row.items() if key not in ("signature", "system", "variant")}
