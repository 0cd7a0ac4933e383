"""Running a job over files of series, where one bad file costs only its own rows."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from fourierscat.core.errors import InputError
from fourierscat.io.feature_tables import Rows, write_table
from fourierscat.io.files import SERIES_SUFFIXES, suffix_of
from fourierscat.io.notes import Notes
from fourierscat.io.series.formats import NOT_SERIES
from fourierscat.io.series.preamble import NotSeries
from fourierscat.jobs.runner.job import Job, Summary, failure_message, write_results

#: Takes a file, and returns its rows and what there is to say of it.
Process = Callable[[str], tuple[list[Rows], Notes]]


def for_each_series_file(
    job: Job, process: Process, write: Callable[[Sequence[Rows]], None] | None = None
) -> Summary:
    """Write all files' rows to the job's output, or else give them to `write`."""
    started = time.perf_counter()
    summary = Summary()
    named = {os.fspath(each) for each in job.inputs}

    def list_files() -> list[str]:
        found = job.find(SERIES_SUFFIXES, summary)
        job.claim(found)
        if not found:
            places = ", ".join(map(str, job.inputs))
            raise InputError(f"this model is for series, and there are none in {places}")
        return found

    def finish() -> Summary:
        good = []
        for file, (result, notes) in zip(files, results):
            summary.notes.extend(notes)
            if isinstance(result, list):
                good += result
                summary.n_files += 1
            elif result is not None:
                summary.failures[file] = result
        good = _with_any_warnings(good)
        write_results(job.claim(files), summary, lambda: (write or write_plainly)(good))
        return replace(summary, wall_seconds=time.perf_counter() - started)

    def write_plainly(rows: Sequence[Rows]) -> None:
        write_table(job.output, lambda: iter(rows))

    files = job.ranks.on_leader(list_files)
    results = job.ranks.map(lambda file: _attempt(process, file, file in named), files)
    return job.ranks.on_leader(finish)


def _with_any_warnings(rows: list[Rows]) -> list[Rows]:
    """A table has the column `warning` only if some row has no answer."""
    if any(any(each.facts["warning"]) for each in rows):
        return rows
    return [
        replace(each, facts={name: own for name, own in each.facts.items() if name != "warning"})
        for each in rows
    ]


def _attempt(process: Process, file: str, is_named: bool) -> tuple[list[Rows] | str | None, Notes]:
    """Return a file's rows, the message of its failure, or None if it is only a note."""
    try:
        return process(file)
    except Exception as error:  # whatever one file does, the others still get their turn
        notes = Notes()
        if not is_named and (isinstance(error, NotSeries) or suffix_of(file) == ".txt"):
            notes.leave_out(NOT_SERIES, failure_message(file, error))
            return None, notes
        return failure_message(file, error), notes
