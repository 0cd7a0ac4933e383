"""Features, then selection, then a classifier: one estimator for both transforms."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fourierscat.core.errors import InputError, check_choice, check_integer
from fourierscat.core.mpi import as_ranks
from fourierscat.core.signals import Array, Case, Signals, as_signals
from fourierscat.core.threads import count_threads
from fourierscat.core.transformer import (
    SignalTransformer,
    by_channel_names,
    note_channel_names,
    note_length,
)
from fourierscat.io.audio import AudioFile
from fourierscat.learn.dataset import (
    AUTO,
    Dataset,
    WindowBatch,
    Windowing,
    window_batches,
)
from fourierscat.learn.foreign import Foreign
from fourierscat.learn.heads import CLASSIFIERS, Head, Targets
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.listening import (
    band_of,
    warn,
    without_silence,
)
from fourierscat.learn.parts import for_class_numbers, seeded
from fourierscat.learn.scoring import score_cases, score_rows
from fourierscat.learn.selection import SELECTORS
from fourierscat.learn.targets import case_weights, encode, encode_classes
from fourierscat.learn.training import Recipe
from fourierscat.sound.hearing import Hearing
from fourierscat.sound.weighting import WEIGHTINGS
from fourierscat.timeline.windows import check_duration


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
    window : float or "auto", optional
        Learn from windows of this many seconds. A recording's scores are the mean of its windows'.
        "auto" learns from whole cases, unless they are steady recordings, and scores a case of
        quite another length at the length that it learned from.
    random_state : int, optional
        It also seeds any part of your own that has no seed.
    n_jobs : int, optional
        Threads, as in scikit-learn. If set, it replaces that of the features.
    hop : float, optional
        Seconds from one window to the next. None is half a window.
    weighting : "equal", "level" or "activity"
        Windows weigh the same, or as their RMS, or as far as something in the model's band stands
        above the background. Under "activity", a window of steady sound is no evidence.
    class_weight : dict or "balanced", optional
    fmin, fmax, sample_rate : float, optional
        In Hz, for all the features. Without `fmax`, the band ends where the recordings' sound does.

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
        Set by training on DataFrames, or on a file that names its channels.
    band_ : (float, float) or None
        The lowest and highest frequencies, in Hz, to which the model listens.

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
        window: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        *,
        hop: float | None = None,
        weighting: str = "equal",
        class_weight: Any = None,
        fmin: float | None = None,
        fmax: float | None = None,
        sample_rate: float | None = None,
    ) -> None:
        self.features = features
        self.selector = selector
        self.n_features = n_features
        self.classifier = classifier
        self.window = window
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.hop = hop
        self.weighting = weighting
        self.class_weight = class_weight
        self.fmin = fmin
        self.fmax = fmax
        self.sample_rate = sample_rate

    def fit(
        self, X: Any, y: Any, groups: Any = None, comm: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Train. Cases that share a value of `groups` are held out together when tuning the ridge.

        With an mpi4py communicator, every rank calls this with the same data and gets the model.
        """

        def checked() -> Signals:
            signals = as_signals(X)
            case_weights(sample_weight, None, *encode_classes(y, len(signals)))
            return signals

        dataset = self.prepare(as_ranks(comm).on_every_rank(checked), comm)
        self.fit_dataset(dataset, y, groups, comm, sample_weight)
        note_channel_names(self, X)
        return self

    def prepare(self, X: Any, comm: Any = None, training: Array | None = None) -> Dataset:
        """Compute the features that depend on no labels, once for many fits.

        Their band is fitted to the `training` cases, or to all.
        """
        self._check_parameters()
        transformers = [clone(each) for each in self._transformers()]
        n_threads = count_threads(self.n_jobs)
        band = self.fmin, self.fmax, self.sample_rate
        for each in transformers:
            if self.n_jobs is not None:
                each.set_params(n_jobs=n_threads)
            if band != (None, None, None):
                each.set_band(*band)
        signals = as_signals(X)
        dataset = Dataset.build(
            transformers, signals, self._windowing, n_threads, as_ranks(comm), training, self.fmax
        )
        if dataset.listening is not None and as_ranks(comm).is_leader:
            warn(dataset.listening.notes)
        return dataset

    @property
    def _windowing(self) -> Windowing | None:
        return None if self.window is None else Windowing(self.window, self.hop, self.weighting)

    @property
    def window_(self) -> float | None:
        """The seconds in the windows that the model was trained on, or None for whole cases."""
        self._check_fitted()
        if self.window != AUTO:
            return self.window
        return None if self.lengths_ is None else self.lengths_.window

    def fit_dataset(
        self, dataset: Dataset, y: Any, groups: Any = None, comm: Any = None, weights: Any = None
    ) -> Self:
        """Train on what `prepare` returned, or on a subset of it."""
        self._check_parameters()
        classes, y = encode_classes(y, len(dataset.signals))
        groups = None if groups is None else encode(groups, len(y), "groups")[1]
        weights = case_weights(weights, None, classes, y)
        hearing, is_heard = without_silence(dataset.listening, dataset.signals, y)
        weights = case_weights(weights * is_heard, self.class_weight, classes, y)
        if not weights.all():
            kept = np.flatnonzero(weights)
            dataset = dataset.subset(kept)
            classes, y = encode_classes(classes[y[kept]], len(kept))
            weights, groups = weights[kept], None if groups is None else groups[kept]
        transformers = as_ranks(comm).on_leader(lambda: dataset.fit_transformers(classes[y]))
        dataset = replace(dataset, transformers=transformers)

        classifier = self.classifier
        if not isinstance(classifier, str):
            classifier = for_class_numbers(classifier, classes, self.random_state)
        rng = check_random_state(self.random_state)
        n_threads = count_threads(self.n_jobs)
        recipe = Recipe(self.selector, self.n_features, classifier, rng, n_threads, as_ranks(comm))
        columns, head, importances = recipe.train(dataset, Targets(y, weights, groups))
        importances = (importances + 1e-300) / (importances + 1e-300).sum()
        own = dataset.split(columns)
        self._sources = [index for index, each in enumerate(own) if len(each)]
        features = [dataset.transformers[index].keep(own[index]) for index in self._sources]
        note_length(self, dataset.signals)
        lengths = dataset.lengths() if self.window == AUTO else None
        return self.adopt(classes, features, head, importances, hearing, lengths)

    def adopt(
        self,
        classes: Array,
        features: list[SignalTransformer],
        head: Head,
        importances: Array,
        hearing: Hearing | None = None,
        lengths: Lengths | None = None,
    ) -> Self:
        """Take on fitted parts, from `fit` or from a model file."""
        self._check_parameters()
        self.classes_, self.features_, self.head_ = classes, features, head
        self.hearing_ = hearing
        self.lengths_ = lengths
        self.band_ = band_of(features)
        self.n_channels_ = max(each.n_channels_ for each in features)
        self.channels_ = reduce(np.union1d, (each.channels_ for each in features))
        self.channel_names_: list[str] | None = None
        self.feature_importances_ = importances
        return self

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `n_jobs` also reaches the features of a fitted model."""
        if "n_jobs" in params:
            for each in getattr(self, "features_", []):
                each.set_params(n_jobs=params["n_jobs"])
        return super().set_params(**params)

    def _transformers(self) -> list[SignalTransformer]:
        if self.features is None:
            from fourierscat import LightWaveS

            return [LightWaveS()]
        listed = list(self.features) if isinstance(self.features, list | tuple) else [self.features]
        if not listed or not all(hasattr(each, "transform") for each in listed):
            raise InputError(
                f"features must be a transformer or a list of them; got {self.features!r}"
            )
        return [
            each
            if isinstance(each, SignalTransformer)
            else Foreign(seeded(each, self.random_state))
            for each in listed
        ]

    def _check_parameters(self) -> None:
        check_choice("selector", self.selector, [*SELECTORS, None])
        check_integer("n_features", self.n_features)
        if not hasattr(self.classifier, "fit"):
            check_choice("classifier", self.classifier, CLASSIFIERS)
        elif hasattr(self.classifier, "__sklearn_tags__") and is_regressor(self.classifier):
            name = type(self.classifier).__name__
            raise InputError(f"classifier must be a classifier, and {name} is a regressor")
        check_choice("weighting", self.weighting, WEIGHTINGS)
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight, if not a dict,", self.class_weight, ["balanced", None])
        if self.hop is not None and self.window is None:
            raise InputError("a hop needs a window")
        for name, seconds in ("window", self.window), ("hop", self.hop):
            if seconds is not None and (name, seconds) != ("window", AUTO):
                check_duration(name, seconds)

    def predict(self, X: Any) -> Array:
        """Return each case's most probable label."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Return `(cases, classes)` probabilities, in the order of `classes_`."""
        scores = self._scores(X)
        return self.head_.probabilities(scores)

    def decision_function(self, X: Any) -> Array:
        """Return `(cases, classes)` scores, which rank as the probabilities do.

        With two classes there is one score, which is positive for the second.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba_dataset(self, dataset: Dataset) -> Array:
        """Like `predict_proba`, for another subset of what `fit_dataset` was given."""
        parts = []
        for pruned, source in zip(self.features_, self._sources):
            table = dataset.tables[source]
            parts.append(
                pruned.compute(dataset.signals) if table is None else table[:, pruned.kept_]
            )
        scores = dataset.pool(score_rows(self, parts))
        if dataset.listening and self.hearing_ and self.hearing_.silence is not None:
            scores[dataset.listening.is_silent] = 0
        return self.head_.probabilities(scores)

    def scan(
        self, case: Case | AudioFile, window: float, hop: float, n_threads: int = 1
    ) -> Iterator[tuple[WindowBatch, Array]]:
        """Yield one recording's windows, a batch at a time, with their scores."""
        self._check_fitted()
        windowing = Windowing(window, hop, self.weighting)
        for batch in window_batches(self.features_, case, windowing, n_threads):
            yield batch, score_rows(self, batch.tables)

    def _scores(self, X: Any) -> Array:
        self._check_fitted()
        return score_cases(self, as_signals(by_channel_names(X, self.channel_names_, self)))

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
