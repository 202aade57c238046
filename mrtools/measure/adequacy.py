"""Measures that compare a translation with its source, so that a monotonic word order costs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mrtools.errors import DataError
from mrtools.measure.quality import normalise
from mrtools.measure.sentence import count_unlinked
from mrtools.measure.system import System
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import Block, Rules
from mrtools.stream.lines import Lines
from mrtools.text.preparation import Form, prepare

if TYPE_CHECKING:
    from mrtools.align.aligner import StatisticalAligner
    from mrtools.models.sentence_encoder import SentenceEncoder

Ratios = NDArray[np.float64]  # for each sentence, what it adds to the measure's numerator and to its denominator

# Suitable aligners and encoders reach 0.95 to 1; those of other languages, 0.75 to 0.86.
_LEAST_TOLD_APART = 0.9
_ENOUGH_TO_CHECK = 10


class Judge(Protocol):
    """What gives a measure from sources and translations."""

    name: str
    higher_is_better: bool

    def ratios(self, sources: Sequence[str], targets: Sequence[str]) -> Ratios: ...


class Judged(NamedTuple):
    translations: Ratios
    references: Ratios | None
    judge: str  # for the signature


class Hallucination:
    """The share of target words that a saved aligner links to no source word (Chen et al. 2021)."""

    higher_is_better = False

    def __init__(self, aligner: "StatisticalAligner", name: str) -> None:
        self._aligner, self.name = aligner, name

    def ratios(self, sources: Sequence[str], targets: Sequence[str]) -> Ratios:
        text = "".join(f"{_cell(source)}\t{_cell(target)}\n" for source, target in zip(sources, targets, strict=True))
        block = Block.parse(self.name, np.arange(len(sources)), Lines.cut(text.encode()), Rules("score"))
        source_form, target_form = (Form.SPLIT if split else Form.TOKENS for split in self._aligner.segments)
        block = prepare(block, (source_form, target_form))
        sizes = np.array([block.source.counts, block.target.counts]) * block.workable
        if self._learnt_from(*sizes.sum(axis=1).tolist()):
            raise DataError(f"{self.name}: learnt from these very sentences; save an aligner of the training corpus")
        return np.array([count_unlinked(block, self._aligner.links(block)) * block.workable, sizes[1]], float).T

    def _learnt_from(self, source_words: int, target_words: int) -> bool:
        words = self._aligner.vocabulary
        return bool(np.bincount(words.sides, words.occurrences, 2).tolist() == [source_words, target_words])


def _cell(text: str) -> str:
    """A log's text may hold anything."""
    return text.replace("\t", " ").replace("\n", " ")


class Similarity:
    """The mean cosine of the vectors of source and translation. An empty translation has 0."""

    higher_is_better = True

    def __init__(self, encoder: "SentenceEncoder") -> None:
        self._encoder, self.name = encoder, encoder.name
        self._vectors: dict[str, NDArray[np.float32]] = {}  # systems share their sources, and many translations

    def ratios(self, sources: Sequence[str], targets: Sequence[str]) -> Ratios:
        if new := [text for text in dict.fromkeys([*sources, *targets]) if text and text not in self._vectors]:
            self._vectors |= zip(new, self._encoder.vectors(new), strict=True)
        cosines = [
            self._vectors[source] @ self._vectors[target] if source and target else 0
            for source, target in zip(sources, targets, strict=True)
        ]
        return np.array([cosines, list(map(bool, sources))], float).T


def load_judges(aligner: Path | None, encoder: str | None, device: str | None, threads: int | None) -> dict[str, Judge]:
    """By the keys of their measures. Only an encoder needs torch."""
    judges: dict[str, Judge] = {}
    if aligner:
        from mrtools.align import storage

        judges["hallucination"] = Hallucination(storage.load(aligner), str(aligner))
    if encoder is not None:
        from mrtools.models.devices import choose_device
        from mrtools.models.sentence_encoder import SentenceEncoder

        judges["similarity"] = Similarity(SentenceEncoder(encoder, choose_device(device, threads)))
    return judges


def judge_system(judge: Judge, system: System) -> Judged:
    sources = normalise([sentence.source or "" for sentence in system.sentences])[0]
    if not any(sources):
        raise DataError(f"{system.sentences[0].place}: no source text to compare with; paste it in as column 1")
    hypotheses, references = system.texts()
    right = judge.ratios(sources, references)
    _check_judge(judge, sources, references, right)
    return Judged(judge.ratios(sources, hypotheses), right, judge.name)


def _check_judge(judge: Judge, sources: Sequence[str], references: Sequence[str], right: Ratios) -> None:
    """The `right` ratios must be better than those of references from half a test set away."""
    half = len(references) // 2
    others = [*references[half:], *references[:half]]
    wrong = judge.ratios(sources, others)
    differ = [bool(own and other and own != other) for own, other in zip(references, others, strict=True)]
    rows = (right[:, 1] > 0) & (wrong[:, 1] > 0) & differ
    lead = right[rows, 0] / right[rows, 1] - wrong[rows, 0] / wrong[rows, 1]
    if len(lead) < _ENOUGH_TO_CHECK:
        return
    share = np.mean(lead > 0 if judge.higher_is_better else lead < 0)
    chance = 1.645 * np.sqrt(_LEAST_TOLD_APART * (1 - _LEAST_TOLD_APART) / len(lead))  # one-sided, at 95%
    if share < _LEAST_TOLD_APART - chance:
        raise DataError(
            f"{judge.name}: prefers a source's own reference to another sentence's in only {share:.0%} of the "
            "sentences, so it cannot judge translations; is it for these languages, and are the files in step?"
        )


def own_links(system: System) -> Judged | None:
    """The hallucination rate by the links in column 3, if it has any."""
    counts = [sentence.links for sentence in system.sentences]
    if all(own is None or own.unlinked == own.target for own in counts):
        return None
    if system.self_aligned:
        notify_once(
            f"{system.name}: no hallucination rate, because mr-align learnt these links from the translations "
            "themselves, errors included; use --aligner, or mr-align with --model or --encoder"
        )
        return None
    return Judged(np.array([(own.unlinked, own.target) if own else (0, 0) for own in counts], float), None, "column-3")


def ratio(sums: Ratios) -> float:
    """Of some sentences."""
    above, below = sums.sum(axis=0).tolist()
    return float(round(above / below, 9)) if below else 0.0
