"""What a Levenshtein model learns from a batch: the fewest deletions and insertions from a draft to its target."""

from collections.abc import Sequence
from random import Random
from typing import Literal

import numpy as np
import torch
from rapidfuzz.distance import Indel
from torch import Tensor

from mrtools.models.levenshtein import SLOT_COUNTS, Levenshtein, gaps
from mrtools.models.linear import linear
from mrtools.models.model import Model
from mrtools.models.symbols import BOS, EOS, MAX_SUBWORDS, PAD, UNK, pad
from mrtools.models.transformer import Dropout
from mrtools.refine.canvas import Canvas
from mrtools.refine.editor import Editor
from mrtools.stream.column import Ints
from mrtools.train.corpus import Corpus
from mrtools.train.inversions import Inversions
from mrtools.train.loss import IGNORED, cross_entropy
from mrtools.train.noise import DraftNoise, Ids, random_delete
from mrtools.train.translation_task import SMOOTHING

Noise = Literal["faults", "fairseq"]

PREFIXES = 0.15  # the share of pairs that are cut short, as all but the last step of refining sees them
INVERTED = 0.45  # the share of targets that have phrases put off
ONLY_INVERTED = 0.7  # of those, the share whose drafts lack nothing but the commas
MORE_SLOTS = 0.15  # the share of correct subwords that are masked too when fills are learnt, since few are missing
EDIT_WEIGHT = 4  # of the two heads that find errors; their loss is small beside that of the fills
DELETE_MARGIN = 2.0  # in log odds: drafts have fewer errors than the noise, and a wrong deletion loses meaning
_SLOT_SMOOTHING = 0.01
_SAMPLE = 50_000  # sentences that the errors are modelled on


def kept_pairs(draft: Sequence[int], target: Sequence[int]) -> list[tuple[int, int]]:
    """The positions, in both, of a longest common subsequence. Of two copies of a subword, the first is kept."""
    kept, free = [], 0
    for block in Indel.editops(draft, target).as_matching_blocks():
        for place in range(block.b, block.b + block.size):
            free = draft.index(target[place], free) + 1
            kept.append((free - 1, place))
    return kept


def delete_labels(length: int, kept: list[tuple[int, int]]) -> list[int]:
    stay = {position for position, _ in kept}
    return [IGNORED, *(int(position not in stay) for position in range(length)), IGNORED]


