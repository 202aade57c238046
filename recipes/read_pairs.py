"""read_pairs.py FIELDS FILE [FILE]: checked pairs, from one file of them or from a source and a target file."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

from mrtools.errors import DataError
from mrtools.stream.block import Rules
from mrtools.stream.files import read_batches
from mrtools.stream.reader import read_blocks


def sentences(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        for block in read_blocks(read_batches(file, path), Rules(bare="text")):
            if len(with_tabs := block.numbers[block.lines.width > 1]):
                raise DataError(f"{path}:{with_tabs[0]}: a sentence has a tab in it")
            yield from block.lines.source.to_list()


def pasted(first: str, second: str) -> Iterator[bytes]:
    """Blank lines may follow the end of the shorter file."""
    sources, targets, unpaired = 0, 0, False
    for source, target in zip_longest(sentences(first), sentences(second)):
        sources, targets = sources + (source is not None), targets + (target is not None)
        if source is not None and target is not None:
            yield b"%b\t%b\n" % (source, target)
        elif (source or target or b"").strip():
            unpaired = True
    if unpaired:
        raise DataError(f"{first} has {sources} lines, but {second} has {targets}")


def main(fields: str, *paths: str) -> int:
    command = ["mr-cut", "--raw", fields]
    if len(paths) == 1:
        return subprocess.call([*command, *paths])
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as cut:
        assert cut.stdin
        cut.stdin.writelines(pasted(*paths))
    if cut.wait():
        raise DataError(f"in that message, stdin is {' and '.join(paths)} side by side")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (DataError, OSError) as error:
        sys.exit(str(error))
