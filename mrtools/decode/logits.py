"""From the decoder's states to the best subwords."""

import math

import torch
from torch import Tensor

from mrtools.models.model import Model
from mrtools.models.symbols import MAX_SUBWORDS

BATCH_CHANNELS = {"cpu": 1 << 19, "cuda": 1 << 24}  # subwords in a batch, times the model's width
STILL_GOING = 0.88  # dropping finished rows copies the cache, so it waits until only this share of a batch is left
_GROUP = 32
_WIDE_SPACE_PENALTY = 3  # chosen on the dev set of enja-kyoto


def wide_space_bias(model: Model) -> Tensor:
    """What to add to the scores of subwords so that a model writes U+3000 only when it is sure of it.

    That space is spelled in bytes, so it starts with the same bare mark as all rare words, and is the commonest of
    them. A model that cannot spell a name would write it instead, and then again until the length limit.
    """
    bias = model.network.output.new_zeros(len(model.target))
    bias[model.target.wide_space_ids] = -_WIDE_SPACE_PENALTY
    return bias


def banned_token_bias(model: Model) -> Tensor:
    """`wide_space_bias`, with which also no banned subword wins."""
    bias = wide_space_bias(model)
    bias[model.target.banned_ids] = -math.inf
    return bias


def longest_output(source_subwords: int, rate: float) -> int:
    return min(math.ceil(2 * max(rate, 1) * source_subwords) + 20, MAX_SUBWORDS)


def best(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)` of a matrix. A CPU vectorises only `amax`, so that first finds the groups to search."""
    rows, groups = len(scores), scores.shape[1] // _GROUP
    if not scores.is_cpu or groups < 4 * count:
        return scores.topk(count)
    grouped, rest = scores[:, : groups * _GROUP].unflatten(1, (groups, _GROUP)), scores[:, groups * _GROUP :]
    chosen = grouped.amax(2).topk(count).indices
    inside = (chosen[..., None] * _GROUP + torch.arange(_GROUP)).flatten(1)
    columns = torch.cat([inside, torch.arange(groups * _GROUP, scores.shape[1]).expand(rows, rest.shape[1])], 1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)
