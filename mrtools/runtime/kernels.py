"""How array code is compiled and cached.

A `kernel` is called from Python, a `helper` only from compiled code. Kernels release the GIL, so plain threads
run them on all cores. Compiled code counts no references, which is slow between threads, so it cannot allocate: its
caller brings the arrays. Bounds are not checked: whoever parses a number checks it before it is used as an index.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from mrtools.runtime.notices import notify_once

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: it would let the order of a sum, and so the links, depend on the processor.
# With reference counts (_nrt), mr-align takes 1.8 times as long; with unused wrappers, the first run 1.2 times.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@cache
def _imports(path: Path) -> tuple[str, list[Path]]:
    """A digest of a source file, and the package's files that it imports."""
    source, root = path.read_bytes(), Path(__file__).parents[2]
    modules = re.findall(rb"^from (mrtools[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE)
    names = [b"%s/%s" % (module, name) for module, listed in modules for name in [b"", *re.findall(rb"\w+", listed)]]
    files = {f"{root}/{name.decode().replace('.', '/').rstrip('/')}.py" for name in names}
    return _digest(source), [Path(file) for file in files if os.path.isfile(file)]


@cache
def _source_stamp(path: Path) -> str:
    """Of a file and all that it imports, since helpers and constants are compiled into its kernels."""
    files = [path]
    for file in files:
        files += (other for other in _imports(file)[1] if other not in files)
    return _digest("".join(sorted(_imports(file)[0] for file in files)).encode())


class _KernelCache(FunctionCache):
    """One file for each compiled form, named for all that it depends on.

    numba's own index watches only the kernel's file, so it misses a changed helper or constant in another, and two
    processes that fill it at once can take each other's entries.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's public cache=True imports the whole compiler here, which adds 0.15 s to a start-up of 0.30 s.
        try:
            stored = self._cache_file._load_data(self._file_name(signature, context.codegen()))
        except (OSError, EOFError, UnpicklingError):
            notify_once("compiling for this machine, once; this takes some seconds")
            return None
        return self._impl.rebuild(context, stored)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run time, not this one its result
            self._cache_file._save_data(self._file_name(signature, compiled.codegen), self._impl.reduce(compiled))
            for path in Path(self.cache_path).glob(f"{self._py_func.__module__}-*.nbc"):
                if self._stamp not in path.name:
                    path.unlink()

    @property
    def _stamp(self) -> str:
        return _source_stamp(Path(self._py_func.__code__.co_filename))

    def _file_name(self, signature: Any, codegen: Any) -> str:
        toolchain = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        form = [str(kind) for kind in signature], codegen.magic_tuple(), toolchain
        return f"{self._py_func.__module__}-{self._stamp}-{self._py_func.__name__}-{_digest(repr(form).encode())}.nbc"


def kernel(function: Function) -> Function:
    """Compile on first call; cache beside the source or, if that is read-only, in the user's cache folder."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _KernelCache(function)
    except RuntimeError:
        notify_once("compiling on every run, since no cache folder can be written; set NUMBA_CACHE_DIR to one")
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile into the kernels that call it. It may not return an array."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


def view(function: Function) -> Function:
    """A helper that returns views of arrays. It is pasted into its callers."""
    return cast(Function, numba.njit(inline="always")(function))
