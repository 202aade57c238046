"""Beam search over whole sentences, by fairseq's rules: a score is the mean log probability of a subword.

A sentence's hypotheses are one batch row with several queries. They share its cache, and a mask gives each its own
ancestors there, so nothing is copied when the beam is reordered.
"""

import math
from collections.abc import Sequence

import torch

from mrtools.decode.logits import STILL_GOING, banned_token_bias, best, longest_output
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import EOS, pad
from mrtools.models.transformer import Cache, padding_mask


@torch.inference_mode()
def beam_search(model: Model, sources: Sequence[Sequence[int]], beam: int) -> list[list[int]]:
    network, device, bias = model.network, model.network.device, banned_token_bias(model)
    source = pad([[*source, EOS] for source in sources], device)
    memory, source_mask, cache = network.encode(source, model.causal), padding_mask(source), Cache()
    limits = torch.tensor([longest_output(len(own), float(model.length_ratio)) for own in sources], device=device)
    winners = [(-math.inf, list[int]())] * len(sources)
    # For each sentence still searched: its number, how many hypotheses have ended, and those that have not.
    numbers, ended = torch.arange(len(sources), device=device), torch.zeros_like(limits)
    written = torch.full((len(sources), 1, 1), EOS, device=device)
    totals = torch.zeros(len(sources), 1, device=device)
    ancestors = torch.zeros(len(sources), 1, 0, dtype=torch.bool, device=device)
    while (going := ended < beam).any():
        if going.sum() < STILL_GOING * len(going):
            kept = going.nonzero()[:, 0]
            state = numbers, ended, limits, written, totals, ancestors, source_mask
            numbers, ended, limits, written, totals, ancestors, source_mask = (part[kept] for part in state)
            memory = [layer.index_select(1, kept) for layer in memory]
            cache.keep(kept)
        rows, width, length = written.shape
        itself = torch.eye(width, dtype=torch.bool, device=device).expand(rows, -1, -1)
        ancestors, position = torch.cat([ancestors, itself], 2), torch.tensor([length - 1], device=device)
        states = network.decode(written[..., -1], ancestors, memory, source_mask, None, cache, position)
        scores = linear(states, network.output).log_softmax(2, torch.float32).add_(bias)
        if length == 1:
            scores[..., EOS] = -math.inf
        scores[(length > limits).nonzero()[:, 0], :, EOS + 1 :] = -math.inf
        scores = scores.add_(totals[..., None]).flatten(1)
        totals, choices = best(scores, min(2 * beam, scores.shape[1]))
        parents, subwords = choices // len(bias), choices % len(bias)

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
