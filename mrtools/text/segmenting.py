"""Deciding, once for a corpus, which sides have no spaces between words, and splitting those."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import NamedTuple

from mrtools.notices import Progress, notify_once
from mrtools.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.column import Column
from mrtools.stream.files import Batch
from mrtools.stream.lines import Lines
from mrtools.stream.reader import map_blocks
from mrtools.stream.spool import Spool
from mrtools.stream.survey import SAMPLE_PAIRS, Survey, beginnings
from mrtools.text.respace import Sides, respace_block
from mrtools.text.words import hidden_share, tokenize

MOSTLY, PARTLY = 0.5, 0.05  # shares of a side's words that have no space before them
_LOOKAHEAD_BYTES = 1 << 24


def hidden_shares(sample: list[tuple[str, str]]) -> tuple[float, float]:
    return hidden_share([source for source, _ in sample]), hidden_share([target for _, target in sample])


def unsegmented(sample: list[tuple[str, str]], least: float = MOSTLY) -> Sides:
    source, target = hidden_shares(sample)
    return source >= least, target >= least


def name_sides(sides: Sides) -> str:
    return " and ".join(name for name, chosen in zip(("source", "target"), sides, strict=True) if chosen)


def look_ahead(batches: Iterable[Batch], *fields: Callable[[Lines], Column]) -> tuple[list[bool], Iterator[Batch]]:
    """For a stage that streams: whether each field is unsegmented in the first lines, and all the batches again."""
    rest, held, samples = iter(batches), list[Batch](), [list[str]() for _ in fields]
    while len(samples[0]) < SAMPLE_PAIRS and sum(len(batch.data) for batch in held) < _LOOKAHEAD_BYTES:
        if (batch := next(rest, None)) is None:
            break
        held.append(batch)
        lines = Lines.cut(batch.data).take(slice(SAMPLE_PAIRS - len(samples[0])))
        for sample, field in zip(samples, fields, strict=True):
            sample += beginnings(field(lines), range(len(lines)))
    return [hidden_share(sample) >= MOSTLY for sample in samples], chain(held, rest)


class KeptCorpus(NamedTuple):
    spool: Spool  # the caller closes it
    survey: Survey
    segments: Sides


def keep_corpus(
    batches: Iterable[Batch],
    rules: Rules,
    threads: int,
    choose_sides: Callable[[Survey], Sides],
    progress: Progress,
) -> KeptCorpus:
    """For a stage that trains: the whole input, checked and on disk, with the chosen sides split into words."""
    with ExitStack() as cleanup:
        spool, survey = cleanup.enter_context(closing(Spool())), Survey()
        blocks = map_blocks(lambda block: (block, block.lines.to_bytes()), batches, rules, threads)
        for block, data in progress(blocks, "reading", None):
            survey.add(block)
            spool.add(block, data)
        survey.check_ending(rules.on_error == "stop")
        segments = choose_sides(survey)
        if any(segments):
            announce(segments)
            with closing(spool) as raw, in_processes(tokenize, threads) as split:

                def segment(block: Block) -> tuple[Block, bytes]:
                    return block, respace_block(block, split, segments).to_bytes()

                spool = cleanup.enter_context(closing(Spool()))
                for block, data in progress(raw.map(segment, threads), "segmenting", len(raw)):
                    spool.add(block, data)
        cleanup.pop_all()
    return KeptCorpus(spool, survey, segments)


def announce(segments: Sides) -> None:
    notify_once(f"segmenting the {name_sides(segments)} into words, as mr-tokenize does")
