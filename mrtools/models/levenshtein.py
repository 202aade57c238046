"""The Levenshtein transformer (Gu et al. 2019): the one transformer, with heads that delete and open slots."""

import torch
from torch import Tensor, nn

from mrtools.models.linear import linear
from mrtools.models.transformer import Architecture, Dropout, Transformer, padding_mask

SLOT_COUNTS = 256  # a gap gets from 0 to 255 slots


class Levenshtein(Transformer):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.delete_head = nn.Parameter(torch.empty(2, architecture.width))
        self.slot_head = nn.Parameter(torch.empty(SLOT_COUNTS, 2 * architecture.width))

    def read(self, canvas: Tensor, memory: list[Tensor], source: Tensor, dropout: Dropout | None = None) -> Tensor:
        """Every position sees the whole canvas and the whole source."""
        return self.decode(canvas, padding_mask(canvas), memory, padding_mask(source), dropout)

    def delete_scores(self, states: Tensor) -> Tensor:
        """[B, T, 2]: keep, delete."""
        return linear(states, self.delete_head)


def gaps(states: Tensor) -> Tensor:
    """[B, T - 1, 2 * width]: what `slot_head` reads for the gap after each position."""
    return torch.cat([states[:, :-1], states[:, 1:]], 2)
