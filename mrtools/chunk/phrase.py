"""Phrase chunks: whole constituents move where wait-k would have to guess (docs/phrases.md)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mrtools.chunk.exchanges import GUESS, MOST_BREAK_COST, Chart, Draft, new_chart, rearrange
from mrtools.chunk.optimal import WaitK
from mrtools.chunk.sentence import Bodies, Sentence, last_links, sentence_at
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Bytes, Column, Ints, Mask, as_array, concatenate
from mrtools.text.nesting import CLAUSE, INSIDE, UNSURE
from mrtools.text.phrases import find_phrases

Finder = Callable[[Sequence[tuple[str, str]]], tuple[bytes, bytes]]

_NEAR = 2  # source words; links that lie no further apart are those of one phrase
_LEAST_LINKED = 1 / 3  # of a pair's words
_LEAST_COHERENT = 1 / 4  # of the linked target words, those whose link lies near that of the one before
_FEW_LINKS = 8  # too few to look random


@dataclass(frozen=True)
class Phrase(WaitK):
    finder: Finder = field(default=find_phrases, compare=False, repr=False)  # may run in other processes

    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        reads, schedule = self.schedules(bodies)
        scratch, chosen = np.empty((2, MAX_TOKENS + 1), np.int64), np.zeros(len(lines), bool)
        _choose_lines(bodies, lines, chunks, reads, schedule, scratch, chosen)
        lines = lines[chosen]
        depths, flags = map(as_array, self.finder(_texts(bodies, lines)))
        break_cost = min(round(GUESS * self.break_cost / 2), MOST_BREAK_COST)  # an exchange costs as one in `optimal`
        _cut_lines(bodies, lines, chunks, reads, schedule, depths, flags, break_cost, scratch, new_chart())


@contextmanager
def tagging_in_processes(settings: Sequence[Any], workers: int) -> Iterator[list[Any]]:
    """The same settings, for `workers` threads to use at once. The taggers and their rules hold the GIL."""
    tags = any(isinstance(setting, Phrase) for setting in settings)
    with in_processes(find_phrases, workers if tags else 1) as finder:
        yield [replace(setting, finder=finder) if isinstance(setting, Phrase) else setting for setting in settings]


def _texts(bodies: Bodies, lines: Ints) -> list[tuple[str, str]]:
    """Each line's words, with a space between any two even if one is empty, and its spacing tag."""
    (data, starts, ends), offsets = concatenate(bodies.target.text, b" "), bodies.target.offsets
    words = Column(data, starts[offsets[lines]], ends[offsets[lines + 1] - 1] - 1).to_list()
    spacings = bodies.spacing.take(lines).to_list()
    return [(own.decode(), spacing.decode()) for own, spacing in zip(words, spacings, strict=True)]


@kernel
def _choose_lines(
    bodies: Bodies, lines: Ints, chunks: Chunks, reads: Ints, schedule: Ints, scratch: Ints, chosen: Mask
) -> None:
    """Make each line one chunk, and choose those that are worth tagging."""
    for row, line in enumerate(lines):
        sentence = sentence_at(bodies, chunks, line)
        need, linked = scratch[0, : len(sentence.target_chunk)], scratch[1, : len(sentence.source_chunk)]
        last_links(sentence.link_target, sentence.link_source, need)
        last_links(sentence.link_source, sentence.link_target, linked)
        for word in range(len(linked)):
            sentence.source_chunk[word] = 0
        for word in range(len(need)):
            sentence.target_chunk[word] = 0
            chosen[row] |= need[word] >= reads[schedule[line], word]
        chosen[row] &= _can_trust(linked, need)


@helper
def _can_trust(source: Ints, target: Ints) -> bool:
    """By each word's last link. Sides that do not translate each other get few links, or scattered ones."""
    linked_source = linked_target = coherent = 0
    for link in source:
        linked_source += link >= 0
    previous = 0
    for link in target:
        if link >= 0:
            linked_target, coherent, previous = linked_target + 1, coherent + (abs(link - previous) <= _NEAR), link
    scattered = linked_target >= _FEW_LINKS and coherent < _LEAST_COHERENT * linked_target
    return linked_source + linked_target >= _LEAST_LINKED * (len(source) + len(target)) and not scattered


@kernel
def _cut_lines(
    bodies: Bodies,
    lines: Ints,
    chunks: Chunks,
    reads: Ints,
    schedule: Ints,
    depths: Bytes,
    flags: Bytes,
    break_cost: int,
    scratch: Ints,
    chart: Chart,
) -> None:
    """`depths` and `flags` have all the target words of `lines`, tails included."""
    first = 0
    for line in lines:
        sentence = sentence_at(bodies, chunks, line)
        m = len(sentence.target_chunk)
        order, need = scratch[0, :m], scratch[1, :m]
        last_links(sentence.link_target, sentence.link_source, need)
        draft = Draft(order, depths[first:], need, flags[first:], reads[schedule[line]], break_cost)
        _close_unsure_gaps(draft)
        rearrange(draft, chart)
        _number_chunks(sentence, order, need)
        first += bodies.target.offsets[line + 1] - bodies.target.offsets[line]


@helper
def _close_unsure_gaps(draft: Draft) -> None:
    need = draft.need
    for word in range(len(need) - 1):
        apart = min(need[word], need[word + 1]) >= 0 and abs(need[word] - need[word + 1]) > _NEAR
        if draft.flags[word] & UNSURE and draft.depths[word] > CLAUSE and not apart:
            draft.depths[word] = INSIDE


@helper
def _number_chunks(sentence: Sentence, order: Ints, need: Ints) -> None:
    """A chunk for each rising run of `order`. Its source ends at its last need, but leaves later chunks a word each."""
    n, last_chunk = len(sentence.source_chunk), 0
    for at in range(1, len(order)):
        last_chunk += order[at] < order[at - 1]
    if last_chunk >= n:
        return
    chunk = start = needed = 0
    for at, word in enumerate(order):
        sentence.target_chunk[word], needed = chunk, max(needed, need[word])
        if at + 1 == len(order) or order[at + 1] < word:
            end = n if chunk == last_chunk else min(max(needed, start) + 1, n - last_chunk + chunk)
            for source in range(start, end):
                sentence.source_chunk[source] = chunk
            chunk, start = chunk + 1, end
