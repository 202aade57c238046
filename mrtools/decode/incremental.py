"""Translating one sentence while its words arrive."""

from collections.abc import Sequence

from mrtools.decode.greedy import Source
from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models.symbols import MAX_SUBWORDS


class IncrementalTranslator:
    """It writes the words that `Translator.translate` would, each as soon as it is complete."""

    def __init__(self, translator: Translator) -> None:
        self._translator, self._search = translator, translator.start(1)
        self._source = Source([], [])
        self._written = 0

    def read(self, words: Sequence[str], last: bool = False) -> list[str]:
        """The target words that these further source words allow. After the `last` ones, all that are left."""
        self._translator.extend(self._source, self._translator.split_sources([words])[0])
        if len(self._source.subwords) > MAX_SUBWORDS:
            raise DataError(f"the sentence is longer than {MAX_SUBWORDS:,} subwords")
        if not self._source.subwords:
            return []
        self._search.advance([self._source], last)
        (hypothesis,) = self._search.hypotheses
        complete = self._translator.model.target.words(hypothesis.subwords, hypothesis.committed)
        new = [word for word, _ in complete][self._written :]
        self._written += len(new)
        return new
