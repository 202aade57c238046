"""Which columns of a file are references, and which are sources or something else."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import regex

from mrtools.errors import DataError
from mrtools.measure.translations import File
from mrtools.runtime.notices import logger
from mrtools.stream.block import Rules
from mrtools.stream.checks.foreign import watch
from mrtools.stream.survey import even_sample
from mrtools.text.characters import UNSPACED_LETTERS
from mrtools.text.subwords import join_subwords, scoring_marker

# Words, or characters where words have no spaces or take many endings.
_BY_CHARACTER = rf"{UNSPACED_LETTERS}\p{{Hangul}}"
_UNIT = regex.compile(rf"(?V1)[{_BY_CHARACTER}]|[[\p{{L}}\p{{M}}]--[{_BY_CHARACTER}]]+")
# In ten lines, English shares up to about 0.2 of its words with German or French; two translations share about 0.6.
_OTHER_LANGUAGE, _SAME_LANGUAGE = 0.25, 0.4
_ENOUGH_WORDS = 1000  # to show the same language even in unrelated sentences


def references_in(
    file: File, hypotheses: Sequence[str], sources: Sequence[str] | None, untagged: bool, on_error: Any
) -> list[list[str]]:
    """One or more references for each hypothesis. `untagged` sources are only column 1 of a file with two columns."""
    if file.layout == "columns":
        for _ in watch(file.batches, Rules("references", on_error)):  # for a header row or quoted cells
            pass
        columns = file.columns()
    else:
        read = file.sentences(on_error)
        sentences = filter(None, file.sentences() if None in read else read)  # a malformed reference always stops
        columns = [[(sentence.reference or "") if file.layout == "log" else sentence.text for sentence in sentences]]
    if len(columns[0]) != len(hypotheses):
        raise DataError(f"{len(hypotheses):,} lines to score, but {len(columns[0]):,} references in {file.name}")
    numbered = {number: column for number, column in enumerate(columns, 1) if any(column)}
    if len(numbered) < 2:
        references = next(iter(numbered.values()), columns[-1])
        words, written = _words(references), _words(hypotheses)
        if min(words.total(), written.total()) >= _ENOUGH_WORDS and _overlap(words, written) < _OTHER_LANGUAGE:
            logger.warning(f"{file.name}: shares few words with the translations; is it in another language?")
        return [references]
    same = {number: _equal_share(column, sources or []) for number, column in numbered.items()}
    if matched := max(same.values()) > 0.5:
        del numbered[max(same, key=same.__getitem__)]
    chosen = _in_target_language(file.name, numbered, hypotheses, bool(sources) and (matched or not untagged))
    if untagged and not matched and 1 in numbered and 1 not in chosen:
        raise DataError(
            f"{file.name}: column 1 differs from column 1 of the translations; if both are sources, pass only column 2 "
            r"(cut -f2), and if they are part of the text, replace the tabs (tr '\t' ' ')"
        )
    if len(chosen) > 1 or not matched:
        listed = f"columns {' and '.join(map(str, chosen))} are" if len(chosen) > 1 else f"column {chosen[0]} is"
        rest = "; the rest is source text or in another language" * (len(chosen) < len(same))
        logger.warning(f"{file.name}: {listed} taken as references{rest}")
    return [numbered[number] for number in chosen]


def _in_target_language(
    name: str, columns: dict[int, list[str]], hypotheses: Sequence[str], sources_known: bool
) -> list[int]:
    written, words = _words(hypotheses), {number: _words(column) for number, column in columns.items()}
    words = {number: own for number, own in words.items() if own} or words  # numbers alone are ids or scores
    # The column most like the translations is a reference. If none is like them, the last one is.
    best = max(reversed(words), key=lambda number: max(_overlap(words[number], written), _OTHER_LANGUAGE))
    first, chosen = min(words), []
    for number, own in words.items():
        similarity = max(_overlap(own, words[best]), _overlap(own, written))
        if number != best and _overlap(_scripts(own), _scripts(words[best])) < _OTHER_LANGUAGE:
            continue
        may_be_source = number == first and number != best and not sources_known
        if may_be_source and _OTHER_LANGUAGE <= similarity < _SAME_LANGUAGE:
            raise _ambiguous(name, first, "it shares some words with the other text, but few")
        if number == best or similarity >= _OTHER_LANGUAGE or not (may_be_source or own.total() >= _ENOUGH_WORDS):
            chosen.append(number)
    if chosen == [first] and len(words) > 1 and not sources_known and _equal_share(columns[first], hypotheses) > 0.5:
        raise _ambiguous(name, first, "the translations are copies of it, and the other text is in another language")
    return chosen


def _ambiguous(name: str, column: int, why: str) -> DataError:
    return DataError(
        f"{name}: column {column} may be sources or references: {why}; "
        "give each column of references its own --ref, like --ref <(cut -f2 FILE)"
    )


def check_sources(name: str, sources: Sequence[str], references: Sequence[str]) -> None:
    """Two columns without tags may also be plain text with a tab in each line."""
    pairs = zip(_folded_sample(sources), _folded_sample(references), strict=True)
    shared = sum((_words([source]) & _words([reference])).total() for source, reference in pairs)
    if 2 * shared > _words(sources).total():
        raise DataError(
            f"{name}: the text before the tab is in the references' language; if it is the source, pass only column 2 "
            r"(cut -f2), and if it is part of the translation, replace the tabs (tr '\t' ' ')"
        )


def _folded_sample(texts: Sequence[str]) -> list[str]:
    marker = scoring_marker(sample := even_sample(texts))
    return [unicodedata.normalize("NFKC", join_subwords(text, marker)).casefold() for text in sample]


def _words(texts: Sequence[str]) -> Counter[str]:
    return Counter(_UNIT.findall("\n".join(_folded_sample(texts))))


def _scripts(words: Counter[str]) -> Counter[str]:
    return Counter(unicodedata.name(word[0], "").partition(" ")[0] for word in words.elements())


def _overlap(one: Counter[str], other: Counter[str]) -> float:
    """The share of two distributions that they have in common."""
    size, other_size = one.total(), other.total() or 1
    return sum(min(count / size, other[key] / other_size) for key, count in one.items())


def _equal_share(one: Sequence[str], other: Sequence[str]) -> float:
    """Of the lines, whatever their case, spacing, punctuation and subwords."""
    letters = ([regex.sub(r"\W+", "", text) for text in _folded_sample(side)] for side in (one, other))
    equal = [a == b for a, b in zip(*letters, strict=False) if a or b]
    return sum(equal) / max(len(equal), 1)
