"""Rounds of the Levenshtein model on many canvases: delete, open slots, fill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mrtools.decode.logits import BATCH_CHANNELS, banned_token_bias, best
from mrtools.models.devices import side_by_side
from mrtools.models.levenshtein import Levenshtein, gaps
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import BOS, EOS, MAX_SUBWORDS, by_length, pad
from mrtools.refine.canvas import Canvas
from mrtools.refine.fusion import AutoregressiveFusion


@dataclass(frozen=True)
class Editor:
    model: Model
    rounds: int = 1
    fusion: AutoregressiveFusion | None = None

    @property
    def network(self) -> Levenshtein:
        assert isinstance(self.model.network, Levenshtein)
        return self.model.network

    def edit(self, canvases: Sequence[Canvas]) -> None:
        budget = BATCH_CHANNELS[self.network.device.type] // self.network.architecture.width
        lengths = [max(len(canvas.source), len(canvas.subwords)) + 2 for canvas in canvases]
        batches = [[canvases[row] for row in batch] for batch in by_length(lengths, budget)]
        side_by_side(self._edit_batch, batches, self.network.device)

    @torch.inference_mode()
    def _edit_batch(self, canvases: list[Canvas]) -> None:
        reader, rows = _Reader(self.network, canvases), list(range(len(canvases)))
        for _ in range(self.rounds):
            before = [canvases[row].subwords.copy() for row in rows]
            self._round(reader, rows)
            if not (rows := [row for row, old in zip(rows, before, strict=True) if canvases[row].subwords != old]):
                break

    def _round(self, reader: "_Reader", rows: list[int]) -> None:
        canvases, byte_and_unk_ids = reader.canvases, self.model.target.byte_and_unk_ids
        longest = {
            row: min(max(2 * len(canvases[row].source) + 10, len(canvases[row].subwords)), MAX_SUBWORDS) for row in rows
        }
        states = reader.read(rows)
        scores = self.network.delete_scores(states)
        shortened = []
        for row, marks in zip(
            rows, _nonzero(scores[:, 1:, 1] > scores[:, 1:, 0] + self.model.delete_margin), strict=True
        ):
            canvas = canvases[row]
            open_to_editing = (at for at, _ in marks if canvas.frozen <= at < len(canvas.subwords))
            doomed = [
                at
                for at in open_to_editing
                if canvas.subwords[at] not in byte_and_unk_ids and canvas.origins[at] not in canvas.protected
            ]
            if doomed:
                canvas.delete(doomed)
                shortened.append(row)
        # A canvas that has lost nothing need not be read again.
        counts = dict(zip(rows, self._slot_counts(states), strict=True))
        if shortened:
            counts |= zip(shortened, self._slot_counts(reader.read(shortened)), strict=True)
        for row in rows:
            if counts[row]:
                self._open(canvases[row], counts[row], longest[row])
        if opened := [row for row in rows if canvases[row].slots]:
            self._fill([canvases[row] for row in opened], reader.read(opened))

    def _slot_counts(self, states: Tensor) -> list[list[tuple[int, int]]]:
        scores = linear(gaps(states), self.network.slot_head)
        return _nonzero(best(scores.flatten(0, 1), 1)[1].view(scores.shape[:2]))

    def _open(self, canvas: Canvas, counts: list[tuple[int, int]], longest: int) -> None:
        spellings, subwords = self.model.target.spellings, canvas.subwords

        def allowed(at: int) -> bool:
            if not canvas.frozen <= at < len(subwords):
                return at == len(subwords)
            inside_a_character = b"\x80" <= spellings[subwords[at]][:1] < b"\xc0"
            return not (inside_a_character or canvas.protected.get(canvas.origins[at]))

        canvas.open([(at, count) for at, count in counts if allowed(at)], longest)

    def _fill(self, canvases: list[Canvas], states: Tensor) -> None:
        slots = [(row, at) for row, canvas in enumerate(canvases) for at in canvas.slots]
        bias = banned_token_bias(self.model)
        bias[[EOS, *self.model.target.byte_and_unk_ids]] = -math.inf
        scores = linear(states[[row for row, _ in slots], [at + 1 for _, at in slots]], self.network.output)
        if self.fusion:
            self.fusion.fill(canvases, scores, bias)
        else:
            for (row, at), subword in zip(slots, (scores + bias).argmax(1).tolist(), strict=True):
                canvases[row].subwords[at] = subword
        for canvas in canvases:
            canvas.close()


class _Reader:
    """A pair's variants agree for many steps, so each distinct source and canvas goes through the network once."""

    def __init__(self, network: Levenshtein, canvases: list[Canvas]) -> None:
        self.network, self.canvases = network, canvases
        sources, self._source_of = _distinct([(BOS, *canvas.source, EOS) for canvas in canvases])
        self._source = pad(sources, network.device)
        self._memory = network.encode(self._source, False)

    def read(self, rows: list[int]) -> Tensor:
        device = self.network.device
        pairs, pair_of = _distinct([(self._source_of[row], BOS, *self.canvases[row].subwords, EOS) for row in rows])
        tokens, chosen = (
            pad([pair[1:] for pair in pairs], device),
            torch.tensor([pair[0] for pair in pairs], device=device),
        )
        states = self.network.read(
            tokens, [layer.index_select(1, chosen) for layer in self._memory], self._source[chosen]
        )
        return states if len(pairs) == len(rows) else states.index_select(0, torch.tensor(pair_of, device=device))


def _distinct(items: list[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], list[int]]:
    """The distinct items, and the place of each item among them."""
    places: dict[tuple[int, ...], int] = {}
    place_of = [places.setdefault(item, len(places)) for item in items]
    return list(places), place_of


def _nonzero(values: Tensor) -> list[list[tuple[int, int]]]:
    """For each row, the position and value of those that are not 0."""
    found: list[list[tuple[int, int]]] = [[] for _ in range(len(values))]
    for (row, at), value in zip(values.nonzero().tolist(), values[values != 0].tolist(), strict=True):
        found[row].append((at, value))
    return found
