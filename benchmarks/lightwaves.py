"""The LightWaveS paper's experiments, beside aeon's ROCKET and MiniRocket, on one thread."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    RESULTS,
    command,
    geometric_mean,
    need,
    noise,
    once,
    process,
    race,
    run_parts,
    table,
)
from sklearn.base import clone

import fourierscat as fs
from fourierscat.core.signals import take

FEWEST_TEST_CASES = 20  # smaller sets are listed, and left out of the means
MOST_CASES_IN_FOLDS = 1500  # PenDigits has five times as many
TURBOFAN_WINDOWS = {"FD001": 31, "FD002": 21, "FD003": 38, "FD004": 19}


def our_models():
    def paper(**changes):
        return fs.preset("paper-lightwaves").set_params(**changes)

    return {
        "L1": paper(features__levels=(1,)),
        "L2": paper(features__levels=(2,)),
        "L1L2": paper(),
        "1,500": paper(n_features=1500),
        "sensors": fs.preset("sensors"),
    }


def peers():
    from aeon.classification.convolution_based import MiniRocketClassifier, RocketClassifier

    return {
        "ROCKET": RocketClassifier(random_state=0),
        "MiniRocket": MiniRocketClassifier(random_state=0),
    }


def padded(*collections):
    """Bring cases to one length of at least nine steps, which the peers need."""
    length = max(9, *(case.shape[1] for cases in collections for case in cases))
    return [
        np.array([np.pad(c, ((0, 0), (0, length - c.shape[1]))) for c in cases])
        for cases in collections
    ]


def contest(train, y, test, truth, with_peers=True):
    """Return each model's accuracy and its times to fit, to predict all and to predict one."""
    for warm in [*peers().values(), *our_models().values()]:
        warm.fit(noise(12, 2, 20).astype(float), np.arange(12) % 2).predict(
            noise(2, 2, 20).astype(float)
        )
    results = {}
    for name, model in (our_models() | (peers() if with_peers else {})).items():
        X, Z = (train, test) if isinstance(model, fs.SignalClassifier) else padded(train, test)
        fit = once(partial(model.fit, X, y))[0]
        batch, predicted = once(partial(model.predict, Z))
        if batch < 2:
            (batch,) = race(partial(model.predict, Z), rounds=2, seconds=0.1)
        (one,) = race(partial(model.predict, Z[:1]), rounds=2, seconds=0.1)
        results[name] = {
            "accuracy": np.mean(predicted == truth),
            "fit": fit,
            "batch": batch,
            "one": one,
            "model": model,
        }
    return results


def uea(data):
    from aeon.visualisation import plot_critical_difference

    results, sizes = {}, {}
    for path in sorted(need(data / "uea").glob("*/*_TRAIN.ts")):
        train, y = fs.read_series(path, interpolate=True)
        test, truth = fs.read_series(str(path).replace("_TRAIN", "_TEST"), interpolate=True)
        name = path.parent.name
        results[name] = contest(train, y, test, truth)
        waves = fs.LightWaveS().fit(train)
        path_steps = sum(case.size for case in train) * 504
        sizes[name] = (
            len(test),
            round(np.mean([c.shape[1] for c in test])),
            race(partial(waves.transform, train), rounds=2)[0] / path_steps,
        )
        print(f"{name} done", file=sys.stderr, flush=True)
    larger = [name for name in results if sizes[name][0] >= FEWEST_TEST_CASES]
    models = list(results[larger[0]])

    accuracy = {
        name: [found[model]["accuracy"] for model in models] for name, found in results.items()
    }
    means = np.mean([accuracy[name] for name in larger], axis=0)
    table(
        ["Accuracy", *models],
        [*((n, *row) for n, row in accuracy.items()), ("Mean of the larger sets", *means)],
    )
    figure, _ = plot_critical_difference(np.array(list(accuracy.values())), models)
    figure.savefig(RESULTS / "critical-difference.png", bbox_inches="tight")

    for ours in "L1L2", "sensors":
        rows = []
        for name in larger:
            found, model = results[name], results[name][ours]["model"]
            speed_ups = [
                found[peer][key] / found[ours][key]
                for peer in ("MiniRocket", "ROCKET")
                for key in ("batch", "one")
            ]
            fit = found[ours]["fit"] / found["MiniRocket"]["fit"]
            macs, channels = (
                model.multiply_accumulates(sizes[name][1]),
                f"{len(model.channels_)} of {model.n_channels_}",
            )
            rows.append((name, *speed_ups, fit, 1e6 * found[ours]["one"], f"{macs:,}", channels))
        rows.append(
            (
                "Geometric mean",
                *(geometric_mean(row[at] for row in rows) for at in range(1, 7)),
                "",
                "",
            )
        )
        header = [
            f"{peer}, {mode}"
            for peer in ("Over MiniRocket", "Over ROCKET")
            for mode in ("batch", "one case")
        ]
        table([ours, *header, "Fit over MiniRocket's", "One case (µs)", "MACs", "Channels"], rows)
    rows = [(name, 1e9 * sizes[name][2]) for name in larger]
    table(
        ["Full transform", "ns per (series, step, path)"],
        [*rows, ("Geometric mean", geometric_mean(r[1] for r in rows))],
    )


