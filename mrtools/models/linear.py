"""The matrix multiplication of a linear layer, by the fastest route that is as exact."""

from typing import Any

import torch
from torch import Tensor

from mrtools.models.devices import has_avx512, is_amd
from mrtools.runtime.kernels import kernel
from mrtools.runtime.simd import LANES, Floats, add_up, load, zeros

# torch gives float32 to MKL, which is slow on AMD's AVX-512: training takes 1.7 times as long, translating 1.25 times.
_ONEDNN = has_avx512() and is_amd() and torch.backends.mkldnn.is_available()
# oneDNN compiles code for each new shape, which a small multiplication does not repay.
_FEWEST_WEIGHTS, _MANY_ROWS, _FEWEST_OPERATIONS = 1 << 16, 1024, 1 << 22
_FEW_ROWS = 4  # as when one sentence is translated live; there MKL takes twice as long as a plain loop


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    (outputs, inputs), learning = weight.shape, torch.is_grad_enabled()
    large = outputs * inputs >= _FEWEST_WEIGHTS or x.numel() >= _MANY_ROWS * inputs
    if _ONEDNN and large and x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
        if x.numel() * outputs >= _FEWEST_OPERATIONS:
            multiply: Any = _OneDnnLinear.apply if learning else _multiply
            return multiply(x, weight, bias)
        few = x.numel() <= _FEW_ROWS * inputs and torch.get_num_threads() <= 2
        if few and not learning and bias is not None and not inputs % LANES:
            out = x.new_empty(*x.shape[:-1], outputs)
            _dot_products(x.numpy().ravel(), weight.numpy().ravel(), bias.numpy().ravel(), out.numpy().ravel())
            return out
    return torch.nn.functional.linear(x, weight, bias)


@kernel
def _dot_products(x: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    outputs, inputs = len(bias), len(weight) // len(bias)
    for output in range(outputs):
        for row in range(len(x) // inputs):
            sums = zeros()
            for at in range(0, inputs, LANES):
                sums += load(x, row * inputs + at) * load(weight, output * inputs + at)
            out[row * outputs + output] = add_up(sums) + bias[output]


def _multiply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _multiply(x, weight, bias).detach()  # as a view, it could not be changed in place

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows, grad_rows = x.reshape(-1, x.shape[-1]), grad_output.reshape(-1, grad_output.shape[-1])
        grad_bias = grad_rows.sum(0) if context.needs_input_grad[2] else None
        # oneDNN copies a transposed left operand, so that is the narrower one.
        narrow = grad_rows.shape[1] <= rows.shape[1]
        grad_weight = _multiply(grad_rows.T, rows.T) if narrow else _multiply(rows.T, grad_rows.T).T
        return _multiply(grad_output, weight.T), grad_weight, grad_bias
