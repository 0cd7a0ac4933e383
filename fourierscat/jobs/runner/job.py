"""One run of a command over files: where it writes, who shares the work, and what it did."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.mpi import as_ranks
from fourierscat.io.feature_tables import Rows, write_table
from fourierscat.io.files import AUDIO_SUFFIXES, OTHER_KINDS, find_files, suffix_of
from fourierscat.io.notes import Notes
from fourierscat.io.outputs import Output

Inputs = Sequence[str | os.PathLike]
_PROBLEMS = ".problems.csv"
#: What the names of a survey's table of files, and of its picture, add to the table of detections.
FILES_SUFFIX = ".files.csv"
ACTIVITY_SUFFIX = ".activity.png"


@dataclass
class Summary:
    """What a job over files did.

    Attributes
    ----------
    n_files : int
        The files that were read.
    n_resumed : int
        The files that an earlier run had done.
    audio_seconds : float
        The length of the sound.
    wall_seconds : float
        The time that the job took.
    failures : dict
        Why, for each file that has no rows.
    damaged : dict
        What was wrong with each file that gave only what could be read.
    doubtful : dict
        The same for files that are silent, or too narrow in band for the model.
    n_found : int or None
        Detections, or the moments of a search.
    also_wrote : list
        What it wrote besides the output.
    """

    n_files: int = 0
    n_resumed: int = 0
    audio_seconds: float = 0.0
    computed_seconds: float = 0.0
    wall_seconds: float = 0.0
    sample_rate: float | None = None
    failures: dict[str, str] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)  # silent, or too narrow for a model
    notes: Notes = field(default_factory=Notes)  # what the folders held besides
    n_found: int | None = None  # detections, or moments
    also_wrote: list[str] = field(default_factory=list)


class Running(TypedDict, total=False):
    """The keywords that every job over files takes.

    Attributes
    ----------
    overwrite : bool
        Whether to replace an output that is not the command's own, unedited.
    journal : path or None
        A folder for the results so far, which are otherwise kept beside the output.
    comm : an mpi4py communicator
        Its ranks share the files.
    progress : bool
        Whether to show a bar, on a terminal.
    """

    overwrite: bool
    journal: str | os.PathLike | None
    comm: Any
    progress: bool


class Job:
    def __init__(
        self,
        command: str,
        inputs: Inputs,
        output: str | os.PathLike,
        *,
        overwrite: bool = False,
        journal: str | os.PathLike | None = None,
        comm: Any = None,
        progress: bool = False,
    ) -> None:
        self.command = command
        self.inputs: Inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        self.output = output
        self.overwrite = overwrite
        self.journal = journal
        self.ranks = as_ranks(comm)
        self.progress = progress
        #: What the names of other files that the job writes add to the output's.
        self.companions = [_PROBLEMS]

    def claim(self, files: Sequence[str]) -> Output:
        return Output(self.output, self.command, self.overwrite, files, self.companions)

    def find(self, suffixes: Collection[str], summary: Summary) -> list[str]:
        """Return the files to process. An earlier run's own files among them are passed over."""
        found = find_files(self.inputs, summary.failures.__setitem__, summary.notes)
        named = {os.fspath(each) for each in self.inputs}
        table = os.path.abspath(self.output)
        own = {table + part for part in ("", *self.companions, ".json", ".resume", ".resume-wal")}
        files = []
        for file in found:
            is_own = suffix_of(file) not in AUDIO_SUFFIXES and os.path.abspath(file) in own
            if file in named or (suffix_of(file) in suffixes and not is_own):
                files.append(file)
            elif not is_own:
                summary.notes.leave_out(OTHER_KINDS, file)
        return files


def problems_path(output: str | os.PathLike) -> Path:
    return Path(f"{output}{_PROBLEMS}")


def failure_message(file: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"{file}: there is not enough memory for it with these settings"
    if not isinstance(error, InputError):
        return f"{file}: it could not be processed ({type(error).__name__}: {error})"
    return str(error) if os.path.basename(file) in str(error) else f"{file}: {error}"


def write_results(output: Output, summary: Summary, write: Callable[[], None]) -> None:
    """List the problems beside the output, and call `write` if any file could be read."""
    problems = [(file, "failed", message) for file, message in summary.failures.items()]
    problems += [(file, "damaged", message) for file, message in summary.damaged.items()]
    problems += [(file, "doubtful", message) for file, message in summary.doubtful.items()]
    path = problems_path(output.path)
    with output.replacing():
        if problems:
            facts = dict(zip(("file", "status", "message"), np.array(problems, object).T))
            write_table(path, lambda: iter([Rows(facts, np.empty((len(problems), 0)))]))
        else:
            path.unlink(missing_ok=True)
        if summary.n_files:
            write()
