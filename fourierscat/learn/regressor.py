"""Features, then selection, then a regression."""

from typing import Any, ClassVar, Self

from sklearn.base import RegressorMixin

from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, as_signals
from fourierscat.learn.model import SignalModel
from fourierscat.learn.targets import as_numbers


class SignalRegressor(RegressorMixin, SignalModel):
    """Estimate a number from a signal, such as a machine's remaining life.

    It has the parameters and attributes of `SignalClassifier`, but for those of classes.
    `features=None` is the mixed candidates of LightWaveS, as in the "sensors" preset, and
    `classifier` is "ridge", "forest" or a scikit-learn regressor. Estimates stay between the
    lowest and the highest target that it was trained on.

    Examples
    --------
    >>> import numpy as np
    >>> wear = np.linspace(1, 3, 60)
    >>> X = np.random.default_rng(0).normal(size=(60, 1, 300)) * wear[:, None, None]
    >>> model = SignalRegressor(n_features=50).fit(X[::2], wear[::2])
    >>> model.score(X[1::2], wear[1::2]) > 0.9
    True
    """

    _is_regression: ClassVar[bool] = True

    def fit(
        self, X: Any, y: Any, groups: Any = None, comm: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Train on `(cases,)` numbers, `y`. The other arguments are `SignalClassifier`'s."""

        def checked() -> tuple[Signals, None]:
            signals = as_signals(X)
            as_numbers(y, len(signals))
            return signals, None

        return self._fit(checked, X, y, groups, sample_weight, comm)

    def predict(self, X: Any) -> Array:
        """Return `(cases,)` estimates, in the unit of `y`."""
        return self._predictor.answers(self._scores(X))[:, 0]
