"""A fairseq checkpoint with its dictionaries and subword models, as a model of ours and back."""

import hashlib
import re
from argparse import Namespace
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

import torch

from mrtools.errors import DataError
from mrtools.models.fairseq.options import Unsupported, from_architecture, model_options, to_architecture
from mrtools.models.fairseq.weights import give_weights, take_weights
from mrtools.models.model import Model, build
from mrtools.models.symbols import SPECIALS
from mrtools.models.vocabulary import Vocabulary
from mrtools.runtime.atomic import check_own, half_replaced, head_of, replace_files

CHECKPOINT = "model.pt"
_HISTORY = [{"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}]  # no run's
_NUMPY = (
    "numpy.ndarray",
    "numpy.dtype",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
)
_BESIDE = "mrtools_files"  # in an export's extra_state: the checksums of the files that were written with it


class SideFiles(NamedTuple):
    dictionary: Path | None = None
    spm: Path | None = None
    bpe: Path | None = None


def import_model(path: Path, data: Path, source: SideFiles, target: SideFiles, ignored: Collection[str] = ()) -> Model:
    """Files that are not named are looked for in `data`, as dict.LANG.txt, spm.LANG.model and codes.LANG."""
    checkpoint = _read_checkpoint(path)
    if not data.is_dir():
        raise DataError(f"{data}: not a folder; --data names the folder that holds the dictionaries")
    try:
        weights = checkpoint["model"]
        symbols = len(weights["encoder.embed_tokens.weight"]), len(weights["decoder.embed_tokens.weight"])
        kind, architecture = to_architecture(model_options(checkpoint), symbols, ignored)
        if architecture.encoder.layers + architecture.decoder.layers > len(weights):
            raise Unsupported("its options name more layers than it has")
        take_weights(network := build(kind, architecture), weights)
        languages = _languages(checkpoint, data)
    except Unsupported as error:
        raise DataError(f"{path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"{path}: not a checkpoint of a fairseq translation model ({repr(error)[:100]})") from error
    sides = zip(("source", "target"), (source, target), languages, symbols, strict=True)
    source_vocabulary, target_vocabulary = (_vocabulary(data, *side) for side in sides)
    return Model(kind, network, source_vocabulary, target_vocabulary, (source_vocabulary.form, target_vocabulary.form))


class _Skipped:
    """Stands in for NumPy's arrays and numbers, which fairseq keeps among its training statistics. It does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _read_checkpoint(path: Path) -> Any:
    stand_ins = [(_Skipped, name) for name in _NUMPY]
    with path.open("rb") as file, torch.serialization.safe_globals([Namespace, *stand_ins]):
        try:
            return torch.load(file, "cpu", weights_only=True)  # said outright, so that no variable can override it
        except Exception as error:  # zip, pickle and torch each fail in their own ways
            named = re.search(r"GLOBAL ([\w.]+)", str(error)) if isinstance(error, UnpicklingError) else None
            cause = (
                f"it would run {named[1]}, and only plain data is loaded" if named else "damaged, or not a checkpoint"
            )
            raise DataError(f"{path}: {cause}") from error


def _languages(checkpoint: Any, data: Path) -> list[str | None]:
    task = checkpoint["cfg"]["task"] if checkpoint.get("cfg") else checkpoint["args"]
    task = task if isinstance(task, dict) else vars(task)
    if task.get("source_lang") and task.get("target_lang"):
        return [task["source_lang"], task["target_lang"]]
    # fairseq then took the direction from the names of the binarised files.
    directions = {path.name.split(".")[1] for path in data.glob("train.*-*.*")}
    return [*directions.pop().split("-", 1)] if len(directions) == 1 else [None, None]


def _vocabulary(data: Path, side: str, files: SideFiles, language: str | None, size: int) -> Vocabulary:
    usual = SideFiles(*(path if path.exists() else None for path in map(data.joinpath, _names(language))))
    path, subwords = files.dictionary or usual.dictionary, files if files.spm or files.bpe else usual
    if path is None:
        raise DataError(f"no {side} dictionary found in {data}; name its folder with --data, or it with --{side}-dict")
    if subwords.spm and subwords.bpe:
        raise DataError(f"{data}: holds two subword models for the {side}; name one with --{side}-spm or --{side}-bpe")
    symbols = _read_dictionary(path)
    if len(SPECIALS) + len(symbols) != size:
        raise DataError(f"{path}: {len(SPECIALS) + len(symbols):,} symbols, but the checkpoint's {side} has {size:,}")
    for option, given, mark in ("spm", subwords.spm, r"^▁"), ("bpe", subwords.bpe, r".@@$"):
        if not given and 20 * sum(bool(re.search(mark, symbol)) for symbol in symbols) > len(symbols):
            raise DataError(f"{path}: holds subwords; name the model that made them with --{side}-{option}")
    spm, bpe = (model.read_bytes() if model else None for model in (subwords.spm, subwords.bpe))
    vocabulary = Vocabulary(spm, bpe, "".join(f"{symbol}\n" for symbol in symbols).encode())
    try:
        vocabulary.encode(["a"])
    except (RuntimeError, ValueError, SystemExit) as error:  # subword-nmt exits
        raise DataError(f"{subwords.spm or subwords.bpe}: not a SentencePiece model or subword-nmt's codes") from error
    return vocabulary


def _names(language: str | None) -> tuple[str, str, str]:
    return f"dict.{language}.txt", f"spm.{language}.model", f"codes.{language}"


def _read_dictionary(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig").rstrip().split("\n")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8; convert with iconv") from error
    entries = [re.fullmatch(r"(.+) \d+(?: #fairseq:overwrite)?\s*", line) for line in lines]
    if None in entries:
        raise DataError(f"{path}:{entries.index(None) + 1}: not a symbol, a space and a count")
    return [entry[1] for entry in entries if entry]


def export_model(model: Model, folder: Path, overwrite: bool = True) -> None:
    """The languages are called src and tgt."""
    if model.causal:
        raise DataError("fairseq's transformer has no left-to-right encoder, so a wait-k model cannot be exported")
    if model.network.architecture.local_attention_bias:
        raise DataError("fairseq's attention cannot lean to neighbours as this model's does; train with --portable")
    files: dict[str, bytes] = {}
    for language, vocabulary in ("src", model.source), ("tgt", model.target):
        dictionary = "".join(f"{symbol} 1\n" for symbol in vocabulary.symbols[len(SPECIALS) :]).encode()
        parts = zip(_names(language), (dictionary, vocabulary.spm, vocabulary.bpe), strict=True)
        files |= {name: part for name, part in parts if part is not None}
    own = _exported_files(folder, files)
    if CHECKPOINT in check_own(folder, [CHECKPOINT, *files], own) and not overwrite:
        raise DataError(
            f"{folder}: holds a finished model; choose another folder with -o, or replace it with --overwrite"
        )
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    checkpoint = {
        "args": Namespace(**from_architecture(model.kind, model.network.architecture), data=str(folder)),
        "model": give_weights(model.network),
        "optimizer_history": _HISTORY,
        "extra_state": {"train_iterator": {"epoch": 1}, _BESIDE: checksums},
    }
    torch.save(checkpoint, saved := BytesIO())
    stale = [name for name in (*_names("src"), *_names("tgt")) if name in own and name not in files]
    replace_files(folder, {CHECKPOINT: saved.getvalue()} | files, stale)


def _exported_files(folder: Path, needed: Collection[str]) -> set[str]:
    """The files of an earlier export in `folder`. fairseq's users give the same names to files of their own."""
    own = half_replaced(folder)
    with suppress(DataError, LookupError, TypeError):
        earlier = _read_checkpoint(folder / CHECKPOINT) if (folder / CHECKPOINT).is_file() else None
        if isinstance(earlier, dict) and earlier["optimizer_history"] == _HISTORY:
            own.add(CHECKPOINT)
            if checksums := earlier["extra_state"].get(_BESIDE):
                own |= {n for n in checksums if hashlib.sha256(head_of(folder / n)).hexdigest() == checksums[n]}
            else:  # 0.3.0 listed none, but every count in its dictionaries is 1
                counted = {n for n in needed if n.startswith("dict.") and re.search(rb"(?<! 1)\n", head_of(folder / n))}
                own |= set(needed) - counted
    return own
