"""A measure's results on standard output, as a table or as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from mrtools.cli.pipes import write
from mrtools.runtime.notices import escape_controls


def write_summary(values: Mapping[str, object], as_json: bool, decimals: int) -> None:
    """A line for each name, or one object."""
    if as_json:
        write(json.dumps(values, allow_nan=False).encode() + b"\n")
    else:
        width = max(map(len, values)) + 1
        write("".join(f"{name:<{width}} {_shown(value, decimals)}\n" for name, value in values.items()).encode())


def write_table(rows: Sequence[Mapping[str, object]], decimals: int) -> None:
    """Rows with the same names, under a header."""
    cells = [list(rows[0]), *([_shown(value, decimals) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    write("".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in cells).encode())


def write_rows(rows: Sequence[Mapping[str, object]], table: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """Several summaries: all of them in one object, or their `table` with the signatures below it."""
    if as_json:
        write_summary({"rows": rows}, as_json, 0)
        return
    write_table(table, decimals=3)
    write(b"\n")
    for signature in dict.fromkeys(row["signature"] for row in rows):
        write_summary({"signature": signature}, as_json, 0)


def format_each(names: Sequence[str], scores: Any, as_json: bool) -> bytes:
    """A line for each row of an array, with NaN written as NA or null."""
    if as_json:
        line = "{" + ", ".join(f'"{name}": %.6f' for name in names) + "}\n"
    else:
        line = "\t".join(["%.6f"] * len(names)) + "\n"
    text: str = line * len(scores) % tuple(scores.ravel().tolist())
    return text.replace("nan", "null" if as_json else "NA").encode()


def _shown(value: object, decimals: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    return "undefined" if value is None else escape_controls(str(value))
