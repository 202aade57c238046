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
from mrtools.models.symbols import EOS, POSITIONS, pad
from mrtools.models.transformer import Cache, branching_mask, prefix_mask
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
            raise DataError(f"{folder}: a full-sentence model cannot wait for --at-k words; use a wait-k model")
        return cls(model, alpha, model.choose_k(k))

    def fill(self, canvases: list[Canvas], scores: Tensor, bias: Tensor) -> None:
        """`scores` has the Levenshtein model's row for each slot. A turn fills the next slot of every canvas."""
        network, device = self.model.network, self.model.network.device
        firsts = [0, *accumulate(len(canvas.slots) for canvas in canvases)]
        # With most slots first, those still to be filled are always the first rows.
        order = sorted(range(len(canvases)), key=lambda row: -len(canvases[row].slots))
        source = pad([canvases[row].at_source for row in order])
        memory, cache = network.encode(source.to(device), self.model.causal), Cache()
        reads, units = torch.tensor(window(self.k, self.model.rate, POSITIONS, POSITIONS)), self.model.target_units
        # As in decoding, a model that counts words scores a slot twice: before its last word is committed, and after.
        tries = 2 if self.model.unit == "word" and self.k else 1
        kept = torch.zeros(len(order), 0, dtype=torch.long)
        for turn in range(len(canvases[order[0]].slots)):
            order = [row for row in order if turn < len(canvases[row].slots)]
            rows, own = len(order), [canvases[row] for row in order]
            # The decoder's input at a position is the subword before it. The last </s> stands for any new word.
            text = pad([[EOS, *canvas.subwords[: canvas.slots[turn]], EOS] for canvas in own])
            # A slot's own position is given again in the next turn, since its fill decides what it may see.
            known = pad([range(canvas.slots[turn - 1] if turn else 0, canvas.slots[turn]) for canvas in own], filler=-1)
            slots = torch.tensor([canvas.slots[turn] for canvas in own])[:, None]
            positions = torch.cat([known.clamp(0), slots.expand(-1, tries)], 1)
            before, after = units.finished(text[:, 1:])
            finished = after.gather(1, positions)
            finished[:, -tries] = before.gather(1, slots)[:, 0]
            visible = self.model.source_units.subwords_in(source[:rows], reads[finished])
            kept = torch.cat([kept[:rows], known, torch.full((rows, tries), -1)], 1)
            cache.keep(slice(rows))
            tokens, mask = text.gather(1, positions).to(device), branching_mask(positions, kept).to(device)
            seen = [layer[:, :rows] for layer in memory], prefix_mask(visible.to(device), source.shape[1])
            states = network.decode(tokens, mask, *seen, None, cache, positions.to(device))
            votes = linear(states[:, -tries:], network.output)
            votes = votes[:, 0] if tries == 1 else _either_way(votes, units.opening.to(device))
            # Neither side need be normalised: that would shift all of a slot's scores alike.
            mixed = self.alpha * votes + (1 - self.alpha) * scores[[firsts[row] + turn for row in order]] + bias
            for canvas, subword in zip(own, mixed.argmax(1).tolist(), strict=True):
                canvas.subwords[canvas.slots[turn]] = subword


def _either_way(votes: Tensor, opening: Tensor) -> Tensor:
    """From [B, 2, V]. The first try says whether the word goes on, and how. The second shares out the rest."""
    totals = votes[..., opening].logsumexp(2, keepdim=True)
    return torch.where(opening, votes[:, 1] - totals[:, 1] + totals[:, 0], votes[:, 0])
