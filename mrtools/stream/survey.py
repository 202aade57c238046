"""What a stage learns about a corpus before it trains on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mrtools.errors import DataError
from mrtools.runtime.notices import counted
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.drift import Drift
from mrtools.stream.column import Column

SAMPLE_PAIRS = 1000
_SAMPLE_LENGTH = 1000


def beginnings(column: Column, rows: Iterable[int]) -> list[str]:
    return [column.at(row)[:_SAMPLE_LENGTH].decode(errors="ignore") for row in rows]


def even_sample(texts: Sequence[str]) -> list[str]:
    return [text[:_SAMPLE_LENGTH] for text in texts[:: len(texts) // SAMPLE_PAIRS + 1]]


@dataclass
class Survey:
    """Counts the workable pairs, samples them evenly, and notices a file whose sides are out of step."""

    pairs: int = 0
    sample: list[tuple[str, str]] = field(default_factory=list)
    name: str = ""  # of the first file
    drift: Drift = field(default_factory=Drift)
    _stride: int = 1
    _last_line: int = 0
    _one_sided: int = 0  # lines since the last whole pair
    _first_one_sided: str = ""

    def add(self, block: Block) -> None:
        if len(block) and block.numbers[0] <= self._last_line:  # another file begins
            self.check_ending(block.rules)
        self._last_line = block.numbers[-1] if len(block) else self._last_line
        self.name = self.name or block.name
        self._follow_ending(block)
        self.drift.add(block)
        rows = np.flatnonzero(block.workable)
        while self.pairs + len(rows) > SAMPLE_PAIRS * self._stride:
            self.sample, self._stride = self.sample[::2], 2 * self._stride
        chosen = rows[-self.pairs % self._stride :: self._stride].tolist()
        self.sample += zip(beginnings(block.lines.source, chosen), beginnings(block.lines.target, chosen), strict=True)
        self.pairs += len(rows)

    def check_ending(self, rules: Rules) -> None:
        self.drift.finish()
        count, self._one_sided = self._one_sided, 0
        if count and rules.from_file and rules.on_error == "stop":
            raise DataError(
                f"{self._first_one_sided}, and the input ends in {counted(count, 'one-sided line')}: the two "
                "files differ in length, so the pairs are probably out of step; if they are not, use --on-error pass"
            )

    def _follow_ending(self, block: Block) -> None:
        has_source, has_target = block.source.counts > 0, block.target.counts > 0
        whole = np.flatnonzero(has_source & has_target)
        one_sided = np.flatnonzero((has_source != has_target) & ~block.skipped)
        if len(whole):
            self._one_sided, one_sided = 0, one_sided[one_sided > whole[-1]]
        if len(one_sided) and not self._one_sided:
            missing = "target" if has_source[one_sided[0]] else "source"
            self._first_one_sided = f"{block.name}:{block.numbers[one_sided[0]]}: no {missing}"
        self._one_sided += len(one_sided)
