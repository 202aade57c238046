"""A run's files while it lasts, in DIR/training: the checkpoint, the log, and the best model so far.

Users may keep files there too, so each of ours is known by its content, and no other is replaced or removed.
"""

import errno
import fcntl
import json
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
from torch import Tensor

from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.model import Model
from mrtools.runtime.atomic import check_own, head_of, remove_temporaries, replacing
from mrtools.runtime.notices import logger

FORMAT = 1
_CHECKPOINT, _LOG, _KEY = "checkpoint.safetensors", "log.jsonl", "mrtools_checkpoint"
_RUNNING = ".mrtools-run"  # tells a run from a finished model in a folder that happens to be called training
_FINISHING = "finishing"  # while it exists, the model in the destination is this run's or may be replaced
_RESTART = "start afresh with --overwrite, or choose another folder with -o"
_ENTRY = rb'\{"step": \d+, "epoch": \S+ "loss": \S+ "lr": \S+ "tokens": \S+ (?:"dev_bleu": \S+ )?"seconds": [\d.]+\}\n'
_TORN = rb'(?:\{"[^\n}]*)?\0*'  # a last entry that a crash or a full disk cut short
_DAMAGE = safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP


@dataclass
class TrainState:
    step: int = 0
    best_step: int = 0
    best_bleu: float | None = None
    stale: int = 0  # validations since the best
    tokens: int = 0
    seconds: float = 0.0
    log_size: int = 0


