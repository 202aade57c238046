"""Where neural work runs, and in which precision."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from llvmlite.binding import get_host_cpu_features

from mrtools.errors import DataError
from mrtools.models.gpus import gpu_is_offered, take_gpu
from mrtools.models.halving import Halving
from mrtools.runtime.notices import logger
from mrtools.runtime.parallel import Item, Result, usable_cores

CPU = torch.device("cpu")
_MOST_WORKERS = 4
_halvings: dict[object, Halving] = defaultdict(Halving)  # by the code of the work


def choose_device(name: str | None = None, threads: int | None = None) -> torch.device:
    """The named device, or the best one present. torch gets `threads`, but no more than there are cores.

    The choice is logged, unless the user has asked for the CPU.
    """
    usual = torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else usable_cores()  # torchrun sets it
    torch.set_num_threads(min(threads or usual, usable_cores()))
    if name is not None and not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise DataError(f"no such device: {name!r}; choose cpu, cuda or cuda:N")
    if name == "cpu":
        return CPU
    if name is None and not gpu_is_offered():
        logger.info("running on the CPU")
        return CPU
    index, rank = torch.device(name or "cuda").index, _local_rank()
    try:
        device = take_gpu(rank if index is None else index)
    except DataError as error:
        if name or rank is not None:  # one of torchrun's processes must not go its own way
            raise DataError(f"device {name or 'cuda'} cannot be used: {error}") from error
        logger.warning(f"running on the CPU, because the GPU cannot be used: {error}")
        return CPU
    gpu = torch.cuda.get_device_properties(device)
    logger.info(f"running on {device} ({gpu.name}, {gpu.total_memory / (1 << 30):.0f} GiB)")
    return device


def _local_rank() -> int | None:
    """Under torchrun, this process's number on its machine."""
    rank = os.environ.get("LOCAL_RANK", "0")
    several = "RANK" in os.environ and os.environ.get("WORLD_SIZE", "") not in ("", "1")
    return int(rank) if several and rank.isdecimal() else None


def side_by_side(work: Callable[[list[Item]], Result], batches: list[list[Item]], device: torch.device) -> list[Result]:
    """`work` on each. A CPU is faster with a batch on each core than with all cores on one, if the GIL allows.

    A batch that does not fit on a GPU is halved, and gives a result for each part. So `work` may get a row twice.
    """
    if device.type != "cpu":
        halving = _halvings[getattr(work, "__code__", None)]
        return [result for batch in batches for result in halving.run(work, batch)]
    threads = torch.get_num_threads()
    workers = min(threads, len(batches), _MOST_WORKERS)
    if workers < 2:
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


def choose_precision(name: str, device: torch.device, width: int) -> torch.dtype:
    """`auto` is the faster one. In a model under 256 wide, bfloat16 costs more than it saves."""
    if name == "auto":
        name = "bfloat16" if width >= 256 and has_bf16(device) else "float32"
    return getattr(torch, name)


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_avx512() and get_host_cpu_features()["avx512bf16"] and not _limited("AVX512_CORE(_VNNI)?")


def is_amd() -> bool:
    """Only AMD's processors have SSE4a. Older releases of torch cannot name the processor."""
    return get_host_cpu_features().get("sse4a", False)


def has_avx512() -> bool:
    """Unless the user holds torch (by ATEN_CPU_CAPABILITY), oneDNN or MKL to older instructions."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and not _limited("SSE.*|AVX|AVX2.*")


def _limited(levels: str) -> bool:
    names = "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"
    return any(re.fullmatch(levels, os.environ.get(name, "").upper()) for name in names)
