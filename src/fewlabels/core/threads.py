"""Spreading independent jobs over threads, with results that do not depend on their number."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")


class ThreadMap(Protocol):
    def __call__(self, work: Callable[[Job], Result], jobs: Iterable[Job], /) -> list[Result]:
        """The results, in the order of the jobs."""


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """Holds BLAS to one thread while any fit runs. The limit is process-wide, so fits that
    overlap must share it: otherwise one could "restore" the 1 that another had set.
    """

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0

    def __enter__(self) -> int:
        """The number of threads that are free to use: none spare if another fit has them."""
        with self._lock:
            n_threads = min((library["num_threads"] for library in _blas().info()), default=1)
            if not self._holders:
                self._limiter = _blas().limit(limits=1)
            self._holders += 1
            return int(n_threads)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limiter.restore_original_limits()


_single_threaded_blas = _BlasLimit()


@contextmanager
def threads() -> Iterator[ThreadMap]:
    """Take over the threads that BLAS may use, and give each job a single-threaded BLAS.

    So OMP_NUM_THREADS, threadpoolctl and joblib's workers limit these threads too. The
    matrices are small enough that splitting jobs is faster than splitting products.
    """
    with _single_threaded_blas as n_threads, ThreadPoolExecutor(n_threads) as executor:
        run = map if n_threads == 1 else executor.map
        yield lambda work, jobs: list(run(work, jobs))
