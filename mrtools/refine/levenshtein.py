"""The paper's refiner: a Levenshtein transformer edits each draft, in the words that it was trained on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mrtools.models.input_checks import warn_of_mismatch
from mrtools.refine.chunkwise import Draft, Refined, refine_drafts
from mrtools.refine.editor import Editor
from mrtools.stream.block import Block
from mrtools.stream.column import Mask
from mrtools.stream.lines import Lines
from mrtools.text.content import is_short
from mrtools.text.pair import Pair
from mrtools.text.pair_conversion import through_block
from mrtools.text.preparation import prepare
from mrtools.text.respace import restore_sides, split_sides


@dataclass
class LevenshteinRefiner:
    editor: Editor
    variants: Sequence[str] = ("fixed",)  # whether what earlier steps wrote is `fixed` or `free`
    trace: Callable[[str], None] | None = None  # is given each step, as a line
    faithful: bool = True  # whether edits that change the content are undone
    edits: Counter[str] = field(default_factory=Counter)  # the subwords deleted and inserted so far

    def refine(self, pairs: Sequence[Pair]) -> list[Pair]:
        model = self.editor.model
        prepared = through_block(pairs, lambda block: prepare(block, model.forms).lines)
        if not self.edits:
            warn_of_mismatch(model, *([pair.column(side) for pair in prepared] for side in (0, 1)))
        jobs = [
            (given, pair, variant) for given, pair in zip(pairs, prepared, strict=True) for variant in self.variants
        ]
        drafts = [draft_of(pair, variant == "fixed") for _, pair, variant in jobs]
        results = refine_drafts(self.editor, drafts, self.trace is not None, self.faithful)
        refined = [self._apply(*job, result) for job, result in zip(jobs, results, strict=True)]
        source, target = (np.array([given.is_split(side) for given, *_ in jobs], bool) for side in (0, 1))
        return through_block(refined, lambda block: _split_as_given(block, (source, target)))

    def _apply(self, given: Pair, pair: Pair, variant: str, result: Refined | None) -> Pair:
        if result is None or not result.words:
            return given.with_tags(skip="refine:too-long" if result is None else "refine:emptied")
        self.edits.update(deleted=result.deleted, inserted=result.inserted)
        if self.trace:
            for step in f"{pair.place} {variant}", *result.trace:
                self.trace(step)
        if result.words == pair.target_words:
            return given
        edited = pair.edited(result.words, result.origins, result.chunks)
        return replace(edited, tokens=(*edited.tokens[:2], given.tokens[2]))


def draft_of(pair: Pair, fixed: bool = True) -> Draft:
    """A pair without chunks is one chunk."""
    source, target = pair.source_words, pair.target_words
    ends = [(chunk.source[-1] + 1, chunk.target[-1] + 1) for chunk in pair.chunks or ()]
    translated = [target[t] for s, t in pair.links or () if not is_short(source[s].lower())]
    order = pair.order
    seams = None if order is None else [at for at in range(1, len(order)) if order[at] != order[at - 1] + 1]
    return Draft(source, target, ends or [(len(source), len(target))], fixed, translated, seams)


def _split_as_given(block: Block, split: tuple[Mask, Mask]) -> Lines:
    """A side that came in words goes out in words, and one that came as it was written goes out so."""
    joined = restore_sides(block, ~split[0], ~split[1])
    return split_sides(block if joined is block.lines else block.with_lines(joined), split)
