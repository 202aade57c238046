"""The aligners' two jobs on a stream: learn from it and then align it, or align it as it comes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from mrtools.align.aligner import ScoringAligner, StatisticalAligner
from mrtools.align.classifier import weights_for
from mrtools.align.corpus import AlignmentCorpus, WordIndex, hash_block
from mrtools.align.input_checks import leaning
from mrtools.align.linking import Aligned
from mrtools.align.training import train
from mrtools.runtime.notices import Progress, logger, no_progress
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.drift import Drift
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.files import Batch
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.text.corpus import keep_corpus
from mrtools.text.preparation import Form, Forms, announce, prepare
from mrtools.text.words import tokenize

FEW_PAIRS = 1000
RULES = Rules("align")

Sides = tuple[bool, bool]  # source, target


class WordAligner(Protocol):
    @property
    def segments(self) -> Sides:
        """The sides of which every line is split into words first."""

    @property
    def vocabulary(self) -> WordIndex | None:
        """The words of the corpus that it learnt from, if there was one."""

    def align(self, block: Block) -> Aligned: ...


def learn_and_align(
    batches: Iterable[Batch],
    rules: Rules = RULES,
    threads: int = 1,
    segments: Sides | None = None,
    progress: Progress = no_progress,
    score: bool = False,
) -> tuple[StatisticalAligner, Iterator[Output]]:
    """Train at once, and align as the outputs are drawn. By default `segments` is decided from the corpus."""
    kept = keep_corpus(batches, rules, threads, progress)
    spool = kept.spool
    with ExitStack() as cleanup:
        cleanup.enter_context(closing(spool))
        if kept.survey.pairs < FEW_PAIRS:
            other = "--encoder sentence-transformers/LaBSE or a saved --model" if rules.from_file else "a saved aligner"
            cure = f"use {other}, or append a larger corpus"
            logger.warning(f"links learnt from so few pairs ({kept.survey.pairs}) are unreliable: {cure}")
        forms = kept.choose_forms(keep_tokens=True) if segments is None else _forms(segments, Form.UNTOUCHED)
        if kept.tagged.sum() < 2 * kept.survey.pairs:
            announce(forms)
        kept.prepare(forms, threads, progress)
        corpus = AlignmentCorpus.collect(progress(spool.map(hash_block, threads), "numbering words", len(spool)))
        table, jumps = train(corpus, threads, progress)
        split = forms[0] is Form.SPLIT, forms[1] is Form.SPLIT
        aligner = StatisticalAligner(corpus.vocabulary, table, jumps, split, weights_for(len(corpus)))
        cleanup.pop_all()

    def outputs() -> Iterator[Output]:
        with closing(spool):
            writer = ScoringAligner(aligner) if score else aligner
            yield from _checked(spool.map(partial(_align, writer), threads), kept.survey.drift)

    return aligner, outputs()


def align_stream(
    aligner: WordAligner,
    batches: Iterable[Batch],
    rules: Rules = RULES,
    threads: int = 1,
    segments: Sides | None = None,
) -> Iterator[Output]:
    """In constant memory. On the corpus that `aligner` learnt from, the output is that of `learn_and_align`."""
    forms = _forms(aligner.segments, Form.TOKENS) if segments is None else _forms(segments, Form.UNTOUCHED)
    announce(forms)
    swaps = (
        SwapCheck(partial(leaning, aligner.vocabulary), "the saved aligner") if aligner.vocabulary is not None else None
    )
    with in_processes(tokenize, threads if Form.SPLIT in forms else 1) as tokenizer:
        results = map_blocks(lambda block: _align(aligner, prepare(block, forms, tokenizer)), batches, rules, threads)
        yield from _checked(results, Drift(), swaps)


def _align(aligner: WordAligner, block: Block) -> tuple[Block, Aligned]:
    return block, aligner.align(block)


def _checked(
    results: Iterable[tuple[Block, Aligned]], drift: Drift, swaps: SwapCheck | None = None
) -> Iterator[Output]:
    for block, (data, tally, link_counts) in results:
        if swaps:
            swaps.add(block)
        drift.add(block, link_counts)
        yield Output(data, tally)
    drift.finish()


def _forms(segments: Sides, otherwise: Form) -> Forms:
    source, target = (Form.SPLIT if split else otherwise for split in segments)
    return source, target
