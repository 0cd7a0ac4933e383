"""One ordered map, over threads or over MPI ranks. No other file knows either."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

from fourierscat.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one unless joblib says otherwise, -1 is all."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import effective_n_jobs

    return effective_n_jobs(n_jobs)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int, ahead: int = 2
) -> Iterator[Result]:
    """Map over threads and yield in order, with at most `ahead` items per thread in hand."""
    items = iter(items)
    head = list(islice(items, 2 if n_threads > 1 else 0))
    if len(head) < 2:
        yield from map(function, chain(head, items))
        return
    pool = ThreadPoolExecutor(n_threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(head, items):
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
