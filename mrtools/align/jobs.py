"""The aligners' two jobs on a stream: learn from it and then align it, or align it as it comes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from mrtools.align.aligner import Aligner
from mrtools.align.corpus import Corpus, spell_block
from mrtools.align.training import train
from mrtools.notices import Progress, logger, no_progress, notify_once
from mrtools.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.stream.survey import Survey, sample_rows
from mrtools.text.respace import Sides, respace_block
from mrtools.text.segmenting import (
    MOSTLY,
    PARTLY,
    announce,
    hidden_shares,
    keep_corpus,
    look_ahead,
    name_sides,
    unsegmented,
)
from mrtools.text.words import tokenize

FEW_PAIRS = 1000
RULES = Rules("align")


class Aligns(Protocol):
    @property
    def segments(self) -> Sides | None:
        """The sides to split into words first, or None if that depends on the input."""

    def align(self, block: Block) -> Output: ...


def learn_and_align(
    batches: Iterable[Batch],
    rules: Rules = RULES,
    threads: int = 1,
    segments: Sides | None = None,
    progress: Progress = no_progress,
) -> tuple[Aligner, Iterator[Output]]:
    """Train at once, and align as the outputs are drawn. By default `segments` is decided from the corpus."""
    spool, _, segments = keep_corpus(batches, rules, threads, partial(_review, segments), progress)
    with ExitStack() as cleanup:
        cleanup.enter_context(closing(spool))
        corpus = Corpus.collect(progress(spool.map(spell_block, threads), "numbering words", len(spool)))
        aligner = Aligner(corpus.vocabulary, *train(corpus, threads, progress), segments)
        cleanup.pop_all()

    def outputs() -> Iterator[Output]:
        with closing(spool):
            yield from spool.map(aligner.align, threads)

    return aligner, outputs()


def align_stream(
    aligner: Aligns, batches: Iterable[Batch], rules: Rules = RULES, threads: int = 1, segments: Sides | None = None
) -> Iterator[Output]:
    """In flat memory. On the corpus that `aligner` learnt from, the output is that of `learn_and_align`."""
    inherited = segments is None and aligner.segments is not None
    if (sides := segments or aligner.segments) is None:
        (source, target), batches = look_ahead(batches, lambda lines: lines.source, lambda lines: lines.target)
        sides = source, target
    if any(sides):
        announce(sides)
    with in_processes(tokenize, threads if any(sides) else 1) as split:

        def work(block: Block) -> Output:
            if any(sides):
                block = block.with_lines(respace_block(block, split, sides))
            if inherited and block.numbers[:1].tolist() == [1]:
                _check_spacing(block)
            return aligner.align(block)

        yield from map_blocks(work, batches, rules, threads)


def _review(segments: Sides | None, survey: Survey) -> Sides:
    """Warn of a corpus that will get poor links, and choose the sides to split unless the user has."""
    if survey.pairs < FEW_PAIRS:
        logger.warning(
            f"links learnt from so few pairs ({survey.pairs}) are unreliable: use --encoder "
            "sentence-transformers/LaBSE or a saved --model, or append a larger corpus"
        )
    if segments is not None:
        return segments
    source, target = hidden_shares(survey.sample)
    if mixed := name_sides((PARTLY <= source < MOSTLY, PARTLY <= target < MOSTLY)):
        logger.warning(f"part of the {mixed} has no spaces between words, and will get few links; --segment splits it")
    return source >= MOSTLY, target >= MOSTLY


def _check_spacing(block: Block) -> None:
    if sides := name_sides(unsegmented(sample_rows(block, block.workable.nonzero()[0][:100].tolist()))):
        notify_once(f"the {sides} has no spaces, but this model learnt from words; --segment splits it")
