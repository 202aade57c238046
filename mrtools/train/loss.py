"""An output layer and its cross-entropy in one, a few rows at a time, so that the scores never leave the cache."""

from typing import Any

import torch
from torch import Tensor

from mrtools.models.linear import linear

IGNORED = -1
_SCORES_AT_ONCE = {"cpu": 1 << 21, "cuda": 1 << 27}


def cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The sum, over the labels that are not IGNORED, of the smoothed loss of `states @ weight.T`."""
    rows = (labels.flatten() != IGNORED).nonzero()[:, 0]
    states, labels = states.flatten(0, -2).index_select(0, rows), labels.flatten()[rows]
    return _CrossEntropy.apply(states, weight, labels, smoothing)  # type: ignore[no-untyped-call]


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        loss = states.new_zeros((), dtype=torch.float32)
        grad_states, grad_weight = torch.empty_like(states), weight.new_zeros(weight.T.shape, dtype=torch.float32)
        size, spread = max(_SCORES_AT_ONCE[states.device.type] // len(weight), 256), smoothing / len(weight)
        for start in range(0, len(states), size):
            x, right = states[start : start + size], labels[start : start + size, None]
            scores = linear(x, weight).log_softmax(1)
            loss -= (1 - smoothing) * scores.gather(1, right).float().sum() + spread * scores.sum(1).float().sum()
            grad_logits = scores.exp_().sub_(spread)
            rows = torch.arange(len(x), device=x.device)[:, None]
            grad_logits[rows, right] -= 1 - smoothing  # in bfloat16, scatter_ would convert every score and back
            grad_states[start : start + size] = linear(grad_logits, weight.T)
            grad_weight += linear(x.T, grad_logits.T)
        context.save_for_backward(grad_states, grad_weight)
        return loss

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, None, None]:
        grad_states, grad_weight = context.saved_tensors
        return grad_states * grad_output, (grad_weight * grad_output).to(grad_states.dtype).T, None, None
