"""seq-rep-n (Welleck et al. 2020): the fraction of a sentence's n-grams that repeat an earlier one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrtools import __version__
from mrtools.measure.means import LineValues, Mean, moments
from mrtools.runtime.kernels import helper, kernel
from mrtools.runtime.notices import logger
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Ints
from mrtools.stream.files import Batch
from mrtools.stream.output import lines_read
from mrtools.stream.reader import map_blocks
from mrtools.stream.tokens import Tokens, split_tokens
from mrtools.text.respace import respace_column
from mrtools.text.unsegmented import unsegmented_rows
from mrtools.text.words import tokenize

Hashes = NDArray[np.uint64]

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def names(orders: Sequence[int]) -> list[str]:
    return [f"seq_rep_{n}" for n in orders]


def measure_stream(
    batches: Iterable[Batch], orders: Sequence[int], field: str | None, on_error: Any, threads: int
) -> Iterator[tuple[LineValues, Counter[str]]]:
    """Each block's `seq_rep` and its counts of lines. Without a `field`, of the target or of plain text."""

    def measure(block: Block) -> tuple[LineValues, Counter[str]]:
        text = (block.lines.field(field) if field else block.lines.text).only(~block.skipped)
        raw = unsegmented_rows(text, ~block.skipped)
        values = seq_rep(split_tokens(respace_column(text, raw, tokenize)), orders)
        return values, lines_read(block, skipped=int(block.skipped.sum()) + block.dropped, segmented=int(raw.sum()))

    return map_blocks(measure, batches, Rules("seqrep", on_error, bare="sentence"), threads)


def summarise(
    parts: Iterable[LineValues], tally: Counter[str], orders: Sequence[int], field: str | None
) -> dict[str, object]:
    """`tally` need not be complete until the `parts` have been read."""
    sums = sum((moments(values).sum(axis=2) for values in parts), np.zeros((3, len(orders)), np.int64))
    means, sentences = [Mean(*row) for row in sums.T.tolist()], tally["read"] - tally["skipped"]
    if field and sentences and orders[0] == 1 and not means[0].size:
        logger.warning(f"no line has text in the field {field}")
    segmented = "yes" if tally["segmented"] else "no"
    return {
        **{name: mean.value for name, mean in zip(names(orders), means, strict=True)},
        "sentences": sentences,
        "skipped": tally["skipped"],
        **{f"shorter_than_{n}": sentences - mean.size for n, mean in zip(orders, means, strict=True)},
        "signature": f"seq-rep|average:sentences|segmented:{segmented}|case:kept|mrtools:{__version__}",
    }


def seq_rep(tokens: Tokens, orders: Sequence[int]) -> LineValues:
    """A row for each n, with NaN where the sentence is shorter than that."""
    grams = tokens.counts - np.array(orders)[:, None] + 1
    return np.where(grams > 0, count_repeats(tokens, orders) / grams.clip(min=1), np.nan)


def count_repeats(tokens: Tokens, orders: Sequence[int]) -> Ints:
    """For each n and line, the n-grams that are not the first of their kind. They are told apart by 64-bit hashes."""
    longest = int(tokens.counts.max(initial=0))
    repeats = np.zeros((max(orders), len(tokens.counts)), np.int64)
    _count(tokens, np.empty((2, longest), np.uint64), np.empty(4 * longest + 2, np.uint64), repeats)
    return repeats[np.array(orders) - 1]


@kernel
def _count(tokens: Tokens, room: Hashes, table: Hashes, repeats: Ints) -> None:
    data, starts, ends = tokens.text
    for line in range(repeats.shape[1]):
        first, length = tokens.offsets[line], tokens.offsets[line + 1] - tokens.offsets[line]
        words, grams = room[0, :length], room[1, :length]
        for i in range(length):
            words[i] = grams[i] = _ODD
            for byte in data[starts[first + i] : ends[first + i]]:
                words[i] = _mix(words[i], np.uint64(byte))
        for n in range(min(len(repeats), length)):
            for i in range(length - n):
                grams[i] = _mix(grams[i], words[i + n])
            repeats[n, line] = _count_duplicates(grams[: length - n], table)
            if not repeats[n, line]:  # then no longer one repeats
                break


@helper
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state * _ODD + value) * _ODD
    return state ^ state >> _HALF


@helper
def _count_duplicates(hashes: Hashes, table: Hashes) -> int:
    size = 2
    while size < 2 * len(hashes):
        size *= 2
    for slot in range(size):
        table[slot] = 0
    duplicates = 0
    for key in hashes:
        slot = int(np.int64(key >> _HALF)) & (size - 1)
        while table[slot] and table[slot] != key:
            slot = (slot + 1) & (size - 1)
        duplicates += table[slot] == key
        table[slot] = key
    return duplicates
