"""What a wait-k or a full-sentence model learns from a batch, and how it is validated."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mrtools.decode.translator import Translator
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, PAD, POSITIONS, pad
from mrtools.models.transformer import Dropout, Transformer, causal_mask, prefix_mask
from mrtools.stream.column import Ints
from mrtools.train.corpus import Corpus
from mrtools.train.loss import IGNORED, cross_entropy
from mrtools.waitk import window

SMOOTHING = 0.1


class TranslationTask:
    def __init__(self, model: Model, corpus: Corpus, ks: Sequence[int | None]) -> None:
        """Each sentence of a batch draws one of `ks` (multi-path training, Elbayad et al. 2020)."""
        self.model, self.corpus = model, corpus
        self._windows = torch.tensor([window(k, model.rate, POSITIONS, POSITIONS) for k in ks])

    def examples(self, pairs: Ints, random: np.random.Generator) -> list[Tensor]:
        source = pad([[*subwords, EOS] for subwords in self.corpus.side(pairs, 0)])
        target = pad([[EOS, *subwords, EOS] for subwords in self.corpus.side(pairs, 1)])
        windows = self._windows[random.integers(len(self._windows), size=len(pairs)), : target.shape[1] - 1]
        labels = target[:, 1:].masked_fill(target[:, 1:] == PAD, IGNORED)
        return [source, target[:, :-1], windows.minimum((source != PAD).sum(1, keepdim=True)), labels]

    def loss(self, network: Transformer, examples: list[Tensor], dropout: Dropout | None) -> Tensor:
        source, target, visible, labels = examples
        memory = network.encode(source, self.model.causal, dropout)
        states = network.decode(target, causal_mask(target), memory, prefix_mask(visible, source.shape[1]), dropout)
        return cross_entropy(states, network.output, labels, SMOOTHING)

    def decode_dev(self) -> list[str]:
        results = Translator(self.model, self.model.k).translate([source for source, _ in self.corpus.dev])
        return [" ".join(result.words) if result else "" for result in results]

    def unedited_dev(self) -> None:
        return None
