"""Translating bytes as they arrive, into events: a word is read, a word is written, a sentence ends."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from mrtools.decode.incremental import IncrementalTranslator
from mrtools.decode.settled import is_unspaced, settled_text, settled_words, source_words
from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models.input_checks import warn_of_mismatch
from mrtools.runtime.notices import logger
from mrtools.stream.block import MAX_BYTES, MAX_TOKENS
from mrtools.stream.files import refuse_cr_alone
from mrtools.stream.tokens import split_line
from mrtools.text.preparation import write_out

_WINDOWS_MARKS = "\ufeff\r"
_UTF8 = codecs.getincrementaldecoder("utf-8")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class Event(NamedTuple):
    record: dict[str, Any]  # docs/simultaneous.md
    text: str = ""  # what it adds to the running translation


class LiveTranslator:
    def __init__(self, translator: Translator, stop: bool = True) -> None:
        """At malformed text it will `stop` with an error, or else give up only that line."""
        self.translator, self.stop, self.unspaced = translator, stop, is_unspaced(translator.model.target.symbols)
        # So that the first word does not wait for libraries and kernels to load.
        list(chain.from_iterable(map(_Sentence(self, "", 0).add, (b"a b ", b"c"), (False, True))))

    def translate(self, parts: Iterable[bytes], name: str) -> Iterator[Event]:
        """`parts` may be cut anywhere."""
        sentence, started = _Sentence(self, name, 1), False
        for part in parts:
            *lines, rest = part.split(b"\n")
            for line in lines:
                yield from sentence.add(line, ends=True)
                sentence, started = _Sentence(self, name, sentence.number + 1), False
            if rest:
                started = True
                yield from sentence.add(rest, ends=False)
        if started:
            if sentence.number == 1:
                refuse_cr_alone(sentence.source.encode(), name)
            yield from sentence.add(b"", ends=True)


class _Sentence:
    def __init__(self, live: LiveTranslator, name: str, number: int) -> None:
        self.number, self.source, self._place, self._live = number, "", f"{name}:{number}", live
        self._incremental, self._decoder = IncrementalTranslator(live.translator), _UTF8("surrogateescape")
        self._source_form, self._target_form = live.translator.model.forms
        self._read: list[str] = []
        self._written: list[str] = []
        self._shown, self._closed = "", False

    def add(self, data: bytes, ends: bool) -> Iterator[Event]:
        if not self._closed:
            data, tab, _ = data.partition(b"\t")  # as in the stream, the source is column 1
            self._closed = ends or bool(tab)
            valid = self._append(data)
            self._closed &= valid  # the words before a bad byte are translated, however the bytes were cut
            try:
                yield from self._translate()
            except DataError as error:
                self._give_up(str(error))
            if not valid:
                if self._live.stop:
                    raise DataError(f"{self._place}: not UTF-8 text; convert it with iconv")
                self._give_up("not UTF-8 text")
        if ends:
            text = write_out(self._written, self._target_form)
            record = {"event": "end", "line": self.number, "source": self.source, "text": text}
            yield Event(record, self._show(text) + "\n")
            if self.number == 1:
                warn_of_mismatch(self._live.translator.model, [self.source])

    def _give_up(self, cause: str) -> None:
        self._closed = True
        logger.warning(f"{self._place}: {cause}; the rest of the line is not translated")

    def _append(self, data: bytes) -> bool:
        """Up to the first byte that is not text. Returns whether there was none."""
        text, *bad = _NOT_TEXT.split(self._decoder.decode(data, self._closed), maxsplit=1)
        self.source = (self.source + text).lstrip(_WINDOWS_MARKS)
        while self._closed and not bad and self.source.endswith(tuple(_WINDOWS_MARKS)):
            self.source = self.source[:-1].rstrip(" ")
        return not bad

    def _translate(self) -> Iterator[Event]:
        words = (source_words if self._closed else settled_words)(self.source, self._source_form)
        if len(words) > MAX_TOKENS or len(self.source.encode()) > MAX_BYTES:
            raise DataError(f"the sentence is longer than {MAX_TOKENS:,} words or {MAX_BYTES:,} bytes")
        new = self._unread(words)
        for number, word in enumerate(new, 1):
            self._read.append(word)
            yield Event({"event": "read", "line": self.number, "word": word})
            yield from self._write([word], self._closed and number == len(new))
        if self._closed and not new:
            yield from self._write([], True)
        if self._closed and self._subwords(self._read) != self._subwords(words):
            logger.warning(f"{self._place}: later text changed how the words are split, so the translation may differ")

    def _subwords(self, words: list[str]) -> list[int]:
        return list(chain.from_iterable(self._live.translator.split_sources([words])[0]))

    def _unread(self, words: list[str]) -> list[str]:
        if words[: len(self._read)] == self._read:
            return words[len(self._read) :]
        return split_line(_after(" ".join(words), "".join(self._read)))

    def _write(self, source: list[str], last: bool) -> Iterator[Event]:
        words = self._incremental.read(source, last)
        for number, word in enumerate(words, 1):
            self._written.append(word)
            settles = number == len(words) and not last
            text = self._show(settled_text(self._written, self._target_form, self._live.unspaced)) if settles else ""
            yield Event({"event": "write", "line": self.number, "word": word, "delay": len(self._read)}, text)

    def _show(self, text: str) -> str:
        new = text[len(self._shown) :] if text.startswith(self._shown) else _after(text, self._shown)
        self._shown += new
        return new


def _after(text: str, start: str) -> str:
    """What follows the characters of `start` in `text`, which has them with other spaces."""
    left = len(start.replace(" ", ""))
    for at, character in enumerate(text):
        if not left:
            return text[at:]
        left -= character != " "
    return ""
