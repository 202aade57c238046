"""Links from a pretrained multilingual encoder, which needs no corpus to learn from (docs/aligner.md)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from mrtools.align.aligner import StatisticalAligner
from mrtools.align.jobs import Sides, align_stream
from mrtools.align.linking import Aligned, find_links, with_links
from mrtools.models.pretrained import MAX_ENCODER_SUBWORDS, Embedded, Encoder, SplitSentence
from mrtools.models.symbols import pad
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
_TINY = 1e-30  # spares the padding a division by 0


def usual_layers(depth: int) -> list[int]:
    """5 and 8 of 12."""
    return sorted({max(round(depth * share), 1) for share in (5 / 12, 8 / 12)})


class _Pair(NamedTuple):
    row: int
    source: SplitSentence
    target: SplitSentence
    learnt: Any  # a saved aligner's posteriors, or None


class _Side(NamedTuple):
    """Of a batch. A word that the encoder has no subword for, such as U+3000, is not in the grid and gets no link."""

    words: Sequence[np.ndarray]  # for each sentence, the positions of those in the grid
    vectors: Tensor  # [B, layer, subword, width]
    owners: Tensor  # [B, 1, subword, 1]: the word in the grid; padding has the one after the grid's last
    members: Tensor  # [B, 1, word, subword]: 1 where the word has the subword

    @classmethod
    def of(cls, embedded: Embedded, numbers: list[int], sentences: list[SplitSentence]) -> "_Side":
        words, places = zip(*(np.unique(sentence.words, return_inverse=True) for sentence in sentences), strict=True)
        vectors, real = embedded.take([embedded.subwords[number] for number in numbers])
        vectors = vectors - CENTRING * (vectors * real).sum(2, keepdim=True) / real.sum(2, keepdim=True)
        count = max(map(len, words))
        owners = pad([own.tolist() for own in places], vectors.device, filler=count)[:, None, :, None]
        return cls(words, vectors, owners, (owners == torch.arange(count, device=vectors.device)).mT.float())

    def best(self, values: Tensor) -> Tensor:
        """Along the third dimension, from subwords to words."""
        pooled = values.new_zeros(*values.shape[:2], self.members.shape[2] + 1, values.shape[3])
        return pooled.scatter_reduce_(2, self.owners.expand_as(values), values, "amax", include_self=False)[:, :, :-1]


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
        posteriors = self.learnt.posteriors(block) if self.learnt else repeat(None)
        pairs = [
            _Pair(row, source, target, learnt)
            for row, source, target, learnt in zip(rows.tolist(), *sides, posteriors, strict=False)
            if source.subwords and target.subwords
        ]
        found = self.encoder.while_fitting(self._link, pairs)
        lines, s, t = np.concatenate([np.empty((3, 0), np.int64), *found], axis=1)
        return with_links(block, Links.collect(lines, s, t, len(block)), self.learnt.rate if self.learnt else None)

    def _link(self, pairs: list[_Pair]) -> list[np.ndarray]:
        """For each pair, [3, link]: the line, the source word and the target word."""
        embedded = self.encoder.embed([side.subwords for pair in pairs for side in (pair.source, pair.target)])

        def link_batch(numbers: list[int]) -> list[np.ndarray]:
            batch = [pairs[number] for number in numbers]
            x = _Side.of(embedded, [2 * number for number in numbers], [pair.source for pair in batch])
            y = _Side.of(embedded, [2 * number + 1 for number in numbers], [pair.target for pair in batch])
            log_odds = SHARPNESS * _similarity(x, y)
            if self.learnt:
                learnt = np.zeros(log_odds.shape, np.float32)
                for cells, pair, source, target in zip(learnt, batch, x.words, y.words, strict=True):
                    cells[: len(source), : len(target)] = pair.learnt[np.ix_(source, target)]
                log_odds += LEARNT_WEIGHT * (torch.from_numpy(learnt).to(log_odds.device) + LEARNT_FLOOR).log()
            real = x.members.amax(3).mT * y.members.amax(3)
            grids = _compete(log_odds.exp() * real).cpu().numpy()
            return list(map(_links_of, [pair.row for pair in batch], grids, x.words, y.words))

        lengths = [max(len(pair.source.subwords), len(pair.target.subwords)) for pair in pairs]
        return self.encoder.in_batches(link_batch, lengths)


def _links_of(row: int, padded: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    grid = np.ascontiguousarray(padded[: len(source), : len(target)])
    cells = np.empty(grid.size, np.int32)
    s, t = np.divmod(cells[: find_links(grid, THRESHOLD, NEIGHBOUR_BONUS, cells)], len(target))
    return np.array([np.full(len(s), row), source[s], target[t]])


def _similarity(x: _Side, y: _Side) -> Tensor:
    """[B, source word, target word]: the best subwords' cosine and the words' own."""
    best_subwords = y.best(x.best(_cosines(x.vectors, y.vectors)).mT).mT
    return (best_subwords + _cosines(x.members @ x.vectors, y.members @ y.vectors)).mean(1) / 2


def _cosines(x: Tensor, y: Tensor) -> Tensor:
    return normalize(x, dim=-1) @ normalize(y, dim=-1).mT


def _compete(odds: Tensor) -> Tensor:
    """Each word shares one link out among the other side's. Cells near a likely link gain, and they share again."""
    grid = torch.zeros_like(odds)
    for _ in range(ROUNDS):
        around = avg_pool2d(grid, 3, 1, 1, divisor_override=1) - grid
        weights = odds * (1 + SUPPORT * around)
        one, other = (normalize(weights, 1, side, _TINY) for side in (1, 2))
        # The plain mean alone would link every word, and the geometric one no word to two.
        grid = ((one + other) / 2 + (one * other).sqrt()) / 2
    return grid
