"""Undoing the edits that change what a draft says, so that any model only mends the joints."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import regex

from mrtools.models.vocabulary import Vocabulary
from mrtools.refine.canvas import Canvas
from mrtools.refine.subwords import SplitWords
from mrtools.text.content import content_of, is_short
from mrtools.text.tagging import language_of

Entry = tuple[int, int]  # a subword and its origin

_FUNCTION_WORDS = 60  # some of these symbols are only the beginnings of words
_MARKS_IN_A_ROW = regex.compile(r"\p{Terminal_Punctuation} ?\p{Terminal_Punctuation}")
_ENDING = 3  # the subwords before a seam that may be edited


class ContentCheck:
    def __init__(self, draft: SplitWords, translated: Iterable[str], seams: Iterable[int] | None) -> None:
        """`translated` has the draft's words that are linked to a source word that is not short.

        `seams` has the words that follow one, if that is known. Elsewhere a draft is as right as its reference.
        """
        ends = range(len(draft.subwords) + 1) if seams is None else [draft.starts[word] for word in seams]
        self._open = {origin for end in ends for origin in range(end - _ENDING, end)}
        self._draft, self._language = draft, language_of(" ".join(draft.words))
        self._function = frequent_short_words(draft.vocabulary).difference(translated)
        self._expected: list[str] | None = None

    def is_near_seam(self, canvas: Canvas) -> bool:
        """Whether any edit of what is not frozen could be kept."""
        return not self._open.isdisjoint(
            [_last_origin(canvas.entries[: canvas.frozen]), *canvas.origins[canvas.frozen :]]
        )

    def undo_changes(self, canvas: Canvas, before: Sequence[Entry], appended: int) -> None:
        """Keep each edit since `before` only if it is at a seam, and keeps the content, in order, and the last word.

        The draft's subwords from `appended` on are not on the canvas yet, but a tagger needs them as context.
        """
        if (after := canvas.entries) == before:
            return
        whole = list(zip(self._draft.subwords, range(len(self._draft.subwords)), strict=True))
        self._expected = self._expected or self._content(whole)
        kept = list[Entry]()
        for edit, start, end, first, last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            rest = *before[end:], *whole[appended:]
            safe = edit == "equal" or (
                _last_origin(before[:end]) in self._open
                and self._content([*kept, *after[first:last], *rest]) == self._expected
            )
            kept += after[first:last] if safe else before[start:end]
        canvas.restore(kept)

    def _content(self, entries: Sequence[Entry]) -> list[str]:
        canvas = Canvas([], [subword for subword, _ in entries], [origin for _, origin in entries])
        words = self._draft.read_back(canvas)[0]
        content = content_of(text := " ".join(words), self._language, self._function.__contains__)
        # A phrase that was put off shows its role by its ending, which the model would turn into a main verb's.
        last = max((at for at, word in enumerate(words) if any(map(str.isalnum, word))), default=0)
        return [*(word.lemma for word in content), *_MARKS_IN_A_ROW.findall(text), *words[last:]]


def _last_origin(entries: Sequence[Entry]) -> int:
    return next((origin for _, origin in reversed(entries) if origin >= 0), -1)


@lru_cache(1)
def frequent_short_words(vocabulary: Vocabulary) -> frozenset[str]:
    """A vocabulary lists its frequent symbols first."""
    symbols = zip(vocabulary.spellings, vocabulary.opens, strict=True)
    words = (text.decode(errors="replace").strip() for text, opens in symbols if opens)
    return frozenset(list(filter(is_short, words))[:_FUNCTION_WORDS])
