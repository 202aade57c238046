"""How every command starts and ends: one line on standard error, and never a traceback for bad input."""

import gc
import logging
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from mrtools import __version__
from mrtools.errors import DataError, is_out_of_memory
from mrtools.runtime.notices import escape_controls, logger

_EXTRA_OF = dict.fromkeys(
    ["bert_score", "ctranslate2", "rapidfuzz", "safetensors", "subword_nmt", "torch", "transformers"], "neural"
)
_EXTRA_OF |= dict.fromkeys(["openai", "platformdirs"], "llm")
_SIGNALS = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated"}
_LIBRARY_SETTINGS = {  # read when the libraries load
    "OPENBLAS_NUM_THREADS": "1",  # or NumPy's idle threads make a short run take 1.4 times the processor time
    # oneDNN keeps code for each shape of matrix, and few shapes return: uncapped, training takes 1.6 times the memory.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "128",
}


class Filter(click.Command):
    def __init__(self, *args: Any, **options: Any) -> None:
        options["context_settings"] = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **options)
        click.version_option(__version__, prog_name=self.name)(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_usage_errors(ctx):
            rest = super().parse_args(ctx, args)
            if not ctx.resilient_parsing:  # as it is while a shell completes a command
                self.check_usage(ctx.params)
        return rest

    def check_usage(self, given: dict[str, Any]) -> None:
        """A subclass raises UsageError here for options that do not go together."""

    def main(self, *args: Any, **options: Any) -> Any:
        handler = logging.StreamHandler()
        clear_bar = "\r\x1b[K" if os.isatty(2) else ""
        handler.setFormatter(_PlainFormatter(f"{clear_bar}{self.name}: %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            return super().main(*args, **options)
        except OSError as error:
            _exit(1, f"{error.filename}: {error.strerror}" if error.filename else str(error))

    def invoke(self, ctx: click.Context) -> None:
        if sys.stdout is None:  # the next file opened would take its place
            _exit(1, "standard output is closed")
        for name, value in _LIBRARY_SETTINGS.items():
            os.environ.setdefault(name, value)
        gc.set_threshold(200_000)  # or a short run takes 1.1 times as long, collecting during the imports
        try:
            with _unwinding_at_signals(), _plain_usage_errors(ctx):
                super().invoke(ctx)
        except BrokenPipeError:
            _die_by(signal.SIGPIPE)
        except DataError as error:
            _exit(1, str(error))
        except MemoryError:
            _exit(1, "out of memory")
        except BrokenExecutor:
            _exit(1, "a worker process was killed")
        except RuntimeError as error:
            if str(error).startswith("DataLoader worker"):
                _exit(1, "a worker process was killed")
            if not is_out_of_memory(error) and "can't allocate memory" not in str(error):  # torch's words on a CPU
                raise
            _exit(1, "out of memory" + "; a larger --accumulate needs less" * str(self.name).endswith("-train"))
        except ModuleNotFoundError as error:
            if (package := (error.name or "").partition(".")[0]) not in _EXTRA_OF:
                raise
            _exit(1, f"this needs {package}; run: {_install_extra(_EXTRA_OF[package])}")
        gc.freeze()  # or a short run takes 1.2 times as long, collecting every library's objects at exit


def _install_extra(name: str) -> str:
    """For this very Python, which under pipx is not the one on PATH. By name, pip keeps the mrtools that is there."""
    checkout = Path(__file__).parents[2]
    package = ["--editable", f"{checkout}[{name}]"] if (checkout / "bin/mr-align").exists() else [f"mrtools[{name}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *package])


class _PlainFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = escape_controls(record.message)
        return super().formatMessage(record)


@contextmanager
def _plain_usage_errors(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.MissingParameter:  # holds no text of the user's, and may list choices on several lines
        raise
    except click.UsageError as error:
        raise click.UsageError(escape_controls(error.format_message()), ctx) from error


@contextmanager
def _unwinding_at_signals() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the stack, so that a half-written file is removed, and then end the process.

    A library that is loading may turn the interrupt into an error of its own, and a finaliser cannot raise it at all.
    """
    received: list[signal.Signals] = []

    def unwind(number: int, _: object) -> NoReturn:
        received.append(signal.Signals(number))
        raise KeyboardInterrupt

    def end() -> None:
        if received:
            _die_by(received[0], _SIGNALS[received[0]])

    sys.unraisablehook = lambda failure: end() if received else sys.__unraisablehook__(failure)
    try:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as Ctrl-C is in a shell's background job
                signal.signal(number, unwind)
        yield
    finally:
        end()


def _die_by(number: signal.Signals, message: str = "") -> NoReturn:
    """By the signal itself, which is how a shell or Make knows to stop too."""
    if message:
        logger.error(message)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    _exit(128 + number)


def _exit(status: int, message: str = "") -> NoReturn:
    if message:
        logger.error(message)
    os._exit(status)  # all output is flushed, and Python's own exit would wait for threads that are still at work
