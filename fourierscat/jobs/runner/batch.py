"""Running a function over many recordings: on all threads and ranks, resumably, losing nothing."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.core.threads import count_threads
from fourierscat.core.version import __version__
from fourierscat.io.audio import AudioFile
from fourierscat.io.files import AUDIO_SUFFIXES, remove_partials
from fourierscat.io.outputs import Output
from fourierscat.jobs.runner.job import Job, Summary, failure_message, write_results
from fourierscat.jobs.runner.journal import Finished, Journal, open_journal, stamp_of

_BYTES_PER_TASK = 2**19  # small files go out together, or handing them over would cost the most
_FILES_PER_TASK = 16
_FILES_PER_BATCH = 128
_BYTES_PER_VALUE = 2  # as most recorders store them
_FILES_PER_PROBE = 64
_LONG_SHARE = 0.7  # of a thread's fair share: a longer file gets all of its rank's threads

#: Takes an open file and a thread count, and yields arrays of records.
Process = Callable[[AudioFile, int], Iterable[Array]]


class Together(NamedTuple):
    """How to process short files in batches, for a device."""

    hold: Callable[[AudioFile], Source | None]  # reads one into memory, unless it is long
    process: Callable[[list[Source]], list[Array]]  # gives each one's records
    n_values: int  # in a batch


class Batch:
    """One job's files. Under MPI every rank makes the same calls, and rank 0 alone keeps track."""

    def __init__(self, job: Job, n_jobs: int | None) -> None:
        self.output = job.output
        self._job = job
        self._ranks = job.ranks
        self._n_threads = count_threads(n_jobs)
        self.files: list[str] = []
        self.summary = Summary()
        self._journal: Journal
        self._claimed: Output

    def _start(self, stack: ExitStack) -> None:
        self.files = self._job.find(AUDIO_SUFFIXES, self.summary)
        self._claimed = self._job.claim(self.files)
        if not any(map(os.path.lexists, self.files)):
            causes = [*self.summary.failures.values(), *(f"{f} does not exist" for f in self.files)]
            none_found = f"no recordings in {', '.join(map(str, self._job.inputs))}"
            notes = "".join(f"\n{line}" for line in self.summary.notes.lines())
            raise InputError(causes[0] if causes else none_found + notes)
        self._journal = stack.enter_context(open_journal(self.output, self._job.journal))
        remove_partials(self.output)

    def highest_rate(self) -> int | None:
        """Return the highest rate of any readable file, opening those not seen before."""
        rates = {0}
        unknown = []
        for file in self.files:
            known = self._journal.finished(file, stamp_of(file))
            if known is None:
                unknown.append(file)
            else:
                rates.add(known.rate)

        def probe(files: list[str]) -> Iterator[set[int]]:
            yield {audio.rate for audio in _readable(files)}

        tasks = (
            unknown[at : at + _FILES_PER_PROBE] for at in range(0, len(unknown), _FILES_PER_PROBE)
        )
        self._ranks.farm_out(probe, tasks, rates.update, 1)
        return self._ranks.on_leader(lambda: max(rates) or None)

    def first_readable(self) -> Path | None:
        return self._ranks.on_leader(lambda: next((f.path for f in _readable(self.files)), None))

    def run(self, process: Process, fingerprint: str, together: Together | None = None) -> None:
        """Process the files whose results, under these settings, are not already in the journal."""
        from tqdm import tqdm

        todo: list[str] = []

        def find_todo() -> None:
            self._journal.begin(f"{__version__} {fingerprint}")
            todo.extend(f for f in self.files if not self._journal.finished(f, stamp_of(f)))

        self._ranks.on_leader(find_todo)
        self.summary.n_resumed = len(self.files) - len(todo)
        sizes = np.array([int(stamp_of(file).partition(" ")[0] or 0) for file in todo], np.int64)
        is_quiet = (
            None if self._job.progress and self._ranks.is_leader else True
        )  # None: on a terminal
        bar = tqdm(
            total=len(self.files), initial=self.summary.n_resumed, unit="file", disable=is_quiet
        )

        def work(task: tuple[list[str], bool]) -> Iterator[list[tuple[str, Any]]]:
            files, is_long = task
            reports: list[tuple[str, Any]] = []
            if together is not None and len(files) > 1:
                reports = list(_reports_together(files, together))
            done = {file for file, _ in reports}
            for file in (each for each in files if each not in done):
                for report in _reports(file, process, self._n_threads if is_long else 1):
                    reports.append((file, report))
                    if len(reports) > 2 * len(files):
                        yield reports
                        reports = []
            yield reports

        def record(reports: list[tuple[str, Any]]) -> None:
            for file, report in reports:
                if isinstance(report, tuple):
                    self._journal.add_part(file, *report)
                    continue
                if isinstance(report, Finished):
                    self._journal.finish(file, report)
                    self.summary.computed_seconds += report.duration
                else:
                    self._journal.forget(file)
                    self.summary.failures[file] = report
                bar.update()

        with bar:
            self._ranks.farm_out(work, self._tasks(todo, sizes, together), record, self._n_threads)

    def _tasks(
        self, files: list[str], sizes: Array, together: Together | None
    ) -> Iterator[tuple[list[str], bool]]:
        """Yield the longest files first, so that none is left running alone at the end."""
        fair_share = sizes.sum() / (self._n_threads * self._ranks.size)
        most_bytes = min(_BYTES_PER_TASK, fair_share / 4)
        most_files = _FILES_PER_TASK
        if together is not None:
            most_bytes = min(_BYTES_PER_VALUE * together.n_values, sizes.sum() / self._ranks.size)
            most_files = _FILES_PER_BATCH
        task = []
        n_bytes = 0
        for index in np.argsort(-sizes, kind="stable"):
            task.append(files[index])
            n_bytes += sizes[index]
            if n_bytes >= most_bytes or len(task) == most_files:
                yield task, bool(sizes[index] > max(_LONG_SHARE * fair_share, _BYTES_PER_TASK))
                task = []
                n_bytes = 0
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
def open_batch(job: Job, n_jobs: int | None) -> Iterator[Batch]:
    started = time.perf_counter()
    batch = Batch(job, n_jobs)
    with ExitStack() as stack:
        job.ranks.on_leader(lambda: batch._start(stack))
        yield batch
    batch.summary.wall_seconds = time.perf_counter() - started


