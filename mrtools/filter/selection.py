"""Scoring candidates, and choosing those to keep. A candidate is a pair whose target is compared with its `ref`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from mrtools.filter.fluency import fluency
from mrtools.filter.scorers import whole_words
from mrtools.stream.block import MAX_BYTES
from mrtools.stream.order import is_in_order
from mrtools.text.pair import Pair
from mrtools.text.preparation import words_of

TAG, FLUENCY, DECIMALS = "bertscore", "fluency", 4


class CandidateScorer(Protocol):
    def score(self, pairs: Sequence[Pair]) -> Sequence[float | None]:
        """From -1 to 1, where higher is better; None for a pair that is too long."""


class Guard(Protocol):
    @property
    def name(self) -> str:
        """What the closing line calls the pairs that it drops."""

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]: ...


@dataclass(frozen=True)
class ScoreGuard:
    least: Fraction
    name = "too low"

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]:
        return [score_of(pair) < self.least for pair in pairs]


class EmptyGuard:
    name = "emptied"

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]:
        return [not pair.target_words for pair in pairs]


@dataclass(frozen=True)
class FluencyGuard:
    least: Fraction
    name = "hard to read"

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]:
        return [fluency_of(pair) < self.least for pair in pairs]


def score_pairs(pairs: Sequence[Pair], scorer: CandidateScorer, again: bool) -> list[Pair]:
    """Each with its scores in tags. A pair that has one keeps it, unless it is scored `again`."""
    rows = [row for row, pair in enumerate(pairs) if pair.target_words and (again or TAG not in pair.tags)]
    fitting = [row for row in rows if _fits(pairs[row])]
    scores: dict[int, float | None] = dict.fromkeys(rows)
    scores |= zip(fitting, scorer.score([pairs[row] for row in fitting]) if fitting else (), strict=True)
    scores |= {row: 0 for row, pair in enumerate(pairs) if not pair.target_words}
    return [_with_score(pair, scores[row]) if row in scores else pair for row, pair in enumerate(pairs)]


def with_fluency(pair: Pair) -> Pair:
    """For a filter without a scorer."""
    return pair.with_tags(**{FLUENCY: _printed_fluency(pair)}) if _fits(pair) else _with_score(pair, None)


def _fits(pair: Pair) -> bool:
    return len(pair.texts[2].encode()) <= MAX_BYTES


def _with_score(pair: Pair, score: float | None) -> Pair:
    if score is None:
        return pair.with_tags(**{TAG: None, FLUENCY: None}, skip="filter:too-long")
    return pair.with_tags(**{TAG: f"{score:.{DECIMALS}f}", FLUENCY: _printed_fluency(pair)})


def _printed_fluency(pair: Pair) -> str:
    (candidate,), (reference,) = whole_words([(pair.column(1), pair.column(2))])
    words = ([], []) if candidate == reference else (words_of(candidate), words_of(reference))  # no seams to look for
    return f"{fluency(*words):.{DECIMALS}f}"


def score_of(pair: Pair) -> Fraction:
    """Exactly as it is printed, so that shards and one run agree."""
    return Fraction(pair.tags[TAG].strip())


def fluency_of(pair: Pair) -> Fraction:
    """A line whose BERTScore came from elsewhere has no tag."""
    return Fraction(pair.tags.get(FLUENCY, "").strip() or _printed_fluency(pair))


def is_unchanged(pair: Pair) -> bool:
    """Whether `mr-reorder --changed` would have dropped it, refined or not. Such pairs would lift the mean."""
    return "".join(pair.target_words) == "".join(pair.ref_words) or is_in_order(pair.tags.get("order", ""))


def verdicts(pairs: Sequence[Pair], guards: Sequence[Guard]) -> list[str | None]:
    """For each scored pair, None if it is kept, and else why it is dropped."""
    reasons: list[str | None] = [None] * len(pairs)
    for guard in guards:
        rows = [row for row, reason in enumerate(reasons) if reason is None]
        for row, rejected in zip(rows, guard.rejects([pairs[row] for row in rows]) if rows else (), strict=True):
            reasons[row] = guard.name if rejected else None
    return reasons
