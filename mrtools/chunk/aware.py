"""Alignment-aware chunks: consistent boxes, merged until none is small.

A box is a half-open source range times a half-open target range. The boxes of a sentence never overlap and are
kept in source order, so whatever a merge swallows is a run of neighbours.
"""

from dataclasses import dataclass

import numpy as np

from mrtools.chunk.sentence import Bodies, Sentence, last_links, sentence_at
from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Ints

S0, S1, T0, T1 = range(4)


@dataclass(frozen=True)
class Aware:
    min_source: int = 2
    min_target: int = 2

    def __post_init__(self) -> None:
        if min(self.min_source, self.min_target) < 1:
            raise ValueError("a chunk has at least one word on each side")

    @property
    def label(self) -> str:
        return f"{self.min_source}/{self.min_target}"

    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        least = min(self.min_source, MAX_TOKENS), min(self.min_target, MAX_TOKENS)
        _cut_lines(bodies, lines, chunks, *least, np.empty((MAX_TOKENS, 4), np.int64))


@kernel
def _cut_lines(bodies: Bodies, lines: Ints, chunks: Chunks, min_source: int, min_target: int, boxes: Ints) -> None:
    for line in lines:
        sentence = sentence_at(bodies, chunks, line)
        for chunk in range(_find_boxes(sentence, min_source, min_target, boxes)):
            for word in range(boxes[chunk, S0], boxes[chunk, S1]):
                sentence.source_chunk[word] = chunk
            for word in range(boxes[chunk, T0], boxes[chunk, T1]):
                sentence.target_chunk[word] = chunk


@helper
def _find_boxes(sentence: Sentence, min_source: int, min_target: int, boxes: Ints) -> int:
    count = _atoms(sentence, boxes)
    while True:
        pair = _best_pair(boxes[:count], min_source, min_target)
        if pair < 0:
            return count
        count = _merge_pair(boxes[:count], pair)


@helper
def _atoms(sentence: Sentence, boxes: Ints) -> int:
    """Fill in the smallest consistent boxes, and count them. An unlinked word lies in its leader's."""
    # The result arrays are free until the end, so they hold each word's last link meanwhile.
    source_last, target_last = sentence.source_chunk, sentence.target_chunk
    last_links(sentence.link_source, sentence.link_target, source_last)
    last_links(sentence.link_target, sentence.link_source, target_last)
    count, covered = 0, 0  # no box reaches past `covered` in the target
    for link in range(len(sentence.link_source)):
        s0, s1 = _followers(source_last, sentence.link_source[link])
        t0, t1 = _followers(target_last, sentence.link_target[link])
        same_source = count > 0 and s0 < boxes[count - 1, S1]
        apart = t0 >= covered and (not same_source or boxes[count - 1, T1] == covered)
        if same_source:
            count -= 1
            s0, t0, t1 = boxes[count, S0], min(t0, boxes[count, T0]), max(t1, boxes[count, T1])
        boxes[count, S0], boxes[count, S1], boxes[count, T0], boxes[count, T1] = s0, s1, t0, t1
        count = count + 1 if apart else _merge(boxes[: count + 1], count, count)[0]
        covered = max(covered, t1)
    return count


@helper
def _followers(last_link: Ints, leader: int) -> tuple[int, int]:
    """The range of a linked word and the unlinked ones that travel with it."""
    start, end = leader, leader + 1
    while end < len(last_link) and last_link[end] < 0:
        end += 1
    while start > 0 and last_link[start - 1] < 0:
        start -= 1
    return (leader if start else 0), end


@helper
def _close(boxes: Ints, first: int, last: int) -> tuple[int, int, int, int]:
    """Grow the run of boxes [first, last] until its bounding box overlaps no other. Returns the run, T0 and T1."""
    t0, t1, grown = boxes[first, T0], boxes[first, T1], True
    while grown:
        for box in range(first, last + 1):
            t0, t1 = min(t0, boxes[box, T0]), max(t1, boxes[box, T1])
        low, high = first, last
        for box in range(len(boxes)):
            overlaps = (boxes[box, T0] < t1) & (t0 < boxes[box, T1])
            low, high = min(low, box if overlaps else low), max(high, box if overlaps else high)
        first, last, grown = low, high, (low, high) != (first, last)
    return first, last, t0, t1


@helper
def _merge(boxes: Ints, first: int, last: int) -> tuple[int, int]:
    """Replace a run by its closed bounding box. Returns how many boxes are left, and the place of the new one."""
    first, last, t0, t1 = _close(boxes, first, last)
    boxes[first, S1], boxes[first, T0], boxes[first, T1] = boxes[last, S1], t0, t1
    gone = last - first
    for box in range(first + 1, len(boxes) - gone):
        for edge in range(4):
            boxes[box, edge] = boxes[box + gone, edge]
    return len(boxes) - gone, first


@helper
def _merge_pair(boxes: Ints, pair: int) -> int:
    """Merge `pair` with the next box, and then with all that continue them on both sides. Returns the new count."""
    count, first = _merge(boxes, pair, pair + 1)
    last = first
    while first > 0 and boxes[first - 1, T1] == boxes[first, T0]:
        first -= 1
    while last + 1 < count and boxes[last, T1] == boxes[last + 1, T0]:
        last += 1
    return _merge(boxes[:count], first, last)[0]


@helper
def _best_pair(boxes: Ints, min_source: int, min_target: int) -> int:
    """Of source neighbours with a small box: the nearest in the target, then the smallest merged, then the leftmost."""
    best, best_distance, best_size = -1, MAX_TOKENS, 0
    for a in range(len(boxes) - 1):
        distance = max(boxes[a, T0], boxes[a + 1, T0]) - min(boxes[a, T1], boxes[a + 1, T1])
        small = _is_small(boxes[a], min_source, min_target) or _is_small(boxes[a + 1], min_source, min_target)
        if not small or distance > best_distance:
            continue
        if distance:
            first, last, t0, t1 = _close(boxes, a, a + 1)
        else:  # touching boxes swallow nothing
            first, last, t0, t1 = a, a + 1, min(boxes[a, T0], boxes[a + 1, T0]), max(boxes[a, T1], boxes[a + 1, T1])
        size = boxes[last, S1] - boxes[first, S0] + t1 - t0
        if distance < best_distance or size < best_size:
            best, best_distance, best_size = a, distance, size
    return best


@helper
def _is_small(box: Ints, min_source: int, min_target: int) -> bool:
    return bool(box[S1] - box[S0] < min_source or box[T1] - box[T0] < min_target)
