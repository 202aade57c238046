"""A model's folder (docs/models.md): JSON, safetensors and vocabulary files, none of which can hold code."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

import safetensors.torch
import torch
from torch import Tensor

from mrtools.atomic import replace_files
from mrtools.errors import DataError
from mrtools.models.devices import CPU, choose_precision
from mrtools.models.model import Kind, Model, build
from mrtools.models.transformer import Architecture, Stack
from mrtools.models.vocabulary import Vocabulary

FORMAT = 1
CONFIG, WEIGHTS, WORKSPACE = "config.json", "weights.safetensors", "training"
_VERSION = "mrtools_model_format"
_SIDES, _SUFFIXES = ("source", "target"), {"spm": "spm", "bpe": "bpe", "dictionary": "dict"}
_FILES = CONFIG, WEIGHTS, *(f"{side}.{suffix}" for side in _SIDES for suffix in _SUFFIXES.values())


def check_destination(folder: Path, overwrite: bool, names: Sequence[str] = _FILES) -> None:
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        what = "a finished model" if names[0] in taken and len(taken) > 1 else f"a file {taken[0]}"
        raise DataError(f"{folder}: holds {what}; choose another folder with -o, or replace it with --overwrite")


def save(model: Model, folder: Path) -> None:
    vocabularies = {
        f"{side}.{_SUFFIXES[part]}": data
        for side, vocabulary in zip(_SIDES, (model.source, model.target), strict=True)
        for part, data in asdict(vocabulary).items()
        if data is not None
    }
    config = {
        _VERSION: FORMAT,
        "kind": model.kind,
        "architecture": asdict(model.network.architecture),
        "vocabularies": list(vocabularies),
        "segments": model.segments,
        "rate": str(model.rate),
        "k": model.k,
        "delete_margin": model.delete_margin,
    }
    files = {CONFIG: json.dumps(config, indent=2).encode() + b"\n", **vocabularies}
    files[WEIGHTS] = to_bytes(model.network.state_dict())
    replace_files(folder, files)


def to_bytes(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}, metadata)


def load(
    folder: Path, device: torch.device = CPU, kinds: tuple[Kind, ...] = get_args(Kind), precision: str = "float32"
) -> Model:
    """The first of `kinds` is the one to suggest if there is no model."""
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
        if config[_VERSION] != FORMAT:
            version = int(config[_VERSION])
            raise DataError(f"{folder}: saved in format {version}, but this version reads {FORMAT}; upgrade mrtools")
        model = _assemble(folder, config)
    if model.kind not in kinds:
        wanted = " or ".join(f"mr-{kind}-train" for kind in kinds)
        raise DataError(f"{folder}: a model of mr-{model.kind}-train, but this needs one of {wanted}")
    model.network.to(device, choose_precision(precision, device, model.network.architecture.width))
    return model


def _assemble(folder: Path, config: dict[str, Any]) -> Model:
    weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
    sizes = config["architecture"]
    stacks = {side: Stack(**sizes[side]) for side in ("encoder", "decoder")}
    architecture, k, rate = Architecture(**sizes | stacks), config["k"], Fraction(*map(int, config["rate"].split("/")))
    source, target = (
        Vocabulary(
            **{
                part: (folder / f"{side}.{suffix}").read_bytes()
                for part, suffix in _SUFFIXES.items()
                if f"{side}.{suffix}" in config["vocabularies"]
            }
        )
        for side in _SIDES
    )
    sound = (
        config["kind"] in get_args(Kind)
        and architecture.activation in ("relu", "gelu")
        and all(
            0 < s.layers < len(weights) and s.heads > 0 and not architecture.width % s.heads for s in stacks.values()
        )
        and (k is None or (isinstance(k, int) and k > 0))
        and rate > 0
    )
    if not sound:
        raise ValueError(f"{CONFIG} has a value out of range")
    if (len(source), len(target)) != (architecture.source_symbols, architecture.target_symbols):
        raise ValueError("its vocabularies do not fit its weights")
    source.encode(["a"]), target.encode(["a"])  # reads the subword models now, not at the first line
    network = build(config["kind"], architecture)
    network.load_state_dict({name: weight.float() for name, weight in weights.items()}, assign=True)
    if not all(weight.sum().isfinite() for weight in weights.values()):
        raise ValueError("a weight is not a number")
    segment_source, segment_target = map(bool, config["segments"])
    return Model(
        config["kind"],
        network,
        source,
        target,
        (segment_source, segment_target),
        rate,
        k,
        float(config["delete_margin"]),
    )


@contextmanager
def _damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (DataError, OSError, ModuleNotFoundError):
        raise
    except (Exception, SystemExit) as error:  # each library fails in its own way, and subword-nmt exits
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"{folder}: damaged, or not a model of mrtools ({cause})") from error
