"""Random damage to what compiled code parses. `make soak` goes on for minutes, with bounds checks."""

import gzip
import os
import re
import time
from itertools import count
from random import Random

import numpy as np
import pytest
from support import FIXTURES, block_of, chunked, line_of, random_pair, tokens

from mrtools.align import storage
from mrtools.chunk.aware import Aware
from mrtools.chunk.chunking import chunk_block
from mrtools.chunk.fixed import Fixed
from mrtools.chunk.optimal import Optimal
from mrtools.chunk.phrase import Phrase
from mrtools.chunk.reorder import reorder_block
from mrtools.errors import DataError
from mrtools.measure.order import Settings
from mrtools.show.profile import Profile
from mrtools.stream.block import Rules
from mrtools.stream.files import read_batches
from mrtools.stream.reader import read_blocks
from mrtools.text.respace import split_sides
from mrtools.text.tokenizing import undo_block

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
NUMBERS = [0, 1, 2, 7, 999, 1000, 1001, 2**20 - 1, 2**20, 2**31, 2**32, 2**63, 2**64 + 1]
SPLINTERS = [
    *(text.encode() for text in [*"\t\n\r -?p:,\0\ufeff▁。𠮷", "@@", "\tmr:skip=", "\tmr:chunks=", " a" * 1000]),
    b"\xf4",
]


def rounds(inputs_each):
    start = time.monotonic()
    for seed in count():
        if seed >= 8 and time.monotonic() - start > SECONDS:
            return print(f"{seed * inputs_each:,} inputs in {time.process_time():.0f} s of processor time")
        yield Random(seed)


def mutate(data, random):
    for _ in range(random.choice([0, 1, 1, 2, 8])):
        at, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        new = [
            b"",
            random.randbytes(1),
            random.choice(SPLINTERS),
            b"%d" % random.choice(NUMBERS),
            data[other : other + 9],
        ]
        data = data[:at] + random.choice(new) + data[at + random.choice([0, 0, 1, 1, 4]) :]
    return data


def as_field(text, random):
    return re.sub("[\t\n\r\0\ufeff]", "", mutate(text.encode(), random).decode(errors="ignore"))


def good_lines(random, number):
    return chunked("".join(line_of(*random_pair(random, 8)) for _ in range(number)), Fixed(2)).split("\n")[:-1]


def test_the_stream(tmp_path):
    aligner, worked = storage.load(FIXTURES / "format1.aligner"), 0
    for random in rounds(100):
        data = b"".join(mutate(line.encode() + b"\n", random) for line in good_lines(random, 100))
        (tmp_path / "in").write_bytes(mutate(gzip.compress(data, mtime=0), random) if random.random() < 0.2 else data)
        needs, bare = random.choice([("links", None), ("chunks", None), ("links", "links"), (None, "text")])
        rules = Rules("fuzz", random.choice(["stop", "pass", "pass", "drop"]), bare, needs, shows_chunks=True)
        try:
            with (tmp_path / "in").open("rb") as file:
                blocks = list(read_blocks(read_batches(file, "in"), rules))
        except DataError as error:
            assert str(error).startswith("in:") and str(error).isprintable()
            continue
        for block in blocks:
            Profile.of(block, Settings())
            if bare == "links":  # only the measures read those
                continue
            setting, subword = (
                random.choice([Aware(1, 1), Fixed(1), Optimal(1), Phrase(1)]),
                random.choice([None, "@@", "▁"]),
            )
            written = [aligner.align(block).data, undo_block(block).to_bytes()]
            written.append(split_sides(block, (~block.skipped,) * 2).to_bytes())
            written.append(chunk_block(block, [setting], subword=subword).data)
            if needs == "chunks":
                written.append(reorder_block(block).lines.to_bytes())
            assert {text.count(b"\n") for text in written} == {len(block)}
            worked += block.workable.sum()
    assert worked > 50


