"""Numbers for 64-bit hashes, in order of first appearance."""

import numpy as np
from numpy.typing import NDArray

from mrtools.align.word_hashes import Keys
from mrtools.runtime.kernels import kernel

Ids = NDArray[np.int32]


class Numbering:
    """An open-addressing table, at most half full. Any number of threads may `find` while none `add`s."""

    def __init__(self) -> None:
        self._keys, self._slots, self.size = np.empty(0, np.uint64), np.full(1, -1, np.int32), 0

    def add(self, keys: Keys) -> Ids:
        if self.size + len(keys) > len(self._keys):
            known, capacity = self._keys[: self.size], 1 << (self.size + len(keys)).bit_length()
            self._keys, self._slots, self.size = np.empty(capacity, np.uint64), np.full(2 * capacity, -1, np.int32), 0
            self.add(known)
        ids = np.empty(len(keys), np.int32)
        self.size = _look_up(self._slots, self._keys, self.size, keys, ids, True)
        return ids

    def find(self, keys: Keys) -> Ids:
        """-1 for a key that was never added."""
        ids = np.empty(len(keys), np.int32)
        _look_up(self._slots, self._keys, self.size, keys, ids, False)
        return ids


@kernel
def _look_up(slots: Ids, known: Keys, size: int, keys: Keys, ids: Ids, add: bool) -> int:
    mask = len(slots) - 1
    for i in range(len(keys)):
        slot = int(keys[i] >> np.uint64(1)) & mask
        while slots[slot] >= 0 and known[slots[slot]] != keys[i]:
            slot = (slot + 1) & mask
        if add and slots[slot] < 0:
            slots[slot], known[size] = size, keys[i]
            size += 1
        ids[i] = slots[slot]
    return size
