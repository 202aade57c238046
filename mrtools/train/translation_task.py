"""What a wait-k or a full-sentence model learns from a batch, and how it is validated."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mrtools.decode.translator import Translator
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, PAD, POSITIONS, pad
from mrtools.models.transformer import Dropout, Transformer, branching_mask, causal_mask, prefix_mask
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

    def examples(self, pairs: Ints, random: np.random.Generator, rows: slice = slice(None)) -> list[Tensor]:
        """Decoding scores the position after a word twice: to see that the word is finished, and after reading on.

        Training does so too. Otherwise the model would learn that a word ends only where more source appears.
        """
        windows, pairs = self._windows[random.integers(len(self._windows), size=len(pairs))[rows]], pairs[rows]
        source = pad([[*subwords, EOS] for subwords in self.corpus.side(pairs, 0)])
        target = pad([[EOS, *subwords, EOS] for subwords in self.corpus.side(pairs, 1)])
        before, after = (
            self.model.source_units.subwords_in(source, windows.gather(1, units))
            for units in self.model.target_units.finished(target[:, 1:])
        )
        labels = target[:, 1:].masked_fill(target[:, 1:] == PAD, IGNORED)
        twice = (before < after) & (labels != IGNORED)
        again = twice.int().argsort(dim=1, descending=True, stable=True)[:, : int(twice.sum(1).max())]
        visible = torch.cat([after, before.gather(1, again)], 1)
        labels = torch.cat([labels, labels.where(twice, IGNORED).gather(1, again)], 1)
        return [source, target[:, :-1], again, visible, labels]

    def loss(self, network: Transformer, examples: list[Tensor], dropout: Dropout | None) -> Tensor:
        source, target, again, visible, labels = examples
        memory, mask, positions = network.encode(source, self.model.causal, dropout), causal_mask(target), None
        if again.numel():
            once = torch.arange(target.shape[1], device=target.device).expand_as(target)
            positions = torch.cat([once, again], 1)
            mask = branching_mask(positions, torch.cat([once, torch.full_like(again, -1)], 1))
            target = target.gather(1, positions)
        states = network.decode(target, mask, memory, prefix_mask(visible, source.shape[1]), dropout, None, positions)
        return cross_entropy(states, network.output, labels, SMOOTHING)

    def decode_dev(self) -> list[str]:
        results = Translator(self.model, self.model.k).translate([source for source, _ in self.corpus.dev])
        return [" ".join(result.words) if result else "" for result in results]

    def unedited_dev(self) -> None:
        return None
