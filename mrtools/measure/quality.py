"""sacreBLEU's BLEU and chrF, with the tokeniser that the references need, and the bootstrap."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from mrtools.errors import DataError
from mrtools.stream.column import Ints
from mrtools.stream.survey import even_sample
from mrtools.text.detokenize import detokenize
from mrtools.text.preparation import is_tokenised
from mrtools.text.subwords import join_subwords, scoring_marker
from mrtools.text.unsegmented import MOSTLY, unsegmented_fraction
from mrtools.text.words import tokenize

RESAMPLES, SEED = 1000, 12345
_EOS = "</s>"
_TOKENISERS = {"ja": "ja-mecab", "ko": "ko-mecab", "zh": "zh"}
_SENTENCES_AT_ONCE = 1000  # sacreBLEU holds all their n-grams


def guess_language(references: Sequence[str]) -> str | None:
    """One of those that have a tokeniser of their own, if its script is a good part of the text."""
    text = " ".join(even_sample(references))
    hangul, kana, han, letters = (
        len(regex.findall(kind, text)) for kind in (r"\p{Hangul}", r"[\p{Hiragana}\p{Katakana}]", r"\p{Han}", r"\p{L}")
    )
    if 5 * (hangul + kana + han) <= letters:
        return None
    return "ko" if hangul > kana + han else "ja" if 10 * kana > han else "zh"


def mostly_unsegmented(sentences: Sequence[str]) -> bool:
    return unsegmented_fraction(even_sample(sentences)) >= MOSTLY


def ends_in_eos(texts: Sequence[str]) -> bool:
    """Whether a decoder has left its end-of-sentence token on every line."""
    return any(texts) and all(text.rpartition(" ")[2] == _EOS for text in texts if text)


def normalise(texts: Sequence[str], references: Sequence[str] | None = None) -> tuple[list[str], set[str]]:
    """Whole words in NFC, and the names of the steps that changed anything. Only translations have `references`."""
    if eos := ends_in_eos(texts):
        texts = [text.removesuffix(_EOS).rstrip(" ") for text in texts]
    marker = scoring_marker(texts, texts if references is None else references)
    joined = [join_subwords(text, marker) for text in texts]
    composed = [unicodedata.normalize("NFC", text) for text in joined]
    steps = {"drop-eos": eos, "join-subwords": marker, "nfc": composed != joined}
    return composed, {step for step, taken in steps.items() if taken}


class Scorer:
    """Scores translations of one test set. Without a `language`, the references' script decides."""

    def __init__(
        self, references: Sequence[str], language: str | None = None, more_references: Sequence[Sequence[str]] = ()
    ) -> None:
        self._steps: set[str] = set()  # what was done to the text before sacreBLEU saw it
        self.references = [self._normalise(column) for column in (references, *more_references)]
        self._all_references = [text for column in self.references for text in column]
        guess = guess_language(self._all_references)
        if language is not None and language not in _TOKENISERS and guess:
            raise DataError(
                f"the references look like {guess}, which needs its own tokeniser; give --lang {guess}, or none"
            )
        tokeniser = _TOKENISERS.get(language or guess or "", "13a")
        self._without_tokeniser = guess is None
        self._unsegmented = list(map(mostly_unsegmented, self.references))
        self._tokenised = [is_tokenised(even_sample(column)) for column in self.references]
        # sacreBLEU's own warning about tokenised text needs 100 lines and ignores the references; see `mismatch`.
        self.metrics: dict[str, Any] = {"bleu": BLEU(tokenize=tokeniser, force=True), "chrf": CHRF()}

    def _normalise(self, sentences: Sequence[str], references: Sequence[str] | None = None) -> list[str]:
        texts, steps = normalise(sentences, references)
        self._steps |= steps
        return texts

    def mismatch(self, hypotheses: Sequence[str], name: str) -> str | None:
        """What to tell the user if only one side is tokenised."""
        sample = normalise(even_sample(hypotheses), self._all_references)[0]
        tokenised = is_tokenised(sample)
        if tokenised is None or (not tokenised) not in self._tokenised:
            return None
        one, other = (name, "references") if tokenised else ("references", name)
        return (
            f"the {one} are tokenised and the {other} are not, which can lower the scores; "
            "score raw text on both sides, or use mr-tokenize --undo"
        )

    def statistics(self, hypotheses: Sequence[str], metric: str) -> Ints:
        """A row for each sentence; the score of any set of sentences follows from the sum of their rows."""
        sides = [self._normalise(hypotheses, self._all_references), *self.references]
        unsegmented = [mostly_unsegmented(sides[0]), *self._unsegmented]
        if self._without_tokeniser and any(unsegmented):  # Thai and the like
            sides = [list(map(tokenize, side)) for side in sides]
            self._steps.add("mr-tokenize")
        elif any(unsegmented):  # spaces on one side would make MeCab cut the two differently
            closed = [
                side if raw else list(map(detokenize, side)) for side, raw in zip(sides, unsegmented, strict=True)
            ]
            if closed != sides:
                sides = closed
                self._steps.add("undo-tokenize")
        rows = []
        for start in range(0, len(hypotheses), _SENTENCES_AT_ONCE):
            written, *wanted = (side[start : start + _SENTENCES_AT_ONCE] for side in sides)
            # Private, here and in `score`: the public interface has no chrF statistics to resample. See setup.cfg.
            rows.append(np.array(self.metrics[metric]._extract_corpus_statistics(written, wanted)))
        return np.concatenate(rows)

    def score(self, statistics: Ints, metric: str) -> float:
        return round(self.metrics[metric]._compute_score_from_stats(statistics.sum(axis=0).tolist()).score, 9)

    def signature(self, metric: str) -> str:
        """Known once something has been scored."""
        steps = f"|pre:{','.join(sorted(self._steps))}" if self._steps else ""
        tokenised = "|refs:tokenised" if any(self._tokenised) else ""
        return f"{metric}|{self.metrics[metric].get_signature()}{steps}{tokenised}"


def resample(statistics: NDArray[Any], score: Callable[[Any], float]) -> NDArray[np.float64]:
    """The scores of test sets drawn with replacement. Every system gets the same draws, which pairs them."""
    random, size, rows = np.random.default_rng(SEED), len(statistics), statistics.astype(float)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    return np.array([score((draw @ rows)[None]) for draw in draws])


def interval(scores: NDArray[np.float64]) -> list[float]:
    return np.percentile(scores, [2.5, 97.5]).tolist()


def p_value(gain: float, resampled_gains: NDArray[np.float64]) -> float:
    """Two-sided: how often the resampled gain strays from its mean by as much as the gain itself."""
    strays = np.abs(resampled_gains - resampled_gains.mean()) >= abs(gain)
    return float((1 + strays.sum()) / (1 + len(strays)))
