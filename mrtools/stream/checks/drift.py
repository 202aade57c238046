"""Warning of the lines where the two sides of a file are out of step, in constant memory."""

import numpy as np

from mrtools.runtime.notices import counted, logger
from mrtools.stream.block import Block
from mrtools.stream.checks.shifts import FEWEST_LINES, Floats, Stretch, find_stretches
from mrtools.stream.column import Ints

SECTION_LINES = 1 << 17  # judged together
_MOST_WARNINGS = 5
_GAP = 100  # stretches that are closer than this are one


class Drift:
    """Follows the blocks of some files in order. A second pass over them tells only of what the first has missed."""

    def __init__(self) -> None:
        self._name, self._last_line = "", 0
        self._held: list[Floats] = []  # rows: the line's number, the sizes of its sides, and maybe its linked share
        self._found: list[Stretch] = []
        self._told: list[tuple[str, Stretch]] = []

    def add(self, block: Block, links: Ints | None = None) -> None:
        """`links` is their number on each line."""
        if not len(block):
            return
        if block.numbers[0] <= self._last_line:
            self.finish()
        self._name, self._last_line, pairs = block.name, int(block.numbers[-1]), block.workable
        linked = [] if links is None else [2 * links / (block.source.counts + block.target.counts).clip(min=1)]
        sizes = block.lines.source.sizes * pairs, block.lines.target.sizes * pairs
        self._held.append(np.array([block.numbers, *sizes, *linked], float))
        if len(self._held) > _GAP:  # a live pipe gives a block for each line
            self._held = [np.hstack(self._held)]
        while sum(part.shape[1] for part in self._held) >= SECTION_LINES * 3 // 2:  # so the last section is not short
            section, *self._held = np.hsplit(np.hstack(self._held), [SECTION_LINES])
            self._judge(section)

    def finish(self) -> None:
        """At the end of a file."""
        if self._held:
            self._judge(np.hstack(self._held))
        for stretch in self._found:
            told = (old for name, old in self._told if name == self._name)
            if len(self._told) > _MOST_WARNINGS or any(stretch.start < o.end and o.start < stretch.end for o in told):
                continue
            self._told.append((self._name, stretch))
            last = "and in further places" if len(self._told) > _MOST_WARNINGS else ""
            logger.warning(f"{self._name}:{stretch.start}: {self._describe(stretch, last)}")
        self._held, self._found, self._last_line = [], [], 0

    def _judge(self, section: Floats) -> None:
        numbers, source, target = section[:3].astype(np.int64)
        if len(numbers) < FEWEST_LINES:
            return
        # Where most of a section is out of step, few links look usual, so lengths are also tried alone.
        stretches = [found for linked in (None, *section[3:]) for found in find_stretches(source, target, linked)]
        for start, end, shift in sorted(stretches):
            start, end = int(numbers[start]), int(numbers[end - 1]) + 1
            if self._found and start < self._found[-1].end + _GAP:
                last = self._found.pop()
                longer = max(last, Stretch(start, end, shift), key=lambda stretch: stretch.end - stretch.start)
                start, end = last.start, max(end, last.end)
                shift = longer.shift * (shift == last.shift or longer.end - longer.start > 0.8 * (end - start))
            self._found.append(Stretch(start, end, shift))

    def _describe(self, stretch: Stretch, more: str) -> str:
        start, end, shift = stretch
        until = "the end" if end + abs(shift) > self._last_line - FEWEST_LINES else f"line {end - 1:,}"
        where = f"source and target seem out of step from about line {start:,} to {until}"
        if more:
            return f"{where}, {more}"
        if not shift:
            return f"{where}; check that these pairs are translations"
        distance = f"{counted(abs(shift), 'line')} {'below' if shift > 0 else 'above'}"
        return f"{where}: a source's translation is {distance} it, so one file has lost or gained lines"
