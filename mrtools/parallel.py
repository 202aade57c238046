"""An ordered map over threads, in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Queue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`. Items are drawn by a thread of their own, so a stalled input holds back no finished result."""
    pending: Queue[Future[Result] | BaseException | None] = Queue(threads + 1)
    pool = ThreadPoolExecutor(threads)

    def feed() -> None:
        try:
            for item in items:
                pending.put(pool.submit(function, item))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (head := pending.get()) is not None:
            if isinstance(head, BaseException):
                raise head
            yield head.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while not pending.empty():  # frees the feeder, which then finds the pool shut
            pending.get()
