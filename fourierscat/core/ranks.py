"""The processes that share a job. Unless MPI is asked for, there is only this one."""

import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any

from fourierscat.core.threads import Item, Result, count_threads, ordered_map

_WAKING_SECONDS = 0.1  # a wait with no end would not notice Ctrl-C on Windows


class Message(Enum):
    """What a worker tells the leader."""

    WANT = 0
    PART = 1
    ERROR = 2


class Workers:
    """Threads that each ask for an item, report its parts, and stop when they are given None."""

    def __init__(self, function: Callable[[Any], Iterable[Any]], n_threads: int) -> None:
        self.messages: queue.Queue[tuple[Message, Any]] = queue.Queue(2 * n_threads)
        self.items: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(n_threads):
            threading.Thread(target=self._work, args=[function], daemon=True).start()

    def _work(self, function: Callable[[Any], Iterable[Any]]) -> None:
        while True:
            self.messages.put((Message.WANT, None))
            if (item := self.items.get()) is None:
                return
            try:
                for part in function(item):
                    self.messages.put((Message.PART, part))
            except Exception as error:
                self.messages.put((Message.ERROR, error))


class Ranks:
    """This process alone. `mpi.MpiRanks` is the same for many, which must make the same calls."""

    rank = 0
    size = 1

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def count_cores(self) -> int:
        """Return how many cores this rank has to itself."""
        return count_threads(-1)

    def gather(self, function: Callable[[], Result]) -> list[Result]:
        """Return every rank's result. An error on one is raised on all, so that none waits."""
        return [function()]

    def on_every_rank(self, function: Callable[[], Result]) -> Result:
        """Return this rank's own result, once all ranks are known to have one."""
        results = []
        self.gather(lambda: results.append(function()))
        return results[0]

    def on_leader(self, function: Callable[[], Result]) -> Result:
        """Run on rank 0 alone, and return its result on every rank."""
        return self.map(lambda _: function(), [None])[0]

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], n_threads: int = 1
    ) -> list[Result]:
        """Deal the items out over the ranks, and return all results, in order, on every rank."""
        own_items = items[self.rank :: self.size]
        shares = self.gather(lambda: list(ordered_map(function, own_items, n_threads)))
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def farm_out(
        self,
        function: Callable[[Item], Iterable[Result]],
        items: Iterable[Item],
        collect: Callable[[Result], None],
        n_threads: int,
    ) -> None:
        """Hand items to whichever thread of whichever rank is free, and collect parts as they come.

        Only rank 0's `items` and `collect` are used, and only from the calling thread.
        """
        self._lead(Workers(function, n_threads), n_threads, items, collect)

    def _lead(self, workers: Workers, n_working: int, items: Iterable, collect: Callable) -> None:
        """After a failure, hand out nothing more, and raise it once every worker has stopped."""
        items = iter(items)
        failure = None
        while n_working:
            try:
                rank, (kind, content) = self._next_message(workers)
            except queue.Empty:
                continue
            if kind is Message.WANT:
                item = None if failure else next(items, None)
                if item is None:
                    n_working -= 1
                self._hand_over(item, rank, workers)
            elif failure is None and kind is Message.ERROR:
                failure = content
            elif failure is None:
                try:
                    collect(content)
                except Exception as error:
                    failure = error
        if failure is not None:
            raise failure

    def _next_message(self, workers: Workers) -> tuple[int, tuple[Message, Any]]:
        return self.rank, workers.messages.get(timeout=_WAKING_SECONDS)

    def _hand_over(self, item: Any, rank: int, workers: Workers) -> None:
        workers.items.put(item)

    def abort(self, code: int) -> None:
        """End the other ranks, which would wait for this one for ever."""


LOCAL = Ranks()
