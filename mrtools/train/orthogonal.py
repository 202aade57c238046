"""Muon's orthogonalisation: bring every singular value of a batch of matrices near 1."""

import torch
from torch import Tensor

from mrtools.models.devices import has_bf16

_NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5
# s * (constant + the sum of weight / (s² + shift)), fitted to what those five iterations make of a singular value s.
_CONSTANT, _FRACTIONS = 0.9727, ((0.1504, 7.198e-3), (7.354e-3, 1.434e-5))


def orthogonalise(matrices: Tensor) -> Tensor:
    fast = has_bf16(matrices.device)
    x = matrices.bfloat16() if fast else matrices
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp(min=1e-12)
    return _by_iteration(x) if fast or not x.is_cpu else _by_inverses(x)


def _by_iteration(x: Tensor) -> Tensor:
    tall = x.shape[1] > x.shape[2]
    for a, b, c in _NEWTON_SCHULZ:
        gram = x.mT @ x if tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        x = x @ factor if tall else factor @ x
    return x


def _by_inverses(x: Tensor) -> Tensor:
    """A third of the arithmetic, but it needs float32."""
    tall = x.shape[1] > x.shape[2]
    gram, identity = x.mT @ x if tall else x @ x.mT, torch.eye(min(x.shape[1:]))
    factor = _CONSTANT * identity
    for weight, shift in _FRACTIONS:
        factor = factor.add(torch.cholesky_inverse(torch.linalg.cholesky(gram + shift * identity)), alpha=weight)
    return x @ factor if tall else factor @ x
