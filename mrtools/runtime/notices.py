"""What the library tells the user: remarks, on the `mrtools` logger, and progress."""

import logging
import re
from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")

logger = logging.getLogger("mrtools")
_said: dict[str, object] = {}
# What a terminal would obey, XML forbids, reverses the text or nobody could see.
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def escape_controls(message: str) -> str:
    """A user's text must not command the terminal, or begin another line."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), message)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def notify_once(message: str) -> None:
    mine = object()
    if _said.setdefault(message, mine) is mine:  # atomic between threads
        logger.warning(message)


class Progress(Protocol):
    """Passes on the steps of one phase of a long job, as tqdm does."""

    def __call__(self, steps: Iterable[Item], phase: str, total: int | None, /) -> Iterable[Item]: ...


def no_progress(steps: Iterable[Item], phase: str, total: int | None) -> Iterable[Item]:
    return steps
