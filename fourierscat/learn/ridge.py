"""Ridge regression, of numbers or of classes, with its penalty chosen on held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.learn.folds import assign_folds, can_hold_out_groups
from fourierscat.learn.targets import Targets

_ALPHAS = np.logspace(-3, 5, 13)
_MOST_FOLDS = 5


@dataclass(frozen=True, eq=False)
class _Decomposition:
    """A weighted, centred design as U S Vᵀ, which solves the ridge for every penalty at once."""

    centre: Array
    prior: Array
    root_weights: Array
    design: Array
    targets: Array
    squares: Array  # S²
    left: Array  # U
    projected: Array  # Uᵀ targets

    @classmethod
    def of(cls, values: Array, targets: Array, weights: Array) -> "_Decomposition":
        centre = weights @ values / weights.sum()
        prior = weights @ targets / weights.sum()
        root = np.sqrt(weights)[:, None]
        design = (values - centre) * root
        targets = (targets - prior) * root
        is_wide = design.shape[1] > len(design)
        squares, vectors = np.linalg.eigh(design @ design.T if is_wide else design.T @ design)
        real = squares > 1e-11 * squares[-1]
        squares = squares[real]
        vectors = vectors[:, real]
        left = vectors if is_wide else design @ (vectors / np.sqrt(squares))
        return cls(centre, prior, root, design, targets, squares, left, left.T @ targets)

    def solve(self, alpha: float) -> tuple[Array, Array]:
        coefficients = self.design.T @ (
            self.left @ (self.projected / (self.squares + alpha)[:, None])
        )
        return coefficients, self.prior - self.centre @ coefficients

    def leave_one_out(self) -> Callable[[float], Array]:
        squared = self.left**2
        root = self.root_weights

        def scores(alpha: float) -> Array:
            kept = self.squares / (self.squares + alpha)
            leverage = (squared @ kept)[:, None] + root**2 / (root**2).sum()
            residual = self.targets - self.left @ (self.projected * kept[:, None])
            return (self.targets - residual / np.maximum(1 - leverage, 1e-12)) / root + self.prior

        return scores


def _leave_groups_out(values: Array, rows: Targets) -> Callable[[float], Array]:
    """Hold out whole groups: a window is too easy to guess from the others of its recording."""
    targets = rows.matrix
    fold_of_row = assign_folds(rows.y, rows.groups, _MOST_FOLDS)
    folds = []
    for fold in range(fold_of_row.max() + 1):
        held = fold_of_row == fold
        fit = _Decomposition.of(values[~held], targets[~held], rows.weights[~held])
        mapped = (values[held] - fit.centre) @ (fit.design.T @ fit.left)
        folds.append((held, mapped, fit.projected, fit.squares, fit.prior))

    def scores(alpha: float) -> Array:
        out = np.empty(targets.shape)
        for held, mapped, projected, squares, prior in folds:
            out[held] = mapped @ (projected / (squares + alpha)[:, None]) + prior
        return out

    return scores


def fit_ridge(values: Array, rows: Targets, least_penalty: float = 0) -> tuple[Array, Array, Array]:
    """Return the coefficients, the intercepts, and each row's scores when it was held out."""
    targets = rows.matrix
    weights = rows.weights
    fit = _Decomposition.of(values, targets, weights)
    is_grouped = can_hold_out_groups(rows.y, rows.groups)
    held_out = _leave_groups_out(values, rows) if is_grouped else fit.leave_one_out()
    alphas = np.unique(np.maximum(_usable(fit), least_penalty))
    errors = [weights @ ((held_out(alpha) - targets) ** 2).sum(axis=1) for alpha in alphas]
    alpha = alphas[np.argmin(errors)]
    return *fit.solve(alpha), held_out(alpha)


def _usable(fit: _Decomposition) -> Array:
    """Leave out penalties that drown every feature. With a case or two in a class, leaving one
    out would choose them, and the model would know nothing but the classes' sizes."""
    return _ALPHAS[: max(1, np.searchsorted(_ALPHAS, fit.squares.max(initial=0)))]
