"""What the library tells the user: remarks, on the `mrtools` logger, and progress."""

import logging
from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")

logger = logging.getLogger("mrtools")
_said: dict[str, object] = {}


def notify_once(message: str) -> None:
    mine = object()
    if _said.setdefault(message, mine) is mine:  # atomic between threads
        logger.warning(message)


class Progress(Protocol):
    """Passes on the steps of one phase of a long job, as tqdm does."""

    def __call__(self, steps: Iterable[Item], phase: str, total: int | None, /) -> Iterable[Item]: ...


def no_progress(steps: Iterable[Item], phase: str, total: int | None) -> Iterable[Item]:
    return steps
