"""The output layer and its cross-entropy."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mrtools.models.linear import linear

IGNORED = -1
_LOGITS_AT_ONCE = 1 << 21  # so that they stay in a CPU's cache
_FEW_CLASSES = 256


def cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The sum, over the labels that are not IGNORED, of the smoothed loss of `states @ weight.T`."""
    rows = (labels.flatten() != IGNORED).nonzero()[:, 0]
    states, labels = states.flatten(0, -2).index_select(0, rows), labels.flatten()[rows]
    if not states.is_cpu or len(weight) <= _FEW_CLASSES:
        return functional.cross_entropy(linear(states, weight), labels, reduction="sum", label_smoothing=smoothing)
    return _Blockwise.apply(states, weight, labels, smoothing)  # type: ignore[no-untyped-call]


class _Blockwise(torch.autograd.Function):
    """Each block of logits gives its gradients at once and is dropped, so that all of them never exist together."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        size, own = max(_LOGITS_AT_ONCE // len(weight), 256), weight.to(states.dtype)
        loss = -smoothing * (states.sum(0, dtype=weight.dtype) * weight.mean(0)).sum()
        grad_states, grad_weight = [], weight.new_zeros(weight.T.shape)
        for x, right in zip(states.split(size), labels[:, None].split(size), strict=True):
            logits = linear(x, own)
            chances = logits.softmax(1)
            log_sum_exp = logits.amax(1) - chances.amax(1).to(loss).log()
            loss += log_sum_exp.sum() - (1 - smoothing) * logits.gather(1, right).sum(dtype=loss.dtype)
            grad_logits = chances.scatter_(1, right, chances.gather(1, right).to(loss).sub(1 - smoothing).to(chances))
            grad_logits.sub_(smoothing / len(weight))
            grad_states.append(linear(grad_logits, own.T))
            grad_weight += linear(x.T, grad_logits.T)
        context.save_for_backward(torch.cat(grad_states), grad_weight.T)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        grad_states, grad_weight = context.saved_tensors
        return grad_states * scale, grad_weight * scale, None, None
