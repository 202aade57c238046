"""For a stage that trains: its whole input, checked, prepared and kept on disk."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mrtools.runtime.notices import Progress, no_progress
from mrtools.runtime.parallel import in_processes
from mrtools.stream.block import Block, Rules
from mrtools.stream.files import Batch
from mrtools.stream.reader import map_blocks
from mrtools.stream.spool import Spool
from mrtools.stream.survey import Survey
from mrtools.text.preparation import Form, Forms, choose_form, prepare
from mrtools.text.respace import SIDES, Respacer
from mrtools.text.spacing import restore
from mrtools.text.unsegmented import suspect_rows
from mrtools.text.words import tokenize

_MANY_LINES = 10_000  # to split; fewer do not repay starting processes


class KeptCorpus(NamedTuple):
    spool: Spool  # the caller closes it
    survey: Survey  # its sample has the text as it was written
    tagged: np.ndarray  # [block, side]: the lines that we have split before
    suspects: np.ndarray  # the same for those that may be unsegmented

    def choose_forms(self, keep_tokens: bool) -> Forms:
        source, target = (
            choose_form([pair[side] for pair in self.survey.sample], 2 * tagged > self.survey.pairs, keep_tokens)
            for side, tagged in enumerate(self.tagged.sum(axis=0).tolist())
        )
        return source, target

    def prepare(
        self,
        forms: Forms,
        threads: int = 1,
        progress: Progress = no_progress,
        how: Callable[[Block, Forms, Respacer], Block] = prepare,
    ) -> None:
        """Rewrite the blocks that may change."""
        split, raw = (np.array([form is wanted for form in forms]) for wanted in (Form.SPLIT, Form.RAW))
        blocks = np.flatnonzero((self.suspects + split + self.tagged * raw).any(axis=1)).tolist()
        with in_processes(tokenize, threads if split.any() or self.suspects.sum() > _MANY_LINES else 1) as tokenizer:

            def work(block: Block) -> bytes | None:
                prepared = how(block, forms, tokenizer)
                return None if prepared is block else prepared.lines.to_bytes()

            results = progress(self.spool.map(work, threads, blocks), "segmenting", len(blocks))
            for number, data in zip(blocks, results, strict=True):
                if data is not None:
                    self.spool.rewrite(number, data)


def keep_corpus(
    batches: Iterable[Batch], rules: Rules, threads: int = 1, progress: Progress = no_progress
) -> KeptCorpus:
    def inspect(block: Block) -> tuple[Block, bytes, list[int]]:
        lines = block.lines
        tagged = [lines.tag(f"{side}-spacing")[1] for side in SIDES]
        suspects = [suspect_rows(lines.field(side), ~block.skipped) for side in SIDES]
        counts = [int(rows.sum()) for rows in (*tagged, *suspects)]
        return replace(block, lines=restore(lines, SIDES)), lines.to_bytes(), counts

    with ExitStack() as cleanup:
        spool, survey, found = cleanup.enter_context(closing(Spool())), Survey(), []
        for block, data, counts in progress(map_blocks(inspect, batches, rules, threads), "reading", None):
            survey.add(block)
            spool.add(block, data)
            found.append(counts)
        survey.check_ending(rules)
        cleanup.pop_all()
    return KeptCorpus(spool, survey, *np.hsplit(np.array(found, np.int64).reshape(-1, 4), 2))
