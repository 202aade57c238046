"""Fixed-size chunks: cut the source every `size` words."""

from dataclasses import dataclass

import numpy as np

from mrtools.chunk.sentence import Bodies, Sentence, assign_by_need, find_needs, sentence_at
from mrtools.runtime.kernels import helper, kernel
from mrtools.stream.block import MAX_TOKENS
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Ints


@dataclass(frozen=True)
class Fixed:
    size: int = 4

    def __post_init__(self) -> None:
        if self.size < 1:
            raise ValueError("a chunk has at least one word")

    @property
    def label(self) -> str:
        return f"size{self.size}"

    def cut(self, bodies: Bodies, lines: Ints, chunks: Chunks) -> None:
        _cut_lines(bodies, lines, chunks, min(self.size, MAX_TOKENS), np.empty((2, MAX_TOKENS), np.int64))


@kernel
def _cut_lines(bodies: Bodies, lines: Ints, chunks: Chunks, size: int, scratch: Ints) -> None:
    for line in lines:
        sentence = sentence_at(bodies, chunks, line)
        _cut(sentence, size, scratch[0, : len(sentence.target_chunk)], scratch[1, : len(sentence.source_chunk)])


@helper
def _cut(sentence: Sentence, size: int, need: Ints, needed: Ints) -> None:
    last_needed = find_needs(sentence, need, needed)
    # A stretch that no target word needs joins the next chunk or, at the end, the one before.
    chunk, has_target = 0, 0
    for word in range(len(needed)):
        if word % size == 0 and has_target and word <= last_needed:
            chunk, has_target = chunk + 1, 0
        has_target |= needed[word]
        sentence.source_chunk[word] = chunk
    assign_by_need(sentence, need)
