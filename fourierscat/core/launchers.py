"""Telling whether mpiexec or srun started several copies of this command."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

#: Where MPICH's mpiexec, Open MPI's and srun put the number of copies, and each copy's own number.
#: SLURM_NTASKS is no evidence: a batch script has it too, and runs once.
_LAUNCHER_VARIABLES = (
    ("PMI_SIZE", "PMI_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_LOCAL_RANK_VARIABLES = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


def launched_copies() -> int:
    """Return how many copies of this very command mpiexec or srun says that it started."""
    for size_name, rank_name in _LAUNCHER_VARIABLES:
        size = os.environ.get(size_name, "")
        is_several = size.isdecimal() and int(size) > 1 and rank_name in os.environ
        if is_several and not _is_inherited(size_name, rank_name):
            return int(size)
    return 1


def local_rank() -> int:
    """Return this copy's number among those that were started on this computer, or else 0."""
    numbers = (os.environ.get(name, "") for name in _LOCAL_RANK_VARIABLES)
    return int(next(filter(str.isdecimal, numbers), 0))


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
