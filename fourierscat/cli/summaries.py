"""What a job over files did, for the terminal."""

import sys
from argparse import Namespace

from fourierscat.core.wording import counted
from fourierscat.jobs.runner.job import Summary, problems_path

_MOST_PROBLEMS_SHOWN = 20


def print_summary(summary: Summary, options: Namespace) -> int:
    """Print the summary, and return the exit code."""
    if options.ranks.is_leader:
        for line in summary.notes.lines(options.verbose):
            print(line)
        _print_problems(summary, options.output)
        print(_last_line(summary, options.output))
        if summary.also_wrote:
            print(f"Also wrote {', '.join(summary.also_wrote)}")
    if not summary.n_files:
        return 2
    return 1 if summary.failures else 0


def _print_problems(summary: Summary, output: str) -> None:
    problems = [f"error: {message}" for message in summary.failures.values()]
    problems += [f"warning: {message}" for message in summary.damaged.values()]
    problems += [f"warning: {message}" for message in summary.doubtful.values()]
    if not problems:
        return
    counts = f"{len(summary.failures)} failed and {len(summary.damaged)} damaged"
    if summary.doubtful:
        counts += f", and {len(summary.doubtful)} in doubt"
    lines = [
        *problems[:_MOST_PROBLEMS_SHOWN],
        f"{counts}; all are listed in {problems_path(output)}",
    ]
    print(*lines, sep="\n", file=sys.stderr)


def _last_line(summary: Summary, output: str) -> str:
    if not summary.n_files:
        return f"No file could be read, so {output} was not written"
    found = "" if summary.n_found is None else f"{counted(summary.n_found, 'row')} from "
    line = f"Wrote {output}: {found}{counted(summary.n_files, 'file')}"
    if summary.audio_seconds:
        line += f", {summary.audio_seconds / 3600:.3g} hours"
    line += f", in {summary.wall_seconds:.1f} s"
    if summary.computed_seconds:
        line += f" ({summary.computed_seconds / summary.wall_seconds:,.0f}x real time)"
    if summary.n_resumed:
        line += f"; {summary.n_resumed:,} were already done"
    return line
