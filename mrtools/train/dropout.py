"""Dropout that follows from the seed, the step and the first row, so that a checkpoint holds no random state."""

from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from mrtools.models.transformer import Dropout

_PERIOD = 1_000_003  # a prime, so that no two rows of a tensor line up on it


def seeded_dropout(share: float, seed: int, step: int, first_row: int, device: torch.device) -> Dropout:
    random = np.random.default_rng([seed, step, first_row, _PERIOD])
    if device.type != "cpu":
        torch.manual_seed(random.integers(1 << 62))
        return partial(torch.nn.functional.dropout, p=share)

    def dropout(x: Tensor) -> Tensor:
        # Masks are windows on one random pattern: on a CPU, a step with torch's takes 1.1 times as long.
        start = random.integers(_PERIOD)
        return x * _pattern(share, seed, x.numel() // _PERIOD + 2, x.dtype)[start : start + x.numel()].view(x.shape)

    return dropout


@lru_cache(4)
def _pattern(share: float, seed: int, periods: int, dtype: torch.dtype) -> Tensor:
    kept = np.random.default_rng(seed).random(_PERIOD) >= share
    return torch.from_numpy(kept / (1 - share)).to(dtype).repeat(periods)
