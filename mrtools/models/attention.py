"""Scaled dot-product attention, by the fastest route for its shape and device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrtools.runtime.kernels import kernel
from mrtools.runtime.simd import LANES, Floats, add_up, load, store, zeros

_Strided = tuple[Floats, tuple[int, ...]]  # a tensor's memory from its first number, and its strides

_FEW_QUERIES = 8


def attend(query: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """From [B, H, T, D], twice [B, H, S, D] and a bias that expands to [B, H, T, S], to [B, T, H * D]."""
    rows, heads, queries, channels = query.shape
    decoding = queries <= _FEW_QUERIES and not torch.is_grad_enabled() and not channels % LANES
    if decoding and query.is_cpu and query.dtype == torch.float32 and torch.get_num_threads() <= 2:
        # torch is slow to start each tiny multiplication: with its attention, beam search takes 1.17 times as long.
        mixed, slots = torch.empty(rows, queries, heads, channels), keys.shape[2]
        q, k, v, b = map(_strided, (query, keys, values, bias.expand(rows, heads, queries, slots)))
        _mix(q, k, v, b, np.empty(slots, np.float32), mixed.numpy())
        return mixed.flatten(2)
    if query.is_cpu and query.dtype == torch.bfloat16:  # with torch's fused kernel, training takes 1.6 times as long
        mixed = bias.add(query @ keys.mT, alpha=channels**-0.5).softmax(3) @ values
    else:
        mixed = functional.scaled_dot_product_attention(query, keys, values, bias)
    return mixed.transpose(1, 2).flatten(2)


def _strided(x: Tensor) -> _Strided:
    x = x if x.stride(3) == 1 else x.contiguous()
    extent = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.as_strided([extent], [1]).numpy(), x.stride()


@kernel
def _mix(query: _Strided, keys: _Strided, values: _Strided, bias: _Strided, weights: Floats, out: Floats) -> None:
    rows, queries, heads, channels = out.shape
    scale = np.float32(channels**-0.5)
    for b in range(rows):
        for h in range(heads):
            first_key, first_value = b * keys[1][0] + h * keys[1][1], b * values[1][0] + h * values[1][1]
            for t in range(queries):
                first_query = b * query[1][0] + h * query[1][1] + t * query[1][2]
                first_bias, highest = b * bias[1][0] + h * bias[1][1] + t * bias[1][2], np.float32(-np.inf)
                for s in range(len(weights)):
                    weights[s] = bias[0][first_bias + s]
                    if weights[s] > -np.inf:  # a beam's hypothesis sees few of the slots
                        sums = zeros()
                        for c in range(0, channels, LANES):
                            sums += load(query[0], first_query + c) * load(keys[0], first_key + s * keys[1][2] + c)
                        weights[s] += add_up(sums) * scale
                        highest = max(highest, weights[s])
                total = np.float32(0)
                for s in range(len(weights)):
                    weights[s] = np.exp(weights[s] - highest) if weights[s] > -np.inf else 0
                    total += weights[s]
                for c in range(0, channels, LANES):
                    sums = zeros()
                    for s in range(len(weights)):
                        if weights[s]:
                            sums += weights[s] * load(values[0], first_value + s * values[1][2] + c)
                    store(out[b, t, h], c, sums / total)
