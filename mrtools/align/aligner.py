"""A trained aligner, applied to a block of the stream."""

import numpy as np

from mrtools.align.agreement import LINKS, POSTERIORS, infer
from mrtools.align.classifier import NO_CLASSIFIER, Classifier
from mrtools.align.corpus import WordIndex, hash_block
from mrtools.align.fit import FitModel
from mrtools.align.jumps import lay_out
from mrtools.align.lexicon import Lexicon
from mrtools.align.linking import Aligned, with_links
from mrtools.align.table import Table
from mrtools.runtime.simd import Floats
from mrtools.stream.block import Block
from mrtools.stream.column import Column, offsets_of
from mrtools.stream.links import Links
from mrtools.stream.rate import format_rate


class StatisticalAligner:
    def __init__(
        self, vocabulary: WordIndex, table: Table, jumps: Floats, segments: tuple[bool, bool], weights: Floats | None
    ) -> None:
        self.vocabulary, self.table, self.jumps = vocabulary, table, jumps
        self.weights = weights  # of the classifier; without them, a threshold decides
        self.segments = segments  # the sides that were tokenised before training, and must be before `align`
        self._lexicon, self._transitions = Lexicon.of(vocabulary, table), lay_out(jumps)
        self._classifier = NO_CLASSIFIER if weights is None else Classifier.of(vocabulary, self._lexicon, weights)
        self.rate = format_rate(*np.bincount(vocabulary.sides, vocabulary.occurrences, 2).tolist())

    def links(self, block: Block) -> Links:
        """The links of the workable lines. Each line's depend on that line alone."""
        source, target = map(self.vocabulary.encode, hash_block(block))
        cells = infer(self._lexicon, self._transitions, source, target, LINKS, self._classifier).places
        widths = np.diff(target.offsets)
        first_cells = offsets_of(np.diff(source.offsets) * widths)
        pairs = np.searchsorted(first_cells, cells, "right") - 1
        s, t = np.divmod(cells - first_cells[pairs], widths[pairs])
        return Links.collect(np.flatnonzero(block.workable)[pairs], s, t, len(block))

    def posteriors(self, block: Block) -> list[Floats]:
        """For each workable line, the probability of a link in each cell [source, target]."""
        source, target = map(self.vocabulary.encode, hash_block(block))
        values = infer(self._lexicon, self._transitions, source, target, POSTERIORS).values
        n, m = np.diff(source.offsets), np.diff(target.offsets)
        return [cells.reshape(rows, -1) for cells, rows in zip(np.split(values, np.cumsum(n * m)), n, strict=False)]

    def align(self, block: Block) -> Aligned:
        return with_links(block, self.links(block), self.rate)


class ScoringAligner(StatisticalAligner):
    """Gives the same links as `aligner`, and the tag `mr:fit`."""

    def __init__(self, aligner: StatisticalAligner) -> None:
        super().__init__(aligner.vocabulary, aligner.table, aligner.jumps, aligner.segments, aligner.weights)
        self._fit = FitModel(self._lexicon, self._transitions, self.vocabulary.occurrences)

    def align(self, block: Block) -> Aligned:
        fits = np.zeros(len(block))
        fits[block.workable] = self._fit.score(*map(self.vocabulary.encode, hash_block(block)))
        return with_links(block, self.links(block), self.rate, Column.of(b"%.4f" % fit for fit in fits.tolist()))
