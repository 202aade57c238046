"""The output layer and its cross-entropy."""

import torch
from torch import Tensor
from torch.nn import functional

from mrtools.models.linear import linear

IGNORED = -1
_LOGITS_AT_ONCE = 1 << 21  # on a CPU, where one block for a whole batch makes a step take 1.4 times as long


def cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The sum, over the labels that are not IGNORED, of the smoothed loss of `states @ weight.T`."""
    rows = (labels.flatten() != IGNORED).nonzero()[:, 0]
    states, labels = states.flatten(0, -2).index_select(0, rows), labels.flatten()[rows]
    size = max(_LOGITS_AT_ONCE // len(weight) if states.is_cpu else len(rows), 256)
    losses = [
        functional.cross_entropy(linear(x, weight), right, reduction="sum", label_smoothing=smoothing)
        for x, right in zip(states.split(size), labels.split(size), strict=True)
    ]
    return torch.stack(losses).sum()
