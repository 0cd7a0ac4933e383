"""Fourier scattering beside Kymatio, and across sizes, threads and options."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.fft
from common import (
    HEADLINE,
    KYMATIO,
    command,
    geometric_mean,
    need,
    noise,
    once,
    process,
    race,
    released,
    run_parts,
    table,
)  # fmt: skip
from scipy.io import wavfile

import fourierscat as fs


def ours(X, **options):
    return partial(fs.FourierScattering(**HEADLINE | options).fit(X).transform, X)


def kymatio(data):
    import torch
    from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
    from kymatio.scattering1d.frontend.torch_frontend import ScatteringTorch1D

    torch.set_num_threads(1)
    print("One thread, float32, warm. Kymatio computes a modulus, and S alone, locally averaged.")
    print('We compute S and V, globally: of a power, and under "modulus" of a modulus too.\n')
    ours(noise(1, 100))()  # loads the compiled kernels
    rows = []
    for exponent in 16, 18, 20:
        x = noise(1, 2**exponent)
        their_setup, on_numpy = once(partial(ScatteringNumPy1D, shape=x.size, **KYMATIO))
        on_torch = ScatteringTorch1D(shape=x.size, **KYMATIO)
        first_call = once(lambda x=x: ours(x)())[0]
        *theirs, power, modulus = race(
            partial(on_numpy, x),
            partial(on_torch, torch.from_numpy(x)),
            ours(x),
            ours(x, nonlinearity="modulus"),
            rounds=3,
        )
        milliseconds = [1e3 * t for t in (*theirs, power, modulus, their_setup, first_call - power)]
        rows.append((f"2^{exponent}", *milliseconds, min(theirs) / power, min(theirs) / modulus))
    header = ["N", "Kymatio, NumPy (ms)", "Kymatio, PyTorch (ms)", "Power (ms)", "Modulus (ms)"]
    table([*header, "Their set-up (ms)", "Ours (ms)", "Power ratio", "Modulus ratio"], rows)
    n_paths = fs.FourierScattering(**HEADLINE, invariants=("mean",)).fit(x).n_columns_
    print(f"Paths: Kymatio {on_numpy(x).shape[1]}, fourierscat {n_paths}.")
    power, modulus = (geometric_mean(row[at] for row in rows) for at in (-2, -1))
    print(f"Geometric mean: {power:.0f}x for power, {modulus:.0f}x for modulus.")


def sizes(data):
    def per_sample(X):
        small, other = race(ours(noise(1, 2**16)), ours(X))
        return other / X.size / (small / 2**16)

    def threads(X):
        one, two = race(ours(X), ours(X, n_jobs=2))
        return one / two

    lengths = np.random.default_rng(0).choice(np.arange(20_000, 200_000), 200, replace=False)
    # Each side has filters that nothing else here has used, so that both calls really are first.
    ours(noise(1, 100))()
    ragged = once(ours([noise(n) for n in lengths], epsilon=1.01e-4))[0]
    equal = once(ours([noise(lengths.sum() // 200) for _ in lengths], epsilon=1.02e-4))[0]
    banks = [
        np.divide(
            *race(partial(fs.MorletBank, n, 5, 16), partial(scipy.fft.rfft, noise(n).astype(float)))
        )
        for n in (2**16, 2**18, 2**20, 2**22)
    ]
    table(
        ["Measure", "Ratio"],
        [
            ("Time per sample at 2^22 over that at 2^16", per_sample(noise(1, 2**22))),
            ("200 lengths, first call, over equal lengths", ragged / equal),
            ("1,000 clips of 4,096, per sample, over 2^16", per_sample(noise(1000, 4096))),
            ("Two threads over one: 32 clips of 2^17", threads(noise(32, 2**17))),
            ("Two threads over one: 1,000 clips of 4,096", threads(noise(1000, 4096))),
            ("Two threads over one: one signal of 2^23", threads(noise(1, 2**23))),
            ("Table 2's bank over one real FFT, worst of four sizes", max(banks)),
        ],
    )


def options(data):
    changes = {
        "averaging=4096": {"averaging": 4096},
        "averaging=512": {"averaging": 512},
        'with "max"': {"invariants": ("mean", "dispersion", "max")},
        'scaling="floor"': {"scaling": "floor"},
        "a third layer at Q = 1": {"J": (9, 12, 12), "Q": (16, 1, 1)},
        "J_fr=3": {"J_fr": 3},
        "float64": {"dtype": "float64"},
    }
    signals = [noise(1, 2**exponent) for exponent in (16, 18, 20)]
    table(
        ["Over the default", "2^16", "2^18", "2^20"],
        (
            (name, *(np.divide(*race(ours(x, **change), ours(x), rounds=3)) for x in signals))
            for name, change in changes.items()
        ),
    )


def commands(data):
    recordings = need(data / "birds" / "audio")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "features.csv"
        short = min(recordings.glob("*/*"), key=lambda path: path.stat().st_size)
        second = min(command("extract", short, "-o", output)[0] for _ in range(3))
        seconds = command("extract", recordings, "-o", output, cores=1)[0]
        speed = fs.read_features(output).facts["duration"].sum() / seconds
    usage = min(process(sys.executable, "-m", "fourierscat", "--help")[0] for _ in range(3))
    rows = [("extract, one core, times real time", speed), ("--help (s)", usage)]
    table(["Whole process", "Result"], [*rows, ("A second run on one short file (s)", second)])


def folder(data):
    """`extract` on two hours of one-minute WAVs of bird song, beside version 0.1.0."""
    paths = sorted(need(data / "birds").glob("audio/*/*"))[::2]
    sound = np.concatenate([fs.read_audio(path)[0][0] for path in paths])
    with tempfile.TemporaryDirectory() as scratch, released() as old:
        minutes = np.resize((sound * 20000).astype("i2"), (120, 60 * 48_000))
        for index, minute in enumerate(minutes):
            wavfile.write(f"{scratch}/{index}.wav", 48_000, minute)
        runs = [
            [
                command("extract", scratch, "-o", f"{scratch}/{i}.npz", cores=1, env=env)[0]
                for i, env in enumerate([None, old])
            ]
            for _ in range(3)
        ]
    now, before = np.min(runs, axis=0)
    table(["Now (s)", "0.1.0 (s)", "Ratio"], [(now, before, before / now)])


if __name__ == "__main__":
    run_parts(__doc__, kymatio, sizes, options, commands, folder)
