"""Unix filters that make a parallel corpus monotonic, for simultaneous translation."""

from mrtools import errors as errors

__version__ = "0.4.0"
__all__ = ["Aligner", "Pair", "reorder", "tau"]

TYPE_CHECKING = False  # importing it from typing would take longer than all of this
if TYPE_CHECKING:
    from mrtools.api import Aligner, reorder, tau
    from mrtools.text.pair import Pair


def __getattr__(name: str) -> object:
    """The interface loads NumPy and numba, so it waits until it is used."""
    if name not in __all__:
        raise AttributeError(f"module 'mrtools' has no attribute {name!r}")
    from mrtools import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
