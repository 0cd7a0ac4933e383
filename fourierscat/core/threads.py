"""Maps over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGE_SHARE = 2 / 3  # of a thread's fair share of the work: a larger item would leave others idle


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one unless joblib says otherwise, -1 is all."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}")
    if n_jobs is not None and n_jobs > MAX_THREADS:
        raise InputError(
            f"n_jobs asks for {n_jobs:,} threads, past the limit of {MAX_THREADS:,}; "
            "-1 gives one for each core"
        )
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


def run_largest_first(
    function: Callable[[Item, int], None],
    items: Sequence[Item],
    sizes: Sequence[float],
    n_threads: int,
) -> None:
    """Call `function` with each item and the number of threads that the item may use itself."""
    large_size = _LARGE_SHARE * sum(sizes) / n_threads
    small = []
    for size, item in sorted(zip(sizes, items), key=lambda pair: -pair[0]):
        if size > large_size:
            function(item, n_threads)
        else:
            small.append(item)
    for _ in ordered_map(lambda item: function(item, 1), small, n_threads, ahead=8):
        pass
