"""The systems to score: each file's translations, divided into its variants and joined with their references."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mrtools.errors import DataError
from mrtools.measure.delays import timings_of
from mrtools.measure.quality import normalise
from mrtools.measure.references import check_sources, references_in
from mrtools.measure.sentence import Sentence, Timing
from mrtools.measure.translations import File, read_file, sentences_of
from mrtools.measure.units import convert
from mrtools.stream.block import Block
from mrtools.stream.files import Batch
from mrtools.stream.rate import format_rate


@dataclass
class System:
    """One variant of one file."""

    hypotheses: list[str]
    references: list[str]
    timings: list[Timing] = field(default_factory=list)
    more_references: list[list[str]] = field(default_factory=list)  # each is like `references`
    sentences: list[Sentence] = field(default_factory=list)  # those of the hypotheses
    lines: int = 0  # with those left out
    name: str = ""
    variant: str = ""
    self_aligned: bool = False  # the links were learnt from its own file

    @property
    def label(self) -> str:
        return f"{self.name} {self.variant}".strip()

    def texts(self) -> tuple[list[str], list[str]]:
        """The hypotheses as they are scored, and the first reference of each that is not empty."""
        columns = [normalise(column)[0] for column in (self.references, *self.more_references)]
        hypotheses = normalise(self.hypotheses, [text for column in columns for text in column])[0]
        return hypotheses, [next(filter(None, own), "") for own in zip(*columns, strict=True)]

    def in_unit(self, unit: str | None) -> "System":
        """With a delay for each `word` or each `char`. None keeps the file's own unit."""
        if unit is None or not self.timings:
            return self
        return replace(self, timings=convert(self.timings, self.texts()[0], unit, self.sentences[0].place))


def read_systems(
    outputs: Sequence[Iterable[Batch]], reference_files: Sequence[Iterable[Batch]] = (), on_error: Any = "stop"
) -> list[list[System]]:
    """The variants of each output. `reference_files` replace the references that the outputs have."""
    files = list(map(read_file, outputs))
    read = [_by_variant(file.sentences(on_error), file.variants()) for file in files]
    parts = [(file, sentences) for file, own in zip(files, read, strict=True) for sentences in own.values()]
    if not all(sentences for _, sentences in parts):
        raise DataError("nothing to score" + ": one of the files is empty" * (len(files) > 1))
    references = _read_reference_files(reference_files, parts, on_error) if reference_files else None
    return [
        [replace(_assemble(part, references), variant=label, self_aligned=learnt) for label, part in own.items()]
        for own, learnt in zip(read, map(_self_aligned, read), strict=True)
    ]


def _self_aligned(variants: dict[str, list[Sentence | None]]) -> bool:
    """`mr:rate` describes the aligner's corpus, so it gives away an aligner that learnt from just these lines."""
    counts = [s.links for sentences in variants.values() for s in sentences if s and s.links]
    own_rate = format_rate(sum(own.source for own in counts), sum(own.target for own in counts))
    return {own.rate for own in counts} == {own_rate}


def _by_variant(sentences: list[Sentence | None], labels: list[str]) -> dict[str, list[Sentence | None]]:
    """A filter leaves one variant of each pair. Those lines are one system, whatever their labels."""
    labelled = {(s.source, s.reference, label) for s, label in zip(sentences, labels, strict=False) if s and s.source}
    if len(labelled) == len({key[:2] for key in labelled}):
        return {labels[0] if len(set(labels)) == 1 else "": sentences}
    # A blank or malformed line without a label stands for a line of every variant.
    owners = [
        label if label or (s and (s.source or s.text)) else None for s, label in zip(sentences, labels, strict=True)
    ]
    variants: dict[str, list[Sentence | None]] = {label: [] for label in owners if label is not None}
    for sentence, owner in zip(sentences, owners, strict=True):
        for label in variants if owner is None else [owner]:
            variants[label].append(sentence)
    return variants


def _read_reference_files(
    reference_files: Sequence[Iterable[Batch]], parts: Sequence[tuple[File, list[Sentence | None]]], on_error: Any
) -> list[list[str]]:
    first_file, first = parts[0]
    for file, sentences in parts:
        if len(sentences) != len(first):
            other = "another of its variants" if file is first_file else file.name
            raise DataError(f"{len(first):,} lines to score in {first_file.name}, but {len(sentences):,} in {other}")
    hypotheses = [sentence.text if sentence else "" for sentence in first]
    sources = [[(sentence and sentence.source) or "" for sentence in sentences] for _, sentences in parts]
    untagged = [file.layout == "columns" for file, _ in parts]
    known, doubtful = next(((s, u) for s, u in zip(sources, untagged, strict=True) if any(s)), (None, False))
    references = []
    for batches in reference_files:
        references += references_in(read_file(batches), hypotheses, known, doubtful, on_error)
    for (file, _), own_sources, doubtful in zip(parts, sources, untagged, strict=True):
        if doubtful:
            check_sources(file.name, own_sources, references[0])
    return references


def _assemble(sentences: Sequence[Sentence | None], references: list[list[str]] | None) -> System:
    """Only malformed and wholly blank lines are left out."""
    columns = references or [[(sentence and sentence.reference) or "" for sentence in sentences]]
    kept = {
        row: sentence
        for row, sentence in enumerate(sentences)
        if sentence and (sentence.source or sentence.text or any(column[row] for column in columns))
    }
    for sentence in kept.values():
        if references is None and sentence.reference is None:
            if isinstance(sentence.delays, Timing):
                raise DataError(f"{sentence.place}: the log has no reference; name the references with --ref")
            raise DataError(
                f"{sentence.place}: no mr:ref; give mr-translate both columns, or name the references with --ref"
            )
    first, *more = ([column[row] for row in kept] for column in columns)
    timings = timings_of(list(kept.values()), [text for column in columns for text in column])
    return System([s.text for s in kept.values()], first, timings, more, list(kept.values()), len(sentences))


def read_references(blocks: Iterable[Block]) -> list[str]:
    """Lines of plain text, or the targets of pairs, as people write them."""
    return [sentence.text if sentence else "" for sentence in sentences_of(blocks)]
