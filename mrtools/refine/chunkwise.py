"""The paper's Algorithm 2: refine a reordered target chunk by chunk, seeing no source beyond the current chunk."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from mrtools.models.symbols import EOS, MAX_SUBWORDS
from mrtools.refine.canvas import INSERTED, Canvas
from mrtools.refine.copies import terms
from mrtools.refine.editor import Editor
from mrtools.refine.faithful import ContentCheck
from mrtools.refine.subwords import SplitWords, bracketed
from mrtools.text.punctuation import ends_sentence

_EARLIER = INSERTED - 1  # a subword that an earlier step inserted has this origin, less that step


class Draft(NamedTuple):
    source: list[str]
    target: list[str]
    ends: list[tuple[int, int]]  # where each chunk ends, in source and in target words
    fixed: bool = True  # whether what a step has written stays
    translated: Sequence[str] = ()  # the target's words whose links show that they carry meaning
    seams: Sequence[int] | None = None  # the target's words that have a new left neighbour, if that is known


class Refined(NamedTuple):
    words: list[str]
    origins: list[set[int]]  # for each word, the draft's words that it has subwords of
    chunks: list[int]  # for each word
    deleted: int  # subwords
    inserted: int
    trace: list[str]


def refine_drafts(
    editor: Editor, drafts: Sequence[Draft], tracing: bool = False, faithful: bool = False
) -> list[Refined | None]:
    """None for a pair with over MAX_SUBWORDS subwords on a side. A `faithful` result has its draft's content."""
    jobs = [_Job(editor, draft, tracing, faithful) for draft in drafts]
    fitting = [job for job in jobs if job.fits]
    for step in range(max((len(job.draft.ends) for job in fitting), default=0)):
        fitting = [job for job in fitting if step < len(job.draft.ends) and job.begin(step)]
        editor.edit([job.canvas for job in fitting if not job.check or job.check.is_near_seam(job.canvas)])
        for job in fitting:
            job.end(step)
    return [job.result() if job.fits else None for job in jobs]


@dataclass
class _Job:
    editor: Editor
    draft: Draft
    tracing: bool
    faithful: bool
    trace: list[str] = field(default_factory=list)
    uncopied: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        model, fusion = self.editor.model, self.editor.fusion
        self.vocabulary, self.canvas = model.target, Canvas([], [], [])
        self.source = SplitWords(model.source, self.draft.source)
        self.target = SplitWords(model.target, self.draft.target)
        self.at_source = SplitWords(fusion.model.source, self.draft.source) if fusion else self.source
        self.check = ContentCheck(self.target, self.draft.translated, self.draft.seams) if self.faithful else None
        self.fits = max(len(side.subwords) for side in (self.source, self.target, self.at_source)) <= MAX_SUBWORDS

    def begin(self, step: int) -> bool:
        """Put the next chunk on the canvas. Returns whether it fits."""
        canvas, fusion, (read, written) = self.canvas, self.editor.fusion, self.draft.ends[step]
        read_before, written_before = self.draft.ends[step - 1] if step else (0, 0)
        start, end = self.target.starts[written_before], self.target.starts[written]
        self.uncopied.update(terms(self.draft.source[read_before:read]))
        for word in range(written_before, written):
            canvas.protected |= self.target.protected(word, self.uncopied)
        canvas.frozen = len(canvas.subwords) if self.draft.fixed else 0
        canvas.subwords += self.target.subwords[start:end]
        canvas.origins += range(start, end)
        self.unedited = canvas.entries if self.check else []
        canvas.source = self.source.subwords[: self.source.starts[read]]
        if fusion:  # each model gets what it was trained on: a wait-k model sees </s> only at the true end
            closed = read == len(self.draft.source) or not fusion.model.causal
            canvas.at_source = self.at_source.subwords[: self.at_source.starts[read]] + [EOS] * closed
        if self.tracing:
            self.trace.append(f"{step + 1} read    {' '.join(self.draft.source[:read])}")
            appended = list(range(len(canvas.subwords) - end + start, len(canvas.subwords)))
            canvas.trace = [("append", canvas.subwords.copy(), appended)]
        self.fits = len(canvas.subwords) <= MAX_SUBWORDS
        return self.fits

    def end(self, step: int) -> None:
        """The model takes each prefix for a sentence, and may close it."""
        canvas, (read, written) = self.canvas, self.draft.ends[step]
        if read < len(self.draft.source) and not ends_sentence(self.draft.source[:read]):
            while canvas.origins[-1:] == [INSERTED] and canvas.subwords[-1] in self.vocabulary.terminal_ids:
                canvas.delete([len(canvas.subwords) - 1])
        if self.check:
            self.check.undo_changes(canvas, self.unedited, self.target.starts[written])
        canvas.origins = [_EARLIER - step if origin == INSERTED else origin for origin in canvas.origins]
        for edit, subwords, positions in canvas.trace or ():
            self.trace.append(f"{step + 1} {edit:<7} {bracketed(self.vocabulary, subwords, positions)}")

    def result(self) -> Refined:
        words, origins, firsts = self.target.read_back(self.canvas)
        ends = [self.target.starts[written] for _, written in self.draft.ends]
        steps = [bisect_right(ends, origin) if origin >= 0 else _EARLIER - origin for origin in firsts]
        chunks = list(accumulate(reversed(steps), min))[::-1]  # a free prefix may gain words in a later step
        kept = sum(origin >= 0 for origin in self.canvas.origins)
        deleted, inserted = len(self.target.subwords) - kept, len(self.canvas.subwords) - kept
        return Refined(words, origins, chunks, deleted, inserted, self.trace)
