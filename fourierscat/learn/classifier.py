"""Features, then selection, then a classifier: one estimator for both transforms."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fourierscat.errors import InputError, check_choice, check_integer, check_positive
from fourierscat.features import SignalTransformer, note_length
from fourierscat.io.audio import AudioFile
from fourierscat.learn.activity import presence, prominence
from fourierscat.learn.dataset import Dataset, WindowBatch, check_case, window_batches
from fourierscat.learn.foreign import Foreign
from fourierscat.learn.heads import CLASSIFIERS, Head
from fourierscat.learn.labels import encode, encode_classes
from fourierscat.learn.selection import SELECTORS
from fourierscat.learn.training import Recipe
from fourierscat.parallel import count_threads, on_every_rank, on_leader, ordered_map
from fourierscat.signals import Array, Case, Signals, as_signals

_ROWS_PER_BATCH = 256  # their float64 copy stays in cache


class SignalClassifier(ClassifierMixin, BaseEstimator):
    """Classify signals from a selection of their features, and compute only those to predict.

    Parameters
    ----------
    features : a transformer of this package, or a list of them
        None is `LightWaveS()`. Any other scikit-learn transformer works, unpruned and unsaved.
    selector : "ridge", "anova-mrmr" or None
        Ridge elimination, the LightWaveS paper's ANOVA and then mRMR, or every feature.
    n_features : int
        The most that a selector keeps.
    classifier : "ridge", "forest", "logistic" or a scikit-learn classifier
        It gets standardised features.
    window : float, optional
        Learn from half-overlapping windows of this many seconds. A recording's scores are the
        mean of its windows', weighted by how far each stands above the background.
    random_state : int, optional
    n_jobs : int, optional
        Threads, as in scikit-learn. If set, it replaces that of the features.

    Attributes
    ----------
    classes_ : array
    features_ : list
        The pruned transformers.
    channels_ : array
        The channels needed. `predict` takes all channels, or just these, in this order.
    feature_importances_, channel_importances_ : array
        Shares that add up to 1, for each selected feature and for each channel seen in `fit`.
    channel_names_ : list or None
        Set by training on a file that names its channels.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 3, 50))
    >>> y = np.array(["calm", "rough"] * 20)
    >>> X[y == "rough", 1] *= 3
    >>> model = SignalClassifier(n_features=20).fit(X, y)
    >>> model.channels_.tolist(), model.predict(X[:2, [1]]).tolist()
    ([1], ['calm', 'rough'])
    """

    def __init__(
        self,
        features: Any = None,
        selector: str | None = "ridge",
        n_features: int = 500,
        classifier: Any = "ridge",
        window: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.selector = selector
        self.n_features = n_features
        self.classifier = classifier
        self.window = window
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, comm: Any = None) -> Self:
        """Train. Cases that share a value of `groups` are held out together when tuning the ridge.

        With an mpi4py communicator, every rank calls this with the same data and gets the model.
        """

        def checked() -> Signals:
            signals = as_signals(X)
            encode_classes(y, len(signals))
            return signals

        return self.fit_dataset(self.prepare(on_every_rank(checked, comm), comm), y, groups, comm)

    def prepare(self, X: Any, comm: Any = None) -> Dataset:
        """Compute the features that depend on no labels and no split, once for many fits."""
        self._check_parameters()
        transformers = [clone(each) for each in self._transformers()]
        n_threads = count_threads(self.n_jobs)
        if self.window is not None or self.n_jobs is not None:
            for each in transformers:  # with windows, the threads take a recording each
                each.set_params(n_jobs=n_threads if self.window is None else 1)
        return Dataset.build(transformers, as_signals(X), self.window, n_threads, comm)

    def fit_dataset(self, dataset: Dataset, y: Any, groups: Any = None, comm: Any = None) -> Self:
        """Train on what `prepare` returned, or on a subset of it."""
        self._check_parameters()
        classes, y = encode_classes(y, len(dataset.signals))
        groups = None if groups is None else encode(groups, len(y), "groups")[1]
        rng = check_random_state(self.random_state)
        dataset = replace(dataset, transformers=on_leader(dataset.fit_transformers, comm))
        n_threads = count_threads(self.n_jobs)
        recipe = Recipe(self.selector, self.n_features, self.classifier, rng, n_threads, comm)
        columns, head, importances = recipe.train(dataset, y, groups)
        importances = (importances + 1e-300) / (importances + 1e-300).sum()
        kept = dataset.split(columns)
        self._sources = [index for index, own in enumerate(kept) if len(own)]
        features = [dataset.transformers[index].keep(kept[index]) for index in self._sources]
        note_length(self, dataset.signals)
        return self.adopt(classes, features, head, importances)

    def adopt(
        self, classes: Array, features: list[SignalTransformer], head: Head, importances: Array
    ) -> Self:
        """Take on fitted parts, from `fit` or from a model file."""
        self._check_parameters()
        self.classes_, self.features_, self.head_ = classes, features, head
        self.n_channels_ = max(each.n_channels_ for each in features)
        self.channels_ = reduce(np.union1d, (each.channels_ for each in features))
        self.channel_names_: list[str] | None = None
        self.feature_importances_ = importances
        return self

    def _transformers(self) -> list[SignalTransformer]:
        if self.features is None:
            from fourierscat import LightWaveS

            return [LightWaveS()]
        listed = list(self.features) if isinstance(self.features, list | tuple) else [self.features]
        if not listed or not all(hasattr(each, "transform") for each in listed):
            raise InputError(
                f"features must be a transformer or a list of them; got {self.features!r}"
            )
        return [each if isinstance(each, SignalTransformer) else Foreign(each) for each in listed]

    def _check_parameters(self) -> None:
        check_choice("selector", self.selector, [*SELECTORS, None])
        check_integer("n_features", self.n_features)
        if not hasattr(self.classifier, "fit"):
            check_choice("classifier", self.classifier, CLASSIFIERS)
        if self.window is not None:
            check_positive("window", self.window)

    def predict(self, X: Any) -> Array:
        """Return each case's most probable label."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Return `(cases, classes)` probabilities, in the order of `classes_`."""
        scores = self._scores(X)
        return self.head_.probabilities(scores)

    def predict_proba_dataset(self, dataset: Dataset) -> Array:
        """Like `predict_proba`, for another subset of what `fit_dataset` was given."""
        parts = []
        for pruned, source in zip(self.features_, self._sources):
            table = dataset.tables[source]
            parts.append(
                pruned.compute(dataset.signals) if table is None else table[:, pruned.kept_]
            )
        return self.head_.probabilities(dataset.pool(self._head_scores(parts)))

    def scan(
        self, case: Case | AudioFile, window: float, hop: float, n_threads: int = 1
    ) -> Iterator[tuple[WindowBatch, Array]]:
        """Yield one recording's windows, a batch at a time, with their scores."""
        self._check_fitted()
        features = [copy.copy(each).set_params(n_jobs=1) for each in self.features_]
        for batch in window_batches(features, case, window, hop, n_threads):
            yield batch, self._head_scores(batch.tables)

    def score_recording(self, case: Case | AudioFile, n_threads: int = 1) -> Array:
        """Return one recording's scores, which `head_.probabilities` takes."""
        if self.window is None:
            cases: list[Any] = [case]  # transformers of sound take an open file too
            return self._head_scores([each.compute(cases) for each in self.features_])[0]
        total, weight = np.zeros(len(self.classes_)), 0.0
        for batch, scores in self.scan(case, self.window, self.window / 2, n_threads):
            weights = prominence(batch.contrasts)
            total, weight = (
                total + weights * presence(batch.contrasts) @ scores,
                weight + weights.sum(),
            )
        return total / weight

    def _scores(self, X: Any) -> Array:
        self._check_fitted()
        signals = as_signals(X)
        if len(self.features_) == 1 and self.window is None:
            return self._head_scores([self.features_[0].compute(signals)])
        if self.window is None:
            return self._head_scores([t.compute(self._view(signals, t)) for t in self.features_])
        n_threads = count_threads(self.n_jobs)

        def score(index: int) -> Array:
            check_case(signals[index], index, self.features_)
            return self.score_recording(signals[index], n_threads if len(signals) == 1 else 1)

        return np.array(list(ordered_map(score, range(len(signals)), n_threads, ahead=8)))

    def _view(self, signals: Signals, transformer: SignalTransformer) -> Signals:
        """Where cases have just the channels that the model needs, take one transformer's."""
        rows = np.searchsorted(self.channels_, transformer.channels_)

        def narrow(samples: Any) -> Any:
            is_narrowed = isinstance(samples, np.ndarray) and (
                samples.shape[-2] == len(self.channels_) < self.n_channels_
            )
            return samples[..., rows, :] if is_narrowed else samples

        return list(map(narrow, signals)) if isinstance(signals, list) else narrow(signals)

    def _head_scores(self, parts: list[Array]) -> Array:
        values = parts[0] if len(parts) == 1 else np.hstack(parts)
        if len(values) <= _ROWS_PER_BATCH:
            return self.head_.scores(values)
        starts = range(0, len(values), _ROWS_PER_BATCH)
        return np.vstack([self.head_.scores(values[at : at + _ROWS_PER_BATCH]) for at in starts])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the selected features' names, in the order of `feature_importances_`."""
        self._check_fitted()
        return np.concatenate([each.get_feature_names_out() for each in self.features_])

    @property
    def channel_importances_(self) -> Array:
        self._check_fitted()
        totals, start = np.zeros(self.n_channels_), 0
        for each in self.features_:
            channels = each.column_channels()
            is_read = channels >= 0
            shares = self.feature_importances_[start : start + len(channels)] / is_read.sum(axis=1)
            np.add.at(totals, channels[is_read], np.repeat(shares, is_read.sum(axis=1)))
            start += len(channels)
        return totals

    def multiply_accumulates(self, n_samples: int) -> int:
        """Return the arithmetic of the features of one case, which is what the paper counts."""
        self._check_fitted()
        return sum(each.multiply_accumulates(n_samples) for each in self.features_)

    def _check_fitted(self) -> None:
        if not hasattr(self, "head_"):
            raise NotFittedError("This SignalClassifier is not fitted yet; call `fit` first")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
