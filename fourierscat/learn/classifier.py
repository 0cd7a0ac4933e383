"""Features, then selection, then a classifier: one estimator for both transforms."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, as_signals
from fourierscat.learn.model import SignalModel
from fourierscat.learn.scoring import labels_found
from fourierscat.learn.targets import as_objects, case_weights, encode_classes
from fourierscat.learn.training import marks_to_learn
from fourierscat.timeline.marks import Marks, as_marks


class SignalClassifier(ClassifierMixin, SignalModel):
    """Classify signals from a selection of their features, and compute only those to predict.

    `X` is `(cases, time)`, `(cases, channels, time)`, or a list of cases of any lengths: arrays,
    DataFrames with a row per step or, for scattering, `Clip`s and audio paths.

    Parameters
    ----------
    features : a transformer of this package, or a list of them
        None is `LightWaveS()`. Any other scikit-learn transformer works, unpruned and unsaved.
    selector : "ridge" or "anova-mrmr" or None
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
    weighting : "equal" or "level" or "activity"
        Windows weigh the same, or as their RMS, or as far as something in the model's band stands
        above the background. Under "activity", a window of steady sound is no evidence.
    class_weight : dict or "balanced", optional
        Each class's weight, as in scikit-learn.
    fmin, fmax, sample_rate : float, optional
        In Hz, for all the features. Without `fmax`, the band ends where the recordings' sound does.
    max_channels : int, optional
        The most channels that the model may read. It chooses which.

    Attributes
    ----------
    classes_ : array
        `(classes,)` labels.
    features_ : list
        The pruned transformers.
    channels_ : array
        The channels needed. `predict` takes all channels, or just these, in this order.
    feature_importances_ : array
        `(features,)` shares that add up to 1, for the selected features.
    channel_importances_ : array
        `(channels,)` shares that add up to 1, for the channels seen in `fit`.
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

    def fit(
        self, X: Any, y: Any, groups: Any = None, comm: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Train on the cases `X`.

        Parameters
        ----------
        y : array or list
            `(cases,)` labels. For a model that detects, a case's entry may also be a list: of its
            labels, or of `(start, end, label)` in seconds, where None is an unknown sound. It may
            be empty.
        groups : array, optional
            `(cases,)`. Cases that share a value are held out together when tuning the ridge.
        comm : an mpi4py communicator, optional
            Every rank calls this with the same data, and gets the model.
        sample_weight : array, optional
            `(cases,)`.
        """

        def checked() -> tuple[Signals, list[Marks] | None]:
            signals = as_signals(X)
            marks = marks_to_learn(self, y, len(signals))
            if marks is None:
                case_weights(sample_weight, None, *encode_classes(y, len(signals)))
            return signals, marks

        return self._fit(checked, X, y, groups, sample_weight, comm)

    def predict(self, X: Any) -> Array:
        """Return `(cases,)` labels: the most probable of each case.

        A model that was trained on lists, or on one class, returns a list for each case: the
        labels that reach a probability of 0.5 anywhere in it, the most probable first.
        """
        if self._predictor.lists_classes:
            found = (labels_found(self.predictor_, row) for row in self.predict_proba(X))
            return as_objects([self.classes_[each].tolist() for each in found])
        best = self._scores(X).argmax(axis=1)
        return self.predictor_.classes[best]

    def predict_proba(self, X: Any) -> Array:
        """Return `(cases, classes)` probabilities, in the order of `classes_`.

        For a model that lists classes, each is that of its best window, and they need not add up.
        """
        return self._predictor.answers(self._scores(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of cases whose label, or whose whole list of labels, is right."""
        if not self._predictor.lists_classes:
            return super().score(X, y, sample_weight)
        found = self.predict(X)
        marks = as_marks(y, len(found)) or [Marks.of(np.ravel(each).tolist(), "y") for each in y]
        is_right = [set(own) == set(each.known) for own, each in zip(found, marks)]
        return float(np.average(is_right, weights=sample_weight))

    def decision_function(self, X: Any) -> Array:
        """Return `(cases, classes)` scores, which rank as the probabilities do.

        With two classes there is one score, which is positive for the second.
        """
        scores = self._scores(X)
        return (
            scores[:, 1] - scores[:, 0]
            if len(self.classes_) == 2 and not self.predictor_.lists_classes
            else scores
        )

    @property
    def classes_(self) -> Array:
        return self._predictor.classes
