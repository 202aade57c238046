"""The commands. Each imports the library only once it runs, so that `--help` is instant.

This module is the first that a command loads, from bin/ or installed, so it takes Ctrl-C until the command runs.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes milliseconds to load, which would be unguarded
import os
import sys

_PROGRAM = os.path.basename(sys.argv[0])


def _interrupt(*_: object) -> None:
    """Nothing has been written yet, so there is nothing to clean up."""
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    try:
        os.write(2, os.fsencode(f"{_PROGRAM}: interrupted\n"))
    finally:
        _signal.raise_signal(_signal.SIGINT)


if _PROGRAM.startswith("mr-") and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
    _signal.signal(_signal.SIGINT, _interrupt)
