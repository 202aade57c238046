"""What a wait-k schedule counts in a row of subwords: words, or the subwords themselves."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from mrtools.models.symbols import EOS, PAD, UNK
from mrtools.models.vocabulary import Vocabulary

Unit = Literal["word", "piece"]


class Units:
    """SentencePiece marks the subword that opens a word. BPE marks the one that closes it. </s> is a unit too."""

    def __init__(self, vocabulary: Vocabulary, unit: Unit) -> None:
        self.opens = [unit == "piece" or text.startswith(b" ") for text in vocabulary.spellings]
        self.closes = [unit == "piece" or text[1:].endswith(b" ") for text in vocabulary.spellings]
        self.opens[EOS] = self.opens[UNK] = True
        self.opening, self._closing = torch.tensor(self.opens), torch.tensor(self.closes)

    def ends(self, subwords: Sequence[int]) -> list[int]:
        """After how many subwords each unit ends."""
        inner = (at for at in range(1, len(subwords)) if self.closes[subwords[at - 1]] or self.opens[subwords[at]])
        return [*inner, len(subwords)]

    def finished(self, subwords: Tensor) -> tuple[Tensor, Tensor]:
        """For each of [B, T], the units known to be finished before it is chosen, and once it is."""
        closed, opens = self._closing[subwords[:, :-1]], self.opening[subwords[:, 1:]]
        first = torch.zeros_like(subwords[:, :1])
        after = torch.cat([first, (closed | opens).cumsum(1)], 1)
        return torch.cat([first, after[:, :-1] + closed], 1), after

    def subwords_in(self, source: Tensor, counts: Tensor) -> Tensor:
        """How many subwords the first `counts` [B, T] units of the padded `source` [B, S] have."""
        return torch.searchsorted(self.finished(source)[1], counts).minimum((source != PAD).sum(1, keepdim=True))
