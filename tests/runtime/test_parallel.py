import multiprocessing
import os

from mrtools.runtime.parallel import in_processes


def process_id(_):
    return os.getpid()


def runs_inline():
    with in_processes(process_id, 2) as function:
        return function(None) == os.getpid()


def test_a_daemonic_worker_runs_the_function_itself():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(runs_inline)
