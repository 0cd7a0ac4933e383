"""The table in docs/stability.md: python benchmarks/stability.py LABELS.csv..."""

import sys

import numpy as np

import fourierscat as fs
from fourierscat.core.wording import aligned
from fourierscat.jobs.compare import standard_variants
from fourierscat.jobs.labelled import load_labelled

NAMES = ("S", "V", "S + V", "modulus", "joint")
SEEDS = range(5)
CHANGES = {
    "time shift": 0.25,
    "time warp": 5,
    "pitch shift": (1, 4),
    "gain": 20,
    "noise": 20,
    "reverberation": 1,
}


def table(path: str) -> str:
    """Give each median, its range over the seeds, and in how many it is under that of S + V."""
    data = load_labelled(path)
    variants = {name: each for name, each in standard_variants().items() if name in NAMES}
    found: dict[tuple[str, str], dict[str, list[float]]] = {}
    for seed in SEEDS:
        for each in fs.stability(data, variants, changes=CHANGES, random_state=seed).movements:
            row = found.setdefault((each.change, f"{each.size:g} {each.unit}"), {})
            row.setdefault(each.features, []).append(each.distance)
    rows = [("Change", "Size", *variants)]
    for change, row in found.items():
        rows.append((*change, *(cell(row[name], row["S + V"]) for name in variants)))
    return aligned(rows)


def cell(distances: list[float], baseline: list[float]) -> str:
    low, median, high = np.quantile(distances, [0, 0.5, 1])
    return f"{median:.2f} ({low:.2f} to {high:.2f}; {np.less(distances, baseline).sum()})"


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, table(path), "", sep="\n")
