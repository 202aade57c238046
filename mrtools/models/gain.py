"""The head of the adaptive policy: how much more probable would the whole source make the right next subword?"""

from torch import Tensor, nn
from torch.nn import functional

from mrtools.models.transformer import Linear

_STATISTICS = 4  # of `features` in decode/policy.py


class GainHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.out = Linear(2 * width + _STATISTICS, 2 * width), Linear(2 * width, 2)

    def forward(self, features: Tensor, dropout: float = 0.0) -> Tensor:
        """[N, 2]: the gain, and a logit for how far the distribution would move, which only helps in training."""
        return self.out(functional.dropout(functional.gelu(self.hidden(features)), dropout))
