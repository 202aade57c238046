"""TMX translation memories. Expat reads the XML; it fetches nothing, and a file that declares entities is refused."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from mrtools.exchange.records import FormatError, Record, Request, listed
from mrtools.stream.checks.tables import HEAD_LINES

_CODES = {"bpt", "ept", "it", "ph", "ut"}  # hold the formatting of the original document, not text
_BREAK = re.compile(r"<br\b|\\(?:n|line|par|tab)\b|^(?:lb|x-tab)$", re.IGNORECASE)


class _Unit(NamedTuple):
    line: int
    texts: dict[str, str]  # by language


def read_tmx(parts: Iterable[bytes | str], request: Request) -> Iterator[Record]:
    """A unit that lacks one of the languages is left out, as is usual in a memory of several."""
    document = _Document()
    units = document.read(parts)
    head = list(islice(units, HEAD_LINES))
    if not head:
        return
    wanted = [_normal(field) for field in request.fields] or request.settle(*_usual_languages(head, document.source))
    seen, found = dict[str, None](), False
    for line, texts in chain(head, units):
        variants = [_variants(language, texts) if language else [""] for language in wanted]
        if not found and len(seen) < HEAD_LINES:
            seen |= dict.fromkeys(texts)
        if several := next((own for own in variants if len(own) > 1), None):
            raise FormatError(line, f"the unit has the languages {listed(several)}; name one of them in --fields")
        found |= all(variants)
        yield Record(line, [texts.get(own[0], "") for own in variants] if all(variants) else None)
    if not found:
        raise FormatError(head[0].line, f"no unit has the languages {listed(wanted)}; the file has {listed(seen)}")


def _normal(language: str) -> str:
    return language.strip().lower().replace("_", "-")


def _variants(language: str, among: Iterable[str]) -> list[str]:
    """`en` stands for `en-us` too, unless there is an `en`."""
    return [language] if language in among else [own for own in among if own.startswith(f"{language}-")]


def _usual_languages(head: Sequence[_Unit], source: str) -> list[str]:
    languages = list(dict.fromkeys(language for unit in head for language in unit.texts))
    general = list(dict.fromkeys(language.partition("-")[0] for language in languages))
    if len(general) == 2 and all(len(unit.texts) <= 2 for unit in head):
        languages = general
    if len(languages) != 2:
        advice = "name the source and the target with --fields"
        raise FormatError(head[0].line, f"the file has the languages {listed(languages)}; {advice}")
    return sorted(languages, key=lambda own: not (_variants(own, [source]) or _variants(source, [own])))


class _Document:
    def __init__(self) -> None:
        self.source = ""  # the header's srclang
        self._units: list[_Unit] = []
        self._unit, self._language = _Unit(0, {}), ""
        self._segment: list[str] | None = None
        self._depth = self._codes = 0  # open elements, and those of them that are codes
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    def read(self, parts: Iterable[bytes | str]) -> Iterator[_Unit]:
        empty = True
        for part in chain(filter(None, parts), [b""]):
            if empty := empty and not part:
                return
            try:
                self._parser.Parse(part, not part)
            except expat.ExpatError as error:
                raise FormatError(error.lineno, f"not well-formed XML: {expat.ErrorString(error.code)}") from error
            except (ValueError, LookupError) as error:  # Expat knows no Shift JIS, for example
                raise FormatError(1, f"{error}; name the file's encoding with --encoding") from error
            yield from self._units
            self._units.clear()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 1 and name != "tmx":
            raise FormatError(self._parser.CurrentLineNumber, f"not TMX: the document is a {name[:40]!r}")
        if name == "header":
            self.source = _normal(attributes.get("srclang", ""))
        elif name == "tu":
            self._unit = _Unit(self._parser.CurrentLineNumber, {})
        elif name == "tuv":
            self._language = _normal(attributes.get("xml:lang") or attributes.get("lang", ""))
        elif name == "seg":
            self._segment = []
        elif name in _CODES:
            self._codes += 1
            self._text(attributes.get("type", ""))

    def _end(self, name: str) -> None:
        self._depth -= 1
        if name == "tu":
            self._units.append(self._unit)
        elif name == "seg":
            self._unit.texts.setdefault(self._language, "".join(self._segment or ()))
            self._segment = None
        elif name in _CODES:
            self._codes -= 1

    def _text(self, text: str) -> None:
        if self._segment is not None:
            self._segment.append("\n" * bool(_BREAK.search(text)) if self._codes else text)

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        cause = f"the entity {name[:40]!r} is not one of XML's own five, and no others are expanded"
        raise FormatError(self._parser.CurrentLineNumber, cause)
