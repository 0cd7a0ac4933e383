"""Which cases must stay together when some are held out."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fourierscat.core.samples import Array, samples_of
from fourierscat.core.signals import Signals
from fourierscat.io.notes import Notes


def joined_groups(groupings: Sequence[Array]) -> Array:
    """Return the groups in which cases are together if any of the groupings has them together."""
    n_cases = len(groupings[0])
    # One graph, with a node for each case and for each group of each grouping.
    firsts = np.cumsum([n_cases, *(grouping.max() + 1 for grouping in groupings)])
    cases = np.tile(np.arange(n_cases), len(groupings))
    groups = np.concatenate([first + grouping for first, grouping in zip(firsts, groupings)])
    graph = coo_array((np.ones(len(cases)), (cases, groups)), shape=(firsts[-1],) * 2)
    return connected_components(graph, directed=False)[1][:n_cases]


def first_identical(cases: Signals) -> Array:
    """Return, for each case, the first that has the same bytes."""
    sizes = [os.path.getsize(c) if isinstance(c, Path) and c.is_file() else None for c in cases]
    is_shared = Counter(sizes)
    first: dict[Any, int] = {}

    def key(index: int, case: Any) -> Any:
        if not isinstance(case, Path):
            return hashlib.sha256(np.ascontiguousarray(samples_of(case)).data).digest()
        if not sizes[index] or is_shared[sizes[index]] == 1 or not os.access(case, os.R_OK):
            return index
        with open(case, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return np.array(
        [first.setdefault(key(*numbered), numbered[0]) for numbered in enumerate(cases)]
    )


def by_stem(cases: Signals, notes: Notes) -> Array:
    """Return, for each case, the first that is named alike, as `a.flac` is beside `a.wav`."""
    first: dict[Any, int] = {}
    found = np.arange(len(cases))
    for index, case in enumerate(() if isinstance(cases, np.ndarray) else cases):
        if isinstance(case, Path):
            found[index] = first.setdefault(os.path.splitext(os.path.abspath(case))[0], index)
            if case.suffix != cases[found[index]].suffix:
                notes.add("Grouped with the file of the same name, as a copy of it", case)
    return found


def given_groups(groups: Sequence[str | None] | None, n_cases: int) -> Array:
    own = [group or f"\0{index}" for index, group in enumerate(groups or [""] * n_cases)]
    return joined_groups([np.unique(own, return_inverse=True)[1]])


def groups_by_recording(recordings: list[tuple[Path, Path]]) -> Array:
    """Group excerpts by the recording in which they start, and with any in which they end."""
    files = list(dict.fromkeys(file for pair in recordings for file in pair))
    copies = joined_groups([first_identical(list(files)), by_stem(list(files), Notes())])
    original = dict(zip(files, copies))
    ends = np.array([original[file] for pair in recordings for file in pair])
    # As cases of their own, the two ends of an excerpt are together, and with their recordings.
    return joined_groups([ends, np.arange(len(ends)) // 2])[::2]
