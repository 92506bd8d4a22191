"""Independent jobs, run here in turn or handed to a `concurrent.futures` executor."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import AbstractContextManager, nullcontext
from threading import RLock
from typing import TypeVar

import torch

K = TypeVar("K")
T = TypeVar("T")

THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_IMPORTED_BY = os.getpid()
# A process has one random state and one set of caches, which its threads would share.
_ONE_AT_A_TIME = RLock()


def finished(jobs: Mapping[K, Callable[[], T]], executor: Executor | None) -> Iterator[tuple[K, T]]:
    """Each job's key and result, as it ends. A failure cancels those that have not begun."""
    if executor is None:
        yield from ((key, job()) for key, job in jobs.items())
        return
    if not isinstance(executor, Executor):
        raise TypeError(
            f"executor is a concurrent.futures.Executor, not a {type(executor).__name__}. For "
            "Dask, pass client.get_executor()."
        )
    futures = {executor.submit(_run, job): key for key, job in jobs.items()}
    try:
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def pool(workers: int) -> AbstractContextManager[Executor | None]:
    """Fresh processes that divide this one's threads, or for one worker none."""
    if workers == 1:
        return nullcontext()
    from loky import ProcessPoolExecutor  # It carries classes typed in a notebook too.

    threads = str(max(1, torch.get_num_threads() // workers))
    return ProcessPoolExecutor(workers, env=dict.fromkeys(THREAD_LIMITS, threads))


def _run(job: Callable[[], T]) -> T:
    if os.getpid() != _IMPORTED_BY:  # OpenMP's threads do not survive a fork, and it would hang.
        torch.set_num_threads(1)
    with _ONE_AT_A_TIME:
        return job()
