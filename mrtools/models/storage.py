"""A model's folder (docs/models.md): JSON, safetensors and vocabulary files, none of which can hold code."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

import safetensors.torch
import torch
from torch import Tensor

from mrtools.errors import DataError
from mrtools.models.devices import CPU, choose_precision
from mrtools.models.gain import GainHead
from mrtools.models.model import Kind, Model, build
from mrtools.models.transformer import Architecture, Stack
from mrtools.models.units import Unit
from mrtools.models.vocabulary import Vocabulary
from mrtools.runtime.atomic import check_own, half_replaced, head_of, replace_files
from mrtools.text.preparation import Form

FORMAT = 3
CONFIG, WEIGHTS, WORKSPACE = "config.json", "weights.safetensors", "training"
_VERSION, _LOCAL_BIAS = "mrtools_model_format", "neighbourly"  # keys in the config
_HEAD = "gain_head."  # before the names of its weights
_SIDES, _SUFFIXES = ("source", "target"), {"spm": "spm", "bpe": "bpe", "dictionary": "dict"}
_VOCABULARIES = [f"{side}.{suffix}" for side in _SIDES for suffix in _SUFFIXES.values()]
_HOLE = 1 << 16  # bytes. A padding row or a bias that is rightly zero is far shorter.


def file_names(vocabularies_from: Model | None = None) -> list[str]:
    """Of a model with these vocabularies, or with ones that we learn."""
    return [CONFIG, WEIGHTS, *(_vocabularies(vocabularies_from) if vocabularies_from else ("source.spm", "target.spm"))]


def own_files(folder: Path) -> list[str]:
    """The files of the model of ours in `folder`, even if that is damaged. The config, which names them, is last."""
    config, names = head_of(folder / CONFIG, 1 << 20), half_replaced(folder)
    if ours := bool(re.search(rb'"%b"\s*:' % _VERSION.encode(), config)):
        names |= {WEIGHTS, *(name for name in _VOCABULARIES if f'"{name}"'.encode() in config)}
    return [name for name in (WEIGHTS, *_VOCABULARIES) if name in names] + [CONFIG] * ours


def check_destination(folder: Path, overwrite: bool, names: Sequence[str]) -> None:
    """`overwrite` lets a model of ours be replaced, and nothing else."""
    if CONFIG in check_own(folder, names, own_files(folder)) and not overwrite:
        raise DataError(
            f"{folder}: holds a finished model; choose another folder with -o, or replace it with --overwrite"
        )


def _vocabularies(model: Model) -> dict[str, bytes]:
    return {
        f"{side}.{_SUFFIXES[part]}": data
        for side, vocabulary in zip(_SIDES, (model.source, model.target), strict=True)
        for part, data in asdict(vocabulary).items()
        if data is not None
    }


def save(model: Model, folder: Path, overwrite: bool = True) -> None:
    check_destination(folder, overwrite, names := file_names(model))
    vocabularies = _vocabularies(model)
    head = model.gain_head.state_dict(prefix=_HEAD) if model.gain_head else {}
    files = vocabularies | {WEIGHTS: to_bytes(model.network.state_dict() | head)}
    config = {
        _VERSION: FORMAT,
        "kind": model.kind,
        "architecture": stored_architecture(model),
        "vocabularies": list(vocabularies),
        "forms": model.forms,
        "unit": model.unit,
        "rate": str(model.rate),
        "subword_rate": model.subword_rate and str(model.subword_rate),
        "k": model.k,
        "delete_margin": model.delete_margin,
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    stale = [name for name in own_files(folder) if name not in names]
    replace_files(folder, {CONFIG: json.dumps(config, indent=2).encode() + b"\n"} | files, stale)


def stored_architecture(model: Model) -> dict[str, Any]:
    sizes = asdict(model.network.architecture)
    sizes[_LOCAL_BIAS] = sizes.pop("local_attention_bias")
    return sizes


def to_bytes(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}, metadata)


def load(
    folder: str | Path, device: torch.device = CPU, kinds: tuple[Kind, ...] = get_args(Kind), precision: str = "float32"
) -> Model:
    """The first of `kinds` is the one to suggest if there is no model."""
    folder = Path(folder)
    if not (folder / CONFIG).is_file():
        if folder.is_file():
            raise DataError(
                f"{folder}: a model is a folder; name that, or bring a checkpoint in with mr-fairseq import"
            )
        if (folder / WORKSPACE).is_dir():
            raise DataError(f"{folder}: its training has not finished; run that command again, and it will go on")
        raise DataError(f"{folder}: no model there; train one with: paste src tgt | mr-{kinds[0]}-train -o {folder}")
    with _damage(folder):
        config = json.loads((folder / CONFIG).read_bytes())
        if config[_VERSION] not in range(1, FORMAT + 1):
            version = int(config[_VERSION])
            raise DataError(
                f"{folder}: saved in format {version}, but this version reads up to {FORMAT}; upgrade mrtools"
            )
        model = _assemble(folder, config)
    if model.kind not in kinds:
        wanted = " or ".join(f"mr-{kind}-train" for kind in kinds)
        raise DataError(f"{folder}: a model of mr-{model.kind}-train, but this needs one of {wanted}")
    model.network.to(device, choose_precision(precision, device, model.network.architecture.width))
    if model.gain_head:
        model.gain_head.to(device)
    return model


def has_hole(weights: bytes) -> bool:
    """A long run of zeros, as a broken copy or a crash leaves."""
    return bytes(_HOLE) in weights


def _read(folder: Path, name: str, config: dict[str, Any]) -> bytes:
    data = (folder / name).read_bytes()
    if config[_VERSION] == 1:  # which has no checksums
        if name == WEIGHTS and has_hole(data):
            raise ValueError(f"part of {name} is all zeros")
    elif hashlib.sha256(data).hexdigest() != config["sha256"][name]:
        raise ValueError(f"{name} does not match its checksum")
    return data


def _assemble(folder: Path, config: dict[str, Any]) -> Model:
    weights = safetensors.torch.load(_read(folder, WEIGHTS, config))
    sizes = config["architecture"]
    sizes["local_attention_bias"] = sizes.pop(_LOCAL_BIAS, False)
    stacks = {side: Stack(**sizes[side]) for side in ("encoder", "decoder")}
    architecture, k, rate = Architecture(**sizes | stacks), config["k"], _fraction(config["rate"])
    unit: Unit = config["unit"] if config[_VERSION] > 2 else "piece"
    subword_rate = _fraction(config["subword_rate"]) if unit == "word" else None
    source, target = (
        Vocabulary(
            **{
                part: _read(folder, f"{side}.{suffix}", config)
                for part, suffix in _SUFFIXES.items()
                if f"{side}.{suffix}" in config["vocabularies"]
            }
        )
        for side in _SIDES
    )
    valid = (
        config["kind"] in get_args(Kind)
        and architecture.activation in ("relu", "gelu")
        and all(
            0 < s.layers < len(weights) and s.heads > 0 and not architecture.width % s.heads for s in stacks.values()
        )
        and (k is None or (isinstance(k, int) and k > 0))
        and unit in get_args(Unit)
        and min(rate, subword_rate or rate) > 0
    )
    if not valid:
        raise ValueError(f"{CONFIG} has a value out of range")
    if (len(source), len(target)) != (architecture.source_symbols, architecture.target_symbols):
        raise ValueError("its vocabularies do not fit its weights")
    source.encode(["a"]), target.encode(["a"])  # reads the subword models now, not at the first line
    network = build(config["kind"], architecture)
    own = {name: weight.float() for name, weight in weights.items()}
    head_weights = {name.removeprefix(_HEAD): own.pop(name) for name in weights if name.startswith(_HEAD)}
    network.load_state_dict(own, assign=True)
    if head := GainHead(architecture.width) if head_weights else None:
        head.load_state_dict(head_weights, assign=True)
    if not all(weight.sum().isfinite() for weight in weights.values()):
        raise ValueError("a weight is not a number")
    if config[_VERSION] == 1:  # which says only whether we split a side
        sides = zip(config["segments"], (source, target), strict=True)
        config["forms"] = [Form.SPLIT if split else vocabulary.form for split, vocabulary in sides]
    source_form, target_form = map(Form, config["forms"])
    margin = float(config["delete_margin"])
    forms = source_form, target_form
    return Model(config["kind"], network, source, target, forms, rate, k, margin, unit, subword_rate, head)


def _fraction(text: str) -> Fraction:
    return Fraction(*map(int, text.split("/")))


@contextmanager
def _damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (DataError, OSError, ModuleNotFoundError):
        raise
    except (Exception, SystemExit) as error:  # each library fails in its own way, and subword-nmt exits
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"{folder}: damaged, or not a model of mrtools ({cause})") from error
