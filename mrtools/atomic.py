"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from mrtools.errors import DataError


def check_folder(path: Path) -> None:
    """Refuse, before any long work, a file that could not be created."""
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise DataError(f"{path}: its folder does not exist or cannot be written")


def head_of(path: Path, size: int) -> bytes:
    """The first bytes of a file, to tell whether it may be replaced."""
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    destination = path.resolve()
    draft = destination.with_name(f".{destination.name[:100]}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(destination)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """All are on disk before an earlier one is touched. The first goes first and comes last: with it, all are there."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        for name, data in files.items():
            file = drafts.enter_context(replacing(folder / name))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (folder / next(iter(files))).unlink(missing_ok=True)
