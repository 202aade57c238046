"""Links from a pretrained multilingual encoder, which needs no corpus to learn from (docs/aligner.md)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from mrtools.align.aligner import StatisticalAligner
from mrtools.align.jobs import Sides, align_stream
from mrtools.align.linking import Aligned, find_links, with_links
from mrtools.models.pretrained import MAX_ENCODER_SUBWORDS, Encoder
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch, smaller
from mrtools.stream.links import Links
from mrtools.stream.output import Output

BATCH_BYTES = 1 << 17  # the vectors of so much text take about 200 MB
CENTRING = 0.7  # the share of the sentence's mean vector that is taken off each subword's
SHARPNESS = 15.0  # from a cosine to log odds
SUPPORT = 5.0  # how much the eight cells around a cell raise its odds; all alike, so no word order is favoured
ROUNDS = 3
LEARNT_WEIGHT, LEARNT_FLOOR = 0.5, 0.02  # a saved aligner's posterior, plus the floor, enters the odds to this power
THRESHOLD, NEIGHBOUR_BONUS = np.float32(0.45), np.float32(0.5)


def usual_layers(depth: int) -> list[int]:
    """5 and 8 of 12."""
    return sorted({max(round(depth * share), 1) for share in (5 / 12, 8 / 12)})


class EncoderAligner:
    def __init__(self, encoder: Encoder, learnt: StatisticalAligner | None = None) -> None:
        self.encoder, self.learnt = encoder, learnt
        self.segments = learnt.segments if learnt else (False, False)
        self.vocabulary = learnt.vocabulary if learnt else None

    def align_stream(self, batches: Iterable[Batch], rules: Rules, segments: Sides | None = None) -> Iterator[Output]:
        """In small batches and one thread, since the encoder has threads of its own."""
        return align_stream(self, smaller(batches, BATCH_BYTES), rules, 1, segments)

    def align(self, block: Block) -> Aligned:
        rows = np.flatnonzero(block.workable)
        sides = [
            self.encoder.split_words([side.of_line(row) for row in rows.tolist()])
            for side in (block.source, block.target)
        ]
        fits = [max(len(x.subwords), len(y.subwords)) <= MAX_ENCODER_SUBWORDS for x, y in zip(*sides, strict=True)]
        too_long = np.isin(np.arange(len(block)), rows[~np.array(fits, bool)])
        if too_long.any():
            tagged = block.lines.with_tag("skip", f"{block.rules.stage}:too-long".encode(), too_long)
            data, tally, link_counts = self.align(block.with_lines(tagged))
            tally.update(too_long=fits.count(False), tagged=-fits.count(False))
            return Aligned(data, tally, link_counts)
        sentences = [sentence for pair in zip(*sides, strict=True) for sentence in pair]
        vectors = [
            own[:, inner] for own, inner in self.encoder.embed_long([sentence.subwords for sentence in sentences])
        ]
        posteriors = self.learnt.posteriors(block) if self.learnt else repeat(None)
        found = [np.empty((3, 0), np.int64)]
        for row, x, y, source, target, learnt in zip(
            rows, vectors[::2], vectors[1::2], *sides, posteriors, strict=False
        ):
            if len(source.subwords) and len(target.subwords):
                s, t = _link(x, y, source.words, target.words, None if learnt is None else torch.from_numpy(learnt))
                found.append(np.array([np.full(len(s), row), s, t]))
        lines, s, t = np.concatenate(found, axis=1)
        return with_links(block, Links.collect(lines, s, t, len(block)), self.learnt.rate if self.learnt else None)


def _link(
    x: Tensor, y: Tensor, source_words: Sequence[int], target_words: Sequence[int], learnt: Tensor | None
) -> tuple[np.ndarray, np.ndarray]:
    """A word that the encoder has no subword for, such as U+3000, is not in the grid and gets no link."""
    source, rows = np.unique(source_words, return_inverse=True)
    target, columns = np.unique(target_words, return_inverse=True)
    log_odds = SHARPNESS * _similarity(x, y, *(torch.from_numpy(owner).to(x.device) for owner in (rows, columns))).cpu()
    if learnt is not None:
        log_odds += LEARNT_WEIGHT * (learnt[source][:, target] + LEARNT_FLOOR).log()
    grid = _compete(log_odds.exp()).numpy()
    cells = np.empty(grid.size, np.int32)
    s, t = np.divmod(cells[: find_links(grid, THRESHOLD, NEIGHBOUR_BONUS, cells)], len(target))
    return source[s], target[t]


def _similarity(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """From [layer, subword, width] to [source word, target word]: the best subwords' cosine and the words' own."""
    x, y = (vectors - CENTRING * vectors.mean(1, keepdim=True) for vectors in (x, y))
    best_subwords = _pool(_pool(_cosines(x, y), rows, "max").mT, columns, "max").mT
    return (best_subwords + _cosines(_pool(x, rows, "sum"), _pool(y, columns, "sum"))).mean(0) / 2


def _cosines(x: Tensor, y: Tensor) -> Tensor:
    return normalize(x, dim=-1) @ normalize(y, dim=-1).mT


def _pool(values: Tensor, words: Tensor, how: str) -> Tensor:
    """Along the second dimension, from subwords to words."""
    return torch.segment_reduce(values, how, lengths=words.bincount().expand(len(values), -1), axis=1)


def _compete(odds: Tensor) -> Tensor:
    """Each word shares one link out among the other side's. Cells near a likely link gain, and they share again."""
    grid = torch.zeros_like(odds)
    for _ in range(ROUNDS):
        around = avg_pool2d(grid[None], 3, 1, 1, divisor_override=1)[0] - grid
        weights = odds * (1 + SUPPORT * around)
        one, other = weights / weights.sum(0, keepdim=True), weights / weights.sum(1, keepdim=True)
        # The plain mean alone would link every word, and the geometric one no word to two.
        grid = ((one + other) / 2 + (one * other).sqrt()) / 2
    return grid.contiguous()
