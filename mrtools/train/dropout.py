"""Dropout masks as windows on one random pattern. Drawing each anew is slow on a CPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_PERIOD = 1_000_003  # a prime, so that no two rows of a tensor line up on it


class Masks:
    def __init__(self, share: float, seed: int, like: Tensor) -> None:
        kept = np.random.default_rng(seed).random(_PERIOD) >= share
        self._pattern, self._seed = torch.from_numpy(kept / (1 - share)).to(like), seed

    def at(self, step: int, first_row: int) -> Callable[[Tensor], Tensor]:
        """For a step's rows from `first_row` on. A row's masks do not depend on how the batch is shared out."""
        random = np.random.default_rng([self._seed, step, _PERIOD])

        def mask(x: Tensor) -> Tensor:
            start = (int(random.integers(_PERIOD)) + first_row * (x.numel() // len(x))) % _PERIOD
            if start + x.numel() > len(self._pattern):
                self._pattern = self._pattern[:_PERIOD].repeat(x.numel() // _PERIOD + 2)
            return self._pattern[start : start + x.numel()].view(x.shape)

        return mask
