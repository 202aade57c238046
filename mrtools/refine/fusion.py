"""The paper's Equation 1: an autoregressive model votes on each fill, given all that is to the left of the slot."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor

from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, PAD, POSITIONS, pad
from mrtools.models.transformer import Cache, causal_mask, prefix_mask
from mrtools.refine.canvas import Canvas
from mrtools.waitk import window


@dataclass(frozen=True)
class AutoregressiveFusion:
    model: Model
    alpha: float
    k: int | None

    @classmethod
    def load(
        cls, folder: Path, refiner: Model, alpha: float, k: float | None, precision: str
    ) -> "AutoregressiveFusion":
        """To go with the Levenshtein model `refiner`. `k` is the user's choice, as for `Model.choose_k`."""
        model = storage.load(folder, refiner.network.device, ("waitk", "nmt"), precision)
        if model.target.symbols != refiner.target.symbols:
            raise DataError(
                f"{folder} and the refiner have different target vocabularies; train one with --vocab-from the other"
            )
        if not model.causal and model.choose_k(k) is not None:
            raise DataError(f"{folder}: a full-sentence model cannot wait for --at-k subwords; use a wait-k model")
        return cls(model, alpha, model.choose_k(k))

    def fill(self, canvases: list[Canvas], scores: Tensor, bias: Tensor) -> None:
        """`scores` has the Levenshtein model's row for each slot. A turn fills the next slot of every canvas."""
        network, device = self.model.network, self.model.network.device
        firsts = [0, *accumulate(len(canvas.slots) for canvas in canvases)]
        # With most slots first, those still to be filled are always the first rows.
        order = sorted(range(len(canvases)), key=lambda row: -len(canvases[row].slots))
        source = pad([canvases[row].at_source for row in order], device)
        memory, lengths, cache = (
            network.encode(source, self.model.causal),
            (source != PAD).sum(1, keepdim=True),
            Cache(),
        )
        reads = torch.tensor(window(self.k, self.model.rate, POSITIONS, POSITIONS))
        real = torch.zeros(len(order), 0, dtype=torch.bool, device=device)  # the cache's slots that are no padding
        for turn in range(len(canvases[order[0]].slots)):
            order = [row for row in order if turn < len(canvases[row].slots)]
            rows, own = len(order), [canvases[row] for row in order]
            # The decoder's input at a position is the subword before it. It has been given all up to the last slot.
            spans = [(canvas.slots[turn - 1] + 1 if turn else 0, canvas.slots[turn] + 1) for canvas in own]
            tokens = pad(
                [[EOS, *canvas.subwords][start:end] for canvas, (start, end) in zip(own, spans, strict=True)], device
            )
            positions = pad([range(*span) for span in spans], filler=0)
            visible = reads[positions].to(device).minimum(lengths[:rows])
            mask = torch.cat(
                [real[:rows, None].expand(-1, tokens.shape[1], -1), causal_mask(tokens).expand(rows, -1, -1)], 2
            )
            cache.keep(slice(rows))
            seen = [layer[:, :rows] for layer in memory], prefix_mask(visible, source.shape[1])
            states = network.decode(tokens, mask, *seen, None, cache, positions.to(device))
            real = torch.cat([real[:rows], tokens != PAD], 1)
            votes = linear(states[range(rows), [end - start - 1 for start, end in spans]], network.output)
            # Neither side need be normalised: that would shift all of a slot's scores alike.
            mixed = self.alpha * votes + (1 - self.alpha) * scores[[firsts[row] + turn for row in order]] + bias
            for canvas, subword in zip(own, mixed.argmax(1).tolist(), strict=True):
                canvas.subwords[canvas.slots[turn]] = subword
