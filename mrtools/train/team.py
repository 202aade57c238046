"""The processes that train one model: several under torchrun, or else this one alone."""

import os
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from mrtools.models.devices import choose_device

Value = TypeVar("Value")


class Team:
    def __init__(self, device: torch.device) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0)) if self.size > 1 else 0
        if self.size > 1 and device.type == "cuda":
            device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}", torch.get_num_threads())
        self.device = device
        if self.size > 1:  # the others wait while the leader validates
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))

    @property
    def leads(self) -> bool:
        """The leader alone validates, and reads and writes the model's folder."""
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(tensor)

    def copy_leader(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.broadcast(tensor, 0)

    def leaders(self, value: Value) -> Value:
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0)
        return values[0]
