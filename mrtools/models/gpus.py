"""Taking a GPU: finding one that no other command has, checking that torch can use it, and setting it up."""

import os
import re
import socket
import warnings
from errno import EADDRINUSE
from functools import cache
from glob import glob
from itertools import count

import torch

from mrtools.errors import DataError
from mrtools.stream.files import grow_batches

_DEVICE_FILES = "/dev/nvidia[0-9]*"
_MEMORY_FOR_A_BLOCK, _MOST_GROWTH = 4 << 30, 16  # the vectors of a usual block take a tenth of that at most


def gpu_is_offered() -> bool:
    """Whether the process was given a GPU, even one that torch cannot use."""
    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.device_count():  # which asks the driver, however old
            return True
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    # Slurm leaves the files of other jobs' GPUs in place, and denies access to them.
    return not hidden and any(os.access(path, os.R_OK | os.W_OK) for path in glob(_DEVICE_FILES))


def take_gpu(index: int | None) -> torch.device:
    """That GPU, or else the least used one. A DataError says why torch cannot use it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they take many lines to say what the error says
            if not torch.cuda.is_available():
                if not torch.backends.cuda.is_built():
                    raise DataError(f"this build of torch ({torch.__version__}) has no CUDA")
                torch.cuda.init()  # raises the reason, such as a driver that is too old
            if (index or 0) >= (present := torch.cuda.device_count()):
                raise DataError(f"torch sees {present} GPU{'s' * (present != 1)}")
            device = _first_usable(list(range(present)) if index is None else [index])
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        first, _, advice = str(error).strip().split("\n")[0].partition(". ")
        cause = "; ".join([first, *re.findall(r"Error \d+: .*", advice)])  # the driver's own reason comes last
        raise DataError(f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, says: {cause}") from error
    # On Hopper and Blackwell, torch prefers cuDNN's attention. That builds a graph for each new shape, and few return.
    torch.backends.cuda.enable_cudnn_sdp(False)
    memory = torch.cuda.get_device_properties(device).total_memory
    grow_batches(min(max(memory // _MEMORY_FOR_A_BLOCK, 1), _MOST_GROWTH))
    return device


def _first_usable(allowed: list[int]) -> torch.device:
    names = tuple(str(torch.cuda.get_device_properties(own).uuid) for own in allowed)
    device = torch.device("cuda", allowed.pop(_claim(names)[0]))
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).item()  # fails if others have filled the GPU, or this build has no code for it
    except RuntimeError:
        if not allowed:
            raise
        return _first_usable(allowed)
    return device


@cache
def _claim(names: tuple[str, ...]) -> tuple[int, socket.socket]:
    """The first of the GPUs that the fewest of our processes use, and the lock that counts this process.

    The lock is the name of a socket that never listens. It needs no file, and Linux frees it however the process ends.
    """
    lock = socket.socket(socket.AF_UNIX)
    for attempt in count():
        others, place = divmod(attempt, len(names))
        try:
            lock.bind(f"\0mrtools/{names[place]}/{others}")
            break
        except OSError as error:
            if error.errno != EADDRINUSE:
                raise
    return place, lock
