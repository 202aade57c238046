"""The recipe's variables. A mistake in one is refused at the start, not after days of training."""

import os
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import click
from click.core import ParameterSource

from mrtools.errors import DataError

RECIPES = Path(__file__).resolve().parent
WHOLE = r"[1-9][0-9]*"
RATIO = r"all|replace|(?=.*[1-9])[0-9]*\.?[0-9]+"

_SWITCHES = "SWAP", "FINE_TUNE", "NO_PIN"
_LIMITS = "CANDIDATES", "REPLACED", "MEASURED"
_FORMS = {
    "SPLIT": ("dev|test", "dev or test"),
    "PRECISION": ("auto|float32|bfloat16", "auto, float32 or bfloat16"),
    "SHARDS": (WHOLE, "a whole number from 1"),
    "KS": (f"{WHOLE}( {WHOLE})*", "whole numbers between spaces"),
    "ONE_MODEL": (f"({WHOLE}(,{WHOLE})*)?", "whole numbers between commas"),
    "ONE_K": (f"({WHOLE})?", "the k that the corpora are made for"),
    "ADDED": (RATIO, "a number above 0 like 0.5, or all, or replace"),
    "LENGTH": (r"([01](\.[0-9]+)?)?", "a length ratio like 1 or 0.95, or nothing to leave the length alone"),
    "REFINER_CORPUS": ("(distil)?", "distil, or nothing for the original"),
    **dict.fromkeys(_LIMITS, (f"({WHOLE})?", "digits alone, or nothing for all")),
    **dict.fromkeys(_SWITCHES, ("(yes|no)?", "yes or no")),
}
# The other variables change no file's content, or only choose which files are made.
_RECORDED = (
    "SWAP TEACHER BASELINE REFINER REFINER_CORPUS STUDENT FINE_TUNE ONE_MODEL ONE_K KS CANDIDATES ADDED PRECISION "
    "REPLACED NO_PIN REFINE SCORER FILTER MEASURED PRETRAINED LENGTH"
)


class Refusal(Exception):
    """Make stops with this message before it runs anything."""


class Variables(dict[str, str]):
    """Checked values by name. A variable that is `no` is empty."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__({name: re.sub("[ \t]+", " ", value).strip(" ") for name, value in given.items()})
        for name, value in (self | {"the checkout": str(RECIPES)}).items():
            if re.search(r"[\x00-\x1f\x7f-\x9f]", value):
                raise Refusal(f"{name} has a control character in it: {value!r}")
        if not os.path.isfile(f"{RECIPES}/profiles/{given['PROFILE']}.mk"):
            raise Refusal(f"no such PROFILE: {given['PROFILE']}; choose smoke, cpu, gpu or paper")
        for name, (form, advice) in _FORMS.items():
            if not re.fullmatch(form, self[name]):
                raise self.refusal(name, f"give {advice}")
        self.update({name: "" for name in _SWITCHES if self[name] == "no"})
        self.ks = list(dict.fromkeys(self["KS"].split()))
        if self["ONE_MODEL"] and not self["ONE_K"]:
            raise self.refusal("ONE_K", "give the k that the corpora are made for")
        if self["ONE_MODEL"] and not set(self.ks) <= set(self["ONE_MODEL"].split(",")):
            raise Refusal(f"ONE_MODEL={self['ONE_MODEL']} must have each of KS={self['KS']}")
        for name in "LAUNCH", "NEURAL_LAUNCH", "TRAINER":
            program = self[name].partition(" ")[0]
            if re.fullmatch(r"[\w./-]+", program) and program != "time" and not shutil.which(program):
                raise self.refusal(name, f"there is no command {program}")
        self.out = self._out()
        tests = ["TEST", "ONLINE"] if self["ONLINE"] else ["TEST"]
        self.inputs = {name: self._files(name) for name in ["TRAIN", "DEV", *tests * (self["SPLIT"] == "test")]}

    def refusal(self, name: str, reason: str) -> Refusal:
        return Refusal(f"{name}={self[name]}: {reason}")

    def _out(self) -> str:
        """It is part of every target's name, and Make has no way to quote those."""
        out = os.path.relpath(os.path.realpath(os.path.expanduser(self["OUT"] or ".")))
        if os.path.basename(out) in (".", "..") or os.path.isfile(out):
            raise self.refusal("OUT", "give a folder of its own")
        if not re.fullmatch(r"(?![-+@])([\w+,./@-]|[^\x00-\x9f\s])+", out):
            raise self.refusal(
                "OUT", f"Make cannot use the name {out}; keep to letters, digits and _./ or an inner -+,@"
            )
        return out

    def _files(self, name: str) -> list[str]:
        words = self[name].split(" ")
        if not self[name] or len(words) > 2:
            raise Refusal(f"{name} must name one file of pairs, or a source and a target file, without spaces in names")
        paths = [word if os.path.exists(word) else os.path.expanduser(word) for word in words]
        for path in paths:
            if not os.path.exists(path) or os.path.isdir(path):
                raise Refusal(f"{name}: there is no file {path}; a name cannot have spaces or wildcards")
        return [f"./{path}" if path.startswith("-") else path for path in paths]

    def records(self) -> dict[str, str]:
        """What OUT remembers. Make alone would miss an input that is replaced by an older file."""
        inputs = {
            name: " ".join(f"{status.st_size} bytes from {int(status.st_mtime)}" for status in map(os.stat, paths))
            for name, paths in self.inputs.items()
        }
        return inputs | {name: self[name] for name in _RECORDED.split() + ["ENCODER"] * bool(self["ENCODER"])}

    def command(self, name: str, start: str, fixed: str = "") -> str:
        """`start` and the options in a variable, which that command's own parser must accept.

        The options in `fixed` are for the recipe to decide.
        """
        program, *own = start.split()
        parser: click.Command = import_module(f"mrtools.cli.{program.removeprefix('mr-').replace('-', '_')}").main
        try:
            options = [os.path.expanduser(word) for word in shlex.split(self[name])]
            alone = parser.make_context(program, options.copy(), resilient_parsing=True)
            for parameter in parser.params:
                if alone.get_parameter_source(parameter.name or "") is not ParameterSource.COMMANDLINE:
                    continue
                flag, value = parameter.opts[0], alone.params.get(parameter.name or "")
                if flag in fixed.split():
                    raise ValueError(f"the recipe decides {flag} itself")
                if flag in ("--init", "--vocab-from") and not os.path.exists(value or ""):
                    raise ValueError(f"there is no {value}")
                if flag == "--device" and not (self["NEURAL_LAUNCH"] or self["TRAINER"]):  # or it may be elsewhere
                    import_module("mrtools.models.devices").choose_device(value, None)
            if {"-h", "--help", "--version"} & set(options):
                raise ValueError("that option would make the command do nothing")
            if files := parser.make_context(program, own + options).params["files"]:
                raise ValueError(f"{files[0]} is not an option")
        except (ValueError, DataError) as error:
            raise self.refusal(name, str(error)) from error
        except click.UsageError as error:
            raise self.refusal(name, f"after `{start}`: {error.format_message()}") from error
        return shlex.join([program, *own, *options])
