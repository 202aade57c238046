"""The head of the adaptive policy: how much more probable would the whole source make the right next subword?"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrtools.models.symbols import EOS
from mrtools.models.transformer import Linear

_STATISTICS = 4


class GainHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.out = Linear(2 * width + _STATISTICS, 2 * width), Linear(2 * width, 2)

    def forward(self, features: Tensor, dropout: float = 0.0) -> Tensor:
        """[N, 2]: the gain, and a logit for how far the distribution would move, which only helps in training."""
        return self.out(functional.dropout(functional.gelu(self.hidden(features)), dropout))


def features(states: Tensor, logits: Tensor, memory: list[Tensor], rows: Tensor, visible: Tensor) -> Tensor:
    """For N choices: the decoder's state, the last source subword that it sees, and how sure it is."""
    last_read, chances = memory[-1][1][rows, :, visible - 1].flatten(1), logits.softmax(1, torch.float32)
    entropy = -(chances * chances.clamp(min=1e-20).log()).sum(1, keepdim=True)
    return torch.cat([states.float(), last_read.float(), chances.topk(2).values, entropy / 4, chances[:, EOS, None]], 1)
