"""The paper's Algorithm 2: mend a reordered target chunk by chunk, seeing no source beyond the current chunk."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from mrtools.decode.canvas import INSERTED, Canvas
from mrtools.decode.editor import Editor
from mrtools.models.symbols import EOS, MAX_PIECES, UNK
from mrtools.models.vocabulary import Vocabulary
from mrtools.text.copies import copied_spans, terms
from mrtools.text.stops import ends_in_stop

_EARLIER = INSERTED - 1  # the origin of a piece that an earlier step inserted


class Draft(NamedTuple):
    source: list[str]
    target: list[str]
    ends: list[tuple[int, int]]  # where each chunk ends, in source and in target words
    fixed: bool = True  # whether what a step has written stays


class Refined(NamedTuple):
    words: list[str]
    origins: list[set[int]]  # for each word, the draft's words that it has pieces of
    deleted: int  # pieces
    inserted: int
    trace: list[str]


@dataclass(frozen=True)
class Refiner:
    editor: Editor
    tracing: bool = False

    def refine(self, drafts: Sequence[Draft]) -> list[Refined | None]:
        """None for a pair with over MAX_PIECES pieces on a side."""
        jobs = [_Job(self, draft) for draft in drafts]
        fitting = [job for job in jobs if job.fits]
        for step in range(max((len(job.draft.ends) for job in fitting), default=0)):
            fitting = [job for job in fitting if step < len(job.draft.ends) and job.begin(step)]
            self.editor.edit([job.canvas for job in fitting])
            for job in fitting:
                job.end(step)
        return [job.result() if job.fits else None for job in jobs]


@dataclass
class _Job:
    refiner: Refiner
    draft: Draft
    trace: list[str] = field(default_factory=list)
    uncopied: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        model, voter = self.refiner.editor.model, self.refiner.editor.voter
        self.vocabulary, self.canvas = model.target, Canvas([], [], [])
        self.source, self.target = _Split(model.source, self.draft.source), _Split(model.target, self.draft.target)
        self.at_source = _Split(voter.model.source, self.draft.source) if voter else self.source
        self.fits = max(len(side.pieces) for side in (self.source, self.target, self.at_source)) <= MAX_PIECES

    def begin(self, step: int) -> bool:
        """Put the next chunk on the canvas. Returns whether it fits."""
        canvas, voter, (read, written) = self.canvas, self.refiner.editor.voter, self.draft.ends[step]
        read_before, written_before = self.draft.ends[step - 1] if step else (0, 0)
        start, end = self.target.starts[written_before], self.target.starts[written]
        self.uncopied.update(terms(self.draft.source[read_before:read]))
        for word in range(written_before, written):
            self._spare_copies(word)
        canvas.frozen = len(canvas.pieces) if self.draft.fixed else 0
        canvas.pieces += self.target.pieces[start:end]
        canvas.origins = [*(_EARLIER if origin < 0 else origin for origin in canvas.origins), *range(start, end)]
        canvas.source = self.source.pieces[: self.source.starts[read]]
        if voter:  # each model gets what it was trained on: a wait-k model sees </s> only at the true end
            closed = read == len(self.draft.source) or not voter.model.causal
            canvas.at_source = self.at_source.pieces[: self.at_source.starts[read]] + [EOS] * closed
        if self.refiner.tracing:
            self.trace.append(f"{step + 1} read    {' '.join(self.draft.source[:read])}")
            canvas.trace = [
                ("append", canvas.pieces.copy(), list(range(len(canvas.pieces) - end + start, len(canvas.pieces))))
            ]
        self.fits = len(canvas.pieces) <= MAX_PIECES
        return self.fits

    def _spare_copies(self, word: int) -> None:
        """To the model the pieces of a rare name look like faults, and it would mangle the name."""
        first, after = self.target.starts[word : word + 2]
        pieces, spellings = self.target.pieces[first:after], self.vocabulary.spellings
        spans = list(copied_spans(self.draft.target[word], self.uncopied))
        if not spans and self.vocabulary.fragile.isdisjoint(pieces):
            return
        starts = [0, *accumulate(len(spellings[piece].strip(b" ")) for piece in pieces)]
        # A word with an unknown character is spared as far as that; its ending may still change.
        spans += [(0, starts[at + 1]) for at, piece in enumerate(pieces) if piece in self.vocabulary.fragile][-1:]
        for start, end in spans:
            inside = [at for at in range(len(pieces)) if starts[at] < end and start < max(starts[at + 1], 1)]
            for at in inside:
                self.canvas.spared[first + at] = at != inside[0] or self.canvas.spared.get(first + at, False)

    def end(self, step: int) -> None:
        """The model takes each prefix for a sentence, and may close it."""
        canvas, read = self.canvas, self.draft.ends[step][0]
        if read < len(self.draft.source) and not ends_in_stop(self.draft.source[:read]):
            while canvas.origins[-1:] == [INSERTED] and canvas.pieces[-1] in self.vocabulary.stops:
                canvas.delete([len(canvas.pieces) - 1])
        for edit, pieces, positions in canvas.trace or ():
            self.trace.append(f"{step + 1} {edit:<7} {_marked(self.vocabulary, pieces, positions)}")

    def result(self) -> Refined:
        words, origins, word, owners = [], [], b"", set[int]()
        for text, owner in (*self._spell(), (b" ", None)):
            for number, part in enumerate(text.split(b" ")):
                if number:
                    if word:
                        words.append(word.decode(errors="replace"))
                        origins.append(owners)
                    word, owners = b"", set()
                word += part
                if part and owner is not None:
                    owners.add(owner)
        kept = sum(origin >= 0 for origin in self.canvas.origins)
        return Refined(words, origins, len(self.target.pieces) - kept, len(self.canvas.pieces) - kept, self.trace)

    def _spell(self) -> Iterator[tuple[bytes, int | None]]:
        """Text, with its word of the draft. A word that is still whole is copied, since pieces may not spell it."""
        pieces, origins, starts, at = self.canvas.pieces, self.canvas.origins, self.target.starts, 0
        owners = [word for word, size in enumerate(self.target.sizes) for _ in range(size)]
        while at < len(pieces):
            word = owners[origins[at]] if origins[at] >= 0 else None
            size = 0 if word is None else self.target.sizes[word]
            if word is not None and origins[at : at + size] == list(range(starts[word], starts[word + 1])):
                yield self.vocabulary.spell_word(self.draft.target[word]), word
                at += size
            else:
                text = self.vocabulary.spellings[pieces[at]]
                # A word that has lost its start does not join the word before, unless punctuation is all it has left.
                apart = word is not None and at and origins[at - 1] >= 0 and owners[origins[at - 1]] != word
                yield b" " * bool(apart and text.decode(errors="ignore")[:1].isalnum()) + text, word
                at += 1


class _Split:
    def __init__(self, vocabulary: Vocabulary, words: list[str]) -> None:
        # Pieces cannot spell a word with <unk> in it, so that is one piece, which is never edited.
        split = [(UNK,) if UNK in pieces else pieces for pieces in map(vocabulary.split, words)]
        self.pieces, self.sizes = [piece for word in split for piece in word], list(map(len, split))
        self.starts = [0, *accumulate(self.sizes)]


def _marked(vocabulary: Vocabulary, pieces: list[int], positions: list[int]) -> str:
    text = b""
    for at, piece in enumerate(pieces):
        opening, closing = (at in positions and other not in positions for other in (at - 1, at + 1))
        spelt = vocabulary.spellings[piece]
        text += (
            b" " * spelt.startswith(b" ")
            + b"[" * opening
            + spelt.strip(b" ")
            + b"]" * closing
            + b" " * (spelt[1:][-1:] == b" ")
        )
    return text.decode(errors="replace").strip(" ")
