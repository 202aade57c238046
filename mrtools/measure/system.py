"""A system's output with its references, and its summary: quality, latency, and the gain over a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from mrtools import __version__
from mrtools.errors import DataError
from mrtools.measure.delays import latencies, latency_signature, timings_of
from mrtools.measure.latency import Latency
from mrtools.measure.quality import RESAMPLES, SEED, Scorer, interval, normalise, p_value
from mrtools.measure.references import check_sources, references_in
from mrtools.measure.translations import File, Sentence, Timing, files_of, sentences_of
from mrtools.runtime.notices import counted, logger
from mrtools.stream.block import Block
from mrtools.stream.checks.shifts import find_stretches
from mrtools.stream.files import Batch


@dataclass
class System:
    hypotheses: list[str]
    references: list[str]
    timings: list[Timing] = field(default_factory=list)
    more_references: list[list[str]] = field(default_factory=list)  # each is like `references`
    lines: int = 0  # with those left out


def read_systems(
    outputs: Sequence[Iterable[Batch]], reference_files: Sequence[Iterable[Batch]] = (), on_error: Any = "stop"
) -> list[System]:
    """Translations of one test set. `reference_files` replace the references that the outputs have."""
    files = [list(files_of(batches)) for batches in outputs]
    read = [[sentence for file in own for sentence in file.sentences(on_error)] for own in files]
    if not all(read):
        raise DataError("nothing to score" if not read[0] else "the baseline is empty")
    if not reference_files:
        return [_assemble(sentences, None) for sentences in read]
    if wrong := [len(sentences) for sentences in read if len(sentences) != len(read[0])]:
        raise DataError(f"{len(read[0]):,} lines to score, but the baseline has {wrong[0]:,}")
    hypotheses = [sentence.text if sentence else "" for sentence in read[0]]
    sources = [[(sentence and sentence.source) or "" for sentence in sentences] for sentences in read]
    untagged = [all(file.layout == "columns" for file in own) for own in files]
    known, doubtful = next(((s, u) for s, u in zip(sources, untagged, strict=True) if any(s)), (None, False))
    references = []
    for batches in reference_files:
        file = next(files_of(batches), File("an empty file", "text", []))
        references += references_in(file, hypotheses, known, doubtful, on_error)
    for own, own_sources, doubtful in zip(files, sources, untagged, strict=True):
        if doubtful:
            check_sources(own[0].name, own_sources, references[0])
    return [_assemble(sentences, references) for sentences in read]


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
    return System([s.text for s in kept.values()], first, timings, more, len(sentences))


def read_references(blocks: Iterable[Block]) -> list[str]:
    """Lines of plain text, or the targets of pairs, as people write them."""
    return [sentence.text if sentence else "" for sentence in sentences_of(blocks)]


def summarise(system: System, language: str | None = None, baseline: System | None = None) -> dict[str, object]:
    if not system.hypotheses:
        raise DataError("nothing to score")
    if baseline:
        _check_test_set(system, baseline)
    scorer, summary = Scorer(system.references, language, system.more_references), dict[str, object]()
    references = [next(filter(None, own), "") for own in zip(*scorer.references, strict=True)]
    if missing := sum(bool(text and not wanted) for text, wanted in zip(system.hypotheses, references, strict=True)):
        logger.warning(
            f"translations with an empty reference, which lower the scores: {missing:,}; are the files in step?"
        )
    for name, own in ("translations", system), ("baseline's translations", baseline):
        if own and (mismatch := scorer.mismatch(own.hypotheses, name)):
            logger.warning(mismatch)
        if own:
            _warn_of_shift(name, own.hypotheses, scorer.references)
    for metric in scorer.metrics:
        ours = scorer.statistics(system.hypotheses, metric)
        score, resampled = scorer.score(ours, metric), scorer.resample(ours, metric)
        summary[metric] = score
        summary[f"{metric}_low"], summary[f"{metric}_high"] = interval(resampled)
        if metric == "bleu":  # whose first two statistics are the lengths
            written, wanted = ours[:, :2].sum(axis=0).tolist()
            summary["length_ratio"] = written / wanted if wanted else None
        if baseline:
            theirs = scorer.statistics(baseline.hypotheses, metric)
            gain, gains = score - scorer.score(theirs, metric), resampled - scorer.resample(theirs, metric)
            summary[f"{metric}_gain"] = gain
            summary[f"{metric}_gain_low"], summary[f"{metric}_gain_high"] = interval(gains)
            summary[f"{metric}_p"] = p_value(gain, gains)
    lags = latencies(system.timings, references)
    for number, name in enumerate(Latency._fields):
        summary[name] = fmean(line[number] for line in lags) if lags else None
    ours_signed = f"{latency_signature(system.timings)}|bootstrap:{RESAMPLES}|seed:{SEED}|mrtools:{__version__}"
    return summary | {
        "pairs": len(system.hypotheses),
        "empty": system.hypotheses.count(""),
        "no_latency": len(system.hypotheses) - len(lags),
        "signature": " ".join([*map(scorer.signature, scorer.metrics), ours_signed]),
    }


def _warn_of_shift(name: str, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    """A stretch without a constant shift does not count: a weak system's lengths may follow no reference."""
    for number, column in enumerate(references, 1):
        sizes = np.array([list(map(len, side)) for side in (hypotheses, column)])
        if shifted := [stretch for stretch in find_stretches(*sizes * sizes.all(axis=0)) if stretch.shift]:
            start, end, shift = max(shifted, key=lambda stretch: stretch.end - stretch.start)
            logger.warning(
                f"the {name} and {f'reference {number}' if references[1:] else 'the references'} seem out of step "
                f"from about line {start + 1:,} to line {end:,}: a translation's reference is "
                f"{counted(abs(shift), 'line')} {'below' if shift > 0 else 'above'} it, "
                "so one file has lost or gained lines"
            )


def _check_test_set(system: System, baseline: System) -> None:
    """The references may be tokenised differently."""
    sides = ([text.replace(" ", "") for text in normalise(own.references)[0]] for own in (system, baseline))
    for number, (ours, theirs) in enumerate(zip_longest(*sides), 1):
        if ours != theirs:
            raise DataError(f"the baseline is of another test set: the references differ from sentence {number}")
