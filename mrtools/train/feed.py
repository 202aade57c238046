"""The examples that one process learns from at each step. Beside a GPU, other processes build them ahead of time."""

import multiprocessing
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mrtools.models.halving import spans
from mrtools.runtime.parallel import follow, usable_cores
from mrtools.stream.column import Ints
from mrtools.train.batches import Batches
from mrtools.train.distributed import Distributed
from mrtools.train.settings import Plan

Part = tuple[int, list[Tensor]]  # the number of its first row in the batch, and its examples
Build = Callable[[Ints, np.random.Generator, slice], list[Tensor]]

_MOST_WORKERS = 3


class Feed(Dataset[list[Part]]):
    def __init__(self, build: Build, batches: Batches, plan: Plan, distributed: Distributed, parts: int) -> None:
        self._build, self._batches, self._plan, self._distributed, self._parts = (
            build,
            batches,
            plan,
            distributed,
            parts,
        )
        self._ahead: Iterator[Any] = iter(())
        self._next_step: int | None = None

    def __getitem__(self, step: int) -> list[Part]:
        pairs, size = self._batches.at(step), self._distributed.size
        return [
            (rows.start, self._build(pairs, np.random.default_rng([self._plan.seed, step, 1]), rows))
            for rows in spans(len(pairs), self._parts * size)[self._distributed.rank :: size]
            if rows.start < rows.stop
        ]

    def at(self, step: int) -> list[Part]:
        if self._distributed.device.type == "cpu":  # where the step itself keeps every core busy
            return self[step]
        if step != self._next_step:
            self._ahead = self._start_workers(step)
        self._next_step = step + 1
        return [(first, list(map(torch.from_numpy, examples))) for first, examples in next(self._ahead)]

    def close(self) -> None:
        """The workers end with their iterator."""
        self._ahead, self._next_step = iter(()), None

    def _start_workers(self, step: int) -> Iterator[Any]:
        """Processes, since noise is made in Python, and a thread would hold the GIL that the step needs."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(step, self._plan.steps),
            num_workers=min(max(usable_cores() // self._distributed.size - 1, 1), _MOST_WORKERS),
            collate_fn=_as_arrays,
            worker_init_fn=lambda _: follow(multiprocessing.parent_process()),
            multiprocessing_context="fork",
            generator=torch.Generator(),
        )
        return iter(loader)


def _as_arrays(parts: Any) -> Any:
    """Tensors would travel through /dev/shm, of which a container has little."""
    return [(first, [rows.numpy() for rows in examples]) for first, examples in parts]
