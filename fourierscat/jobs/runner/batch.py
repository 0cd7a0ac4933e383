"""Running a function over many recordings: on all threads and ranks, resumably, losing nothing."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import fourierscat
from fourierscat.core.errors import InputError
from fourierscat.core.ranks import Ranks
from fourierscat.core.signals import Array
from fourierscat.core.threads import count_threads
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import Rows, write_table
from fourierscat.io.files import AUDIO_SUFFIXES, OTHER_KINDS, find_files, remove_partials, suffix_of
from fourierscat.io.notes import Notes
from fourierscat.io.outputs import Output
from fourierscat.jobs.runner.journal import Finished, Journal, open_journal, stamp_of

_BYTES_PER_TASK = 2**19  # small files go out together, or handing them over would cost the most
_FILES_PER_TASK = 16
_PROBLEMS = ".problems.csv"

#: Takes an open file and a thread count, and yields arrays of records.
Process = Callable[[AudioFile, int], Iterable[Array]]


@dataclass
class Summary:
    """What a job did. `failures` have no rows; `damaged` files gave what could be read."""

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


@dataclass(frozen=True)
class Destination:
    """Where `command` puts its table and its journal, and whether it may replace anything."""

    table: str | os.PathLike
    command: str
    overwrite: bool = False
    journal: str | os.PathLike | None = None

    def claim(self, inputs: Sequence[str]) -> Output:
        has_metadata = self.command == "extract" and suffix_of(self.table) == ".csv"
        companions = [_PROBLEMS, *[".json"] * has_metadata]
        return Output(self.table, self.command, self.overwrite, inputs, companions)

    def find(
        self, inputs: Sequence[str | os.PathLike], suffixes: Collection[str], summary: Summary
    ) -> list[str]:
        """Return the files to process. An earlier run's own files among them are passed over."""
        found = find_files(inputs, summary.failures.__setitem__, summary.notes)
        named = {os.fspath(each) for each in inputs}
        table = os.path.abspath(self.table)
        own = {table + part for part in ("", _PROBLEMS, ".json", ".resume", ".resume-wal")}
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


