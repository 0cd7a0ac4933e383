"""Test series, and files to hold them."""

import numpy as np
import pandas as pd

LOG_RATE = 50


def make_series(n_cases=36, n_channels=4, length=40, seed=0):
    """Return noise in which channel 1 carries a tone whose pitch is the class."""
    rng, y = np.random.default_rng(seed), np.arange(n_cases) % 3
    X = rng.normal(size=(n_cases, n_channels, length))
    X[:, 1 % n_channels] += 4 * np.sin(
        0.3 * 2.5 ** y[:, None] * np.arange(length) + rng.random((n_cases, 1))
    )
    return X, y


def write_long_csv(path, X, y, names=None):
    names = names or [f"s{channel}" for channel in range(len(X[0]))]
    lines = [",".join(["case", "time", *names, "label"])]
    for index, (case, label) in enumerate(zip(X, y)):
        lines += [",".join(map(str, [index, t, *step, label])) for t, step in enumerate(case.T)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def make_log(states, seed=0, start=100):
    """Return a table with a run of rows for each `(label, seconds)`."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(
        [label for label, _ in states], [LOG_RATE * seconds for _, seconds in states]
    )
    steps = np.arange(len(labels))
    shake = rng.normal(size=len(steps)) + 3 * (labels == "worn") * np.sin(0.9 * steps)
    current = rng.normal(size=len(steps))
    return pd.DataFrame(
        {"time": start + steps / LOG_RATE, "shake": shake, "current": current, "label": labels}
    )
