"""A line of the stream as plain Python values, for people and for the stages that spend milliseconds on a line."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import accumulate, groupby
from typing import NamedTuple

from mrtools.stream.order import NEW, format_order, parse_order
from mrtools.stream.tags import STALE_AFTER, Change
from mrtools.text.preparation import words_of
from mrtools.text.spacing import rejoin
from mrtools.text.words import ZERO_WIDTH_SPACE


class Chunk(NamedTuple):
    """The positions of its words on each side."""

    source: tuple[int, ...]
    target: tuple[int, ...]


@dataclass(frozen=True)
class Pair:
    """The texts are as people write them. Links and chunks count `source_words` and `target_words`."""

    source: str
    target: str = ""
    _: KW_ONLY
    ref: str | None = None  # the target before a stage rewrote it
    links: list[tuple[int, int]] | None = None  # None until the pair is aligned
    tags: Mapping[str, str] = field(default_factory=dict)  # the stream's other tags, without `mr:`
    tokens: tuple[str, str, str] = field(default=("", "", ""), repr=False)  # the three texts as the stream has them
    place: str = field(default="", repr=False, compare=False)  # file and line

    @property
    def source_words(self) -> list[str]:
        return self._words(0)

    @property
    def target_words(self) -> list[str]:
        return self._words(1)

    @property
    def ref_words(self) -> list[str]:
        return self._words(2)

    @property
    def chunks(self) -> list[Chunk] | None:
        if "chunks" not in self.tags:
            return None
        return [Chunk(*map(_positions, chunk.split(":"))) for chunk in self.tags["chunks"].split()]

    @property
    def order(self) -> list[int] | None:
        """For each target word, its position before reordering, or -1 if it is new."""
        return parse_order(self.tags.get("order", ""), len(self.target_words))

    @property
    def texts(self) -> tuple[str, str, str]:
        return self.source, self.target, self.ref or ""

    def column(self, number: int) -> str:
        """One of `texts` as the stream has it: with spaces between its words, if links or a stage have fixed those."""
        text, tokens = self.texts[number], self.tokens[number]
        if tokens == text or _without_spaces(tokens) == _without_spaces(text):
            return tokens
        return text if self.links is None else " ".join(words_of(text))

    def is_split(self, number: int) -> bool:
        return self.column(number) != self.texts[number]

    def _words(self, number: int) -> list[str]:
        column = self.column(number)
        return list(filter(None, column.split(" "))) if column == self.tokens[number] else words_of(column)

    def with_tags(self, **tags: str | None) -> "Pair":
        """None removes a tag."""
        return replace(self, tags={name: value for name, value in {**self.tags, **tags}.items() if value is not None})

    def with_ref(self) -> "Pair":
        """With the target as its reference."""
        tokens = self.tokens[0], self.tokens[1], self.tokens[1]
        return replace(self._after(Change.REF), ref=self.target, tokens=tokens)

    def with_target(self, text: str, tokens: str | None = None) -> "Pair":
        """With a new target, and without the links and tags that described the old one."""
        split = self.tokens[0], text if tokens is None else tokens, self.tokens[2]
        return replace(self._after(Change.TARGET), target=text, links=None, tokens=split)

    def edited(self, words: Sequence[str], origins: Sequence[Collection[int]], chunk_of: Sequence[int]) -> "Pair":
        """With `words` as its target. Each inherits from the old words in `origins`, and lies in chunk `chunk_of`."""
        firsts, order, tokens = [min(own, default=NEW) for own in origins], self.order, " ".join(words)
        text = rejoin(self.target, self.target_words, words, firsts) if self.is_split(1) else tokens
        pair = self.with_target(text, tokens)
        if self.links is not None:
            heirs: dict[int, list[int]] = {}
            for position, own in enumerate(origins):
                for origin in own:
                    heirs.setdefault(origin, []).append(position)
            pair = replace(pair, links=sorted({(s, heir) for s, t in self.links for heir in heirs.get(t, ())}))
        return pair.with_tags(
            chunks=_format_chunks(self.chunks, chunk_of) if self.chunks else None,
            order=format_order([NEW if at == NEW else order[at] for at in firsts]) if order else None,
        )

    def _after(self, change: Change) -> "Pair":
        return self.with_tags(**{name: None for name, causes in STALE_AFTER.items() if causes & change})


def _without_spaces(text: str) -> str:
    return text.replace(" ", "").replace(ZERO_WIDTH_SPACE, "")


def _positions(listing: str) -> tuple[int, ...]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", listing)
    return tuple(at for first, last in spans for at in range(int(first), int(last or first) + 1))


def _format_chunks(chunks: list[Chunk], chunk_of: Sequence[int]) -> str:
    """For a target in source order. A chunk that has lost all its words joins the next or, at the end, the last."""
    runs = [(chunk, len(list(run))) for chunk, run in groupby(chunk_of)]
    source_ends = [*(chunks[chunk].source[-1] + 1 for chunk, _ in runs[:-1]), chunks[-1].source[-1] + 1]
    sides = (
        [f"{start}-{end - 1}" if end > start + 1 else str(start) for start, end in zip([0, *ends], ends, strict=False)]
        for ends in (source_ends, list(accumulate(size for _, size in runs)))
    )
    return " ".join(f"{source}:{target}" for source, target in zip(*sides, strict=True))
