"""What every transformer of signals offers, and all that the learning layer knows of them."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from fourierscat.core.errors import InputError
from fourierscat.core.records import as_records
from fourierscat.core.signals import Array, Signals, as_signals, frame_columns, in_order


class SignalTransformer(TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn transformer whose columns can be described and pruned.

    Attributes
    ----------
    n_channels_ : int
        Channels seen in `fit`.
    kept_ : array or None
        After `keep`, which of the full transformer's columns remain.
    """

    #: Whether `fit` learns from the samples, so that it must be fitted again in each fold.
    learns_from_cases: ClassVar[bool] = False
    #: Whether its cases may be files and `Clip`s.
    takes_recordings: ClassVar[bool] = True

    n_channels_: int
    kept_: Array | None

    @abstractmethod
    def fit(self, X: Any, y: Any = None) -> Self: ...

    def transform(self, X: Any) -> Array:
        """Return one row of features per case."""
        self._check_fitted()
        names = getattr(self, "channel_names_", None)
        return self.compute(as_signals(by_channel_names(X, names, self)))

    @abstractmethod
    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        """Do `transform`'s work on signals already checked, and always return an array."""

    @abstractmethod
    def _describe(self) -> dict[str, Array]:
        """Return the feature table's columns, `name` and `channel` among them."""

    @property
    @abstractmethod
    def n_columns_(self) -> int: ...

    @property
    @abstractmethod
    def channels_(self) -> Array:
        """The channels that the columns need."""

    @abstractmethod
    def multiply_accumulates(self, n_samples: int) -> int:
        """Return the arithmetic needed for one case of `n_samples` steps."""

    @abstractmethod
    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, as plain values and arrays."""

    @abstractmethod
    def set_state(self, state: dict[str, Any]) -> Self:
        """Take `get_state`'s result from a file, checking it as untrusted."""

    @property
    def sample_rate_(self) -> float | None:
        """The rate in Hz at which plain arrays are taken to be, if the features have one."""
        return None

    @property
    def band_(self) -> tuple[float, float] | None:
        """The lowest and highest frequencies, in Hz, on which the columns are centred."""
        return None

    def set_band(self, fmin: float | None, fmax: float | None, sample_rate: float | None) -> None:
        """Before `fit`, take those of these that are not None, and make room for such a band."""
        raise InputError(
            f"fmin, fmax and sample_rate are for scattering, which {type(self).__name__} is not"
        )

    def within(self, top: float) -> Self:
        """Return a copy, unpruned, that reads nothing above `top` Hz. It may raise `NoBand`."""
        return self

    def resolutions(self) -> Array:
        """Return, for each column, the smallest difference that says anything of a signal."""
        return np.zeros(self.n_columns_)

    def column_channels(self) -> Array:
        """Return the channels that each column reads, `(columns, most)`, padded with -1."""
        return self._describe()["channel"][:, np.newaxis]

    def feature_table(self) -> Array:
        """Return one record per column, saying what the column is."""
        self._check_fitted()
        return as_records(self._describe())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return self.feature_table()["name"].astype(object)

    def keep(self, columns: Any) -> Self:
        """Return a copy that computes only these columns: indices, names or a mask.

        It gives the same numbers, and takes input with all channels or with just `channels_`.
        """
        self._check_fitted()
        columns = np.asarray(columns)
        if columns.dtype.kind in "OU":
            position = {name: index for index, name in enumerate(self.get_feature_names_out())}
            unknown = [name for name in columns.tolist() if name not in position]
            if unknown:
                raise InputError(f"there is no column named {unknown[0]!r}")
            columns = np.array([position[name] for name in columns])
        elif columns.dtype.kind == "b" and columns.shape == (self.n_columns_,):
            columns = np.flatnonzero(columns)
        columns = check_columns(columns, self.n_columns_)
        pruned = copy.copy(self)
        pruned.kept_ = columns if self.kept_ is None else self.kept_[columns]
        return pruned

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_channels_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call `fit` first")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def check_columns(columns: Any, n_columns: int) -> Array:
    columns = np.asarray(columns)
    if not (
        columns.dtype.kind in "iu"
        and columns.ndim == 1
        and len(columns)
        and 0 <= columns.min() <= columns.max() < n_columns
        and np.diff(np.sort(columns)).all()
    ):
        raise InputError(
            f"columns to keep must be one or more distinct indices from 0 to {n_columns - 1}"
        )
    return columns.astype(np.int64)


def note_length(estimator: BaseEstimator, signals: Signals) -> None:
    """Set scikit-learn's `n_features_in_` where cases have one length. It is never enforced."""
    vars(estimator).pop("n_features_in_", None)
    if isinstance(signals, np.ndarray):
        estimator.n_features_in_ = signals.shape[2]


def note_channel_names(estimator: BaseEstimator, X: Any) -> None:
    """Set `channel_names_`, which is None unless the cases are DataFrames with named columns."""
    estimator.channel_names_ = frame_columns(X)


def by_channel_names(X: Any, names: list[str] | None, fitted: Any) -> Any:
    """Of cases that are DataFrames, take by name the channels that a fitted estimator needs."""
    if names is None or frame_columns(X) is None:
        return X
    return in_order(X, [names[channel] for channel in fitted.channels_])
