"""Maps over threads and over MPI ranks. No other file knows either.

`comm` is an mpi4py communicator, or None for this process alone.
"""

import os
import pickle
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from fourierscat.errors import InputError, import_extra
from fourierscat.limits import MAX_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Where MPICH's mpiexec, Open MPI's and srun put the number of copies, and each copy's own number.
#: SLURM_NTASKS is no evidence: a batch script has it too, and runs once.
_LAUNCHER_VARIABLES = (
    ("PMI_SIZE", "PMI_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_MESSAGE_BYTES = 2**30  # most MPI libraries count bytes in a C int, and fail at twice this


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


def mpi_world() -> Any:
    return import_extra("mpi4py.MPI", "mpi").COMM_WORLD


def launched_copies() -> int:
    """Return how many copies of this very command mpiexec or srun says that it started."""
    for size_name, rank_name in _LAUNCHER_VARIABLES:
        size = os.environ.get(size_name, "")
        is_several = size.isdecimal() and int(size) > 1 and rank_name in os.environ
        if is_several and not _is_inherited(size_name, rank_name):
            return int(size)
    return 1


def _is_inherited(*names: str) -> bool:
    """Whether a launcher set these variables for another program, which went on to run this one.

    The launched program is the eldest ancestor that has them. One whose command ends in our own
    arguments, such as `time` or `uv run`, only wraps this one.
    """
    variables = {os.fsencode(f"{name}={os.environ[name]}") for name in names}
    arguments = [os.fsencode(argument) for argument in sys.argv[1:]]
    is_inherited = False
    for command, environment in _ancestors():
        if not variables.issubset(environment):
            break
        is_inherited = not arguments or command[-len(arguments) :] != arguments
    return is_inherited


def _ancestors() -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Yield the command and environment of our parent, then of its, as far as Linux shows them."""
    process = Path("/proc", str(os.getppid()))
    with suppress(OSError):
        while True:
            command, environment = (
                (process / name).read_bytes().removesuffix(b"\0").split(b"\0")
                for name in ("cmdline", "environ")
            )
            yield command, environment
            parent = (process / "status").read_bytes().partition(b"\nPPid:")[2].split()[0]
            process = process.with_name(parent.decode())


def is_leader(comm: Any) -> bool:
    return comm is None or comm.rank == 0


def threads_per_rank(comm: Any) -> int:
    """Share this machine's cores among the ranks that run on it."""
    from mpi4py import MPI

    neighbours = comm.allgather(MPI.Get_processor_name()).count(MPI.Get_processor_name())
    return max(1, min(count_threads(-1), (os.cpu_count() or 1) // neighbours))


def _allgather(comm: Any, content: Any) -> list[Any]:
    """Return every rank's content, in as many rounds as keep each round's total in one message."""
    data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
    share = _MESSAGE_BYTES // comm.size
    received = [bytearray() for _ in range(comm.size)]
    for start in range(0, max(comm.allgather(len(data))), share):
        for whole, piece in zip(received, comm.allgather(data[start : start + share])):
            whole.extend(piece)
    return [pickle.loads(whole) for whole in received]


def _pieces(data: bytes | bytearray) -> list[memoryview]:
    starts = range(0, len(data), _MESSAGE_BYTES)
    return [memoryview(data)[start : start + _MESSAGE_BYTES] for start in starts]


def _send(comm: Any, content: Any, rank: int) -> None:
    data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
    comm.send((comm.rank, len(data)), rank)
    for piece in _pieces(data):
        comm.Send(piece, rank)


def _receive(comm: Any) -> tuple[int, Any]:
    """Return the rank and the content of the next `_send` to this rank, from whichever other."""
    rank, size = comm.recv()
    data = bytearray(size)
    for piece in _pieces(data):
        comm.Recv(piece, rank)
    return rank, pickle.loads(data)


def _attempt(function: Callable[[], Result]) -> tuple[Result | None, Exception | None]:
    try:
        return function(), None
    except Exception as error:
        return None, error


def _gather(comm: Any, outcome: tuple[Any, Exception | None]) -> list[Any]:
    """Give every rank every rank's result, or raise the first error on all, so that none waits."""
    arrived = comm.Ibarrier()
    while not arrived.Test():  # a blocking call would spin, on a core that another rank may need
        time.sleep(_POLL_SECONDS)
    outcomes = _allgather(comm, outcome)
    for _, error in outcomes:
        if error is not None:
            raise error
    return [result for result, _ in outcomes]


def on_every_rank(function: Callable[[], Result], comm: Any) -> Result:
    """Return this rank's own result, once all ranks are known to have one."""
    if comm is None:
        return function()
    result, error = _attempt(function)
    _gather(comm, (None, error))
    return result  # type: ignore[return-value]


def shared_map(
    function: Callable[[Item], Result], items: Sequence[Item], comm: Any, n_threads: int = 1
) -> list[Result]:
    """Deal the items out over the ranks, and return all results, in order, on every rank."""
    if comm is None:
        return list(ordered_map(function, items, n_threads))
    shares = _gather(
        comm,
        _attempt(lambda: list(ordered_map(function, items[comm.rank :: comm.size], n_threads))),
    )
    return [shares[index % comm.size][index // comm.size] for index in range(len(items))]


def on_leader(function: Callable[[], Result], comm: Any) -> Result:
    """Run on rank 0 alone, and return its result on every rank."""
    return shared_map(lambda _: function(), [None], comm)[0]


_POLL_SECONDS = 0.001
_WANT, _PART, _ERROR = range(3)


def farm_out(
    function: Callable[[Item], Iterable[Result]],
    items: Iterable[Item],
    collect: Callable[[Result], None],
    n_threads: int,
    comm: Any,
) -> None:
    """Hand items to whichever thread of whichever rank is free, and collect parts as they come.

    Only rank 0's `items` and `collect` are used, and only from the calling thread.
    """
    outbox: queue.Queue[tuple[int, Any]] = queue.Queue(2 * n_threads)
    inbox: queue.SimpleQueue[Item | None] = queue.SimpleQueue()

    def work() -> None:
        while True:
            outbox.put((_WANT, None))
            if (item := inbox.get()) is None:
                return
            try:
                for part in function(item):
                    outbox.put((_PART, part))
            except Exception as error:
                outbox.put((_ERROR, error))

    n_working = n_threads
    if comm is not None:
        comm = comm.Dup()  # so that these messages cannot meet the caller's own
        n_working = sum(_gather(comm, (n_threads, None)))
    for _ in range(n_threads):
        threading.Thread(target=work, daemon=True).start()
    failure = None
    if is_leader(comm):
        failure = _lead(iter(items), collect, n_working, outbox, inbox, comm)
    else:
        _follow(n_threads, outbox, inbox, comm)
    if comm is not None:
        try:
            _gather(comm, (None, failure))
        finally:
            comm.Free()
    elif failure is not None:
        raise failure


def _lead(
    items: Iterator, collect: Callable, n_working: int, outbox: Any, inbox: Any, comm: Any
) -> Exception | None:
    failure = None
    while n_working:
        if comm is not None and comm.iprobe():
            rank, (kind, content) = _receive(comm)
        else:
            try:
                rank, (kind, content) = 0, outbox.get(timeout=_POLL_SECONDS if comm else 0.1)
            except queue.Empty:
                continue
        if kind == _WANT:
            item = None if failure else next(items, None)
            n_working -= item is None
            if rank == 0:
                inbox.put(item)
            else:
                _send(comm, item, rank)
        elif failure is None:
            failure = content if kind == _ERROR else _attempt(partial(collect, content))[1]
    return failure


def _follow(n_working: int, outbox: Any, inbox: Any, comm: Any) -> None:
    while n_working:
        message = outbox.get()
        _send(comm, message, 0)
        if message[0] == _WANT:
            _, item = _receive(comm)
            n_working -= item is None
            inbox.put(item)
