"""A trained aligner, applied to a block of the stream."""

from dataclasses import replace

import numpy as np

from mrtools.align.agreement import LINKS, infer
from mrtools.align.corpus import Vocabulary, spell_block
from mrtools.align.jumps import lay_out
from mrtools.align.lanes import Floats
from mrtools.align.lexicon import Lexicon
from mrtools.align.table import Table
from mrtools.stream.block import Block
from mrtools.stream.column import offsets_of
from mrtools.stream.links import Links
from mrtools.stream.output import Output
from mrtools.text.respace import Sides


class Aligner:
    def __init__(self, vocabulary: Vocabulary, table: Table, jumps: Floats, segments: Sides) -> None:
        self.vocabulary, self.table, self.jumps = vocabulary, table, jumps
        self.segments = segments  # the sides that were tokenised before training, and must be before `align`
        self._lexicon, self._transitions = Lexicon.of(vocabulary, table), lay_out(jumps)

    def links(self, block: Block) -> Links:
        """The links of the workable lines. Each line's depend on that line alone."""
        source, target = (self.vocabulary.encode(side) for side in spell_block(block))
        cells = infer(self._lexicon, self._transitions, source, target, LINKS).places
        widths = np.diff(target.offsets)
        first_cells = offsets_of(np.diff(source.offsets) * widths)
        pairs = np.searchsorted(first_cells, cells, "right") - 1
        s, t = np.divmod(cells - first_cells[pairs], widths[pairs])
        return Links.collect(np.flatnonzero(block.workable)[pairs], s, t, len(block))

    def align(self, block: Block) -> Output:
        """Write column 3 anew. Chunks were made for the old links, so they go."""
        links = self.links(block)
        lines = replace(block.tagged_lines(), links=block.links_or_copy(links), width=np.full(len(block), 3))
        return Output.of(block, lines.without_tag("chunks", block.workable), links=len(links.source))
