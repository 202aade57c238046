"""The aligners' two jobs on a stream: learn from it and then align it, or align it as it comes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from mrtools.align.aligner import StatisticalAligner
from mrtools.align.corpus import AlignmentCorpus, spell_block
from mrtools.align.input_checks import leaning
from mrtools.align.training import train
from mrtools.runtime.notices import Progress, logger, no_progress
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.drift import Drift
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Ints
from mrtools.stream.files import Batch
from mrtools.stream.lines import Lines
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.stream.tokens import split_tokens
from mrtools.text.corpus import keep_corpus
from mrtools.text.preparation import Form, Forms, announce, prepare
from mrtools.text.words import tokenize

FEW_PAIRS = 1000
RULES = Rules("align")

Sides = tuple[bool, bool]  # source, target


class Aligns(Protocol):
    @property
    def segments(self) -> Sides:
        """The sides of which every line is split into words first."""

    def align(self, block: Block) -> Output: ...


def learn_and_align(
    batches: Iterable[Batch],
    rules: Rules = RULES,
    threads: int = 1,
    segments: Sides | None = None,
    progress: Progress = no_progress,
) -> tuple[StatisticalAligner, Iterator[Output]]:
    """Train at once, and align as the outputs are drawn. By default `segments` is decided from the corpus."""
    kept = keep_corpus(batches, rules, threads, progress)
    spool = kept.spool
    with ExitStack() as cleanup:
        cleanup.enter_context(closing(spool))
        if kept.survey.pairs < FEW_PAIRS:
            logger.warning(
                f"links learnt from so few pairs ({kept.survey.pairs}) are unreliable: use --encoder "
                "sentence-transformers/LaBSE or a saved --model, or append a larger corpus"
            )
        forms = kept.choose_forms(keep_tokens=True) if segments is None else _forms(segments, Form.UNTOUCHED)
        if kept.tagged.sum() < 2 * kept.survey.pairs:
            announce(forms)
        kept.prepare(forms, threads, progress)
        corpus = AlignmentCorpus.collect(progress(spool.map(spell_block, threads), "numbering words", len(spool)))
        table, jumps = train(corpus, threads, progress)
        aligner = StatisticalAligner(corpus.vocabulary, table, jumps, (forms[0] is Form.SPLIT, forms[1] is Form.SPLIT))
        cleanup.pop_all()

    def outputs() -> Iterator[Output]:
        with closing(spool):
            yield from _checked(spool.map(partial(_align, aligner), threads), kept.survey.drift)

    return aligner, outputs()


def align_stream(
    aligner: Aligns, batches: Iterable[Batch], rules: Rules = RULES, threads: int = 1, segments: Sides | None = None
) -> Iterator[Output]:
    """In constant memory. On the corpus that `aligner` learnt from, the output is that of `learn_and_align`."""
    forms = _forms(aligner.segments, Form.TOKENS) if segments is None else _forms(segments, Form.UNTOUCHED)
    announce(forms)
    with in_processes(tokenize, threads if Form.SPLIT in forms else 1) as tokenizer:
        results = map_blocks(lambda block: _align(aligner, prepare(block, forms, tokenizer)), batches, rules, threads)
        learnt = (
            aligner if isinstance(aligner, StatisticalAligner) else getattr(aligner, "learnt", None)
        )  # an encoder's helper
        swaps = SwapCheck(partial(leaning, learnt.vocabulary), "the saved aligner") if learnt else None
        yield from _checked(results, Drift(), swaps)


def _align(aligner: Aligns, block: Block) -> tuple[Block, Output, Ints]:
    """With the number of links on each line."""
    output = aligner.align(block)
    return block, output, split_tokens(Lines.cut(output.data).links).counts


def _checked(
    results: Iterable[tuple[Block, Output, Ints]], drift: Drift, swaps: SwapCheck | None = None
) -> Iterator[Output]:
    for block, output, links in results:
        if swaps:
            swaps.add(block)
        drift.add(block, links)
        yield output
    drift.finish()


def _forms(segments: Sides, otherwise: Form) -> Forms:
    source, target = (Form.SPLIT if split else otherwise for split in segments)
    return source, target
