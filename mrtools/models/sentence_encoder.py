"""A model in the format of sentence-transformers: an encoder, pooling, and perhaps dense layers."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import embedding_bag, linear, normalize
from transformers.utils.hub import cached_file

from mrtools.errors import DataError
from mrtools.models.pretrained import Embedded, Encoder

_TEXTS_AT_ONCE = 512  # the vectors of all their subwords are held
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"Tanh": torch.tanh, "Identity": lambda x: x}


class SentenceEncoder:
    """The format names Python classes. They are compared with those known here, and never imported."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self._encoder = name, Encoder(name, lambda depth: [depth], device)
        try:
            first, pooling, *rest = self._json("modules.json")
            if [_kind(first["type"]), _kind(pooling["type"])] != ["Transformer", "Pooling"]:
                raise KeyError(pooling["type"])
            self._by_mean = self._pools_by_mean(pooling["path"])
            self._layers = list(map(self._layer, rest))
        except (KeyError, TypeError, ValueError, AttributeError, SafetensorError) as error:
            raise DataError(
                f"{name}: only mean or CLS pooling and dense layers are supported; cannot use {error}"
            ) from error

    def _file(self, path: str) -> str:
        for cached in True, False:  # as in `Encoder`
            with suppress(OSError):
                if found := cached_file(self.name, path, local_files_only=cached):
                    return found
        raise DataError(f"{self.name}: has no {path}; name a model of sentence-transformers, such as its LaBSE")

    def _json(self, path: str) -> Any:
        return json.loads(Path(self._file(path)).read_bytes())

    def _pools_by_mean(self, folder: str) -> bool:
        config = self._json(f"{folder}/config.json")
        flagged = "+".join(_POOLINGS.get(key, key) for key in config if key.startswith("pooling_mode_") and config[key])
        return {"mean": True, "cls": False}[config.get("pooling_mode", flagged)]

    def _layer(self, module: dict[str, str]) -> Callable[[Tensor], Tensor]:
        if _kind(module["type"]) == "Normalize":
            return normalize
        if _kind(module["type"]) != "Dense":
            raise KeyError(module["type"])
        activation = _ACTIVATIONS[_kind(self._json(f"{module['path']}/config.json")["activation_function"])]
        stored = load_file(self._file(f"{module['path']}/model.safetensors"))
        weight, bias = stored["linear.weight"].float(), stored.get("linear.bias", torch.zeros(1)).float()
        return lambda vectors: activation(linear(vectors, weight) + bias)

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Of length 1. A text that is longer than the encoder's window is encoded in parts, so all of it counts."""
        pooled = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            subwords = self._encoder.split_texts(list(texts[start : start + _TEXTS_AT_ONCE]))
            pooled += self._encoder.while_fitting(lambda some: [self._pool(self._encoder.embed(some)).cpu()], subwords)
        found = torch.cat(pooled)
        for layer in self._layers:
            found = layer(found)
        return normalize(found).numpy()

    def _pool(self, embedded: Embedded) -> Tensor:
        bags = list(map(list.__add__, embedded.subwords, embedded.markers)) if self._by_mean else embedded.firsts
        rows, starts = (
            torch.tensor(numbers, device=self._encoder.device)
            for numbers in (list(chain.from_iterable(bags)), [0, *accumulate(map(len, bags[:-1]))])
        )
        return embedding_bag(rows, embedded.table[:, 0], starts, mode="mean")


def _kind(class_path: str) -> str:
    return class_path.rpartition(".")[2]
