"""What every transformer of signals offers, and all that the learning layer knows of them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from fourierscat.core.columns import check_columns
from fourierscat.core.data_frames import by_channel_names, column_names
from fourierscat.core.errors import InputError
from fourierscat.core.records import as_records
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, as_signals
from fourierscat.core.sources import Source

#: The lowest and highest frequencies, in Hz.
Band: TypeAlias = tuple[float, float]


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
        """Return `(cases, columns)` features, with one row per case.

        `X` is `(cases, time)`, `(cases, channels, time)`, or a list of cases of any lengths.
        """
        self._check_fitted()
        names = getattr(self, "channel_names_", None)
        return self.compute(as_signals(by_channel_names(X, names, self)))

    @abstractmethod
    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        """Do `transform`'s work on signals already checked, and always return an array.

        `n_threads` takes the place of `n_jobs`.
        """

    @abstractmethod
    def _describe(self) -> dict[str, Array]:
        """Return the feature table's columns, `name` and `channel` among them."""

    @property
    @abstractmethod
    def n_columns_(self) -> int: ...

    @property
    @abstractmethod
    def channels_(self) -> Array:
        """The numbers of the channels that the columns need, counted from 0."""

    @abstractmethod
    def multiply_accumulates(self, n_samples: int) -> int:
        """Return the multiply-accumulates needed for one case of `n_samples` steps."""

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
    def is_for_sound_(self) -> bool:
        """Whether the fitted features work in Hz and seconds, and so can take recordings."""
        return self.sample_rate_ is not None

    @property
    def band_(self) -> Band | None:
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

    @property
    def mixes_channels(self) -> bool:
        """Whether columns read several channels, so that a selection ends up reading them all."""
        return False

    def focused_on(self, channels: Array, signals: Signals) -> Self:
        """Return a copy, unpruned, with as many columns on these channels as it can offer."""
        return self

    def resolutions(self) -> Array:
        """Return, for each column, the smallest difference that says anything of a signal."""
        return np.zeros(self.n_columns_)

    def column_channels(self) -> Array:
        """Return the channels that each column reads, `(columns, most)`, padded with -1."""
        return self._describe()["channel"][:, np.newaxis]

    def feature_table(self) -> Array:
        """Return `(columns,)` records that say what each column is. `pandas.DataFrame` takes them.

        Every record has a `name` and a `channel`. Each transformer lists its other fields.
        """
        self._check_fitted()
        return as_records(self._describe())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the `(columns,)` names. `input_features` is ignored."""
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


def note_length(estimator: BaseEstimator, signals: Signals) -> None:
    """Set scikit-learn's `n_features_in_` where cases have one length. It is never enforced."""
    vars(estimator).pop("n_features_in_", None)
    if isinstance(signals, np.ndarray):
        estimator.n_features_in_ = signals.shape[2]


def note_channel_names(estimator: BaseEstimator, X: Any) -> None:
    """Set `channel_names_`, which is None unless the cases are DataFrames with named columns."""
    estimator.channel_names_ = column_names(X)


def band_of(transformers: Sequence[SignalTransformer]) -> Band | None:
    """Return the band that some fitted transformers cover between them."""
    bands = [band for each in transformers if (band := each.band_) is not None]
    return (min(low for low, _ in bands), max(high for _, high in bands)) if bands else None


def array_rate(transformers: Sequence[SignalTransformer]) -> float | None:
    """Return the rate at which plain arrays are taken to be, if any of the features have one."""
    return next(filter(None, (each.sample_rate_ for each in transformers)), None)


def check_needed_channels(source: Source, transformers: Sequence[SignalTransformer]) -> None:
    """Name a bad case before it is cut up, while it still has its number."""
    for each in transformers:
        source.check_finite(each.channels_ if source.n_channels == each.n_channels_ else None)
