"""Which pairs each step learns from. It follows from the seed and the step alone, so a run resumes with no state."""

import numpy as np

from mrtools.stream.column import Ints

_BAND = 1.12  # targets within this factor of each other count as equally long, and are sorted by their source


class Batches:
    def __init__(self, lengths: Ints, tokens: int, seed: int) -> None:
        """`lengths` is [pair, side]. A batch is one pair, or has at most `tokens` a side once padded."""
        band = (np.log(lengths[:, 1] + 1) / np.log(_BAND)).astype(np.int64)
        # Up one band and down the next, so that a batch that straddles two has like sources too.
        rank = np.cumsum(np.bincount(band) > 0)[band]
        self._keys = (band << 32) + np.where(rank % 2, lengths[:, 0], (1 << 16) - lengths[:, 0])
        self.tokens, self._seed, self._epoch = tokens, seed, -1
        longest = np.zeros(self._keys.shape, np.int64)
        np.maximum.at(longest, inverse := np.unique(self._keys, return_inverse=True)[1], lengths.max(axis=1) + 1)
        sizes, self._starts = longest[np.sort(inverse)], [0]
        while (start := self._starts[-1]) < len(sizes):
            widths = np.maximum.accumulate(sizes[start : start + tokens // sizes[start] + 1])
            self._starts.append(start + max(int((widths * np.arange(1, len(widths) + 1) <= tokens).sum()), 1))

    def __len__(self) -> int:
        """Steps in an epoch."""
        return len(self._starts) - 1

    def at(self, step: int) -> Ints:
        epoch, place = divmod(step, len(self))
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            shuffled = random.permutation(len(self._keys))
            self._pairs = shuffled[np.argsort(self._keys[shuffled], kind="stable")]
            self._epoch, self._turns = epoch, random.permutation(len(self))
        batch = self._turns[place]
        return self._pairs[self._starts[batch] : self._starts[batch + 1]]
