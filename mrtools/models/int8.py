"""A transformer's matrix multiplications in 8-bit integers, for the work on a CPU that engine.py cannot do.

oneDNN multiplies, through the operators that torch's compiler uses. torch's quantised tensors are deprecated, and
`torch._int_mm`, on which torchao relies, is a plain loop on processors without AVX-512 VNNI.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mrtools.errors import DataError
from mrtools.models.transformer import Linear, Transformer
from mrtools.runtime.kernels import kernel
from mrtools.runtime.simd import Floats

_ZERO, _MOST_INPUT = 128, 127
_MOST_WEIGHT = 64  # AVX2 adds two products in 16 bits, which larger weights could overflow


def has_int8(device: torch.device) -> bool:
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and vectors and bool(torch.backends.mkldnn.is_available())


def check_int8(device: torch.device) -> None:
    if not has_int8(device):
        raise DataError("--precision int8 needs --device cpu and an x86 processor with AVX2; try --precision auto")


def quantise(network: Transformer) -> None:
    """In place. Afterwards the network can neither be trained nor saved."""
    for layer in *network.encoder, *network.decoder:
        for name, part in layer.named_children():
            if isinstance(part, Linear):
                setattr(layer, name, Int8Linear(part.weight, part.bias))
    network.quantised_output = Int8Linear(network.output, torch.zeros(len(network.output)))


def quantise_pretrained(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.Linear):
            bias = torch.zeros(module.out_features) if module.bias is None else module.bias
            module.forward = Int8Linear(module.weight, bias).forward  # type: ignore[method-assign, assignment]


def quantise_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    """The integers, and what to multiply each row of them by."""
    scales = weight.abs().amax(1).clamp(min=1e-30) / _MOST_WEIGHT
    return (weight / scales[:, None]).round().to(torch.int8), scales


class Int8Linear(nn.Module):
    """Each row of the weights and of the input has its own scale, so one sentence does not affect another."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        (integers, scales), self._bias = quantise_rows(weight.detach()), bias.detach()
        packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._weight = packed, scales, torch.zeros(len(weight), dtype=torch.int64)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        rows = x.reshape(-1, x.shape[-1]).contiguous().numpy()
        integers, scales = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows), 1)
        _to_integers(rows, rows.view(np.int32), integers.numpy(), scales.numpy())
        out = torch.ops.onednn.qlinear_pointwise.default(
            integers, 1.0, _ZERO, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias if bias is None else bias, out, scales, out=out).view(*x.shape[:-1], -1)


@kernel
def _to_integers(x: Floats, bits: NDArray[np.int32], out: NDArray[np.uint8], scales: Floats) -> None:
    for row in range(len(x)):
        largest = np.int32(0)  # the bits of positive floats are in their order, and this maximum is vectorised
        for at in range(x.shape[1]):
            largest = max(largest, np.int32(bits[row, at] & 0x7FFFFFFF))
        scales[row, 0] = np.int32(largest).view(np.float32) / _MOST_INPUT + 1e-30
        factor = np.float32(1) / scales[row, 0]
        for at in range(x.shape[1]):
            out[row, at] = np.int32(x[row, at] * factor + np.float32(_ZERO + 0.5))