def folds(data):
    """Repeated cross-validation on the training splits, with all channels and with half."""
    from aeon.classification.convolution_based import MiniRocketClassifier
    from sklearn.model_selection import RepeatedStratifiedKFold

    rows = []
    for path in sorted(need(data / "uea").glob("*/*_TRAIN.ts")):
        X, y = fs.read_series(path, interpolate=True)
        if len(y) < FEWEST_TEST_CASES:
            continue
        rows_kept = np.random.default_rng(1).permutation(len(y))[:MOST_CASES_IN_FOLDS]
        X, y = [X[row] for row in rows_kept], y[rows_kept]
        half = (len(X[0]) + 1) // 2
        scores = []
        splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=1).split(y, y)
        for seed, (train, test) in enumerate(splits):
            ours = fs.preset("sensors").set_params(features__random_state=seed)
            models = [
                (MiniRocketClassifier(random_state=seed), *padded(X)),
                (ours, X),
                (clone(ours).set_params(max_channels=half), X),
            ]
            scores.append(
                [
                    np.mean(
                        model.fit(take(own, train), y[train]).predict(take(own, test)) == y[test]
                    )
                    for model, own in models
                ]
            )
        rows.append((path.parent.name, *np.mean(scores, axis=0)))
    rows.append(("Mean", *(f"{mean:.4f}" for mean in np.mean([row[1:] for row in rows], axis=0))))
    table(["Accuracy", "MiniRocket", "sensors", "sensors, half the channels"], rows)


def remaining_life(data):
    """Cycles left, capped at 125, at each test engine's last window."""
    folder, rows = need(data / "turbofan"), []
    for name in "FD001", "FD003":
        length = TURBOFAN_WINDOWS[name]
        train, test = (engines(folder / f"{part}_{name}.txt.gz") for part in ("train", "test"))
        ends = [(n, end) for n, run in enumerate(train) for end in range(length, run.shape[1] + 1)]
        X = np.array([train[n][:, end - length : end] for n, end in ends])
        y = np.minimum([train[n].shape[1] - end for n, end in ends], 125)
        truth = np.minimum(np.loadtxt(folder / f"RUL_{name}.txt.gz"), 125)
        errors = []
        for seed in range(3):
            features = fs.LightWaveS((1,), candidates="mixed", random_state=seed)
            model = fs.SignalRegressor(features).fit(X, y, [n for n, _ in ends])
            errors.append(model.predict([run[:, -length:] for run in test]) - truth)
        rmse = np.sqrt(np.mean(np.square(errors), axis=1))
        rows.append((name, rmse.mean(), rmse.max(), np.mean(np.abs(errors))))
    table(["Three seeds", "RMSE", "The worst", "MAE"], rows)


def engines(path):
    rows = np.loadtxt(path)
    return [rows[rows[:, 0] == engine, 2:].T for engine in np.unique(rows[:, 0])]


def turbofan_task(folder, name, part):
    """Return windows of the 24 channels, labelled by whether under 20 cycles remain, balanced."""
    rows, length = np.loadtxt(folder / f"{part}_{name}.txt.gz"), TURBOFAN_WINDOWS[name]
    left_at_end = np.loadtxt(folder / f"RUL_{name}.txt.gz")
    windows, labels = [], []
    for engine in np.unique(rows[:, 0]).astype(int):
        run = rows[rows[:, 0] == engine, 2:].T
        for end in range(length, run.shape[1] + 1):
            windows.append(run[:, end - length : end])
            labels.append(
                run.shape[1] - end + (left_at_end[engine - 1] if part == "test" else 0) < 20
            )
    labels, rng = np.array(labels), np.random.default_rng(0)
    kept = [
        *np.flatnonzero(labels),
        *rng.choice(np.flatnonzero(~labels), labels.sum(), replace=False),
    ]
    return np.array([windows[index] for index in kept]), labels[kept].astype(int)


