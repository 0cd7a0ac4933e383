"""Every feature through every interface, on inputs that nothing was tuned on.

Each case runs in a process of its own, beside a peer or a floor, and again at a tenth of the size.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyfftw
from common import command, noise, once, process, race, run_parts, table
from lightwaves import hidden_channels
from scipy.io import wavfile
from season import many_files, write_noise

import fourierscat as fs
from fourierscat.fourier.execution.cpu.executor import CpuExecutor
from fourierscat.fourier.execution.plan import plan_for
from fourierscat.io.feature_tables import Rows, write_table

CASES = {}
FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)


def case(name, beside, scales=True):
    """Register a function of `scale` that returns our call, and a function that times the other."""
    return lambda function: CASES.setdefault(name, (function, beside, scales)) and function


def best(function):
    function()
    seconds = once(function)[0]
    return seconds if seconds > 1 else race(function, rounds=2)[0]


def ffts_alone(call):
    """Time the FFTs of every plan that `call` runs, each as one estimated pyFFTW plan."""

    counts, cascade = {}, CpuExecutor._cascade

    def counting(self, segment, spectrum, n_threads):
        plan = plan_for(segment)
        forward = plan.steps["coarse_grids"][plan.steps["has_children"], 0]
        inverse = plan.steps["coarse_grids"][plan.steps["count"] > 0, 0]
        for is_real, sizes in (True, [plan.length, *forward]), (False, inverse):
            for n in sizes:
                key = int(n), is_real, plan.dtype
                counts[key] = counts.get(key, 0) + len(spectrum)
        return cascade(self, segment, spectrum, n_threads)

    CpuExecutor._cascade = counting
    call()
    CpuExecutor._cascade, total = cascade, 0
    for (n, is_real, dtype), count in counts.items():
        kind, batch = np.result_type(dtype, 1j), max(1, 2048 // n)
        source = pyfftw.zeros_aligned((batch, n), dtype if is_real else kind)
        target = pyfftw.zeros_aligned((batch, n // 2 + 1 if is_real else n), kind)
        fft = pyfftw.FFTW(source, target, flags=["FFTW_ESTIMATE"])
        total += count * race(fft.execute, rounds=1, seconds=0.005)[0] / batch
    return total


def scattering(name, make, scales=True, keep=None, **options):
    def build(scale):
        X = make(scale)
        transformer = fs.FourierScattering(**options).fit(X)
        call = partial((transformer if keep is None else transformer.keep(keep)).transform, X)
        return call, partial(ffts_alone, call)

    case(f"Scattering: {name}", "its FFTs", scales)(build)


scattering("100,000 clips of 256", lambda s: noise(10_000 * s, 256))
scattering(
    "10,000 clips of 400 lengths",
    lambda s: [noise(800 + 7 * (i % 400), seed=i) for i in range(1000 * s)],
)
scattering("a prime length", lambda s: noise(1, {1: 100_003, 10: 1_000_003}[s]))
scattering(
    "a prime length, periodic",
    lambda s: noise(1, {1: 100_003, 10: 1_000_003}[s]),
    boundary="periodic",
)
scattering("30 s at 384 kHz", lambda s: [fs.Clip(noise(1_152_000 * s), 384_000)])
scattering(
    "96 kHz analysed at 16", lambda s: [fs.Clip(noise(300_000 * s), 96_000)], sample_rate=16_000
)
scattering("900 channels", lambda s: noise(s, 900, 1000))
scattering("float64", lambda s: noise(3 * s, 70_001).astype(float), dtype="float64")
scattering("int16, non-contiguous", lambda s: (noise(70_001, 3 * s) * 999).astype("i2").T)
scattering("pruned to 20 columns", lambda s: noise(3 * s, 70_001), keep=np.arange(30, 830, 40))


scattering("joint", lambda s: noise(3 * s, 70_001), J_fr=3)
scattering("|x|^1.5", lambda s: noise(3 * s, 70_001), nonlinearity=1.5)
scattering("a wavelet per layer", lambda s: noise(3 * s, 70_001), wavelet=("dog", "morlet"))


def beside_transform(name, make, call):
    def build(scale):
        X = make(scale)
        plain = partial(fs.FourierScattering().fit(X).transform, X)
        return partial(call, X), partial(best, plain)

    case(name, "`transform`")(build)


beside_transform(
    "Frames: 30 clips", lambda s: noise(3 * s, 70_001), fs.FourierScattering().transform_frames
)
beside_transform(
    "Frames: ten minutes",
    lambda s: noise(1, 2_880_000 * s),
    lambda X: fs.FourierScattering(averaging=4096).frames(X[0]),
)
beside_transform(
    "Frames: JointScattering", lambda s: noise(3 * s, 70_001), fs.JointScattering().transform_frames
)


def short_clips(n_clips, scale):
    def peer():
        from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D

        some = X[:2000]  # it holds every path of a batch at once
        return best(partial(ScatteringNumPy1D(6, 256, (8, 1)), some)) * len(X) / len(some)

    X = noise(n_clips * scale // 10, 256)
    return partial(fs.FourierScattering().fit(X).transform, X), peer


case("Scattering: one clip of 256", "Kymatio", scales=False)(partial(short_clips, 1))
case("Scattering: 100,000 clips of 256, again", "Kymatio")(partial(short_clips, 100_000))


@case("PyTorch: 30 clips of 70,001, forward", "the numba executor")
def on_torch(scale):
    X = noise(3 * scale, 70_001)
    on = [
        partial(fs.FourierScattering(device=device).fit(X).transform, X) for device in ("cpu", None)
    ]
    return on[0], partial(best, on[1])


def minirocket():
    from aeon.classification.convolution_based import MiniRocketClassifier

    return MiniRocketClassifier(random_state=0)


def labelled(n_cases, n_channels, length, n_classes=4):
    y = np.arange(n_cases) % n_classes
    return noise(n_cases, n_channels, length) + noise(n_classes, n_channels, length, seed=1)[y], y


def prediction(name, make, scales=True):
    def build(scale):
        X = make(scale)
        training = labelled(60, *X.shape[1:])
        call = partial(fs.preset("sensors").fit(*training).predict, X)
        return call, lambda: best(partial(minirocket().fit(*training).predict, X))

    case(f"Predict: {name}", "MiniRocket", scales)(build)


prediction("one case of 3 x 11", lambda s: noise(1, 3, 11), scales=False)
prediction("100,000 cases of 2 x 13", lambda s: noise(10_000 * s, 2, 13))
prediction("one case of 3 x 100,003", lambda s: noise(1, 3, 10_000 * s + 3))
prediction("int16, non-contiguous", lambda s: (noise(101, 5, 100 * s) * 3).astype("i2").T)
prediction("900 channels", lambda s: noise(50 * s, 900, 37).astype(float))


@case("Fit: 200 classes, 2,000 cases", "MiniRocket")
def many_classes(scale):
    data = labelled(200 * scale, 3, 61, 20 * scale)
    return partial(fs.preset("sensors").fit, *data), lambda: best(partial(minirocket().fit, *data))


@case("Fit: 50,000 cases", "MiniRocket's transform alone")
def many_cases(scale):
    def peer():
        from aeon.transformations.collection.convolution_based import MiniRocket

        return best(partial(MiniRocket(random_state=0).fit_transform, data[0]))

    data = labelled(5000 * scale, 3, 61)
    return partial(fs.preset("sensors").fit, *data), peer


@case("Fit: a regressor, 2,000 cases", "The classifier")
def regressor(scale):
    X, y = labelled(200 * scale, 6, 61)
    fit = partial(fs.SignalRegressor().fit, X, y + noise(len(y)))
    return fit, partial(best, partial(fs.preset("sensors").fit, X, y))


@case("Fit: 3 channels of 40", "No budget")
def budget(scale):
    data = labelled(100 * scale, 40, 61)
    fit = partial(fs.preset("sensors").set_params(max_channels=3).fit, *data)
    return fit, partial(best, partial(fs.preset("sensors").fit, *data))


def many_channels(preset, scale):
    data = hidden_channels(90 * scale, 200)[:2]
    return partial(fs.preset(preset).fit, *data), lambda: best(partial(minirocket().fit, *data))


for name in "sensors", "paper-lightwaves":
    case(f"Fit: 900 channels, {name}", "MiniRocket")(partial(many_channels, name))


@case("Save and load a forest", "joblib, compressed")
def saving(scale):
    import joblib
    from sklearn.ensemble import RandomForestClassifier

    X, y = labelled(300 * scale, 1, 31, 10)
    y = np.where(np.arange(len(y)) % 3, y, np.roll(y, 1))
    model, path = (
        fs.SignalClassifier(fs.FourierScattering(3, (4,)), None, classifier="forest").fit(X, y),
        HERE / "m",
    )
    forest = RandomForestClassifier(300).fit(model.features_[0].transform(X), y)
    return lambda: (fs.save(model, path), fs.load(path)), partial(
        best, lambda: (joblib.dump(forest, path, compress=1), joblib.load(path))
    )


def write_ts(n_cases):
    X, y = labelled(n_cases, 6, 500)
    lines = (
        ":".join([*(",".join(f"{v:.6f}" for v in row) for row in case.tolist()), str(label)])
        for case, label in zip(X, y)
    )
    header = "@problemName x\n@timeStamps false\n@univariate false\n@equalLength true\n"
    header += "@classLabel true 0 1 2 3\n@data\n"
    (HERE / "large.ts").write_text(header + "\n".join(lines) + "\n")
    return HERE / "large.ts"


@case("Read a .ts of 57 MB", "aeon")
def reading(scale):
    def peer():
        from aeon.datasets import load_from_ts_file

        return best(partial(load_from_ts_file, str(path)))

    path = write_ts(200 * scale)
    return partial(fs.read_series, path), peer


@case("Read a long CSV of 500,000 rows", "pandas, and a pivot")
def reading_long(scale):
    import pandas as pd

    index = np.arange(50_000 * scale)
    columns = {"case": index // 100, "time": index % 100} | {
        f"s{c}": noise(len(index), seed=c) for c in range(6)
    }
    pd.DataFrame(columns | {"label": index // 100 % 3}).to_csv(
        path := HERE / "long.csv", index=False
    )
    return partial(fs.read_series, path), partial(
        best, lambda: pd.read_csv(path).pivot(index="case", columns="time")
    )


@case("Write a CSV of 2,000 x 5,000", "pandas")
def writing(scale):
    import pandas as pd

    values, names = noise(200 * scale, 5000), [f"x{index}" for index in range(5000)]

    def rows():
        return (Rows({"file": np.array(["a.wav"], object)}, row[np.newaxis]) for row in values)

    return partial(write_table, HERE / "t.csv", rows, names), partial(
        best, partial(pd.DataFrame(values).to_csv, HERE / "t.csv")
    )


def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def measure(name):
    build, _, scales = CASES[name]
    small = (best(build(1)[0]), peak_megabytes()) if scales else None
    call, other = build(10)
    seconds, peak = best(call), peak_megabytes()
    print(
        json.dumps(
            [
                seconds,
                peak,
                seconds / other(),
                small and seconds / small[0],
                small and peak / small[1],
            ]
        )
    )


def python(data):
    def rows():
        for name, (_, beside, _) in CASES.items():
            code = f"import everywhere; everywhere.measure({name!r})"
            output = subprocess.check_output(
                [sys.executable, "-W", "ignore", "-c", code], cwd=sys.path[0]
            )
            seconds, peak, ratio, *growth = json.loads(output)
            yield name, seconds, peak, beside, ratio, *(each or "" for each in growth)

    table(
        ["Case", "Seconds", "Peak MB", "Beside", "Ours over it", "Time, 10x the size", "Memory"],
        rows(),
    )


def commands(data):
    """Set each command beside importing its libraries plus its bare work, done warm in Python."""
    from sklearn.ensemble import RandomForestClassifier

    from fourierscat.jobs.compare import standard_variants

    def importing(*modules):
        return min(
            process(sys.executable, "-c", f"import {', '.join(modules)}")[0] for _ in range(2)
        )

    songs, model, out = HERE / "songs", HERE / "model", HERE / "out.csv"
    for index in range(40):
        (songs / str(index % 4)).mkdir(parents=True, exist_ok=True)
        write_noise(songs / str(index % 4) / f"{index}.wav", 5 + index / 7, 44100)
    files, bat = sorted(songs.glob("*/*")), write_noise(HERE / "bat.wav", 60, 384_000)
    short, series = many_files(HERE / "short", 5000), write_ts(500)
    light = importing("av", "numba", "pyfftw", "pyarrow")
    heavy = importing("av", "numba", "pyfftw", "pyarrow", "sklearn.ensemble")
    drawing = importing("av", "numba", "pyfftw", "sklearn.ensemble", "matplotlib.pyplot")

    def extracting(paths, transformer=None):
        def decode():
            return [fs.Clip(*fs.read_audio(path)) for path in paths]

        clips = decode()
        return best(decode) + best(
            partial((transformer or fs.FourierScattering()).fit(clips).transform, clips)
        )

    birds = extracting(files, fs.CallScattering())
    forest = partial(RandomForestClassifier(300).fit, noise(32, 834), np.arange(32) % 4)
    variants = sum(extracting(files, each) for each in standard_variants().values())
    variants += len(standard_variants()) * 5 * best(forest)  # variants and folds
    sensors = best(lambda: fs.preset("sensors").fit(*fs.read_series(series)))
    jobs = [
        (("extract", songs, "-o", out), light + extracting(files)),
        (("extract", bat, "-o", out), light + extracting([bat])),
        (("extract", short, "-o", out), light + extracting(sorted(short.iterdir()))),
        (("describe",), light),
        (("plot", files[0], "-o", HERE / "p.png"), drawing + extracting(files[:1])),
        (("train", series, "-o", model), heavy + sensors),
        (("predict", model, series, "-o", out), heavy + best(partial(fs.read_series, series))),
        (("train", songs, "-o", model, "--preset", "birds"), heavy + birds),
        (("evaluate", songs, "--preset", "birds"), heavy + birds),
        (("predict", model, songs, "-o", out), heavy + birds),
        (("predict", model, songs, "-o", out, "--window"), heavy + birds),
        (("compare", songs, "-o", HERE / "c.png"), drawing + variants),
        (("demo", "-o", HERE / "d.png"), drawing),
    ]

    def rows():
        for arguments, floor in jobs:
            seconds, peak = command(*arguments, cores=1)
            yield (
                " ".join(getattr(each, "name", each) for each in arguments),
                seconds,
                peak,
                seconds / floor,
            )
        seconds, peak = command(*jobs[0][0], ranks=2)
        yield "extract songs, two MPI ranks", seconds, peak, seconds / ((jobs[0][1] + light) / 2)

    table(["Command, one core", "Seconds", "Peak MB", "Over imports and bare work"], rows())
    first, peak = command(
        "extract", files[0], "-o", out, env={"NUMBA_CACHE_DIR": str(HERE / "ours")}
    )
    code = f"import librosa; librosa.feature.mfcc(y=librosa.load({str(files[0])!r})[0])"
    theirs = process(sys.executable, "-c", code, env={"NUMBA_CACHE_DIR": str(HERE / "theirs")})[0]
    table(
        ["First run after installing", "Seconds", "Peak MB", "Over librosa's"],
        [("extract, one file", first, peak, first / theirs)],
    )


def write_log(path, n_rows):
    is_worn = np.arange(n_rows) // 2000 % 2
    rows = np.column_stack(
        [np.arange(n_rows) / 100, noise(n_rows, 4) * (1 + is_worn[:, None]), is_worn]
    )
    np.savetxt(
        path,
        rows,
        ["%.2f", *["%.4f"] * 4, "state%d"],
        ",",
        header="time,a,b,c,d,label",
        comments="",
    )
    return path


def jobs_at(scale):
    """Return commands by name, on a minute of songs and 20,000 rows of a log for each `scale`."""
    folder = HERE / f"scale{scale}"
    songs, birds, machine = folder / "songs", folder / "birds.fsm", folder / "machine.fsm"
    for index in range(12 * scale):
        (songs / str(index % 3)).mkdir(parents=True, exist_ok=True)
        t = np.arange(5 * 32_000) / 32_000
        call = np.sin(2 * np.pi * (1500 + 900 * (index % 3)) * t) * (t % 1 < 0.3)
        sound = 3000 * call + 300 * noise(len(t), seed=index)
        wavfile.write(songs / str(index % 3) / f"{index}.wav", 32_000, sound.astype("i2"))
    log, out = write_log(folder / "log.csv", 20_000 * scale), ("-o", folder / "out.csv")
    review = "--scores", folder / "scores.csv", "--clips", folder / "clips"
    return {
        "extract --J-fr 3": ("extract", songs, *out, "--J-fr", 3),
        "extract --preset birds": ("extract", songs, *out, "--preset", "birds"),
        "extract --device cpu": ("extract", songs, *out, "--device", "cpu"),
        "train --preset birds": ("train", songs, "-o", birds, "--preset", "birds"),
        "predict --window": ("predict", birds, songs, *out, "--window"),
        "The same with --scores and --clips": ("predict", birds, songs, *out, "--window", *review),
        "search": ("search", songs / "0" / "0.wav", songs, *out, "--start", 0, "--end", 0.5),
        "compare --stability": ("compare", songs, "--stability", "-o", folder / "s.png"),
        "train --window, a log": ("train", log, "-o", machine, "--window", 1),
        "evaluate --window, a log": ("evaluate", log, "--window", 1),
        "predict --window, a log": ("predict", machine, log, *out, "--window"),
        "export": ("export", machine, "-o", folder / "machine.c"),
    }


def growth(data):
    """Whole processes on one core, at a usual size and at ten times that."""

    def rows():
        for (name, small), large in zip(jobs_at(1).items(), jobs_at(10).values()):
            force = ["--overwrite"] if "-o" in small else []
            yield name, *command(*small, *force, cores=1), *command(*large, *force, cores=1)

    table(["Command", "Seconds", "Peak MB", "Seconds at 10x", "Peak MB at 10x"], rows())


if __name__ == "__main__":
    run_parts(__doc__, python, commands, growth)
