"""The four symbols that open every vocabulary, as in fairseq, and batches of sentences as numbers."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

SPECIALS = "<s>", "<pad>", "</s>", "<unk>"
BOS, PAD, EOS, UNK = range(4)
POSITIONS = 1024
MAX_SUBWORDS = POSITIONS - 2  # which leaves room for <s> and </s>


def pad(sentences: Sequence[Sequence[int]], device: torch.device | None = None, filler: int = PAD) -> Tensor:
    lengths = np.array([len(sentence) for sentence in sentences])
    padded = np.full((len(sentences), lengths.max(initial=0)), filler)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.fromiter(chain.from_iterable(sentences), np.int64)
    return torch.from_numpy(padded).to(device)


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Row numbers in batches of like length that hold about `budget` tokens once padded."""
    order, start = sorted(range(len(lengths)), key=lambda row: -lengths[row]), 0
    while start < len(order):
        size = max(budget // max(lengths[order[start]], 1), 1)
        yield order[start : start + size]
        start += size