def turbofan(data):
    folder, rows = need(data / "turbofan"), []
    for name in TURBOFAN_WINDOWS:
        found = contest(
            *turbofan_task(folder, name, "train"),
            *turbofan_task(folder, name, "test"),
            with_peers=False,
        )
        rows.append(
            (
                name,
                *(each["accuracy"] for each in found.values()),
                len(found["L1L2"]["model"].channels_),
            )
        )
    table(["Accuracy", *found, "Channels used by L1L2, of 24"], rows)


def hidden_channels(n_channels, n_cases=500):
    """Return noise in which five channels carry a faint tone whose pitch is the class."""
    rng, y = np.random.default_rng(0), np.arange(n_cases) % 4
    X, informative = (
        noise(n_cases, n_channels, 128),
        np.sort(rng.choice(n_channels, 5, replace=False)),
    )
    phases = rng.uniform(0, 2 * np.pi, (n_cases, 5, 1))
    X[:, informative] += 0.7 * np.sin(0.15 * 1.8 ** y[:, None, None] * np.arange(128) + phases)
    return X, y, informative


def channels(data):
    rows = []
    for preset in "paper-lightwaves", "sensors":
        fs.preset(preset).fit(*hidden_channels(5, 20)[:2])
        seconds = []
        for n_channels in 100, 300, 900:
            X, y, informative = hidden_channels(n_channels)
            model = fs.preset(preset)
            seconds.append(once(partial(model.fit, X, y))[0])
        found = np.isin(np.argsort(-model.channel_importances_)[:5], informative).sum()
        fit = f"import lightwaves as b; b.fs.preset({preset!r}).fit(*b.hidden_channels(900)[:2])"
        memory = process(sys.executable, "-c", fit, env={"PYTHONPATH": str(Path(__file__).parent)})[
            1
        ]
        share = model.channel_importances_[informative].sum()
        rows.append((preset, *seconds, memory, f"{found} of 5", share, len(model.channels_)))
    header = [
        "Fit (s), 100 channels",
        "300",
        "900",
        "Peak MB at 900",
        "Top five found",
        "Their importance",
        "Channels used",
    ]
    table(["Preset", *header], rows)


def logs(_):
    """Whole processes on one core, beside pandas reading the same file. Six channels at 100 Hz."""
    import pandas as pd

    def write(path, n_rows):
        is_worn = np.arange(n_rows) // 5000 % 2
        log = pd.DataFrame(
            (noise(n_rows, 6) * (1 + is_worn[:, None])).round(4), columns=[*"abcdef"]
        )
        log.insert(0, "time", np.arange(n_rows) / 100)
        log["label"] = np.array(["ok", "worn"])[is_worn]
        log.to_csv(path, index=False) if path.suffix == ".csv" else log.to_parquet(path)
        return path

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        model, states = Path(scratch, "m.fsm"), Path(scratch, "states.csv")
        for n_rows in 10**5, 10**6:
            log = write(Path(scratch, "train.csv"), n_rows)
            rows.append(
                (
                    "train, csv",
                    n_rows,
                    *command("train", log, "-o", model, "--window", 1, cores=1),
                    "",
                )
            )
        for form in "csv", "parquet":
            for n_rows in 10**6, 10**7:
                log = write(Path(scratch, f"log.{form}"), n_rows)
                ours = command("predict", model, log, "-o", states, "--window", cores=1)
                read = f"import pandas; pandas.read_{form}({str(log)!r})"
                theirs, _ = process(sys.executable, "-c", read, cores=1)
                rows.append((f"predict --window, {form}", n_rows, *ours, ours[0] / theirs))
    table(["Job", "Rows", "Seconds", "Peak MB", "Over pandas' reading alone"], rows)


if __name__ == "__main__":
    run_parts(__doc__, uea, folds, turbofan, remaining_life, channels, logs)
