"""Telling wrong input, and a full GPU, from a bug."""


class DataError(Exception):
    """Bad input. The message is one line, written for the user."""


def is_out_of_memory(error: RuntimeError) -> bool:
    """By its text, since the CUDA driver, cuBLAS and cuDNN allocate beside torch, and raise errors of other types."""
    return any(sign in str(error) for sign in ("out of memory", "_STATUS_ALLOC_FAILED"))
