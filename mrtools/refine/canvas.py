"""A sentence while it is edited: its subwords, where each came from, and what the models may see of the source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mrtools.models.symbols import UNK

INSERTED = -1


@dataclass(slots=True)
class Canvas:
    source: Sequence[int]
    subwords: list[int]  # without <s> and </s>
    origins: list[int]  # for each subword, its position in the draft, or a negative number if it was inserted
    frozen: int = 0  # so many of the first subwords cannot be deleted, nor can anything come before one of them
    protected: dict[int, bool] = field(default_factory=dict)  # origins that must stay; True if nothing may come before
    slots: list[int] = field(default_factory=list)  # positions to fill; <unk> alone could be a real unknown word
    at_source: Sequence[int] = ()  # the source for the autoregressive model, with </s> if that may be seen
    trace: list[tuple[str, list[int], list[int]]] | None = None  # each edit: its name, the subwords, and where

    @classmethod
    def of(cls, source: Sequence[int], draft: Sequence[int]) -> "Canvas":
        return cls(source, list(draft), list(range(len(draft))))

    @property
    def entries(self) -> list[tuple[int, int]]:
        return list(zip(self.subwords, self.origins, strict=True))

    def restore(self, entries: list[tuple[int, int]]) -> None:
        """Go back to these subwords and origins, which lack some of the last edits."""
        if entries != self.entries:
            self.subwords, self.origins = [subword for subword, _ in entries], [origin for _, origin in entries]
            if self.trace is not None:
                self.trace.append(("undo", self.subwords.copy(), []))

    def delete(self, positions: list[int]) -> None:
        self._note("delete", positions)
        for position in reversed(positions):
            del self.subwords[position], self.origins[position]

    def open(self, counts: list[tuple[int, int]], longest: int) -> None:
        """Before some positions, so many slots. They are granted from the left while the length allows."""
        self.slots = []
        for position, count in counts:
            at, count = position + len(self.slots), min(count, longest - len(self.subwords))
            self.subwords[at:at], self.origins[at:at] = [UNK] * count, [INSERTED] * count
            self.slots += range(at, at + count)

    def close(self) -> None:
        """The slots are filled."""
        self._note("insert", self.slots)
        self.slots = []

    def _note(self, edit: str, positions: list[int]) -> None:
        if self.trace is not None and positions:
            self.trace.append((edit, self.subwords.copy(), positions))
