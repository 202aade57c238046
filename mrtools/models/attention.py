"""Scaled dot-product attention, by the fastest route for its shape and device."""

from operator import mul

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.simd import LANES, Floats, add_up, load, store, zeros
from mrtools.stream.column import Ints

_Strided = tuple[Floats, tuple[int, ...]]  # a tensor's memory from its first number, and its strides

_FEW_QUERIES, _FEW_KEYS = 8, 128


def attend(query: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """From [B, H, T, D], twice [B, H, S, D] and a bias that expands to [B, H, T, S], to [B, T, H * D]."""
    rows, heads, queries, channels = query.shape
    decoding = queries <= _FEW_QUERIES and not torch.is_grad_enabled() and not channels % LANES
    if decoding and query.is_cpu and query.dtype == torch.float32 and torch.get_num_threads() <= 2:
        # torch is slow to start each tiny multiplication: with its attention, beam search takes 1.17 times as long.
        mixed, slots = torch.empty(rows, queries, heads, channels), keys.shape[2]
        q, k, v, b = map(_strided, (query, keys, values, bias.expand(rows, heads, queries, slots)))
        _mix(q, k, v, b, np.empty(slots, np.int64), np.empty((heads, slots), np.float32), mixed.numpy())
        return mixed.flatten(2)
    # torch's fused kernel takes up to twice as long to learn from sentences, and longer still in bfloat16.
    learning = torch.is_grad_enabled() and keys.shape[2] <= _FEW_KEYS
    if query.is_cpu and (learning or query.dtype == torch.bfloat16):
        mixed = bias.add(query @ keys.mT, alpha=channels**-0.5).softmax(3) @ values
    else:
        mixed = functional.scaled_dot_product_attention(query, keys, values, bias)
    return mixed.transpose(1, 2).flatten(2)


def _strided(x: Tensor) -> _Strided:
    x = x if x.stride(3) == 1 else x.contiguous()
    sizes, strides = x.shape, x.stride()
    return x.as_strided([1 + sum(map(mul, sizes, strides)) - sum(strides)], [1]).numpy(), strides


@kernel
def _mix(
    query: _Strided, keys: _Strided, values: _Strided, bias: _Strided, seen: Ints, weights: Floats, out: Floats
) -> None:
    rows, queries, heads, channels = out.shape
    scale = np.float32(channels**-0.5)
    for b in range(rows):
        for t in range(queries):
            first_bias, count = b * bias[1][0] + t * bias[1][2], 0
            for s in range(len(seen)):  # a beam's hypothesis sees few of the slots, and the same with every head
                seen[count] = s
                count += bias[0][first_bias + s] > -np.inf
            for at in range(count):
                for h in range(heads):
                    sums, own = zeros(), b * query[1][0] + h * query[1][1] + t * query[1][2]
                    key = b * keys[1][0] + h * keys[1][1] + seen[at] * keys[1][2]
                    for c in range(0, channels, LANES):
                        sums += load(query[0], own + c) * load(keys[0], key + c)
                    weights[h, at] = bias[0][first_bias + h * bias[1][1] + seen[at]] + add_up(sums) * scale
            for h in range(heads):
                _softmax(weights[h, :count])
                for c in range(0, channels, LANES):
                    sums, value = zeros(), b * values[1][0] + h * values[1][1] + c
                    for at in range(count):
                        sums += weights[h, at] * load(values[0], value + seen[at] * values[1][2])
                    store(out[b, t, h], c, sums)


@helper
def _softmax(scores: Floats) -> None:
    highest, total = np.float32(-np.inf), np.float32(0)
    for score in scores:
        highest = max(highest, score)
    for at in range(len(scores)):
        scores[at] = np.exp(scores[at] - highest)
        total += scores[at]
    for at in range(len(scores)):
        scores[at] /= total
