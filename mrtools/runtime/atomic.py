"""Files that appear whole or not at all, and that take the place of no file but our own."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from mrtools.errors import DataError

_JOURNAL = ".mrtools-replacing"


def check_folder(path: Path) -> None:
    """Refuse, before any long work, a file that could not be created."""
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise DataError(f"{path}: its folder does not exist or cannot be written")


def head_of(path: Path, size: int = -1) -> bytes:
    """The first bytes of a file, to tell whether it may be replaced. What is not a regular file has none."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def check_own(folder: Path, names: Iterable[str], own: Collection[str]) -> list[str]:
    """Those of `names` that are in `folder`. Each must be one of our `own` files, which are never links."""
    taken = [name for name in names if os.path.lexists(folder / name)]
    for name in taken:
        if name not in own or (folder / name).is_symlink() or not (folder / name).is_file():
            raise DataError(
                f"{folder / name}: not written by mrtools, so it is never replaced; "
                "move it, or choose another folder with -o"
            )
    return taken


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    destination = path.resolve()
    temporary = destination.with_name(f".{destination.name[:50]}.mrtools-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(destination)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporaries(folder: Path, names: Iterable[str]) -> None:
    """What a process left when it was killed while it wrote these files."""
    for name in *names, _JOURNAL:
        for temporary in folder.glob(f".{name}.mrtools-{'[0-9a-f]' * 12}.tmp"):
            temporary.unlink()


def replace_files(folder: Path, files: Mapping[str, bytes], stale: Collection[str] = ()) -> None:
    """All are on disk before an earlier one is touched. The first goes first and comes last: with it, all are there.

    The first file shows whose the others are, so a journal names them while it is away. `stale` files are removed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    first, *others = files
    with ExitStack() as temporaries:
        for name, data in files.items():
            file = temporaries.enter_context(replacing(folder / name))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with replacing(folder / _JOURNAL) as file:
            file.write("\n".join([*others, *stale]).encode())
        for name in first, *stale:
            (folder / name).unlink(missing_ok=True)
    (folder / _JOURNAL).unlink()


def half_replaced(folder: Path) -> set[str]:
    """The files of a `replace_files` that was stopped."""
    return set(head_of(folder / _JOURNAL).decode(errors="replace").split())
