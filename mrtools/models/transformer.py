"""The one transformer. It follows fairseq's conventions, so that weights pass between the two unchanged.

It knows nothing of wait-k: who may attend to what comes in as masks, True where attention is allowed.
Shapes: B sentences, S source and T target positions, H heads of D channels each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrtools.models.attention import attend
from mrtools.models.linear import linear
from mrtools.models.symbols import PAD, POSITIONS

Dropout = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Stack:
    layers: int
    heads: int
    feed_forward: int
    pre_norm: bool = True
    learnt_positions: bool = False


@dataclass(frozen=True)
class Architecture:
    source_symbols: int
    target_symbols: int
    width: int
    encoder: Stack
    decoder: Stack
    activation: Literal["relu", "gelu"] = "relu"
    tied: bool = True  # the target embedding is also the output layer
    local_attention_bias: bool = False  # for a decoder that sees all its input at once; fairseq has no such option


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.empty(outputs, inputs)), nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Cache:
    """The keys and values of all that a stack has been given, in the order given: [2, B, H, slots, D] a layer."""

    def __init__(self, expected_slots: int = 16) -> None:
        self.layers: list[Tensor] = []
        self.size, self._expected = 0, expected_slots

    def extend(self, layer: int, new: Tensor) -> Tensor:
        if layer == len(self.layers):
            self.layers.append(new[..., :0, :])
        old, end = self.layers[layer], self.size + new.shape[3]
        if end > old.shape[3]:
            self.layers[layer] = _room(new, max(2 * end, self._expected))
            self.layers[layer][..., : self.size, :] = old[..., : self.size, :]
        self.layers[layer][..., self.size : end, :] = new
        return self.layers[layer][..., :end, :]

    def keep(self, rows: slice) -> None:
        self.layers = [layer[:, rows] for layer in self.layers]


def _room(like: Tensor, slots: int) -> Tensor:
    """In float32 a slot's keys and values lie together in memory, which is how the attention kernel reads them."""
    parts, rows, heads, _, channels = like.shape
    if like.dtype != torch.float32:
        return like.new_empty(parts, rows, heads, slots, channels)
    return like.new_empty(rows, slots, parts, heads, channels).permute(2, 0, 3, 1, 4)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture, stack: Stack, cross: bool) -> None:
        super().__init__()
        width, self.stack = architecture.width, stack
        self.activation = torch.relu_ if architecture.activation == "relu" else functional.gelu
        self.self_in, self.self_out = Linear(width, 3 * width), Linear(width, width)
        self.self_norm = nn.LayerNorm(width)
        if cross:
            self.cross_query, self.cross_memory = Linear(width, width), Linear(width, 2 * width)
            self.cross_out, self.cross_norm = Linear(width, width), nn.LayerNorm(width)
        self.feed_in, self.feed_out = Linear(width, stack.feed_forward), Linear(stack.feed_forward, width)
        self.feed_norm = nn.LayerNorm(width)

    def split(self, x: Tensor, parts: int) -> Tensor:
        """[B, T, parts * width] to [parts, B, H, T, D]."""
        return x.unflatten(2, (parts, self.stack.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(
        self,
        x: Tensor,
        bias: Tensor,
        dropout: Dropout | None,
        memory: tuple[Tensor, Tensor] | None = None,
        recall: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """`memory` is the source's keys and values, and their bias. `recall` adds the cached ones to the target's."""

        def attend_to_self(x: Tensor) -> Tensor:
            parts = self.split(self.self_in(x), 3)
            query, keys, values = (parts[0], *recall(parts[1:])) if recall else parts.unbind()
            return self.self_out(attend(query, keys, values, bias))

        def attend_to_source(x: Tensor) -> Tensor:
            assert memory
            keys, values = memory[0].unbind()
            return self.cross_out(attend(self.split(self.cross_query(x), 1).squeeze(0), keys, values, memory[1]))

        def residual(x: Tensor, norm: nn.LayerNorm, branch: Callable[[Tensor], Tensor]) -> Tensor:
            change = branch(norm(x) if self.stack.pre_norm else x)
            x = x + (dropout(change) if dropout else change)
            return x if self.stack.pre_norm else norm(x)

        def feed_forward(x: Tensor) -> Tensor:
            # As a matrix: in three dimensions the result is a view, which autograd would copy to activate in place.
            return self.feed_out(self.activation(self.feed_in(x.flatten(0, 1)))).view_as(x)

        x = residual(x, self.self_norm, attend_to_self)
        if memory:
            x = residual(x, self.cross_norm, attend_to_source)
        return residual(x, self.feed_norm, feed_forward)


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        """The weights are left for `initialise` or `load_state_dict` to set."""
        super().__init__()
        self.architecture, width = architecture, architecture.width
        encoder, decoder = architecture.encoder, architecture.decoder
        self.source_embedding = nn.Parameter(torch.empty(architecture.source_symbols, width))
        self.target_embedding = nn.Parameter(torch.empty(architecture.target_symbols, width))
        self.untied_output = None if architecture.tied else nn.Parameter(torch.empty_like(self.target_embedding))
        self.source_positions, self.target_positions = (
            nn.Parameter(torch.empty(POSITIONS, width)) if stack.learnt_positions else None
            for stack in (encoder, decoder)
        )
        self.encoder = nn.ModuleList(Layer(architecture, encoder, cross=False) for _ in range(encoder.layers))
        self.decoder = nn.ModuleList(Layer(architecture, decoder, cross=True) for _ in range(decoder.layers))
        self.encoder_norm, self.decoder_norm = (
            nn.LayerNorm(width) if stack.pre_norm else nn.Identity() for stack in (encoder, decoder)
        )
        self.quantised_output: nn.Module | None = None

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        for name, weight in self.named_parameters():
            if weight.dim() == 2:
                # Small branches make a deep model start out shallow, and small heads preserve what it knows already.
                gain = 0.2 if "_out." in name else 0.02 if "_head" in name else 1
                weight.normal_(0, weight.shape[1] ** -0.5 * gain, generator=generator)

    @property
    def output(self) -> Tensor:
        return self.target_embedding if self.untied_output is None else self.untied_output

    def logits(self, states: Tensor, bias: Tensor | None = None) -> Tensor:
        return self.quantised_output(states, bias) if self.quantised_output else linear(states, self.output, bias)

    @property
    def device(self) -> torch.device:
        return self.target_embedding.device

    def encode(
        self, source: Tensor, causal: bool, dropout: Dropout | None = None, cache: Cache | None = None
    ) -> list[Tensor]:
        """From [B, S], padded on the right, to the keys and values that each decoder layer reads: [2, B, H, S, D].

        With a `cache`, a causal encoder goes on from the subwords that it was given before.
        """
        done = cache.size if cache else 0
        mask = causal_mask(source, done) if causal else padding_mask(source)
        positions = torch.arange(done, done + source.shape[1], device=source.device) if done else None
        x = self._embed(self.source_embedding, self.source_positions, source, positions, dropout)
        bias = to_bias(mask, x)
        for number, layer in enumerate(self.encoder):
            x = layer(x, bias, dropout, None, partial(cache.extend, number) if cache else None)
        if cache:
            cache.size += source.shape[1]
        x = self.encoder_norm(x)
        return [layer.split(layer.cross_memory(x), 2).contiguous() for layer in self.decoder]  # type: ignore[operator]

    def decode(
        self,
        target: Tensor,
        mask: Tensor,
        memory: list[Tensor],
        source_mask: Tensor,
        dropout: Dropout | None = None,
        cache: Cache | None = None,
        positions: Tensor | None = None,
    ) -> Tensor:
        """From [B, T] to [B, T, width]. With a `cache`, `mask` spans its slots and then the T new ones."""
        x = self._embed(self.target_embedding, self.target_positions, target, positions, dropout)
        bias, source_bias = to_bias(mask, x), to_bias(source_mask, x)
        if self.architecture.local_attention_bias:
            bias = bias + _local_attention_bias(target.shape[1], self.architecture.decoder.heads).to(x)
        for number, (layer, own) in enumerate(zip(self.decoder, memory, strict=True)):
            x = layer(x, bias, dropout, (own, source_bias), partial(cache.extend, number) if cache else None)
        if cache:
            cache.size += target.shape[1]
        return self.decoder_norm(x)

    def _embed(
        self, table: Tensor, learnt: Tensor | None, tokens: Tensor, positions: Tensor | None, dropout: Dropout | None
    ) -> Tensor:
        width = self.architecture.width
        places = sinusoids(width, table.device, table.dtype) if learnt is None else learnt
        x = places[: tokens.shape[1]] if positions is None else places[positions]
        x = x.add(functional.embedding(tokens, table), alpha=math.sqrt(width))
        x = x.bfloat16() if torch.is_autocast_enabled(x.device.type) else x  # or every layer would convert it
        return dropout(x) if dropout else x


@lru_cache
def sinusoids(width: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Sines and then cosines, counted from 2."""
    with torch.inference_mode(False):
        frequencies = torch.exp(torch.arange(width // 2) * -(math.log(10000) / (width // 2 - 1)))
        angles = torch.arange(2, POSITIONS + 2)[:, None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], 1).to(device, dtype)


def _local_attention_bias(length: int, heads: int) -> Tensor:
    """[H, T, T]. Of every four heads, one favours the previous subword, one the next, and one all near ones."""
    centres, decay = torch.tensor([[-1, 1, 0, 0], [4, 4, 0.5, 0]])[:, torch.arange(heads) % 4, None, None]
    return -decay * (torch.arange(length) - torch.arange(length)[:, None] - centres).abs()


def to_bias(mask: Tensor, like: Tensor) -> Tensor:
    """[B, T, S] as what to add to the scores of every head."""
    return torch.where(mask[:, None], 0, -math.inf).to(like.dtype)


def causal_mask(tokens: Tensor, cached: int = 0) -> Tensor:
    length = tokens.shape[1]
    return torch.ones(1, length, cached + length, dtype=torch.bool, device=tokens.device).tril(cached)


def branching_mask(positions: Tensor, kept: Tensor) -> Tensor:
    """For T queries, some of which try a position again: each sees itself, and the `kept` slots of earlier positions.

    `kept` is [B, slots] and ends with the queries' own. It holds a slot's position, or -1 if no other may see it.
    """
    slots = torch.arange(kept.shape[1], device=kept.device)
    itself = slots == slots[-positions.shape[1] :, None]
    return ((kept >= 0)[:, None] & (kept[:, None] < positions[..., None])) | itself


def padding_mask(tokens: Tensor) -> Tensor:
    return (tokens != PAD)[:, None]


def prefix_mask(visible: Tensor, length: int) -> Tensor:
    """From how many source positions each target position sees, [B, T], to [B, T, S]."""
    return torch.arange(length, device=visible.device) < visible[..., None]