class Workspace:
    def __init__(self, destination: Path, overwrite: bool, names: Sequence[str]) -> None:
        """Refuses at once a folder that another run is using, or in which the model's files `names` may not be put."""
        self.destination, self.folder, self._overwrite = destination, destination / storage.WORKSPACE, overwrite
        self._names = names
        self._settings: dict[str, Any] = {}
        self._foreign = False  # whether the checkpoint is another run's
        self._check_destination()
        self._check_folder()
        self._made = [folder for folder in (self.folder, destination) if not folder.exists()]
        self._made = self._made or [self.folder] * self._holds_run()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._log = (self.folder / _LOG).open("ab", buffering=0)
        try:
            fcntl.flock(self._log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise DataError(f"{destination}: another run is training there") from error
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        (self.folder / _RUNNING).touch()

    def _holds_run(self) -> bool:
        return (self.folder / _RUNNING).exists() or self._holds_checkpoint()  # 0.3.0 left only the latter

    def _holds_checkpoint(self) -> bool:
        return _KEY.encode() in head_of(self.folder / _CHECKPOINT, 100)

    def _own_files(self) -> list[str]:
        """In the order in which to remove them, so that the rest can still be known."""
        running = self._holds_run()
        log = re.fullmatch(b"(?:%b)*+%b" % (_ENTRY, _TORN * running), head_of(self.folder / _LOG))
        return [
            *[_FINISHING] * (running and not head_of(self.folder / _FINISHING, 1)),
            *[_CHECKPOINT] * self._holds_checkpoint(),
            *(storage.own_files(self.folder) if running else []),
            *[_LOG] * bool(log),
            _RUNNING,
        ]

    def _check_folder(self) -> None:
        if not self._holds_run() and storage.CONFIG in storage.own_files(self.folder):
            raise DataError(f"{self.folder}: holds a finished model; move it, or choose another folder with -o")
        check_own(self.folder, [*self._names, _CHECKPOINT, _LOG, _FINISHING], self._own_files())

    def _check_destination(self) -> None:
        finishing = self._holds_run() and (self.folder / _FINISHING).exists()
        storage.check_destination(self.destination, self._overwrite or finishing, self._names)
        is_log = re.fullmatch(b"(?:%b)++" % _ENTRY, head_of(self.destination / _LOG))
        check_own(self.destination, [_LOG], [_LOG] * bool(is_log))

    def close(self) -> None:
        """A run that has saved nothing leaves nothing."""
        if (self.folder / _RUNNING).exists() and not self._holds_checkpoint() and not storage.own_files(self.folder):
            self._clear()
        self._log.close()
        for folder in self._made:  # only now, since NFS keeps a file in its folder while it is open
            with suppress(OSError):
                folder.rmdir()

    def _clear(self) -> None:
        for name in self._own_files():
            (self.folder / name).unlink(missing_ok=True)

    def saved_settings(self) -> dict[str, Any]:
        """Those of the checkpoint, if it can be read. `resume` reports one that cannot."""
        with suppress(*_DAMAGE):
            if self._holds_checkpoint():
                with safetensors.safe_open(self.folder / _CHECKPOINT, "pt") as file:
                    return dict(json.loads(file.metadata()[_KEY])["recipe"])
        return {}

    def resume(self, settings: dict[str, Any], tensors: dict[str, Tensor]) -> TrainState:
        """Fill `tensors` from the checkpoint of a run with the same `settings`, if there is one."""
        self._settings, state = _as_stored(settings), TrainState()
        self._check_folder()
        if self._holds_checkpoint():
            try:
                state = self._read(self.folder / _CHECKPOINT, tensors)
            except DataError as error:
                if not self._overwrite:
                    raise
                logger.warning(f"{str(error).partition(';')[0]}; starting afresh, which replaces it at the first save")
                self._foreign = True
        for folder in self.folder, self.destination:
            remove_temporaries(folder, [*self._names, _CHECKPOINT, _LOG])
        self._log.truncate(min(state.log_size, self._log.seek(0, 2)))
        return state

    def _read(self, path: Path, tensors: dict[str, Tensor]) -> TrainState:
        try:
            with safetensors.safe_open(path, "pt") as file:
                saved = json.loads(file.metadata()[_KEY])
                if saved["format"] != FORMAT:
                    raise DataError(f"{path}: saved in format {saved['format']}; upgrade mrtools, or {_RESTART}")
                if changed := differences(saved["recipe"], self._settings):
                    raise DataError(
                        f"{self.destination}: holds an unfinished run that differs in {', '.join(changed)}; {_RESTART}"
                    )
                state = TrainState(**saved["standing"])
                stored = {name: file.get_tensor(name).view_as(tensor) for name, tensor in tensors.items()}
            if "crc32" in saved:
                whole = saved["crc32"] == _checksums(stored)
            else:  # 0.3.0 wrote none. The optimiser's own state is rightly zero for subwords that it has not seen.
                whole = not any(storage.has_hole(stored[name].numpy().tobytes()) for name in ("weights", "mean"))
        except _DAMAGE as error:
            raise DataError(f"{path}: damaged; {_RESTART}") from error
        if not whole:
            raise DataError(f"{path}: damaged; {_RESTART}")
        for name, tensor in stored.items():
            tensors[name].copy_(tensor)
        return state

    def log(self, entry: dict[str, Any]) -> None:
        self._log.write(json.dumps(entry).encode() + b"\n")

    def save_checkpoint(self, state: TrainState, tensors: dict[str, Tensor]) -> None:
        self._check_folder()
        state.log_size = self._log.seek(0, 2)
        saved = {"format": FORMAT, "recipe": self._settings, "standing": asdict(state), "crc32": _checksums(tensors)}
        with replacing(self.folder / _CHECKPOINT) as file:
            file.write(storage.to_bytes(tensors, {_KEY: json.dumps(saved)}))
        self._foreign = False

    def save_best(self, model: Model) -> None:
        self._check_folder()
        if self._foreign:
            (self.folder / _CHECKPOINT).unlink()
            self._foreign = False
        storage.save(model, self.folder)

    def finish(self, complete: Callable[[Model], Model] | None = None) -> None:
        """Put the best model in place, with what `complete` adds to it. Until then an earlier one there stays whole."""
        self._check_folder()
        best = storage.load(self.folder)
        best = complete(best) if complete else best
        self._check_destination()
        (self.folder / _FINISHING).touch()
        storage.save(best, self.destination)
        with replacing(self.destination / _LOG) as file:
            file.write((self.folder / _LOG).read_bytes())
        self._clear()


def differences(saved: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    return [name for name, value in _as_stored(settings).items() if saved.get(name) != value]


def _as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings, default=str))


def _checksums(tensors: dict[str, Tensor]) -> dict[str, int]:
    return {name: zlib.crc32(tensor.cpu().numpy().data) for name, tensor in tensors.items()}