def _readable(files: list[str]) -> Iterator[AudioFile]:
    for file in files:
        try:
            with AudioFile(file) as audio:
                pass
        except Exception:
            continue  # it is reported when its turn comes
        yield audio


def _reports(file: str, process: Process, n_threads: int) -> Iterator[Any]:
    """Yield a file's numbered parts, and then its `Finished` or the message of its failure."""
    stamp = stamp_of(file)
    try:
        with AudioFile(file) as audio:
            yield from enumerate(records.tobytes() for records in process(audio, n_threads))
        yield _finished(audio, stamp)
    except Exception as error:  # whatever one file does, the others still get their turn
        yield failure_message(file, error)


def _reports_together(files: list[str], together: Together) -> Iterator[tuple[str, Any]]:
    """Yield the reports of those files that go through in batches. The rest are to go alone."""
    held: list[tuple[str, Finished, Source]] = []
    for file in files:
        with suppress(Exception):
            stamp = stamp_of(file)
            with AudioFile(file) as audio:
                source = together.hold(audio)
            if source is not None:
                held.append((file, _finished(audio, stamp), source))
        is_full = sum(source.n_values for *_, source in held) >= together.n_values
        if held and (is_full or file == files[-1]):
            results: list[Array] = []
            with suppress(Exception):
                results = together.process([source for *_, source in held])
            for (name, finished, _), records in zip(held, results):
                yield name, (0, records.tobytes())
                yield name, finished
            held = []


def _finished(audio: AudioFile, stamp: str) -> Finished:
    return Finished(
        stamp,
        audio.n_samples / audio.rate,
        audio.rate,
        audio.time_expansion,
        audio.problems,
        audio.cautions,
        audio.start_time,
    )
