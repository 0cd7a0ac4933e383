"""Features and classifiers side by side, on the same folds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from fourierscat.core.errors import InputError
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.jobs.evaluate import cross_validate
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.splits import Folds, make_folds
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.metrics import interval
from fourierscat.learn.preparing import prepare
from fourierscat.plots.figures import new_figure
from fourierscat.plots.results import plot_comparison


@dataclass(frozen=True, eq=False)
class Comparison:
    """One row of `compare`.

    Attributes
    ----------
    name : str
        The transformer's.
    n_columns : int
        The features that it gave.
    seconds : float
        The time to compute them, decoding included.
    evaluation : Evaluation
        Its held-out results.
    differences : dict
        For each score, the paired 95 % interval of its gain over its classifier's first row.
    """

    name: str
    classifier: str
    n_columns: int
    seconds: float  # to compute the features, decoding included
    evaluation: Evaluation
    baseline: Evaluation

    @property
    def differences(self) -> dict[str, list[float]]:
        return interval(self.evaluation.resampled - self.baseline.resampled)

    def to_json(self) -> dict[str, Any]:
        facts = {"name": self.name, "classifier": self.classifier, "columns": self.n_columns}
        scores = self.evaluation.scores | {"intervals": interval(self.evaluation.resampled)}
        return (
            facts | scores | {"differences": self.differences, "extraction_seconds": self.seconds}
        )


def standard_variants(**options: Any) -> dict[str, FourierScattering]:
    """Return the default scattering, and then others that differ from it in one way each."""
    changes: dict[str, dict[str, Any]] = {
        "S + V": {},
        "S": {"invariants": ("mean",)},
        "V": {"invariants": ("dispersion",)},
        "one layer": {"J": (8,), "Q": (8,)},
        "three layers": {"J": (8, 12, 12), "Q": (8, 1, 1)},
        "second layer Q = 2": {"Q": (8, 2)},
        "modulus": {"nonlinearity": "modulus"},
        "joint": {"J_fr": 3},
    }
    return {name: FourierScattering(**options | change) for name, change in changes.items()}


def compare(
    data: Labelled,
    transformers: Mapping[str, Any] | None = None,
    classifiers: Sequence[Any] = ("forest", "logistic"),
    *,
    folds: Folds | None = None,
    n_jobs: int | None = None,
) -> list[Comparison]:
    """Score each set of features under each classifier, on the same folds.

    Parameters
    ----------
    data : Labelled
        Cases with classes, from `load_labelled` or `Labelled.of`.
    transformers : dict, optional
        Transformers by name, of this package or not. The first is the baseline. None is the
        default scattering, and others that differ from it in one way each.
    classifiers : sequence
        Each is a `classifier` of `SignalClassifier`.
    n_jobs : int, optional
        Threads, as in scikit-learn.

    Returns
    -------
    list
        A `Comparison` for each transformer and classifier.
    """
    if data.is_regression:
        raise InputError(f"compare is for classes, and {data.source} has numbers to estimate")
    folds = folds or make_folds(data)
    rows = []
    baselines: dict[int, Evaluation] = {}
    for name, transformer in (transformers or standard_variants()).items():
        model = SignalClassifier(transformer, selector=None, n_jobs=n_jobs)
        prepare(model, [*data.cases[:1]])  # so that the first one timed does not pay for start-up
        started = time.perf_counter()
        dataset = prepare(model, data.cases)
        for each, table in zip(dataset.transformers, dataset.tables):
            if table is None:  # each fold fits its own, so time one pass as a sample
                each.fit_transform(data.cases)
        seconds = time.perf_counter() - started
        for index, classifier in enumerate(classifiers):
            result = cross_validate(data, model.set_params(classifier=classifier), folds, dataset)
            n_columns = len(result.models[0].feature_importances_)
            label = classifier if isinstance(classifier, str) else type(classifier).__name__
            rows.append(
                Comparison(
                    name, label, n_columns, seconds, result, baselines.setdefault(index, result)
                )
            )
    return rows


def comparison_figure(rows: list[Comparison]) -> Figure:
    figure = new_figure(8, 4.5)
    plot_comparison(rows, ax=figure.add_subplot())
    return figure