class Batch:
    """One job's files. Under MPI every rank makes the same calls, and rank 0 alone keeps track."""

    def __init__(
        self, destination: Destination, n_jobs: int | None, ranks: Ranks, progress: bool
    ) -> None:
        self.output = destination.table
        self._destination = destination
        self._ranks = ranks
        self._progress = progress
        self._n_threads = count_threads(n_jobs)
        self.files: list[str] = []
        self.summary = Summary()
        self._journal: Journal
        self._claimed: Output

    def _start(self, inputs: Sequence[str | os.PathLike], stack: ExitStack) -> None:
        self.files = self._destination.find(inputs, AUDIO_SUFFIXES, self.summary)
        self._claimed = self._destination.claim(self.files)
        if not any(map(os.path.lexists, self.files)):
            causes = [*self.summary.failures.values(), *(f"{f} does not exist" for f in self.files)]
            none_found = f"no recordings in {', '.join(map(str, inputs))}"
            notes = "".join(f"\n{line}" for line in self.summary.notes.lines())
            raise InputError(causes[0] if causes else none_found + notes)
        self._journal = stack.enter_context(open_journal(self.output, self._destination.journal))
        remove_partials(self.output)

    def highest_rate(self) -> int | None:
        """Return the highest rate of any readable file, opening those not seen before."""
        rates, unknown = {0}, []
        for file in self.files:
            known = self._journal.finished(file, stamp_of(file))
            if known is None:
                unknown.append(file)
            else:
                rates.add(known.rate)

        def probe(files: list[str]) -> Iterator[set[int]]:
            yield {opened.rate for opened in _readable(files)}

        tasks = (unknown[at : at + 64] for at in range(0, len(unknown), 64))
        self._ranks.farm_out(probe, tasks, rates.update, 1)
        return self._ranks.on_leader(lambda: max(rates) or None)

    def first_readable(self) -> Path | None:
        return self._ranks.on_leader(lambda: next((f.path for f in _readable(self.files)), None))

    def run(self, process: Process, fingerprint: str) -> None:
        """Process the files whose results, under these settings, are not already in the journal."""
        from tqdm import tqdm

        todo: list[str] = []

        def find_todo() -> None:
            self._journal.begin(f"{fourierscat.__version__} {fingerprint}")
            todo.extend(f for f in self.files if not self._journal.finished(f, stamp_of(f)))

        self._ranks.on_leader(find_todo)
        self.summary.n_resumed = len(self.files) - len(todo)
        sizes = np.array([int(stamp_of(file).partition(" ")[0] or 0) for file in todo], np.int64)
        is_quiet = None if self._progress and self._ranks.is_leader else True  # None: on a terminal
        bar = tqdm(
            total=len(self.files), initial=self.summary.n_resumed, unit="file", disable=is_quiet
        )

        def work(task: tuple[list[str], bool]) -> Iterator[list[tuple[str, Any]]]:
            files, is_long = task
            events: list[tuple[str, Any]] = []
            for file in files:
                for event in _events(file, process, self._n_threads if is_long else 1):
                    events.append((file, event))
                    if len(events) > 2 * len(files):
                        yield events
                        events = []
            yield events

        def record(events: list[tuple[str, Any]]) -> None:
            for file, event in events:
                if isinstance(event, tuple):
                    self._journal.add_part(file, *event)
                    continue
                if isinstance(event, Finished):
                    self._journal.finish(file, event)
                    self.summary.computed_seconds += event.duration
                else:
                    self._journal.forget(file)
                    self.summary.failures[file] = event
                bar.update()

        with bar:
            self._ranks.farm_out(work, self._tasks(todo, sizes), record, self._n_threads)

    def _tasks(self, files: list[str], sizes: Array) -> Iterator[tuple[list[str], bool]]:
        """Yield the longest files first, so that none is left running alone at the end."""
        fair_share = sizes.sum() / (self._n_threads * self._ranks.size)
        task, n_bytes = [], 0
        for index in np.argsort(-sizes, kind="stable"):
            task.append(files[index])
            n_bytes += sizes[index]
            if n_bytes >= min(_BYTES_PER_TASK, fair_share / 4) or len(task) == _FILES_PER_TASK:
                yield task, bool(sizes[index] > max(0.7 * fair_share, _BYTES_PER_TASK))
                task, n_bytes = [], 0
        if task:
            yield task, False

    def results(self, dtype: np.dtype) -> Iterator[tuple[str, Finished, Iterator[Array]]]:
        """Yield each file that could be read, in order, with its records."""
        for file in self.files:
            if (found := self._journal.finished(file)) is not None:
                yield (
                    file,
                    found,
                    (np.frombuffer(data, dtype) for data in self._journal.parts(file)),
                )

    def warnings(self, found: Finished, n_rows: int) -> dict[str, Array]:
        """Return a file's part of a last column, which a table has if any result is in doubt."""
        column = np.full(n_rows, "; ".join(found.cautions), object)
        return {"warning": column} if self.summary.doubtful else {}

    def finish(self, write: Callable[[], None]) -> None:
        """Call `write` if any file could be read, and list the problems beside the output."""

        def conclude() -> Summary:
            summary = self.summary
            for file, found, _ in self.results(np.dtype("u1")):
                summary.n_files += 1
                summary.audio_seconds += found.duration
                if found.problems:
                    summary.damaged[file] = f"{file}: {'; '.join(found.problems)}"
                if found.cautions:
                    summary.doubtful[file] = f"{file}: {'; '.join(found.cautions)}"
            summary.failures = dict(sorted(summary.failures.items()))
            write_results(self._claimed, summary, write)
            if not summary.failures:  # a folder that is only out of reach should keep its results
                self._journal.keep_only(self.files)
            return summary

        self.summary = self._ranks.on_leader(conclude)


@contextmanager
def open_batch(
    inputs: Sequence[str | os.PathLike],
    destination: Destination,
    n_jobs: int | None,
    ranks: Ranks,
    progress: bool,
) -> Iterator[Batch]:
    started, batch = time.perf_counter(), Batch(destination, n_jobs, ranks, progress)
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    with ExitStack() as stack:
        ranks.on_leader(lambda: batch._start(inputs, stack))
        yield batch
    batch.summary.wall_seconds = time.perf_counter() - started


def _readable(files: list[str]) -> Iterator[AudioFile]:
    for file in files:
        try:
            with AudioFile(file) as opened:
                pass
        except Exception:
            continue  # it is reported when its turn comes
        yield opened


def _events(file: str, process: Process, n_threads: int) -> Iterator[Any]:
    """Yield a file's numbered parts, and then its `Finished` or the message of its failure."""
    stamp = stamp_of(file)
    try:
        with AudioFile(file) as opened:
            yield from enumerate(records.tobytes() for records in process(opened, n_threads))
        duration = opened.n_samples / opened.rate
        yield Finished(
            stamp, duration, opened.rate, opened.time_expansion, opened.problems, opened.cautions
        )
    except Exception as error:  # whatever one file does, the others still get their turn
        yield failure_message(file, error)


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
