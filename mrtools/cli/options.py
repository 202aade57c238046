"""Options that several commands share."""

import re
from collections.abc import Callable
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mrtools.runtime.parallel import usable_cores
from mrtools.stream.tags import STALE_AFTER

FILE = click.Path(allow_dash=True, readable=False)  # for the shell to complete; what fails on opening is bad data
PATH = click.Path(path_type=Path, readable=False)

files = click.argument("files", nargs=-1, type=FILE)

threads = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    default=usable_cores,
    show_default=False,
    metavar="N",
    help="By default all usable cores. Never changes the output.",
)

neural_threads = click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="By default OMP_NUM_THREADS, or all usable cores."
)

device = click.option("--device", metavar="NAME", help="cpu, cuda or cuda:N. By default the best one present.")


def precision(
    default: str = "float32", int8: bool = False, auto: str = "bfloat16 where that is faster"
) -> Callable[[Any], Any]:
    return click.option(
        "--precision",
        type=click.Choice(["float32", "bfloat16", *["int8"] * int8, "auto"]),
        default=default,
        help=f"auto is {auto}. It is less exact: a line's result may depend on its neighbours.",
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")

on_error = click.option(
    "--on-error",
    type=click.Choice(["stop", "pass", "drop"]),
    default="stop",
    help="At a malformed line: stop, pass it on tagged mr:skip, or drop it.",
)


class Value(click.ParamType):  # type: ignore[type-arg]
    """A value read by a function that raises ValueError."""

    name = "value"

    def __init__(self, read: Callable[[str], Any], expected: str) -> None:
        self.read, self.expected = read, expected

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.read(value.strip())
        except (ValueError, ZeroDivisionError):
            self.fail(f"{value!r} is not {self.expected}", param, ctx)


class CommaList(Value):
    name = "list"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [Value.convert(self, item, param, ctx) for item in value.split(",")]


class Ranges(CommaList):
    """Whole numbers and ranges of them, like `2,4-6`, as one list without repeats."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return list(dict.fromkeys(number for numbers in super().convert(value, param, ctx) for number in numbers))


def was_given(name: str | None) -> bool:
    """Whether the user typed this parameter of the running command, even with its default value."""
    return click.get_current_context().get_parameter_source(name or "") is ParameterSource.COMMANDLINE


def count(text: str, least: int = 1, most: float = inf) -> int:
    if not least <= int(text) <= most:
        raise ValueError
    return int(text)


def span(text: str, most: float = inf) -> range:
    """From `3` or `3-5`."""
    first, dash, last = text.partition("-")
    return range(count(first, most=most), count(last if dash else first, count(first), most) + 1)


def number(least: float, most: float) -> Value:
    def read(text: str) -> float:
        if not least <= float(text) <= most:  # unlike click's ranges, this refuses nan
            raise ValueError
        return float(text)

    return Value(read, f"a number from {least:g} to {most:g}")


def exact(text: str) -> Fraction:
    if not re.fullmatch(r"[\d.]+(/\d+)?", text):  # Fraction would also take 1e999999999, for minutes
        raise ValueError
    return Fraction(text)


def _rate(text: str) -> Fraction:
    if not Fraction(1, 100) <= exact(text) <= 100:
        raise ValueError
    return exact(text)


def field(name: str) -> str:
    """A field's name as `Lines.field` takes it."""
    if name.isdigit():
        number = count(name, most=10_000)
        return _NAMES[number - 1] if number <= 3 else str(number)
    if name in _NAMES[:3] or re.fullmatch(r"mr:[\w.-]+", name):
        return name
    return "mr:" + _NAMES[_NAMES.index(name)]


_NAMES = "source", "target", "links", *STALE_AFTER
FIELDS = f"one of {', '.join(_NAMES)}, mr:NAME or a column's number"
COUNTS = CommaList(count, "a whole number from 1")
K = Value(lambda text: inf if text == "inf" else count(text), "a whole number from 1, or inf")
KS = Ranges(lambda text: span(text, 1000 if "-" in text else inf), "a whole number from 1, or a range like 2-8")
KS_OR_INF = Ranges(lambda text: [inf] if text == "inf" else KS.read(text), f"inf, {KS.expected}")
RATE = Value(_rate, "a number from 0.01 to 100, like 1.2 or 6/5")
RATE_OR_AUTO = Value(lambda text: None if text == "auto" else _rate(text), f"auto, or {RATE.expected}")


def subword(effect: str) -> Callable[[Any], Any]:
    return click.option(
        "--subword",
        "marker",
        type=click.Choice(["auto", "@@", "▁", "none"]),
        default="auto",
        callback=lambda _context, _option, marker: None if marker == "none" else marker,
        help=f"The marker of subwords (BPE or SentencePiece), which {effect}. auto goes by each line.",
    )


def rate(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--rate",
        type=RATE_OR_AUTO,
        default=default,
        metavar="R",
        help="For k-AR: target words per source word, or auto for the text's own rate.",
    )


ties = click.option(
    "--ties",
    type=click.Choice(["b", "skip"]),
    default="b",
    help="Two links of one word are a tie. b gives tau-b, as SciPy does; skip leaves ties out.",
)

each = click.option("--each", is_flag=True, help="Print the values of each line, without a header, and no summary.")
