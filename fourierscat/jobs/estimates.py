"""The result of scoring a regression on cases that it was not trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.learn import metrics
from fourierscat.learn.model import SignalModel


@dataclass(frozen=True, eq=False)
class Estimates:
    """A regressor's held-out results. `y` and `predicted` are `(cases,)`."""

    method: str
    y: Array
    predicted: Array
    names: list[str]
    groups: Array
    models: list[SignalModel]
    notes: list[str]

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """`rmse` and `mae`, in the unit of `y`, and `r2`, which is None if `y` is constant."""
        return _by_name(self._errors(np.ones(len(self.y))))

    @cached_property
    def intervals(self) -> dict[str, Any]:
        """The 95 % interval of each score, from resampling whole groups."""
        resampled = np.array(list(map(self._errors, metrics.bootstrap_counts(self.groups))))
        lows, highs = map(_by_name, np.quantile(resampled, [0.025, 0.975], axis=0))
        return {name: [lows[name], highs[name]] for name in lows}

    def _errors(self, counts: Array) -> Array:
        errors = self.predicted - self.y
        squared = np.average(errors**2, weights=counts)
        variance = np.average((self.y - np.average(self.y, weights=counts)) ** 2, weights=counts)
        explained = 1 - squared / variance if np.ptp(self.y[counts > 0]) else np.nan
        return np.array([np.sqrt(squared), np.average(np.abs(errors), weights=counts), explained])

    def to_json(self) -> dict[str, Any]:
        facts = {"method": self.method, "n_cases": len(self.y), "notes": self.notes}
        return self.scores | facts | {"intervals": self.intervals}


def _by_name(values: Array) -> dict[str, float | None]:
    return {
        name: None if np.isnan(value) else value
        for name, value in zip(("rmse", "mae", "r2"), values.tolist())
    }
