"""The processes that train one model: several under torchrun, or else this one alone."""

import os
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from mrtools.errors import DataError

Value = TypeVar("Value")


def _place() -> tuple[int, int]:
    """The number of processes and this one's rank, from the variables that torchrun sets."""
    size, rank = os.environ.get("WORLD_SIZE") or "1", os.environ.get("RANK", "")
    if size == "1":
        return 1, 0
    advice = "start the processes with torchrun, or unset WORLD_SIZE to train in one"
    if missing := [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if not os.environ.get(name)]:
        raise DataError(f"WORLD_SIZE is {size}, but {missing[0]} is not set; {advice}")
    if not (size.isdecimal() and rank.isdecimal() and int(rank) < int(size)):
        raise DataError(f"RANK={rank} does not fit WORLD_SIZE={size}; {advice}")
    return int(size), int(rank)


class Distributed:
    def __init__(self, device: torch.device) -> None:
        self.size, self.rank = _place()
        self.device = device
        if self.size > 1:  # the others wait while the main one validates
            try:
                distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
            except (ValueError, RuntimeError) as error:
                raise DataError(f"cannot join the other processes: {' '.join(str(error).split())[:200]}") from error

    @property
    def is_main(self) -> bool:
        """The main process alone validates, and reads and writes the model's folder."""
        return self.rank == 0

    def close(self) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(tensor)

    def broadcast(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.broadcast(tensor, 0)

    def broadcast_object(self, value: Value) -> Value:
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0)
        return values[0]
