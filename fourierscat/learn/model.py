"""What the classifier and the regressor share: features, a selection of them, and a head."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fourierscat.core.data_frames import by_channel_names
from fourierscat.core.errors import InputError
from fourierscat.core.mpi import as_ranks
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, as_signals
from fourierscat.core.transformer import (
    Band,
    SignalTransformer,
    note_channel_names,
    note_length,
)
from fourierscat.io.notes import Notes
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.preparing import prepare
from fourierscat.learn.scoring import score_cases
from fourierscat.learn.settings import Settings
from fourierscat.learn.training import train_predictor
from fourierscat.timeline.marks import Marks
from fourierscat.timeline.stream import Answering, WindowLabel, WindowValue
from fourierscat.timeline.windows import Window, as_cases


class SignalModel(Settings, Answering, BaseEstimator):
    predictor_: Predictor
    channel_names_: list[str] | None

    def _fit(
        self,
        checked: Callable[[], tuple[Signals, list[Marks] | None]],
        X: Any,
        y: Any,
        groups: Any,
        sample_weight: Any,
        comm: Any,
    ) -> Self:
        """`checked` refuses bad input before any work, and returns the cases with any marks."""
        ranks = as_ranks(comm)
        signals, marks = ranks.on_every_rank(checked)
        dataset = prepare(self, signals, ranks, marks=marks)
        self.predictor_ = train_predictor(self, dataset, y, groups, sample_weight, ranks)
        note_length(self, dataset.signals)
        note_channel_names(self, X)
        return self

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A fitted model takes on `n_jobs`, `window`, `hop` and `weighting`."""
        super().set_params(**params)
        if hasattr(self, "predictor_"):
            windows = {"window": self.window, "hop": self.hop, "weighting": self.weighting}
            self.predictor_ = replace(self.predictor_, **windows)
            if "n_jobs" in params:
                for each in self.predictor_.all_features:
                    each.set_params(n_jobs=self.n_jobs)
        return self

    def _scores(self, X: Any) -> Array:
        predictor = self._predictor
        signals = as_signals(by_channel_names(X, self.channel_names_, self))
        notes = Notes()
        scores = score_cases(predictor, signals, self.n_jobs, notes)
        if notes.remarks:
            notes.warn_of_each()
        return scores

    def _stream_timing(
        self, window: float | None, hop: float | None, rate: float | None
    ) -> tuple[float | None, float | None, float]:
        predictor = self._predictor
        usual = predictor.lengths.usual if predictor.lengths else None
        if predictor.lists_classes:
            raise InputError(
                "a model that lists species needs a call's surroundings: use find_calls"
            )
        if predictor.is_for_sound and predictor.cutting is None:
            return window or predictor.trained_window or usual, hop, rate or predictor.array_rate
        cutting = predictor.cutting
        if cutting is None:
            return window or (usual and usual / (rate or 1)), hop, rate or 1
        if rate is not None and not cutting.suits(1 / rate):
            raise InputError(f"the model learned from windows of {cutting}; got a rate of {rate:g}")
        rate = rate or 1 / (cutting.step_seconds or 1)
        return window or cutting.length / rate, hop or cutting.hop / rate, rate

    def _stream_answers(self, windows: list[Window]) -> list[Any]:
        predictor = self._predictor
        answers = predictor.answers(self._scores(as_cases(windows, predictor.is_for_sound)))
        if predictor.scale is not None:
            return [
                WindowValue(w.start, w.end, value) for w, (value,) in zip(windows, answers.tolist())
            ]
        labels = predictor.classes[answers.argmax(axis=1)].tolist()
        chances = answers.max(axis=1).tolist()
        return [
            WindowLabel(w.start, w.end, *answer) for w, *answer in zip(windows, labels, chances)
        ]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the selected features' names, in the order of `feature_importances_`."""
        return np.concatenate([each.get_feature_names_out() for each in self.features_])

    def multiply_accumulates(self, n_samples: int) -> int:
        """Return the arithmetic of the features of one case, which is what the paper counts."""
        return sum(each.multiply_accumulates(n_samples) for each in self.features_)

    @property
    def features_(self) -> list[SignalTransformer]:
        return self._predictor.features

    @property
    def channels_(self) -> Array:
        return self._predictor.channels

    @property
    def n_channels_(self) -> int:
        return self._predictor.n_channels

    @property
    def feature_importances_(self) -> Array:
        return self._predictor.importances

    @property
    def channel_importances_(self) -> Array:
        return self._predictor.channel_importances()

    @property
    def band_(self) -> Band | None:
        return self._predictor.band

    @property
    def window_(self) -> float | None:
        """The seconds in the windows that the model was trained on, or None for whole cases."""
        return self._predictor.trained_window

    @property
    def _predictor(self) -> Predictor:
        self._check_fitted()
        return self.predictor_

    def _check_fitted(self) -> None:
        if not hasattr(self, "predictor_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call `fit` first")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
