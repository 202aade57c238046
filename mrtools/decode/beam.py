"""Beam search over whole sentences, by fairseq's rules: a score is the mean log probability of a subword.

A sentence's hypotheses are one batch row with several queries. They share its cache, and a mask gives each its own
ancestors there, so nothing is copied when the beam is reordered.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import torch

from mrtools.decode.logits import STILL_GOING, best, longest_output, wide_space_bias
from mrtools.decode.rows import encode, fill_gaps, keep_rows
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, pad
from mrtools.models.transformer import Cache, padding_mask


@torch.inference_mode()
def beam_search(
    model: Model, sources: Sequence[Sequence[int]], beam: int, rate: Fraction = Fraction(0)
) -> list[list[int]]:
    """A beam of 1 is greedy search. A `rate` above the model's length ratio allows longer translations."""
    network, device, symbols = model.network, model.network.device, len(model.target)
    banned, bias = torch.tensor(model.target.banned_ids, device=device), wide_space_bias(model)
    source = pad([[*source, EOS] for source in sources], device)
    memory, source_mask = encode(model, source), padding_mask(source)
    cache = Cache(beam * math.ceil(1.25 * model.length_ratio * source.shape[1] + 4))
    ratio = float(max(rate, model.length_ratio))
    limits = torch.tensor([longest_output(len(own), ratio) for own in sources], device=device)
    winners = [(-math.inf, list[int]())] * len(sources)
    # For each sentence still searched: its number, how many hypotheses have ended, and those that have not.
    numbers, ended = torch.arange(len(sources), device=device), torch.zeros_like(limits)
    written = torch.full((len(sources), 1, 1), EOS, device=device)
    totals = torch.zeros(len(sources), 1, device=device)
    ancestors = torch.zeros(len(sources), 1, 0, dtype=torch.bool, device=device)
    while (going := ended < beam).any():
        if going.sum() < STILL_GOING * len(going):
            order = fill_gaps(going.tolist())
            kept, memory = torch.tensor(order, device=device), keep_rows(order, cache, memory)
            state = numbers, ended, limits, written, totals, ancestors, source_mask
            numbers, ended, limits, written, totals, ancestors, source_mask = (part[kept] for part in state)
        rows, width, length = written.shape
        itself = torch.eye(width, dtype=torch.bool, device=device).expand(rows, -1, -1)
        ancestors, position = torch.cat([ancestors, itself], 2), torch.tensor([length - 1], device=device)
        states = network.decode(written[..., -1], ancestors, memory, source_mask, None, cache, position)
        scores = network.logits(states, bias)
        scores = scores.log_softmax(2, torch.float32) if beam > 1 else scores.float()  # one needs only their order
        scores.index_fill_(2, banned, -math.inf)
        if length == 1:
            scores[..., EOS] = -math.inf
        scores[(length > limits).nonzero()[:, 0], :, EOS + 1 :] = -math.inf
        if beam > 1:
            scores += totals[..., None]
        totals, choices = best(scores.flatten(1), min(2 * beam, width * symbols) if beam > 1 else 1)
        parents, subwords = choices // symbols, choices % symbols

        ends = (subwords[:, :beam] == EOS) & totals[:, :beam].isfinite() & (ended < beam)[:, None]
        row = ends.any(1).nonzero()[:, 0]
        rank = ends[row].int().argmax(1)  # of those that end together, only the first can win
        found = (
            numbers[row].tolist(),
            (totals[row, rank] / length).tolist(),
            written[row, parents[row, rank], 1:].tolist(),
        )
        for number, score, hypothesis in zip(*found, strict=True):
            winners[number] = max(winners[number], (score, hypothesis), key=lambda winner: winner[0])
        ended = (ended + ends.sum(1)).where(length <= limits, beam)

        onward = (subwords == EOS).int().argsort(dim=1, stable=True)[:, :beam]
        totals = totals.masked_fill(subwords == EOS, -math.inf).gather(1, onward)
        lineage = torch.arange(rows, device=device)[:, None], parents.gather(1, onward)
        written, ancestors = torch.cat([written[lineage], subwords.gather(1, onward)[..., None]], 2), ancestors[lineage]
    return [hypothesis for _, hypothesis in winners]
