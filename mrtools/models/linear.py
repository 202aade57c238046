"""The matrix product of a linear layer, by the fastest route that is as exact."""

from typing import Any

import torch
from torch import Tensor

# torch gives float32 products to MKL, which runs at half of oneDNN's speed on AMD's processors with AVX-512.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
# oneDNN compiles code for each new shape, which a small product does not repay.
_FEWEST_WEIGHTS, _FEWEST_PRODUCTS = 1 << 16, 1 << 22


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    large = weight.numel() >= _FEWEST_WEIGHTS and x.numel() * len(weight) >= _FEWEST_PRODUCTS
    if not (_ONEDNN and large and x.is_cpu and x.dtype == torch.float32):
        return torch.nn.functional.linear(x, weight, bias)
    if torch.is_grad_enabled():
        return _OneDnnLinear.apply(x, weight, bias)  # type: ignore[no-untyped-call]
    return _multiply(x, weight, bias)


def _multiply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _multiply(x, weight, bias).detach()  # as a view, it could not be changed in place

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows, slopes = x.reshape(-1, x.shape[-1]), slope.reshape(-1, slope.shape[-1])
        by_bias = slopes.sum(0) if context.needs_input_grad[2] else None
        # oneDNN copies a transposed left factor, so that is the narrower one.
        narrow = slopes.shape[1] <= rows.shape[1]
        by_weight = _multiply(slopes.T, rows.T) if narrow else _multiply(rows.T, slopes.T).T
        return _multiply(slope, weight.T), by_weight, by_bias
