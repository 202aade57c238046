"""Muon (Jordan et al. 2024) for the layers' matrices and Adam for the rest, with a moving average of the weights.

torch's own Muon takes one matrix at a time, and only in bfloat16, which many processors must emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from mrtools.models.devices import CPU, side_by_side
from mrtools.models.transformer import Transformer
from mrtools.train.orthogonal import orthogonalise

MOMENTUM, BETAS = 0.95, (0.9, 0.98)
WEIGHT_DECAY = 0.1
MEAN_SHARE, LONGEST_MEAN = 0.1, 2000  # the moving average spans this share of the steps so far, up to so many


class Optimiser:
    """Weights, gradients and state are flat float32 tensors, so that updating and saving them takes few calls."""

    def __init__(self, network: Transformer) -> None:
        groups: dict[tuple[int, ...], list[str]] = defaultdict(list)
        named = dict(network.named_parameters())
        for name, weight in named.items():
            groups[tuple(weight.shape) if "." in name and weight.dim() == 2 else ()].append(name)
        self._shapes = {name: named[name].shape for shape in sorted(groups) for name in groups[shape]}
        self._groups = [(shape, sum(named[name].numel() for name in groups[shape])) for shape in sorted(groups)]
        self.weights = torch.cat([named[name].detach().flatten() for name in self._shapes])
        self.gradients, self._momenta = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.mean, self._squares = self.weights.clone(), self.weights.new_zeros(self._groups[0][1])

    @property
    def state(self) -> dict[str, Tensor]:
        return {"weights": self.weights, "momenta": self._momenta, "squares": self._squares, "mean": self.mean}

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """A flat tensor as the network's parameters."""
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}

    def step(self, lr: float, steps_done: int) -> None:
        def update(group: list[Any]) -> None:
            shape, weights, gradients, momenta = group
            if shape:
                change = gradients.lerp_(momenta.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
                change = orthogonalise(change.view(-1, *shape))
                # This scale gives the update Adam's size, so that one learning rate serves both.
                weights.mul_(1 - lr * WEIGHT_DECAY).view_as(change).add_(change, alpha=-lr * 0.2 * max(shape) ** 0.5)
            else:
                done = torch.tensor(float(steps_done), device=weights.device)
                rule: dict[str, Any] = {"beta1": BETAS[0], "beta2": BETAS[1], "eps": 1e-9, "weight_decay": 0}
                rule |= {"lr": lr, "fused": True, "amsgrad": False, "maximize": False}
                adam([weights], [gradients], [momenta], [self._squares], [], [done], **rule)

        shapes, sizes = zip(*self._groups, strict=True)
        parts = (flat.split(sizes) for flat in (self.weights, self.gradients, self._momenta))
        groups = [list(group) for group in zip(shapes, *parts, strict=True)]
        if self.weights.is_cpu:  # LAPACK gains nothing from several threads on such small matrices
            side_by_side(update, groups, CPU)
        else:
            for group in groups:
                update(group)
        self.mean.lerp_(self.weights, 1 / min(1 + MEAN_SHARE * steps_done, LONGEST_MEAN))
        self.gradients.zero_()
