"""Timing and reporting that all the benchmarks share."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).parent / "results"
RELEASE = "eb7789a"
#: The settings of the headline comparison, ours and Kymatio's.
HEADLINE = {"J": (9, 12), "Q": (16, 1)}
KYMATIO = {"J": 12, "Q": (16, 1)}


def options(description, parts):
    """Parse the data folder and which of the named `parts` to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)} (default: all)")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[1] / "data")
    found = parser.parse_args()
    if unknown := set(found.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    return found


def run_parts(description, *functions):
    parts = {function.__name__: function for function in functions}
    found = options(description, parts)
    RESULTS.mkdir(exist_ok=True)
    for name in found.parts or parts:
        print(f"\n## {name}\n", flush=True)
        try:
            parts[name](found.data)
        except MissingData as missing:
            print(f"skipped: there is no {missing}; see data/README.md, or give --data")


class MissingData(Exception):
    pass


def need(path):
    if not path.exists():
        raise MissingData(path)
    return path


def once(function):
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def race(*functions, rounds=5, seconds=0.3):
    """Return each function's best warm time. They take turns, so that drift hits all alike."""
    for function in functions:
        function()
    best = [np.inf] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            deadline = time.perf_counter() + seconds
            while True:
                best[index] = min(best[index], once(function)[0])
                if time.perf_counter() > deadline:
                    break
    return best


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def process(*arguments, cores=None, env=None):
    """Run a program, and return its wall seconds and its peak memory in MB."""
    # A child inherits its parent's peak memory, so a small process stands between the two.
    measure = (
        "import os, resource, subprocess, sys, time\n"
        f"if {cores}: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = subprocess.check_output(
        [sys.executable, "-c", measure, *map(str, arguments)], env=os.environ | (env or {})
    )
    seconds, kilobytes = map(float, line.split())
    return seconds, kilobytes / 1024


def command(*arguments, ranks=None, **options):
    """Run `fourierscat` afresh, with nothing left from an earlier run to resume or to protect."""
    if "-o" in arguments:
        output = arguments[arguments.index("-o") + 1]
        for suffix in "", ".resume", ".json", ".files.csv":
            Path(f"{output}{suffix}").unlink(missing_ok=True)
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", ranks] if ranks else []
    mpi = ["--mpi", "--jobs", 1] if ranks else []
    return process(*launcher, sys.executable, "-m", "fourierscat", *arguments, *mpi, **options)


@contextmanager
def released():
    """Yield the environment in which `command` runs version 0.1.0, taken from git."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=RESULTS.parents[1])
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        # It cannot open a file with PyAV 19.
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps"]
        subprocess.run([*pip, "--target", folder, "av<19"], check=True)
        yield {"PYTHONPATH": folder, "PYTHONSAFEPATH": "1"}


def table(header, rows):
    def text(cell):
        if isinstance(cell, float | np.floating):
            return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
        return str(cell)

    for row in header, ["---"] * len(header):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(text, row)), "|", flush=True)
    print()
