"""Long recordings, many files and MPI: time and peak memory of whole processes."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from common import command, need, noise, once, run_parts, table
from lightwaves import hidden_channels

import fourierscat as fs
from fourierscat.core.mpi import MpiRanks
from fourierscat.jobs.extract import extract


def write_noise(path, seconds, rate=48000):
    minute = (noise(round(min(seconds, 60) * rate)) * 1000).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        for index in range(max(1, round(seconds / 60))):
            file.writeframes(minute * (1 + index % 5))
    return path


def many_files(folder, n_files):
    """Fill a folder with names for a few quarter-second recordings."""
    folder.mkdir()
    originals = [
        write_noise(folder.parent / f"{index}.short", 0.25 + index / 100, 8000)
        for index in range(10)
    ]
    for index in range(n_files):
        os.link(originals[index % 10], folder / f"{index:06}.wav")
    return folder


def long_file(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        minute, night = (
            write_noise(folder / "minute.wav", 60),
            write_noise(folder / "night.wav", 36000),
        )
        # Start-up would flatter the long file, so the minute is timed warm, without it.
        warm = min(once(lambda i=i: extract([minute], folder / f"{i}.csv"))[0] for i in range(5))
        rows = []
        for options in [], ["--nonlinearity", "modulus", "--scaling", "floor"]:
            seconds, peak = command("extract", night, "-o", folder / "night.csv", *options, cores=1)
            rows.append((" ".join(["extract", *options]), seconds, peak, seconds / 600 / warm))
        model = fs.preset("birds").fit(
            [fs.Clip(noise(96000, seed=i), 48000) for i in range(4)], [0, 1] * 2
        )
        fs.save(model, folder / "model")
        rows.append(
            (
                "predict, birds",
                *command("predict", folder / "model", night, "-o", folder / "p.csv", cores=1),
                "",
            )
        )
    table(
        [
            "Ten hours at 48 kHz, one core",
            "Seconds",
            "Peak MB",
            "Per sample, over one minute's extract",
        ],
        rows,
    )


def short_files(data):
    with tempfile.TemporaryDirectory() as name:
        rows = []
        for n_files in 1000, 100_000:
            folder = many_files(Path(name) / str(n_files), n_files)
            seconds, peak = command("extract", folder, "-o", Path(name) / "table.csv")
            rows.append((f"{n_files:,}", seconds, 1e3 * seconds / n_files, peak))
    table(["Files", "Seconds", "Milliseconds each", "Peak MB"], rows)


def traced_fit(preset):
    """Under mpiexec, print the fit's seconds, those spent in shared blocks, and the bytes sent."""
    from mpi4py import MPI

    found = {"shared": 0.0, "bytes": 0}

    class Traced(MpiRanks):
        def _allgather(self, content):
            found["bytes"] += len(pickle.dumps(content))
            return super()._allgather(content)

        def map(self, function, items, *rest):
            seconds, results = once(lambda: MpiRanks.map(self, function, items, *rest))
            found["shared"] += seconds * (len(items) >= 8)
            return results

    comm = Traced(MPI.COMM_WORLD)
    X, y, _ = hidden_channels(900)
    fs.preset(preset).fit(X[:20, :2], y[:20])
    start = time.perf_counter()
    fs.preset(preset).fit(X, y, comm=comm)
    if comm.rank == 0:
        print(json.dumps(found | {"seconds": time.perf_counter() - start}))


def mpi(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X, y, _ = hidden_channels(900)
        np.savez(folder / "channels.npz", X=X, y=y)
        jobs = {
            "extract on the birds": (
                "extract",
                need(data / "birds" / "audio"),
                "-o",
                folder / "t.csv",
            )
        }
        for preset in "paper-lightwaves", "sensors":
            jobs[f"train {preset}, 900 channels"] = (
                "train",
                folder / "channels.npz",
                "-o",
                folder / "m",
                "--preset",
                preset,
            )
        times = {
            job: [min(command(*arguments, ranks=n)[0] for _ in range(2)) for n in (1, 2)]
            for job, arguments in jobs.items()
        }
    table(
        ["Whole process", "One rank (s)", "Two ranks (s)", "Ratio"],
        [(j, a, b, a / b) for j, (a, b) in times.items()],
    )

    def fit(preset, n_ranks):
        launch = [Path(sys.executable).with_name("mpiexec"), "-n", str(n_ranks), sys.executable]
        code = f"import season; season.traced_fit({preset!r})"
        return json.loads(subprocess.check_output([*launch, "-c", code], cwd=sys.path[0]))

    rows = []
    for preset in "paper-lightwaves", "sensors":
        one, two = fit(preset, 1), fit(preset, 2)
        serial = 1 - one["shared"] / one["seconds"]
        ratio, projected = one["seconds"] / two["seconds"], 1 / (serial + (1 - serial) / 8)
        rows.append((preset, one["seconds"], ratio, 100 * serial, one["bytes"] / 1e6, projected))
    header = ["One rank (s)", "Over two", "Serial (%)", "MB shared", "Projected on 8 nodes"]
    table(["Fit alone, 900 channels", *header], rows)


if __name__ == "__main__":
    run_parts(__doc__, long_file, short_files, mpi)