class LevenshteinTask:
    def __init__(self, model: Model, corpus: Corpus, noise: Noise) -> None:
        self.model, self.corpus = model, corpus
        sample = corpus.side(np.arange(0, len(corpus), len(corpus) // _SAMPLE + 1), 1)
        self._draft_noise = DraftNoise(sample, corpus.target) if noise == "faults" else None
        self._inversions = Inversions(self._draft_noise.counts, corpus.target) if self._draft_noise else None
        self._add_noise = self._draft_noise.apply if self._draft_noise else random_delete

    def examples(self, pairs: Ints, random: np.random.Generator, rows: slice = slice(None)) -> list[Tensor]:
        """Each pair has a seed of its own, so a process needs no noise but that of its rows."""
        chances = map(Random, random.integers(1 << 62, size=len(pairs))[rows].tolist())
        sides = self.corpus.side(pairs[rows], 0), self.corpus.side(pairs[rows], 1)
        parts = zip(*map(self._example, *sides, chances), strict=True)
        fillers = PAD, PAD, IGNORED, PAD, IGNORED, PAD, IGNORED
        return [pad(part, filler=filler) for part, filler in zip(parts, fillers, strict=True)]

    def _example(self, source: Ids, target: Ids, random: Random) -> tuple[Ids, ...]:
        """The source; and for each head, its canvas and its labels."""
        seams = set[int]()
        if self._inversions and random.random() < INVERTED:
            target, seams = self._inversions.apply(target, random)
            target = target[:MAX_SUBWORDS]
        if self._draft_noise and random.random() < PREFIXES:
            share = random.uniform(0.2, 0.9)
            source, target = _cut(source, share, self.model.source.opens), _cut(target, share, self.model.target.opens)
        draft = [subword for place, subword in enumerate(target) if place not in seams]
        if not seams or random.random() >= ONLY_INVERTED:
            draft = self._add_noise(draft, random)[:MAX_SUBWORDS]
        kept = kept_pairs(draft, target)
        places = [-1, *(place for _, place in kept), len(target)]
        counts = [min(after - before - 1, SLOT_COUNTS - 1) for before, after in zip(places, places[1:], strict=False)]
        shown = set(places)
        if self._draft_noise and len(kept) < len(target):
            shown = {place for place in shown if random.random() >= MORE_SLOTS}
        return (
            [BOS, *source, EOS],
            [BOS, *draft, EOS],
            delete_labels(len(draft), kept) if self._draft_noise else [IGNORED] * (len(draft) + 2),
            [BOS, *(target[place] for _, place in kept), EOS],
            counts,
            [BOS, *(subword if place in shown else UNK for place, subword in enumerate(target)), EOS],
            [IGNORED, *(IGNORED if place in shown else subword for place, subword in enumerate(target)), IGNORED],
        )

    def loss(self, network: Levenshtein, examples: list[Tensor], dropout: Dropout | None) -> Tensor:
        source, draft, deletions, kept, counts, slotted, fills = examples
        memory = network.encode(source, False, dropout)

        def read(canvas: Tensor, rows: Tensor) -> Tensor:
            own = [layer.index_select(1, rows) for layer in memory]
            return network.read(canvas[rows], own, source[rows], dropout)

        # Where nothing is deleted, the pass that says so also counts the slots, as it does in refining.
        states, shortened = network.read(draft, memory, source, dropout), (deletions == 1).any(1)
        at_once = gaps(states[:, : kept.shape[1]]), counts.masked_fill(shortened[:, None], IGNORED)
        loss = cross_entropy(states, network.delete_head, deletions, 0)
        loss = loss + cross_entropy(at_once[0], network.slot_head, at_once[1], _SLOT_SMOOTHING)
        if len(rows := shortened.nonzero()[:, 0]):
            loss = loss + cross_entropy(gaps(read(kept, rows)), network.slot_head, counts[rows], _SLOT_SMOOTHING)
        loss = loss * (EDIT_WEIGHT if self._draft_noise else 1)
        if len(rows := (fills != IGNORED).any(1).nonzero()[:, 0]):
            states = read(slotted, rows)
            loss = loss + cross_entropy(states, network.output, fills[rows], SMOOTHING)
            if not self._draft_noise:  # fairseq learns to delete from the model's own fills alone
                filled, wrong = _own_fills(network, states, slotted, fills, rows)
                loss = loss + cross_entropy(read(filled, rows), network.delete_head, wrong, 0)
        return loss

    def decode_dev(self) -> list[str]:
        """After one round of edits."""
        canvases = self._dev_drafts()
        Editor(self.model).edit(canvases)
        return [self.model.target.decode(canvas.subwords) for canvas in canvases]

    def unedited_dev(self) -> list[str]:
        return [self.model.target.decode(canvas.subwords) for canvas in self._dev_drafts()]

    def _dev_drafts(self) -> list[Canvas]:
        """The dev targets, with the same noise every time."""
        random, model = Random(0), self.model
        pairs = [(model.source.encode(source), model.target.encode(target)) for source, target in self.corpus.dev]
        return [Canvas.of(x[:MAX_SUBWORDS], self._add_noise(y, random)[:MAX_SUBWORDS]) for x, y in pairs]


def _cut(subwords: Ids, share: float, opens: Sequence[bool]) -> Ids:
    """About that share of a sentence, in whole words."""
    ends = (end for end in range(max(round(share * len(subwords)), 1), len(subwords)) if opens[subwords[end]])
    return subwords[: next(ends, len(subwords))]


@torch.no_grad()
def _own_fills(
    network: Levenshtein, states: Tensor, slotted: Tensor, fills: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor]:
    """All canvases with the model's best guesses in their slots, and the labels that correct those of `rows`."""
    open_slots = fills != IGNORED
    guesses = linear(states[open_slots[rows]], network.output)[:, UNK:].argmax(1) + UNK
    filled, right = slotted.masked_scatter(open_slots, guesses), fills.where(open_slots, slotted)
    labels = []
    for guessed, target in zip(filled[rows].tolist(), right[rows].tolist(), strict=True):
        end = target.index(EOS)
        labels.append(
            delete_labels(end - 1, kept_pairs(guessed[1:end], target[1:end])) + [IGNORED] * (len(target) - end - 1)
        )
    return filled, torch.tensor(labels, device=slotted.device)
