"""What a search does with the rows of its batch: encode them, and drop those that have ended."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mrtools.models.model import Model
from mrtools.models.transformer import Cache

_CHANNELS_IN_CACHE = 1 << 18  # subwords times the model's width


def encode(model: Model, source: Tensor) -> list[Tensor]:
    """A CPU encodes a few rows at a time, which stay in its cache."""
    if not source.is_cpu:
        return model.network.encode(source, model.causal)
    size = _CHANNELS_IN_CACHE // model.network.architecture.width // source.shape[1] + 1
    parts = (model.network.encode(part, model.causal) for part in source.split(size))
    return [torch.cat(layers, 1) for layers in zip(*parts, strict=True)]


def fill_gaps(going: Sequence[bool]) -> list[int]:
    """The rows that go on, with the last ones in the places of those that have ended."""
    last = (row for row in reversed(range(len(going))) if going[row])
    return [row if going[row] else next(last) for row in range(sum(going))]


def keep_rows(rows: list[int], cache: Cache, memory: list[Tensor]) -> list[Tensor]:
    """Shorten `cache` to the `rows` of `fill_gaps`, and return `memory` likewise. Only rows that move are copied."""
    if moves := [(place, row) for place, row in enumerate(rows) if place != row]:
        places, moved = torch.tensor(moves, device=memory[0].device).T
        for layer in *(own[..., : cache.size, :] for own in cache.layers), *memory:
            by_row = layer.transpose(0, 1)  # in the second dimension, index_select would first copy all
            by_row.index_copy_(0, places, by_row.index_select(0, moved))
    cache.keep(slice(len(rows)))
    return [layer[:, : len(rows)] for layer in memory]
