"""What the modes share: one sentence pair, and what its unlinked words borrow."""

from typing import NamedTuple

from mrtools.runtime.kernels import helper, view
from mrtools.stream.chunks import Chunks
from mrtools.stream.column import Column, Ints
from mrtools.stream.links import Links
from mrtools.stream.tokens import Tokens


class Bodies(NamedTuple):
    """Many pairs as a chunker sees them: whole words, without the tails and the links that touch those."""

    source_starts: Ints
    source_lengths: Ints
    target_starts: Ints
    target_lengths: Ints
    links: Links
    rates: Ints  # [2, pair]: target words, for so many source words
    target: Tokens  # with the tails
    spacing: Column  # the target's spacing tags, where they fit


class Sentence(NamedTuple):
    link_source: Ints
    link_target: Ints
    source_chunk: Ints  # the result: a chunk number for each word
    target_chunk: Ints


@view
def sentence_at(bodies: Bodies, chunks: Chunks, line: int) -> Sentence:
    first, end = bodies.links.offsets[line], bodies.links.offsets[line + 1]
    source, target = bodies.source_starts[line], bodies.target_starts[line]
    return Sentence(
        bodies.links.source[first:end],
        bodies.links.target[first:end],
        chunks.source[source : source + bodies.source_lengths[line]],
        chunks.target[target : target + bodies.target_lengths[line]],
    )


@helper
def last_links(own: Ints, other: Ints, last: Ints) -> None:
    """For each word of one side, the last position on the other that it is linked to, or -1."""
    for word in range(len(last)):
        last[word] = -1
    for link in range(len(own)):
        last[own[link]] = max(last[own[link]], other[link])


@helper
def follow_leaders(values: Ints) -> None:
    """Give each unlinked word (-1) the value of the linked word before it or, failing that, of the first one."""
    leader = 0
    while values[leader] < 0:
        leader += 1
    for word in range(len(values)):
        if values[word] >= 0:
            leader = word
        values[word] = values[leader]


@helper
def find_needs(sentence: Sentence, need: Ints, needed: Ints) -> int:
    """Fill in the last source word that each target word needs, and how many need each source word.

    Returns the last source word that is needed at all.
    """
    last_links(sentence.link_target, sentence.link_source, need)
    follow_leaders(need)
    for word in range(len(needed)):
        needed[word] = 0
    last = 0
    for word in need:
        needed[word] += 1
        last = max(last, word)
    return last


@helper
def assign_by_need(sentence: Sentence, need: Ints) -> None:
    """Each target word joins the chunk of the last source word it needs: only then has all its evidence been read."""
    for word in range(len(need)):
        sentence.target_chunk[word] = sentence.source_chunk[need[word]]
