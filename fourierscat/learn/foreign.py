"""Any scikit-learn transformer, made to look like one of ours, so that it can be compared."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals
from fourierscat.core.transformer import SignalTransformer


class Foreign(SignalTransformer):
    """What it learns is unknown, so it is fitted again in every fold."""

    learns_from_cases = True

    def __init__(self, transformer: Any, n_jobs: int | None = None) -> None:
        self.transformer = transformer
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fitted_ = clone(self.transformer).fit(_as_given(X), y)
        self.n_channels_ = len(X[0]) if isinstance(X[0], np.ndarray) else 1
        self.kept_ = None
        self.width_ = self.compute(X[:1]).shape[1]
        return self

    def transform(self, X: Any) -> Array:
        return self.compute(X)

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        values = np.asarray(self.fitted_.transform(_as_given(signals)), float)
        return values if self.kept_ is None else values[:, self.kept_]

    @property
    def n_columns_(self) -> int:
        return self.width_ if self.kept_ is None else len(self.kept_)

    @property
    def channels_(self) -> Array:
        return np.arange(self.n_channels_)

    def _describe(self) -> dict[str, Array]:
        columns = np.arange(self.width_) if self.kept_ is None else self.kept_
        return {"name": np.char.mod("x%d", columns), "channel": 0 * columns}

    def _unknown(self) -> InputError:
        name = type(self.transformer).__name__
        return InputError(
            f"{name} is not a fourierscat transformer, so it cannot be saved or costed"
        )

    def multiply_accumulates(self, n_samples: int) -> int:
        raise self._unknown()

    def get_state(self) -> dict[str, Any]:
        raise self._unknown()

    def set_state(self, state: dict[str, Any]) -> Self:
        raise self._unknown()


def _as_given(signals: Any) -> Any:
    """Undo the channel axis that single-channel cases were given, and give paths as text."""
    if isinstance(signals, list):
        return list(map(_as_given, signals))
    if isinstance(signals, np.ndarray) and signals.shape[-2] == 1:
        return signals[..., 0, :]
    return str(signals) if isinstance(signals, Path) else signals
