"""A run's files while it lasts, in DIR/training: the checkpoint, the log, and the best model so far."""

import fcntl
import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
from torch import Tensor

from mrtools.atomic import replacing
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.model import Model
from mrtools.notices import logger

FORMAT = 1
_CHECKPOINT, _LOG, _KEY = "checkpoint.safetensors", "log.jsonl", "mrtools_checkpoint"
_FINISHING = "finishing"  # while it exists, the model in the destination is this run's or may be replaced
_RESTART = "start afresh with --overwrite, or choose another folder with -o"


@dataclass
class Standing:
    step: int = 0
    best_step: int = 0
    best_bleu: float | None = None
    stale: int = 0  # validations since the best
    tokens: int = 0
    seconds: float = 0.0
    log_size: int = 0


class Workspace:
    def __init__(self, destination: Path, overwrite: bool) -> None:
        """Refuses at once a folder that another run is using, or whose model may not be replaced."""
        self.destination, self.folder, self._overwrite = destination, destination / storage.WORKSPACE, overwrite
        self._recipe: dict[str, Any] = {}
        self._foreign = False  # whether the checkpoint is another run's
        self._check_destination()
        if self.folder.exists() and any(self.folder.iterdir()) and not (self.folder / _LOG).exists():
            raise DataError(f"{self.folder}: holds files of yours; choose another folder with -o")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._log = (self.folder / _LOG).open("ab", buffering=0)
        try:
            fcntl.flock(self._log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise DataError(f"{destination}: another run is training there") from error

    def _check_destination(self) -> None:
        storage.check_destination(self.destination, self._overwrite or (self.folder / _FINISHING).exists())

    def close(self) -> None:
        """A run that never began leaves nothing."""
        if self.folder.exists() and [path.name for path in self.folder.iterdir()] == [_LOG]:
            shutil.rmtree(self.folder)
            with suppress(OSError):
                self.destination.rmdir()
        self._log.close()

    def resume(self, recipe: dict[str, Any], state: dict[str, Tensor]) -> Standing:
        """Fill `state` from the checkpoint of a run with the same `recipe`, if there is one."""
        self._recipe, standing, path = (
            json.loads(json.dumps(recipe, default=str)),
            Standing(),
            self.folder / _CHECKPOINT,
        )
        if path.exists():
            try:
                standing = self._read(path, state)
            except DataError as error:
                if not self._overwrite:
                    raise
                logger.warning(f"{str(error).partition(';')[0]}; starting afresh, which replaces it at the first save")
                self._foreign = True
        for draft in *self.folder.glob(".*.tmp"), *self.destination.glob(f".{storage.WEIGHTS}.*.tmp"):
            draft.unlink()  # of a run that was killed while writing
        self._log.truncate(min(standing.log_size, self._log.seek(0, 2)))
        return standing

    def _read(self, path: Path, state: dict[str, Tensor]) -> Standing:
        try:
            with safetensors.safe_open(path, "pt") as file:
                saved = json.loads(file.metadata()[_KEY])
                if saved["format"] != FORMAT:
                    raise DataError(f"{path}: saved in format {saved['format']}; upgrade mrtools, or {_RESTART}")
                if changed := [name for name, value in self._recipe.items() if saved["recipe"].get(name) != value]:
                    raise DataError(
                        f"{self.destination}: holds an unfinished run that differs in {', '.join(changed)}; {_RESTART}"
                    )
                standing, tensors = (
                    Standing(**saved["standing"]),
                    {name: file.get_tensor(name).view_as(state[name]) for name in state},
                )
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise DataError(f"{path}: damaged; {_RESTART}") from error
        for name, tensor in tensors.items():
            state[name].copy_(tensor)
        return standing

    def log(self, entry: dict[str, Any]) -> None:
        self._log.write(json.dumps(entry).encode() + b"\n")

    def save_checkpoint(self, standing: Standing, state: dict[str, Tensor]) -> None:
        standing.log_size = self._log.seek(0, 2)
        saved = {"format": FORMAT, "recipe": self._recipe, "standing": asdict(standing)}
        with replacing(self.folder / _CHECKPOINT) as file:
            file.write(storage.to_bytes(state, {_KEY: json.dumps(saved)}))
        self._foreign = False

    def save_best(self, model: Model) -> None:
        if self._foreign:
            (self.folder / _CHECKPOINT).unlink()
            self._foreign = False
        storage.save(model, self.folder)

    def finish(self) -> None:
        """Put the best model in place. Until then an earlier one there stays whole."""
        self._check_destination()
        (self.folder / _FINISHING).touch()
        storage.save(storage.load(self.folder), self.destination)
        with replacing(self.destination / _LOG) as file:
            file.write((self.folder / _LOG).read_bytes())
        (self.folder / _FINISHING).unlink()
        (self.folder / _CHECKPOINT).unlink()
        for path in sorted(
            self.folder.iterdir(), key=lambda path: path.name == _LOG
        ):  # the log marks the folder as ours
            path.unlink()
        self.folder.rmdir()
