"""The standard streams of mr-translate --live."""

import json
import os
import termios
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import TYPE_CHECKING

from mrtools.cli.pipes import write
from mrtools.runtime.notices import escape_controls, logger
from mrtools.stream.files import read_parts

if TYPE_CHECKING:
    from mrtools.decode.translator import Translator


def run_live(
    translator: "Translator", files: Iterable[tuple[BufferedReader, str]], as_json: bool, stop: bool
) -> Counter[str]:
    from mrtools.decode.live import LiveTranslator

    live = LiveTranslator(translator, stop)
    tally: Counter[str] = Counter()
    for file, name in files:
        among_typing = file.isatty() and os.isatty(1)
        with _word_by_word(file):
            for record, text in live.translate(read_parts(file, name, gather=False), name):
                tally.update(read=int(record["event"] == "end"), words=int(record["event"] == "write"))
                if as_json:
                    text = json.dumps(record, ensure_ascii=False) + "\n"
                elif among_typing and (words := text.strip(" \n")):
                    text = f"\x1b[1m{escape_controls(words)}\x1b[0m" + ("\n" if text.endswith("\n") else " ")
                write(text.encode())
    return tally


@contextmanager
def _word_by_word(file: BufferedReader) -> Iterator[None]:
    """A terminal hands over what is typed at each space too. Until then, the word can still be edited."""
    if not file.isatty():
        yield
        return
    before, during = termios.tcgetattr(file), termios.tcgetattr(file)
    during[-1][termios.VEOL] = b" "
    termios.tcsetattr(file, termios.TCSANOW, during)
    try:
        logger.warning("ready; Enter ends a sentence, and Ctrl-D the input")
        yield
    finally:
        termios.tcsetattr(file, termios.TCSANOW, before)
