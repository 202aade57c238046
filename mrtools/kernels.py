"""How array code is compiled and cached.

A `kernel` is called from Python, a `helper` only from compiled code. Kernels release the GIL, so plain threads
run them on all cores. Bounds are not checked: whoever parses a number checks it before it is used as an index.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from mrtools.notices import notify_once

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math by default: it would let the order of a sum, and so the links, depend on the processor.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_STAMP = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).digest()


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches only the kernel's own file, and would miss a changed helper or constant in another.
        self._cache_file._source_stamp = _STAMP

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba first imports its whole compiler here, which doubles start-up. Cached code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            if compiled := self._load_overload(signature, context):
                return compiled
        notify_once("compiling for this machine; later runs start at once")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run time, not this one its result
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first call; cache beside the source or, if that is read-only, in the user's cache folder."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # raised when neither place can be written
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile into the kernels that call it. It counts no references, so it may neither make nor return an array."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True, _nrt=False)(function))


def allocating_helper(function: Function) -> Function:
    """A helper that makes or returns arrays. Each slice in it costs an atomic count, so keep it out of inner loops."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))
