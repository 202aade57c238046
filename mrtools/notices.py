"""Remarks for the user. They go to the `mrtools` logger, which the commands print on standard error."""

import functools
import logging

logger = logging.getLogger("mrtools")


@functools.cache
def notify_once(message: str) -> None:
    logger.warning(message)
