"""The names of the streams that are compared, and where a report or a plot may be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from mrtools.errors import DataError
from mrtools.runtime.atomic import check_folder, head_of

PLOT_CREATOR = "mrtools quality-latency plot"  # in the picture's metadata


def name_streams(arguments: Sequence[str]) -> dict[str, str]:
    """Paths by name, from FILE or NAME=FILE. Raises ValueError if two streams cannot be told apart."""
    given = [("", text) if os.path.exists(text) or "=" not in text else text.split("=", 1) for text in arguments]
    stems = ["stdin" if path == "-" else Path(path).name.removesuffix(".gz").removesuffix(".tsv") for _, path in given]
    named = {
        name or (stem if stems.count(stem) == 1 else path): path
        for stem, (name, path) in zip(stems, given, strict=True)
    }
    if len(named) < len(given) or list(named.values()).count("-") > 1:
        raise ValueError("two streams have the same name, or are both standard input")
    return named


def check_destination(path: Path) -> None:
    """`mr-report -o *.tsv` must not cost a corpus."""
    check_folder(path)
    head = head_of(path, 4096) if path.is_file() else b"?"
    is_report = head.startswith(b"<!DOCTYPE html>") and b"<title>Word order</title>" in head
    if path.exists() and head and not is_report:
        raise DataError(f"{path}: exists and is not a page of mr-report; choose another name, or - for standard output")


def check_plot(path: Path) -> None:
    check_folder(path)
    if path.exists() and (not path.is_file() or (path.stat().st_size and PLOT_CREATOR.encode() not in head_of(path))):
        raise DataError(f"{path}: exists and is not a plot of mr-score; choose another name")
