"""LightWaveS in plain NumPy and float64."""

import itertools
import math

import numpy as np

KERNELS = [
    [2 if tap in chosen else -1 for tap in range(9)]
    for chosen in itertools.combinations(range(9), 3)
] + [[-1] * 9]


def correlate(x, kernel, dilation):
    padded = np.pad(x, 4 * dilation)
    return sum(w * padded[j * dilation :][: len(x)] for j, w in enumerate(KERNELS[kernel]))


def statistic(name, output, threshold):
    above = output > threshold
    if name == "run":
        runs = [len(list(run)) for is_above, run in itertools.groupby(above) if is_above]
        return max(runs, default=0) / len(output)
    if name == "centre":
        return (np.flatnonzero(above).mean() + 0.5) / len(output) if above.any() else 0.5
    if name == "excess":
        return np.maximum(output - threshold, 0).mean()
    return {"ppv": above.mean(), "max": np.abs(output).max(), "min": np.abs(output).min()}[name]


def feature(case, column):
    """Compute what one row of the feature table describes, on a standardised case."""
    terms, _, differenced = column["input"].partition("_")
    x = sum(
        (-1 if term[0] == "-" else 1) * case[int(term.lstrip("-c"))]
        for term in terms.replace("-", "+-").split("+")
    )
    if differenced:
        x = np.diff(x, prepend=x[0])
    output = correlate(x, column["kernel"], column["dilation"])
    if column["level"] == 2:
        output = correlate(np.abs(output)[::2], column["kernel"], column["dilation"])
    n = len(output)
    output = output[math.floor(n * column["span_start"]) : math.ceil(n * column["span_end"])]
    # The exact output can tie with a threshold, which is itself some case's output in float32.
    threshold = float(column["threshold"])
    return statistic(column["statistic"], output, threshold + 1e-9 + 2e-7 * abs(threshold))
