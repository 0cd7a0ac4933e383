"""Ranks that talk through mpi4py. No other file knows MPI."""

import os
import pickle
import time
from collections.abc import Callable, Iterable
from typing import Any

from fourierscat.core.errors import import_extra
from fourierscat.core.ranks import LOCAL, Message, Ranks, Workers
from fourierscat.core.threads import Item, Result

_MESSAGE_BYTES = 2**30  # most MPI libraries count bytes in a C int, and fail at twice this
_POLL_SECONDS = 0.001
_FORWARDING_SECONDS = 0.5  # an abort makes mpiexec drop what it has not yet printed


def as_ranks(comm: Any) -> Ranks:
    """Take a caller's `comm`: None, an mpi4py communicator, or `Ranks`."""
    if comm is None:
        return LOCAL
    return comm if isinstance(comm, Ranks) else MpiRanks(comm)


def world() -> Ranks:
    return MpiRanks(import_extra("mpi4py.MPI", "mpi").COMM_WORLD)


class MpiRanks(Ranks):
    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self.rank = comm.rank
        self.size = comm.size

    def count_cores(self) -> int:
        from mpi4py import MPI

        machine = MPI.Get_processor_name()
        n_neighbours = self._comm.allgather(machine).count(machine)
        return max(1, min(super().count_cores(), (os.cpu_count() or 1) // n_neighbours))

    def gather(self, function: Callable[[], Result]) -> list[Result]:
        outcome: tuple[Any, Exception | None]
        try:
            outcome = function(), None
        except Exception as error:
            outcome = None, error
        arrived = self._comm.Ibarrier()
        while not arrived.Test():  # a blocking call would spin, on a core that another rank needs
            time.sleep(_POLL_SECONDS)
        outcomes = self._allgather(outcome)
        for _, failure in outcomes:
            if failure is not None:
                raise failure
        return [result for result, _ in outcomes]

    def farm_out(
        self,
        function: Callable[[Item], Iterable[Result]],
        items: Iterable[Item],
        collect: Callable[[Result], None],
        n_threads: int,
    ) -> None:
        apart = MpiRanks(self._comm.Dup())  # so that these messages cannot meet the caller's own
        n_working = sum(apart.gather(lambda: n_threads))
        workers = Workers(function, n_threads)
        try:
            if self.is_leader:
                apart.gather(lambda: apart._lead(workers, n_working, items, collect))
            else:
                apart._follow(workers, n_threads)
                apart.gather(lambda: None)
        finally:
            apart._comm.Free()

    def _follow(self, workers: Workers, n_working: int) -> None:
        """Pass messages between this rank's workers and the leader."""
        while n_working:
            kind, content = workers.messages.get()
            self._send((kind, content), 0)
            if kind is Message.WANT:
                _, item = self._receive()
                if item is None:
                    n_working -= 1
                workers.items.put(item)

    def _next_message(self, workers: Workers) -> tuple[int, tuple[Message, Any]]:
        if self._comm.iprobe():
            return self._receive()
        return self.rank, workers.messages.get(timeout=_POLL_SECONDS)

    def _hand_over(self, item: Any, rank: int, workers: Workers) -> None:
        if rank == self.rank:
            workers.items.put(item)
        else:
            self._send(item, rank)

    def abort(self, code: int) -> None:
        time.sleep(_FORWARDING_SECONDS)
        self._comm.Abort(code)

    def _allgather(self, content: Any) -> list[Any]:
        """Return every rank's content, in as many rounds as keep each round in one message."""
        data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
        share = _MESSAGE_BYTES // self.size
        received = [bytearray() for _ in range(self.size)]
        for start in range(0, max(self._comm.allgather(len(data))), share):
            for whole, piece in zip(received, self._comm.allgather(data[start : start + share])):
                whole.extend(piece)
        return [pickle.loads(whole) for whole in received]

    def _send(self, content: Any, rank: int) -> None:
        data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
        self._comm.send((self.rank, len(data)), rank)
        for piece in _pieces(data):
            self._comm.Send(piece, rank)

    def _receive(self) -> tuple[int, Any]:
        """Return the rank and the content of the next `_send` to this rank, from any other."""
        rank, size = self._comm.recv()
        data = bytearray(size)
        for piece in _pieces(data):
            self._comm.Recv(piece, rank)
        return rank, pickle.loads(data)


def _pieces(data: bytes | bytearray) -> list[memoryview]:
    starts = range(0, len(data), _MESSAGE_BYTES)
    return [memoryview(data)[start : start + _MESSAGE_BYTES] for start in starts]
