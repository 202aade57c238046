"""Turns as the JSON that trainers read, made for a whole block at once, which takes half the time of `json`."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrtools.exchange.sides import decoded
from mrtools.runtime.kernels import kernel
from mrtools.stream.column import Column, Mask, choose, concatenate, offsets_of
from mrtools.stream.tokens import Tokens

_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)
_LINE_BREAKS = "\x85\u2028\u2029"  # JSON allows them in a string, but some readers of JSON lines split there
_ESCAPED = np.array([byte < 0x20 or byte in b'"\\' for byte in range(256)])


class Turns(NamedTuple):
    """The text of each line's turns, at one size."""

    size: int
    latency: str
    source: Tokens
    target: Tokens


def to_json(value: Any) -> bytes:
    """On one line, for any reader."""
    text = _ENCODER.encode(value)
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text.encode()


def chat_records(turns: Turns, system: str | None) -> Column:
    opening = b'{"messages": ['
    if system is not None:
        prompt = system.replace("{turn_words}", str(turns.size)).replace("{latency}", turns.latency)
        opening += to_json({"role": "system", "content": prompt}) + b", "
    user, assistant = b'{"role": "user", "content": "', b'"}, {"role": "assistant", "content": "'
    messages = _listed(turns.source, user, _escaped(turns.source.text), assistant, _escaped(turns.target.text), b'"}')
    return concatenate(opening, messages, b"]}\n")


def east_records(turns: Turns, languages: Sequence[str]) -> Column:
    opening = to_json({"src_lang": languages[0], "tgt_lang": languages[1], "latency": turns.latency})[:-1]
    source, target = (_listed(side, b'"', _escaped(side.text), b'"') for side in (turns.source, turns.target))
    return concatenate(opening + b', "source_chunks": [', source, b'], "target_chunks": [', target, b"]}\n")


def _listed(items: Tokens, *parts: Column | bytes) -> Column:
    """For each line, the `parts` of its items, with commas between the items."""
    data, starts, ends = concatenate(*parts, b", ")
    return Column(data, starts[items.offsets[:-1]], ends[items.offsets[1:] - 1] - 2)


def _escaped(texts: Column) -> Column:
    """As the inside of a JSON string. Few texts need any change."""
    special = np.zeros(len(texts.starts), bool)
    _find_special(texts, _ESCAPED, special)
    escaped = Column.of([b"", *(to_json(text)[1:-1] for text in decoded(texts.take(special)))])
    return choose(special, escaped.take(offsets_of(special)[1:]), texts)


@kernel
def _find_special(texts: Column, escaped: Mask, special: Mask) -> None:
    for row in range(len(special)):
        previous = 0
        for byte in texts.data[texts.starts[row] : texts.ends[row]]:
            breaks_line = (previous == 0xC2 and byte == 0x85) or (previous == 0x80 and (byte == 0xA8 or byte == 0xA9))
            special[row] |= escaped[byte] or breaks_line
            previous = byte
