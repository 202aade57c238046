"""Using all cores: an ordered map over threads, and processes for work that holds the GIL."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allowed_threads() -> int:
    """For a neural command's other work. A launcher limits torch, and so this too, by OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (int(limit) if limit.isdecimal() else 0) or usable_cores()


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


@contextmanager
def in_processes(function: Callable[[Item], Result], workers: int) -> Iterator[Callable[[Item], Result]]:
    """The same function, for `workers` threads to call at once."""
    workers = min(workers, usable_cores())
    if workers > 1:
        import multiprocessing  # slow to import, and most runs never get here
    if workers == 1 or multiprocessing.current_process().daemon:  # such as a pool's worker, which may have no children
        yield function
        return
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, lambda: follow(multiprocessing.parent_process())) as pool:
        pool.submit(int).result()  # forks now, while none of the caller's threads is at work and holds a lock
        yield lambda item: pool.submit(function, item).result()


def follow(parent: Any) -> None:
    """Leave Ctrl-C to the parent, and end when it does: an orphan would keep the pipeline's pipes open."""

    def watch() -> None:
        parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
