"""Choosing the channels that are worth reading, before any feature is chosen.

Each channel is judged by its own columns alone, through a ridge in dual form, in which adding a
channel is adding its matrix of similarities between cases.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.linalg
from sklearn.utils import check_random_state

from fourierscat.core.errors import InputError
from fourierscat.core.ranks import Ranks
from fourierscat.core.samples import Array
from fourierscat.core.threads import count_threads
from fourierscat.learn.card import ChannelGains
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.folds import assign_folds, can_hold_out_groups, stratified_sample
from fourierscat.learn.head_fitting import targets_of_rows
from fourierscat.learn.settings import Settings
from fourierscat.learn.standardizer import standardized_columns
from fourierscat.learn.targets import Targets

_MOST_ROWS = 400
_ROWS_PER_CLASS = 4  # at least, past that
_FEWEST_ROWS = 12  # with fewer, no channel is dropped unless the budget asks
_COLUMNS_PER_CHANNEL = 256
_CHANNELS_PER_SHARD = 64
_SHORTLIST = 40  # channels, which are compared with one another
_STEPS_SHOWN = 12  # channels added one by one, unless the budget is larger
_TRIED_PER_STEP = 3
_N_FOLDS = 5
_PENALTY = 0.3  # beside a case's similarity to itself, which is about 1
_CLEARLY_WORSE = 1.25  # what reading every channel must be, for some to be dropped unasked


def within_budget(
    settings: Settings, dataset: Dataset, targets: Targets, ranks: Ranks
) -> tuple[Dataset, Array, ChannelGains | None]:
    """Return the dataset, its columns that read only the chosen channels, and what each gains."""
    n_channels = max(each.n_channels_ for each in dataset.transformers)
    budget = settings.max_channels
    mixes = any(each.mixes_channels for each in dataset.transformers)
    may_drop = mixes and len(dataset.cases) >= _FEWEST_ROWS
    if n_channels == 1 or (budget is None and not may_drop):
        return dataset, np.arange(dataset.n_columns), None
    channels, gains = _choose(settings, dataset, targets, n_channels, may_drop, ranks)
    if len(channels) == n_channels:
        return dataset, np.arange(dataset.n_columns), gains
    focused = ranks.on_leader(
        lambda: [each.focused_on(channels, dataset.signals) for each in dataset.transformers]
    )
    dataset = replace(dataset, transformers=focused)
    allowed = [np.isin(each.column_channels(), [-1, *channels]).all(axis=1) for each in focused]
    return dataset, np.flatnonzero(np.concatenate(allowed)), gains


def _choose(
    settings: Settings,
    dataset: Dataset,
    targets: Targets,
    n_channels: int,
    may_drop: bool,
    ranks: Ranks,
) -> tuple[Array, ChannelGains]:
    budget = min(settings.max_channels or n_channels, n_channels)
    of_rows = targets_of_rows(dataset, targets)
    size = max(_MOST_ROWS, _ROWS_PER_CLASS * (of_rows.y.max() + 1))
    rng = check_random_state(settings.random_state)
    rows = ranks.on_leader(lambda: stratified_sample(of_rows.y, size, rng))
    judge = _Judge(dataset, rows, of_rows[rows])
    by_promise = np.arange(n_channels)
    if n_channels > _SHORTLIST:
        shards = np.split(by_promise, range(_CHANNELS_PER_SHARD, n_channels, _CHANNELS_PER_SHARD))
        promise = np.concatenate(ranks.map(judge.promise, shards, count_threads(settings.n_jobs)))
        by_promise = np.argsort(-promise, kind="stable")
    n_steps = max(settings.max_channels or 0, _STEPS_SHOWN)
    gains, enough = ranks.on_leader(
        lambda: judge.add_one_by_one(np.sort(by_promise[:_SHORTLIST]), n_steps, n_channels)
    )
    order = list(dict.fromkeys([*gains.channels, *by_promise.tolist()]))
    return np.sort(order[: min(budget, enough) if may_drop else budget]), gains


class _Judge:
    """Scores sets of channels on a sample of rows."""

    def __init__(self, dataset: Dataset, rows: Array, targets: Targets) -> None:
        self._dataset = dataset
        self._rows = rows
        self._targets = targets
        self._centred = targets.matrix - targets.matrix.mean(axis=0)
        groups = targets.groups if can_hold_out_groups(targets.y, targets.groups) else None
        folds = assign_folds(targets.y, groups, _N_FOLDS)
        self._folds = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        reads = [each.column_channels() for each in dataset.transformers]
        self._only_channel = np.concatenate(
            [np.where((each >= 0).sum(axis=1) == 1, each[:, 0], -1) for each in reads]
        )
        if (self._only_channel < 0).all():
            raise InputError("max_channels needs features that read one channel each")

    def _columns_of(self, channels: Array) -> list[Array]:
        """Return each channel's own standardised columns, as `(columns, rows)`."""
        own = [np.flatnonzero(self._only_channel == channel) for channel in channels]
        shuffle = np.random.default_rng(0).permutation
        wanted = np.sort(np.concatenate([shuffle(each)[:_COLUMNS_PER_CHANNEL] for each in own]))
        columns, varies = standardized_columns(self._dataset.values(wanted, self._rows))
        return [columns[varies & (self._only_channel[wanted] == channel)] for channel in channels]

    def promise(self, channels: Array) -> Array:
        """Return how far each channel's agreement with the targets lies above chance."""
        targets = (self._centred / (np.linalg.norm(self._centred) or 1)).astype(np.float32)
        return np.array(
            [
                (np.square(own @ targets).sum() - len(own)) / np.linalg.norm(own @ own.T)
                if len(own)
                else -np.inf
                for own in self._columns_of(channels)
            ]
        )

    def add_one_by_one(
        self, channels: Array, n_steps: int, n_channels: int
    ) -> tuple[ChannelGains, int]:
        """Also return how many are enough, which is all `n_channels` unless fewer do better."""
        kernels = np.array([own.T @ own / max(len(own), 1) for own in self._columns_of(channels)])
        is_left = np.array([kernel.any() for kernel in kernels])
        if not is_left.any():
            raise InputError(
                "every feature is the same for all cases, so there is nothing to learn"
            )
        error_of_all, _, _ = self._fit(kernels.sum(axis=0) / is_left.sum())
        total = np.zeros_like(kernels[0])
        _, _, duals = self._fit(total)
        gains = ChannelGains([], [])
        errors = []
        for n_chosen in range(1, min(n_steps, is_left.sum()) + 1):
            # The channels most like what is still unexplained are tried in full.
            likeness = kernels.reshape(len(kernels), -1) @ (duals @ duals.T).ravel()
            left = np.flatnonzero(is_left)
            tried = left[np.argsort(-likeness[left], kind="stable")[:_TRIED_PER_STEP]]
            fits = [self._fit((total + kernels[at]) / n_chosen) for at in tried]
            best = int(np.argmin([error for error, _, _ in fits]))
            error, score, duals = fits[best]
            total += kernels[tried[best]]
            is_left[tried[best]] = False
            gains.channels.append(int(channels[tried[best]]))
            gains.scores.append(score)
            errors.append(error + 1e-12)

        # The best of many channels gains this much by chance alone.
        luck = 2 * math.log(n_channels) / len(self._rows)
        enough = 1 + int(np.argmin(np.log(errors) + luck * np.arange(len(errors))))
        chosen = gains.channels[:enough]
        kernel = kernels[np.isin(channels, chosen)].mean(axis=0)
        error = errors[enough - 1]
        if error_of_all < _CLEARLY_WORSE * error or self._help_together(chosen, kernel, error):
            return gains, n_channels
        return gains, enough

    def _help_together(self, chosen: list[int], kernel: Array, error: float) -> bool:
        """Whether the other channels' sums say something, as two sensors' phase would."""
        reads = [each.column_channels() for each in self._dataset.transformers]
        is_apart = np.concatenate([~np.isin(each, chosen).any(axis=1) for each in reads])
        wanted = np.flatnonzero(is_apart & (self._only_channel < 0))
        if not len(wanted):
            return False
        columns, _ = standardized_columns(self._dataset.values(wanted, self._rows))
        return self._fit(kernel + columns.T @ columns / len(columns))[0] < error

    def _fit(self, kernel: Array) -> tuple[float, float, Array]:
        """Return the held-out squared error and score, and the dual coefficients."""
        # The constant is the intercept, without which a fold would be guessed from its own absence.
        system = kernel + 1 + _PENALTY * np.eye(len(kernel), dtype=np.float32)
        inverse = scipy.linalg.inv(system, overwrite_a=True, check_finite=False)
        duals = inverse @ self._centred.astype(np.float32)
        residuals = np.empty(duals.shape)
        for fold in self._folds:
            residuals[fold] = np.linalg.solve(inverse[np.ix_(fold, fold)], duals[fold])
        error = float(np.square(residuals).sum() / (np.square(self._centred).sum() or 1))
        if self._targets.numbers is not None:
            return error, 1 - error, duals
        guesses = (self._targets.matrix - residuals).argmax(axis=1)
        return error, float(np.mean(guesses == self._targets.y)), duals
