"""Out of GPU memory: halve the batch and go on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, is_dataclass
from itertools import pairwise
from typing import Any

import torch

from mrtools.errors import is_out_of_memory
from mrtools.runtime.notices import notify_once
from mrtools.runtime.parallel import Result

_PATIENCE = 100  # batches that must fit before larger ones are tried: one long line must not slow a whole run


def spans(rows: int, parts: int) -> list[slice]:
    """As equal as can be. Some are empty if there are more parts than rows."""
    return [slice(*ends) for ends in pairwise(rows * part // parts for part in range(parts + 1))]


@dataclass
class Halving:
    """Remembers, for one kind of work, how many parts of a batch fit."""

    parts: int = 1
    _fitted: int = 0

    def attempt(self, work: Callable[[int], Result], rows: int) -> Result:
        """`work` is told the number of parts, and starts afresh each time. One row that does not fit is an error."""
        while True:
            try:
                result = work(min(self.parts, max(rows, 1)))
                break
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.parts >= rows:
                    self.parts = 1  # the fault is not the batch's, and a caller may halve what it holds
                    raise
            # Only here are the failed attempt's tensors free: the exception's traceback held them.
            torch.cuda.empty_cache()  # for the libraries that allocate beside torch
            self.parts, self._fitted = 2 * self.parts, 0
            notify_once("out of GPU memory; going on with smaller batches")
        self._fitted += 1
        if self._fitted == _PATIENCE:
            self.parts, self._fitted = max(self.parts // 2, 1), 0
        return result

    def run(self, work: Callable[[list[Any]], Result], batch: list[Any]) -> list[Result]:
        """The result of `work` on each part. Rows that it has changed are put back before it gets them again."""
        saved = list(_fields(batch))

        def in_parts(parts: int) -> list[Result]:
            try:
                return [work(batch[span]) for span in spans(len(batch), parts)]
            except RuntimeError:
                for row, name, value in saved:
                    object.__setattr__(row, name, _copy(value))
                raise

        return self.attempt(in_parts, len(batch))


def _fields(rows: Iterable[Any]) -> Iterator[tuple[Any, str, Any]]:
    for row in filter(is_dataclass, rows):
        for name in row.__dataclass_fields__:
            yield row, name, _copy(getattr(row, name))


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, (list, dict, set)) else value
