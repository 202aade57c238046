"""The figures of each system: quality, adequacy, latency, and the gain over a baseline."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrtools import __version__
from mrtools.errors import DataError
from mrtools.measure.adequacy import Judge, Judged, judge_system, own_links, ratio
from mrtools.measure.delays import latency_signature, timed_sentences
from mrtools.measure.latency import corpus_latency
from mrtools.measure.quality import RESAMPLES, SEED, Scorer, interval, normalise, p_value, resample
from mrtools.measure.system import System
from mrtools.runtime.notices import counted, logger
from mrtools.stream.checks.shifts import find_stretches

Summary = dict[str, Any]

ADEQUACY = "hallucination", "similarity"
_DETAILS = "swf", "efsw", "dsptv", "empty", "no_latency", "signature"


def compare(
    systems: Sequence[System],
    language: str | None = None,
    baselines: Sequence[System] = (),
    judges: Mapping[str, Judge] = {},
) -> list[Summary]:
    """A row for each system. Of a baseline with several variants, each system is compared with the same variant."""
    if others := [system.label for system in systems[1:] if _first_difference(systems[0], system)]:
        logger.warning(f"{others[0]} has other references than {systems[0].label}, so their scores are not comparable")
    rows, by_variant = [], {baseline.variant: baseline for baseline in baselines}
    for system in systems:
        if baselines[1:] and system.variant not in by_variant:
            raise DataError(f"the baseline has the variants {', '.join(by_variant)}, but none for {system.label}")
        baseline = by_variant.get(system.variant, baselines[0]) if baselines else None
        summary = summarise(system, language, baseline, judges, f"{system.label}: " * (len(systems) > 1))
        rows.append({"system": system.name, "variant": system.variant or None} | summary if systems[1:] else summary)
    return rows


def main_columns(rows: Sequence[Summary]) -> list[Summary]:
    """What fits on a line of a table."""
    keys = [key for key in max(rows, key=len) if key not in _DETAILS and not key.endswith(("_low", "_high"))]
    keys = [key for key in keys if any(row.get(key) is not None for row in rows)]
    if len({row["system"] for row in rows}) == 1:
        keys.remove("system")
    keys += ["empty"] * any(row["empty"] for row in rows)
    return [{key: row[key] or "-" if key == "variant" else row.get(key) for key in keys} for row in rows]


def summarise(
    system: System,
    language: str | None = None,
    baseline: System | None = None,
    judges: Mapping[str, Judge] = {},
    prefix: str = "",
) -> Summary:
    """`judges` has those that were given, by their keys. `prefix` starts each message."""
    if not system.hypotheses:
        raise DataError(f"{prefix}nothing to score")
    if baseline and (number := _first_difference(system, baseline)):
        raise DataError(f"{prefix}the baseline is of another test set: the references differ from sentence {number}")
    scorer, summary = Scorer(system.references, language, system.more_references), Summary()
    references = system.texts()[1]
    if missing := sum(bool(text and not wanted) for text, wanted in zip(system.hypotheses, references, strict=True)):
        logger.warning(
            f"{prefix}translations with an empty reference, which lower the scores: {missing:,}; are the files in step?"
        )
    for name, own in ("translations", system), ("baseline's translations", baseline):
        if own and (mismatch := scorer.mismatch(own.hypotheses, name)):
            logger.warning(prefix + mismatch)
        if own:
            _warn_of_shift(f"{prefix}the {name}", own.hypotheses, scorer.references)
    for metric in scorer.metrics:
        ours = scorer.statistics(system.hypotheses, metric)
        theirs = scorer.statistics(baseline.hypotheses, metric) if baseline else None
        summary |= _estimate(metric, partial(scorer.score, metric=metric), ours, theirs)
        if metric == "bleu":  # whose first two statistics are the lengths
            written, wanted = ours[:, :2].sum(axis=0).tolist()
            summary["length_ratio"] = written / wanted if wanted else None
    signatures = list(map(scorer.signature, scorer.metrics))
    for key in ADEQUACY:
        summary[key] = None
        if (found := _judged(key, judges, system)) and found.translations[:, 1].any():
            other = _judged(key, judges, baseline) if baseline else None
            summary |= _estimate(key, ratio, found.translations, other.translations if other else None)
            summary |= {} if found.references is None else {f"{key}_ref": ratio(found.references)}
            signatures.append(f"{key}|by:{found.judge}")
    timed = timed_sentences(system.timings, references)
    summary |= corpus_latency(timed)
    ours_signed = f"{latency_signature(system.timings)}|bootstrap:{RESAMPLES}|seed:{SEED}|mrtools:{__version__}"
    return summary | {
        "pairs": len(system.hypotheses),
        "empty": system.hypotheses.count(""),
        "no_latency": len(system.hypotheses) - len(timed),
        "signature": " ".join([*signatures, ours_signed]),
    }


def _judged(key: str, judges: Mapping[str, Judge], system: System) -> Judged | None:
    if key in judges:
        return judge_system(judges[key], system)
    return own_links(system) if key == "hallucination" else None


def _estimate(name: str, score: Callable[[Any], float], ours: NDArray[Any], theirs: NDArray[Any] | None) -> Summary:
    """A score with its interval, from the statistics of each sentence; and its gain over the baseline's."""
    resampled = resample(ours, score)
    found = dict(zip([name, f"{name}_low", f"{name}_high"], [score(ours), *interval(resampled)], strict=True))
    if theirs is not None:
        gain, gains = score(ours) - score(theirs), resampled - resample(theirs, score)
        found[f"{name}_gain"] = gain
        found[f"{name}_gain_low"], found[f"{name}_gain_high"] = interval(gains)
        found[f"{name}_p"] = p_value(gain, gains)
    return found


def _warn_of_shift(name: str, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    """A stretch without a constant shift does not count: a weak system's lengths may follow no reference."""
    for number, column in enumerate(references, 1):
        sizes = np.array([list(map(len, side)) for side in (hypotheses, column)])
        if shifted := [stretch for stretch in find_stretches(*sizes * sizes.all(axis=0)) if stretch.shift]:
            start, end, shift = max(shifted, key=lambda stretch: stretch.end - stretch.start)
            logger.warning(
                f"{name} and {f'reference {number}' if references[1:] else 'the references'} seem out of step "
                f"from about line {start + 1:,} to line {end:,}: a translation's reference is "
                f"{counted(abs(shift), 'line')} {'below' if shift > 0 else 'above'} it, "
                "so one file has lost or gained lines"
            )


def _first_difference(one: System, other: System) -> int | None:
    """The first sentence, from 1, whose references differ by more than their tokenisation."""
    sides = ([text.replace(" ", "") for text in normalise(own.references)[0]] for own in (one, other))
    return next((number for number, (ours, theirs) in enumerate(zip_longest(*sides), 1) if ours != theirs), None)
