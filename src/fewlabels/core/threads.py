"""Spreading independent jobs over threads, with results that do not depend on their number."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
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


@contextmanager
def threads() -> Iterator[ThreadMap]:
    """Take over the threads that BLAS may use, and give each job a single-threaded BLAS.

    So OMP_NUM_THREADS, threadpoolctl and joblib's workers limit these threads too. The
    matrices are small enough that splitting jobs is faster than splitting products.
    """
    n_threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as executor:
        run = map if n_threads == 1 else executor.map
        yield lambda work, jobs: list(run(work, jobs))
