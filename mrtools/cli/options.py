"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from mrtools.parallel import usable_cores

files = click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))

threads = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    default=usable_cores,
    show_default=False,
    metavar="N",
    help="By default all usable cores. Never changes the output.",
)

on_error = click.option(
    "--on-error",
    type=click.Choice(["stop", "pass", "drop"]),
    default="stop",
    help="At a malformed line: stop, pass it on tagged mr:skip, or drop it.",
)


class CommaList(click.ParamType):  # type: ignore[type-arg]
    """Values between commas, each read by a function that raises ValueError."""

    name = "list"

    def __init__(self, read: Callable[[str], Any], expected: str) -> None:
        self.read, self.expected = read, expected

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        values = []
        for item in value.split(","):
            try:
                values.append(self.read(item.strip()))
            except (ValueError, ZeroDivisionError):
                self.fail(f"{item!r} is not {self.expected}", param, ctx)
        return values
