"""Where neural work runs, and in which precision."""

import ctypes
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import torch

from mrtools.errors import DataError
from mrtools.runtime.parallel import Item, Result, usable_cores

CPU = torch.device("cpu")
_MOST_WORKERS = 4


def choose_device(name: str | None = None, threads: int | None = None) -> torch.device:
    """The named device, or the best one present. torch gets `threads`, but no more than there are cores."""
    usual = torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else usable_cores()  # torchrun sets it
    torch.set_num_threads(min(threads or usual, usable_cores()))
    _keep_freed_memory()
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise DataError(f"no such device: {name!r}; choose cpu, cuda or cuda:N")
    device, present = torch.device(name), torch.cuda.device_count()
    if device.type == "cuda" and (device.index or 0) >= present:
        cause = f"torch sees {present} GPUs" if torch.version.cuda else "this build of torch has no CUDA"
        raise DataError(f"device {name} is not present: {cause}")
    if device.index is not None:
        torch.cuda.set_device(device)
    return device


def side_by_side(work: Callable[[Item], Result], batches: list[Item], device: torch.device) -> list[Result]:
    """`work` on each. A CPU is faster with a batch on each core than with all cores on one, if the GIL allows."""
    threads = torch.get_num_threads()
    workers = min(threads, len(batches), _MOST_WORKERS)
    if device.type != "cpu" or workers < 2:
        return list(map(work, batches))
    pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(threads // workers,))
    try:
        return list(pool.map(work, batches))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first use of torch would otherwise undo the setting
    torch.set_num_threads(count)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and every step would then fault its tensors in anew."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)


def choose_precision(name: str, device: torch.device, width: int) -> torch.dtype:
    """`auto` is the faster one. In a model under 256 wide, bfloat16 costs more than it saves."""
    if name == "auto":
        name = "bfloat16" if width >= 256 and has_bf16(device) else "float32"
    return getattr(torch, name)


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
