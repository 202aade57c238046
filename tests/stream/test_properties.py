"""Seeded damage to good lines: any bytes give a result or a clear error."""

import re
from random import Random

import pytest
from support import block_of, chunked, line_of, random_pair

from mrtools.align.jobs import learn_and_align
from mrtools.chunk.aware import Aware
from mrtools.chunk.chunking import chunk_block
from mrtools.chunk.fixed import Fixed
from mrtools.chunk.optimal import Optimal
from mrtools.chunk.reorder import reorder_block
from mrtools.errors import DataError
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.text.respace import split_sides
from mrtools.text.tokenizing import undo_block

FRAGMENTS = [
    *(text.encode() for text in [*'\t\t  \r-?p:,019."\0\ufeff▁猫。\u0301𠮷', "@@", "\tmr:skip=", "9" * 20, "雨が降る"]),
    b"\xff",
    b"\xe7",
]
COMMA = "[,:]|@@|▁".encode()  # a stranded one may go, with the markers that joined it on


def damaged(seed, count=2000, marker=None):
    random = Random(seed)
    lines = chunked("".join(line_of(*random_pair(random, 8)) for _ in range(count)), Fixed(2)).encode().split(b"\n")
    for line in lines[:-1]:
        if marker:
            marked = {"@@": rb"\1@@", "▁": "▁".encode() + rb"\1"}[marker]
            line = re.sub(rb"\b([st][013457])\b", marked, line)
        for _ in range(random.choice([0, 1, 1, 2, 5])):
            at = random.choice([0, len(line), *random.choices(range(len(line) + 1), k=6)])
            line = line[:at] + random.choice(FRAGMENTS) + line[at + random.choice([0, 0, 0, 1, 3, 99]) :]
        yield line + b"\n"


def solid(data):
    """The source and the target of each line, in any order of bytes and without what the reader may trim."""
    lines = data.translate(None, b" \r\xef\xbb\xbf").split(b"\n")
    return [[sorted(column) for column in (line + b"\t").split(b"\t")[:2]] for line in lines]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("subword", [None, "@@", "▁"])
def test_what_one_stage_writes_the_next_reads_and_no_text_is_lost(seed, subword):
    data = b"".join(damaged(seed, marker=subword))
    setting = [Aware(1, 1), Fixed(1), Optimal(1)][seed]
    rechunked = chunk_block(block_of(data, on_error="pass", needs="links"), [setting], subword=subword).data
    for block in block_of(rechunked, needs="chunks"), block_of(data, on_error="pass", needs="chunks"):
        result = reorder_block(block)
        assert result.changed.sum() > 10
        once = result.lines.to_bytes()
        assert solid(re.sub(COMMA, b"", once)) == solid(re.sub(COMMA, b"", data))
        assert solid(reorder_block(block, pin=False).lines.to_bytes()) == solid(data)
        assert not reorder_block(block_of(once, needs="chunks")).changed.any()


@pytest.mark.parametrize("respacer", [lambda block: split_sides(block, (~block.skipped,) * 2), undo_block])
def test_respacing_keeps_text_and_valid_links(respacer):
    data = b"".join(damaged(4))
    written = respacer(block_of(data, on_error="pass")).to_bytes()
    assert solid(written) == solid(data)
    assert len(block_of(written)) == 2000


@pytest.mark.parametrize("segments", [(False, False), (True, True)])
def test_aligning_keeps_text_and_writes_valid_links(segments):
    data = b"".join(damaged(5))
    _, outputs = learn_and_align([Batch("test", 1, data)], Rules("align", "pass"), 2, segments)
    written = b"".join(output.data for output in outputs)
    assert solid(written) == solid(data)
    assert len(block_of(written, needs="links").links.source) > 500


@pytest.mark.parametrize("rules", [{"needs": "chunks"}, {"bare": "links", "base": 1}, {"bare": "text"}], ids=str)
def test_every_malformed_line_has_a_one_line_message(rules):
    messages = []
    for line in damaged(6, 1000):
        try:
            block_of(line, **rules)
        except DataError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert all(message.startswith("test:1: ") and message.isprintable() for message in messages)
