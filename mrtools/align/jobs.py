"""The aligner's two jobs on a stream: learn from it and then align it, or align it as it comes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing

from mrtools.align.aligner import Aligner
from mrtools.align.corpus import Corpus, spell_block
from mrtools.align.training import train
from mrtools.notices import Progress, logger, no_progress, notify_once
from mrtools.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.output import Output
from mrtools.stream.reader import map_blocks
from mrtools.stream.spool import Spool
from mrtools.stream.survey import Survey, sample_rows
from mrtools.text.respace import Sides, respace_block
from mrtools.text.words import hidden_share, tokenize

FEW_PAIRS = 1000
_MOSTLY, _PARTLY = 0.5, 0.05  # shares of a side's words that have no space before them
RULES = Rules("align")


def learn_and_align(
    batches: Iterable[Batch],
    rules: Rules = RULES,
    threads: int = 1,
    segments: Sides | None = None,
    progress: Progress = no_progress,
) -> tuple[Aligner, Iterator[Output]]:
    """Train at once, and align as the outputs are drawn. By default `segments` is decided from the corpus."""
    with ExitStack() as cleanup:
        spool, survey = cleanup.enter_context(closing(Spool())), Survey()
        blocks = map_blocks(lambda block: (block, block.lines.to_bytes()), batches, rules, threads)
        for block, data in progress(blocks, "reading", None):
            survey.add(block)
            spool.add(block, data)
        survey.check_ending(rules.on_error == "stop")
        if survey.pairs < FEW_PAIRS:
            logger.warning(
                f"links learnt from so few pairs ({survey.pairs}) are unreliable: append a larger corpus, "
                "or use a saved --model (there is no neural --encoder yet)"
            )
        segments = _choose_sides(survey.sample) if segments is None else segments
        if any(segments):
            _announce(segments)
            with closing(spool) as raw, in_processes(tokenize, threads) as split:
                spool = cleanup.enter_context(closing(Spool()))
                blocks = raw.map(lambda block: (block, respace_block(block, split, segments).to_bytes()), threads)
                for block, data in progress(blocks, "segmenting", len(raw)):
                    spool.add(block, data)
        corpus = Corpus.collect(progress(spool.map(spell_block, threads), "numbering words", len(spool)))
        aligner = Aligner(corpus.vocabulary, *train(corpus, threads, progress), segments)
        cleanup.pop_all()

    def outputs() -> Iterator[Output]:
        with closing(spool):
            yield from spool.map(aligner.align, threads)

    return aligner, outputs()


def align_stream(
    aligner: Aligner, batches: Iterable[Batch], rules: Rules = RULES, threads: int = 1, segments: Sides | None = None
) -> Iterator[Output]:
    """In flat memory. On the corpus that `aligner` learnt from, the output is that of `learn_and_align`."""
    chosen, segments = segments is not None, segments or aligner.segments
    if any(segments):
        _announce(segments)
    with in_processes(tokenize, threads if any(segments) else 1) as split:

        def work(block: Block) -> Output:
            if any(segments):
                block = block.with_lines(respace_block(block, split, segments))
            if not chosen and block.numbers[:1].tolist() == [1]:
                _check_spacing(block)
            return aligner.align(block)

        yield from map_blocks(work, batches, rules, threads)


def _unsegmented(sample: list[tuple[str, str]], *least: float) -> list[Sides]:
    """For each of some shares, the sides that reach it."""
    source, target = (hidden_share([pair[side] for pair in sample]) for side in (0, 1))
    return [(source >= share, target >= share) for share in least]


def _choose_sides(sample: list[tuple[str, str]]) -> Sides:
    mostly, partly = _unsegmented(sample, _MOSTLY, _PARTLY)
    if mixed := _name((partly[0] != mostly[0], partly[1] != mostly[1])):
        logger.warning(f"part of the {mixed} has no spaces between words, and will get few links; --segment splits it")
    return mostly


def _name(sides: Sides) -> str:
    return " and ".join(name for name, chosen in zip(("source", "target"), sides, strict=True) if chosen)


def _announce(segments: Sides) -> None:
    logger.warning(
        f"segmenting the {_name(segments)} into words, as mr-tokenize does; links index the words as printed"
    )


def _check_spacing(block: Block) -> None:
    (sides,) = _unsegmented(sample_rows(block, block.workable.nonzero()[0][:100].tolist()), _MOSTLY)
    if any(sides):
        notify_once(f"the {_name(sides)} has no spaces, but this model learnt from words; --segment splits it")
