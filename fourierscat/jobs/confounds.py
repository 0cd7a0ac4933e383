"""Whether something other than the signal gives away its class."""

from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from fourierscat.core.samples import Array, Clip
from fourierscat.io.audio import AudioFile
from fourierscat.jobs.labelled import Labelled

_TELLING = 0.5  # of the way from chance to a perfect score
_SIGNIFICANT = 2.5  # standard errors above chance


def _header(path: Path) -> dict[str, object]:
    with AudioFile(path) as file:
        return {"sample rate": file.rate, "codec": file.codec, "duration": file.stated_seconds}


def _attributes(data: Labelled) -> dict[str, Array]:
    """Return, for each case, facts of how it was stored."""
    rows = []
    headers: dict[Path, dict[str, object]] = {}
    for index, case in enumerate(data.cases):
        source = data.recordings[index] if data.recordings else case
        row: dict[str, object] = {}
        if isinstance(source, Path):
            headers[source] = headers.get(source) or _header(source)
            row |= headers[source]
        if isinstance(case, Clip):
            row |= {"sample rate": case.rate, "duration": case.samples.shape[1] / case.rate}
        rows.append(row or {"length": np.asarray(case).shape[1]})
    return {name: np.array([row.get(name, 0) for row in rows]) for name in rows[0]}


def confound_notes(data: Labelled, splits: list[tuple[Array, Array]]) -> list[str]:
    """Name each fact of storage from which alone the class can be guessed, in the same folds."""
    y = np.unique(data.labels.astype(str), return_inverse=True)[1]
    notes = []
    for name, values in _attributes(data).items():
        distinct, ranks = np.unique(values, return_inverse=True)
        if len(distinct) == 1:
            continue
        truth = np.concatenate([y[test] for _, test in splits])
        guesses = np.concatenate([_guess(ranks[:, None], y, *split) for split in splits])
        sizes = np.bincount(truth)
        present = sizes > 0
        score = np.mean(np.bincount(truth, guesses == truth)[present] / sizes[present])
        chance = 1 / present.sum()
        error = np.sqrt(chance * (1 - chance) * (1 / sizes[present]).sum()) / present.sum()
        if score > chance + max(_TELLING * (1 - chance) - 1e-9, _SIGNIFICANT * error) or (
            score == 1 and len(truth) >= 6 and present.sum() > 1
        ):
            notes.append(
                f"The {name} alone predicts the class, with a balanced accuracy of {score:.2f} "
                f"where chance is {chance:.2f}. The model may have learned that, and not the "
                "signal: store every class alike."
            )
    return notes


def _guess(values: Array, y: Array, train: Array, test: Array) -> Array:
    tree = DecisionTreeClassifier(
        max_leaf_nodes=2 * (y.max() + 1), class_weight="balanced", random_state=0
    )
    return tree.fit(values[train], y[train]).predict(values[test])