def test_links_are_read_as_a_regular_expression_reads_them():
    for random in rounds(500):
        rows = [line_of(*random_pair(random, 8))[:-1].split("\t") for _ in range(500)]
        rows = [(source, target, as_field(links, random)) for source, target, links in rows]
        block = block_of("".join("\t".join(row) + "\n" for row in rows), on_error="pass")
        for number, (source, target, links) in enumerate(rows):
            found = [re.fullmatch("([0-9]+)([-?p])([0-9]+)", link) for link in tokens(links)]
            sound = all(m and int(m[1]) < len(tokens(source)) and int(m[3]) < len(tokens(target)) for m in found)
            assert block.skipped[number] != sound, links
            sure = {(int(m[1]), int(m[3])) for m in found if m[2] == "-"} if sound else ()
            assert block.links.of_line(number) == sorted(sure), links


def plain_chunks(written, lengths):
    """For each side, each word's chunk; or None."""
    sides = [[None] * length for length in lengths]
    listing = "[0-9]+(?:-[0-9]+)?(?:,[0-9]+(?:-[0-9]+)?)*"
    for chunk, text in enumerate(tokens(written)):
        if not re.fullmatch(f"{listing}:{listing}", text):
            return None
        for side, spans in zip(sides, text.split(":"), strict=True):
            for span in spans.split(","):
                first, last = int(span.split("-")[0]), int(span.split("-")[-1])
                if not first <= last < len(side) or set(side[first : last + 1]) != {None}:
                    return None
                side[first : last + 1] = [chunk] * (last + 1 - first)
    return sides if None not in sides[0] + sides[1] and sides[0] == sorted(sides[0]) else None


def test_chunks_are_read_as_a_plain_parser_reads_them():
    for random in rounds(500):
        rows = [line.split("\tmr:chunks=") for line in good_lines(random, 500)]
        rows = [(pair, as_field(chunks, random)) for pair, chunks in rows]
        block = block_of("".join("\tmr:chunks=".join(row) + "\n" for row in rows), on_error="pass", needs="chunks")
        for number, (pair, chunks) in enumerate(rows):
            sides = zip(block.chunks, (block.source, block.target), strict=True)
            found = [own[side.offsets[number] : side.offsets[number + 1]].tolist() for own, side in sides]
            expected = plain_chunks(chunks, [len(tokens(side)) for side in pair.split("\t")[:2]])
            assert (None if block.skipped[number] else found) == expected, chunks
        reorder_block(block)


def spoil(array, random):
    if array.ndim and random.random() < 0.2:
        return random.choice([array[1:], array[::-1], array[None], array.astype(float), np.asfortranarray(array)])
    array = array.copy()
    for _ in range(random.choice([1, 1, 50])):
        if array.dtype.kind == "f":
            value = np.array(random.choice([0, -1, 1e-44, 3e38, np.inf, np.nan]))
        else:
            near = int(array.flat[random.randrange(array.size)]) + random.choice([-1, 0, 1])
            value = np.array(random.choice([near, near, near, -1, 2**63 - 1, *NUMBERS]) % 2**64, np.uint64)
        array.flat[random.randrange(array.size)] = value.astype(array.dtype)
    return array


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # counts near the largest float overflow
def test_a_saved_aligner(tmp_path):
    saved, path = FIXTURES / "format2.aligner", tmp_path / "aligner.npz"
    arrays, block, outcomes = dict(np.load(saved)), block_of((FIXTURES / "format1.tsv").read_bytes()), set()
    for random in rounds(10):
        for _ in range(10):
            np.savez(path, **arrays | {name: spoil(arrays[name], random) for name in random.sample(list(arrays), 1)})
            if random.random() < 0.2:
                data = path.read_bytes()
                path.write_bytes(mutate(data[:300], random) + data[300:-500] + mutate(data[-500:], random))
            try:
                aligned = storage.load(path).align(block).data
            except DataError as error:
                outcomes.add("refused")
                assert str(error).isprintable()
            else:
                outcomes.add("aligned")
                assert len(block_of(aligned)) == len(block)  # which refuses a link out of range
    assert outcomes == {"refused", "aligned"}
