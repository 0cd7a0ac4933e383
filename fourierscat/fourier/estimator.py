"""What the scikit-learn transformers that stand on a scattering have in common."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fourierscat.core.errors import check_positive
from fourierscat.core.samples import Array
from fourierscat.core.transformer import SignalTransformer
from fourierscat.fourier.parameters import Fitted
from fourierscat.fourier.rates import rate_to_hold


class ScatteringTransformer(SignalTransformer):
    """Once fitted, it owns its geometry: filters, paths and columns.

    That is built again if a parameter changes, and is left out of copies and pickles.
    """

    sample_rate: Any
    fitted_: Fitted
    _built: tuple[Any, Any] | None = None  # the settings, and the geometry that they gave

    @abstractmethod
    def _settings(self) -> Any:
        """Return the parameters on which the geometry depends."""

    @abstractmethod
    def _build(self, fitted: Fitted, kept: Array | None) -> Any:
        """Check the parameters and the columns to keep, and return the geometry."""

    def _adopt(self, fitted: Fitted, kept: Array | None) -> Self:
        geometry = self._build(fitted, kept)
        self._built = self._settings(), geometry
        self.fitted_ = fitted
        self.n_channels_ = fitted.n_channels
        self.kept_ = None if kept is None else np.asarray(kept, np.int64)
        return self

    @property
    def _geometry(self) -> Any:
        self._check_fitted()
        settings = self._settings()
        if self._built is None or self._built[0] != settings:
            self._built = settings, self._build(self.fitted_, self.kept_)
        return self._built[1]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_built": None}

    def set_band(self, fmin: float | None, fmax: float | None, sample_rate: float | None) -> None:
        """A fixed rate that is not given rises to hold `fmax`."""
        band = {"fmin": fmin, "fmax": fmax, "sample_rate": sample_rate}
        given = {name: check_positive(name, value) for name, value in band.items() if value}
        self.set_params(**given)
        if "fmax" in given and "sample_rate" not in given and self.sample_rate is not None:
            self.sample_rate = max(self.sample_rate, rate_to_hold(2 * given["fmax"]))

    def within(self, top: float) -> Self:
        return copy.copy(self)._adopt(replace(self.fitted_, top=top), None)
