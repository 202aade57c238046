"""Fitting the adaptive policy's head to a finished wait-k model, whose own weights stay as they are."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from mrtools.decode.policy import features
from mrtools.models.devices import CPU, side_by_side
from mrtools.models.gain import GainHead
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, PAD, POSITIONS, by_length, pad
from mrtools.models.transformer import causal_mask, padding_mask, prefix_mask
from mrtools.runtime.notices import Progress, no_progress
from mrtools.stream.column import Ints
from mrtools.train.corpus import Corpus
from mrtools.train.settings import Plan
from mrtools.waitk import window

_MOST_TOKENS, _SHARE_OF_RUN = 250_000, 0.25  # target subwords to learn from
_FINE_TUNING = 0.3  # of those subwords and of the learning rate, for a head that is already trained
_LAGS = (1, 4), (4, 8)  # each pair is read at one lag from each range
_LOGITS_AT_ONCE, _LOGITS_IN_CACHE = 1 << 23, 1 << 19
_EPOCHS, _BATCH, _LEARNING_RATE, _DROPOUT = 5, 256, 0.003, 0.2
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
_ADAM |= {"weight_decay": 0.05, "fused": True}


def with_gain_head(
    model: Model,
    corpus: Corpus,
    plan: Plan,
    device: torch.device = CPU,
    progress: Progress = no_progress,
    precision: torch.dtype = torch.float32,
    start: GainHead | None = None,
) -> Model:
    """`start` is the head of the model that this one was fine-tuned from."""
    model.network.to(device)
    torch.manual_seed(plan.seed)
    pairs = np.random.default_rng(plan.seed).permutation(len(corpus))[:_MOST_TOKENS]
    lengths = corpus.lengths[pairs] + 1
    share = _FINE_TUNING if start else 1
    tokens = share * min(_MOST_TOKENS, _SHARE_OF_RUN * plan.steps * plan.batch_tokens)
    sizes = lengths.max(axis=1)[: np.searchsorted(lengths[:, 1].cumsum(), tokens) + 1].tolist()
    batches = list(by_length(sizes, _LOGITS_AT_ONCE // len(model.target)))
    steps = progress(batches, "training the adaptive policy", len(batches))

    def work(rows: list[int]) -> list[tuple[Tensor, Tensor]]:
        return list(_examples(model, corpus, pairs[rows]))

    # A batch at a time, since the lags are drawn in order.
    examples = (own for batch in steps for part in side_by_side(work, [batch], device) for own in part)
    with torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16):
        inputs, labels = map(torch.cat, zip(*examples, strict=True))
    head = copy.deepcopy(start).requires_grad_() if start else _new_head(model.network.architecture.width)
    return replace(model, gain_head=_fit(head, inputs, labels, share * _LEARNING_RATE))


@torch.no_grad()
def _examples(model: Model, corpus: Corpus, pairs: Ints) -> Iterator[tuple[Tensor, Tensor]]:
    """Wherever a unit starts while source is unread: the head's input, and what the rest of the source changes."""
    network, device = model.network, model.network.device
    source = pad([[*subwords, EOS] for subwords in corpus.side(pairs, 0)])
    target = pad([[EOS, *subwords, EOS] for subwords in corpus.side(pairs, 1)])
    written, labels = target[:, :-1].to(device), target[:, 1:]
    units = model.target_units.finished(labels)[1]
    starts = (units.diff(dim=1, prepend=units[:, :1] - 1) > 0) & (labels != PAD)
    memory, mask = network.encode(source.to(device), True), causal_mask(written)
    whole = network.decode(written, mask, memory, padding_mask(source).to(device))
    wait_0 = torch.tensor(window(0, model.rate, POSITIONS, POSITIONS))[units]
    for least, most in _LAGS:
        visible = model.source_units.subwords_in(source, wait_0 + torch.randint(least, most, (len(pairs), 1)))
        rows, at = (starts & (visible < (source != PAD).sum(1, keepdim=True) - 1)).nonzero().T
        states = network.decode(written, mask, memory, prefix_mask(visible, source.shape[1]).to(device))[rows, at]
        size = _LOGITS_IN_CACHE // len(model.target) + 1 if device.type == "cpu" else _LOGITS_AT_ONCE
        for own, row, place in zip(states.split(size), rows.split(size), at.split(size), strict=True):
            now, later = (linear(x, network.output).log_softmax(1, torch.float32) for x in (own, whole[row, place]))
            right, chances = labels[row, place, None].to(device), later.softmax(1)
            gain = (chances.gather(1, right) - now.gather(1, right).exp())[:, 0]
            divergence = chances.mul_(later.sub_(now)).sum(1).clamp(min=0)
            found = features(own, now, memory, row, visible[row, place])
            yield found.cpu(), torch.stack([gain, 1 - (-divergence).exp()], 1).cpu()


def _new_head(width: int) -> GainHead:
    head = GainHead(width)
    for layer in head.hidden, head.out:
        torch.nn.init.normal_(layer.weight, 0, (3 * layer.weight.shape[1]) ** -0.5)
    return head


def _fit(head: GainHead, inputs: Tensor, labels: Tensor, peak_rate: float) -> GainHead:
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(inputs)).split(_BATCH) if len(batch)]
    # The function, since the optimiser's class takes seconds to import torch's compiler.
    weights: list[Tensor] = list(head.parameters())
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    for step, batch in enumerate(batches):
        gain, moved = head(inputs[batch], _DROPOUT).T
        loss = 4 * functional.mse_loss(gain, labels[batch, 0])
        loss = loss + functional.binary_cross_entropy_with_logits(moved, labels[batch, 1])
        gradients = list(torch.autograd.grad(loss, weights))
        rate = peak_rate * min(5 * (step + 1) / len(batches), 1 - step / len(batches))
        with torch.no_grad():
            adamw(weights, gradients, means, squares, [], counts, lr=rate, **_ADAM)
    return head
