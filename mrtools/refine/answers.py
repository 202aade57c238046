"""The answers that have been paid for, on disk, so that no run asks for one again."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from mrtools.errors import DataError
from mrtools.runtime.atomic import check_folder, replacing


class Answer(NamedTuple):
    text: str
    finish: str  # the server's `finish_reason`


class AnswerCache:
    """A file for each answer, which appears whole or not at all. That needs no lock, so shards on NFS can share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_cache_path("mrtools") / "answers"
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # answers quote the corpus
        except OSError as error:
            advice = "name another folder with --llm-cache"
            raise DataError(f"{self.folder}: cannot keep answers: {error.strerror}; {advice}") from error

    def place_of(self, request: Mapping[str, object]) -> Path:
        digest = sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self.folder / digest[:2] / f"{digest[2:]}.json"

    def read(self, place: Path) -> Answer | None:
        """None if it must be asked for. In that case there is room for it, or else nothing is paid."""
        try:
            match json.loads(place.read_bytes()):
                case [str(text), str(finish)]:
                    return Answer(text, finish)
        except (FileNotFoundError, ValueError):  # a damaged file is written again
            place.parent.mkdir(exist_ok=True)
        check_folder(place)
        return None

    def write(self, place: Path, answer: Answer) -> None:
        with replacing(place) as file:
            file.write(json.dumps(answer).encode())
