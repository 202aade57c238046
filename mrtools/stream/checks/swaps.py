"""Noticing that source and target are the other way round than in what an aligner or a model has learnt."""

from collections.abc import Callable, Sequence

from mrtools.errors import DataError
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import Block, Rules
from mrtools.stream.survey import beginnings

# For each text, how much more it is like the learnt source than like the learnt target. From 1 either way it is a vote.
Leaning = Callable[[Sequence[str]], Sequence[float]]

FIRST_LINES = 200
_PLAIN = 3  # a leaning that is worth a warning by itself
_VOTES, _MAJORITY = 5, 4  # certain: this many votes for a swap, and this many more for each vote against


class SwapCheck:
    """Follows the first lines of each file, and stops at the one that makes a swap certain."""

    def __init__(self, leaning: Leaning, learner: str, sides: int = 2) -> None:
        """`learner` is named in the message. With `sides=1`, only the source is read."""
        self._leaning, self._learner, self._sides = leaning, learner, sides
        self._last_line = self._seen = self._swapped = self._straight = 0

    def add(self, block: Block) -> None:
        if not len(block):
            return
        if block.numbers[0] <= self._last_line:  # another file begins
            self._seen = self._swapped = self._straight = 0
        self._last_line = int(block.numbers[-1])
        if self._seen < FIRST_LINES:
            usable = block.workable if self._sides == 2 else (block.source.counts > 0) & ~block.malformed
            rows = usable.nonzero()[0][: FIRST_LINES - self._seen].tolist()
            columns = (block.lines.source, block.lines.target)[: self._sides]
            self._follow(block, rows, self._votes([beginnings(column, rows) for column in columns]))

    def check_sample(self, pairs: Sequence[tuple[str, str]], name: str, rules: Rules) -> None:
        """For a whole corpus, of which `pairs` are an even sample."""
        step = len(pairs) // FIRST_LINES + 1
        votes = self._votes([[pair[side] for pair in pairs[::step]] for side in range(self._sides)])
        swapped, straight = sum(vote <= -1 for vote in votes), sum(vote >= 1 for vote in votes)
        certain = swapped >= _VOTES + _MAJORITY * straight
        if certain or (not straight and sum(votes) <= -_PLAIN):
            self._tell(name, certain, rules)

    def _follow(self, block: Block, rows: list[int], votes: list[float]) -> None:
        suspected = False
        for row, vote in zip(rows, votes, strict=True):
            self._seen += 1
            suspected |= vote <= -_PLAIN and not self._straight
            self._swapped, self._straight = self._swapped + (vote <= -1), self._straight + (vote >= 1)
            if self._swapped >= _VOTES + _MAJORITY * self._straight:
                self._seen = FIRST_LINES
                self._tell(f"{block.name}:{block.numbers[row]}", True, block.rules)
                return
        if suspected:
            self._tell(block.name, False, block.rules)

    def _votes(self, sides: list[list[str]]) -> list[float]:
        """Negative for a swap. Sides that lean the same way, as those of an untranslated pair do, say nothing."""
        leanings = [self._leaning(texts) if texts else [] for texts in sides]
        if self._sides == 1:
            return list(leanings[0])
        return [(source - target) / 2 * (source * target <= 0) for source, target in zip(*leanings, strict=True)]

    def _tell(self, place: str, certain: bool, rules: Rules) -> None:
        cause, cure = f"column 1 reads like the target language of {self._learner}", "mr-cut target,source swaps them"
        if self._sides == 2:
            cause += ", and column 2 like its source language"
        else:
            cure = f"use a model of the other direction; in pairs, {cure}"
        if certain and rules.from_file and rules.on_error == "stop":
            raise DataError(f"{place}: the sides are swapped: {cause} (if that is wrong, use --on-error pass); {cure}")
        notify_once(f"{place}: the sides seem swapped: {cause}" + f"; {cure}" * rules.from_file)
