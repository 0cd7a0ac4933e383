"""LightWaveS as a scikit-learn transformer."""

import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from fourierscat.core.columns import check_columns
from fourierscat.core.errors import InputError, check_choice
from fourierscat.core.limits import MAX_CHANNELS
from fourierscat.core.samples import Array, as_floats, channel_rows, check_finite
from fourierscat.core.signals import Signals, as_signals, equal_shapes
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import SignalTransformer, note_channel_names, note_length
from fourierscat.lightwaves import convolution
from fourierscat.lightwaves.candidates import LONGEST_SERIES, Candidates
from fourierscat.lightwaves.convolution import N_STATISTICS, SPAN_PARTS
from fourierscat.lightwaves.lanes import LANES
from fourierscat.lightwaves.moments import channel_moments
from fourierscat.lightwaves.program import Program

_STATISTICS = {"paper": ("ppv", "max", "run", "min"), "mixed": ("ppv", "excess", "run", "centre")}
_STEPS_PER_TASK = 2**23  # of one case and one path: a few milliseconds


class LightWaveS(SignalTransformer):
    """Pruned time-domain scattering of multichannel series.

    `X` is `(cases, time)`, `(cases, channels, time)`, or a list of arrays of any lengths.
    `transform` gives `(cases, columns)` in float32. docs/definitions.md gives the mathematics.

    `feature_table` has each column's `input`, `kernel`, `dilation` in steps, `threshold`, `level`
    and `statistic`. `span_start` and `span_end` bound the share of the case that it pools over.

    Parameters
    ----------
    levels : (1,) or (2,) or (1, 2)
        The paper's L1, L2 and L1L2. The mixed candidates have only level 1.
    standardize : bool
        Whether to standardise each channel by its training mean and deviation.
    n_jobs : int, optional
        Threads, as in scikit-learn.
    candidates : "paper" or "mixed"
        "paper" is 84 kernels at 6 dilations on each channel. "mixed" draws kernels, dilations and
        thresholds at random, on channels, on their signed sums and on their differences.
    random_state : int, optional
        Seeds the mixed candidates.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5, 2, 100))
    >>> waves = LightWaveS().fit(X)
    >>> waves.transform(X).shape
    (5, 8064)
    >>> waves.keep(["c1_k17_d4_L1_ppv"]).channels_.tolist()
    [1]
    """

    learns_from_cases = True
    takes_recordings = False

    def __init__(
        self,
        levels: Any = (1, 2),
        standardize: bool = True,
        n_jobs: int | None = None,
        candidates: str = "paper",
        random_state: Any = 0,
    ) -> None:
        self.levels = levels
        self.standardize = standardize
        self.n_jobs = n_jobs
        self.candidates = candidates
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each channel's mean and deviation, and draw the candidates if they are random."""
        cases = as_signals(X)
        count_threads(self.n_jobs)
        _check_same_channels(cases)
        mean, deviation = channel_moments(cases)
        if not self.standardize:
            mean = 0 * mean
            deviation = np.ones_like(deviation)
        scaling = np.stack([mean, 1 / deviation], axis=1)
        note_length(self, cases)
        note_channel_names(self, X)
        return self._adopt(scaling, self._draw(cases, scaling, np.arange(len(scaling))), None)

    def _draw(self, cases: Signals, scaling: Array, among: Array) -> Candidates | None:
        if not self.mixes_channels:
            return None
        return Candidates.mixed(cases, scaling, among, check_random_state(self.random_state))

    @property
    def mixes_channels(self) -> bool:
        return self.candidates == "mixed"

    def focused_on(self, channels: Array, signals: Signals) -> Self:
        drawn = self._draw(signals, self.scaling_, channels)
        return copy.copy(self)._adopt(self.scaling_, drawn, None)

    def _adopt(self, scaling: Array, drawn: Candidates | None, kept: Array | None) -> Self:
        check_choice("candidates", self.candidates, _STATISTICS)
        levels = sorted(np.ravel(self.levels).tolist())
        if levels not in ([1], [2], [1, 2]) or (drawn and levels == [2]):
            raise InputError(
                "levels must be (1,), (2,) or (1, 2), and the mixed candidates need level 1; "
                f"got {self.levels!r}"
            )
        self.levels_ = np.array([1] if drawn else levels, int)
        self.scaling_ = scaling
        self.drawn_ = drawn
        self.n_channels_ = len(scaling)
        self.kept_ = None  # so that `n_columns_` counts every candidate
        if kept is not None:
            self.kept_ = check_columns(kept, self.n_columns_)
        self._compiled: list[Program] = []  # filled on first use
        return self

    def keep(self, columns: Any) -> Self:
        pruned = super().keep(columns)
        pruned._compiled = []
        return pruned

    @property
    def _candidates(self) -> Candidates:
        return self.drawn_ or Candidates.paper(self.n_channels_)

    @property
    def _per_path(self) -> int:
        return N_STATISTICS * len(self.levels_)

    def _locate(self) -> tuple[Array, Array]:
        """Return each column's path, and its statistic counted through both levels."""
        columns = np.arange(self.n_columns_) if self.kept_ is None else self.kept_
        paths, slots = np.divmod(columns, self._per_path)
        return paths, slots + N_STATISTICS * (self.levels_[0] - 1)

    @property
    def program(self) -> Program:
        self._check_fitted()
        if not self._compiled:
            paths, slots = self._locate()
            is_mixed = bool(self.drawn_)
            self._compiled.append(
                Program.compile(self._candidates, self.scaling_, paths, slots, is_mixed=is_mixed)
            )
        return self._compiled[0]

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        program = self.program
        out = np.empty((len(signals), program.n_columns), np.float32)
        if len(signals) == 1:
            self._fill(_as_series(signals[0], 0)[np.newaxis], (0,), out)
            return out
        if isinstance(signals, list):
            signals = [_as_series(case, index) for index, case in enumerate(signals)]

        def fill(group: Any) -> None:
            if isinstance(signals, np.ndarray):
                span = slice(group.start, group.stop)
                self._fill(signals[span], group, out[span])
            else:
                rows = np.empty((len(group), program.n_columns), np.float32)
                self._fill(np.stack([signals[index] for index in group]), group, rows)
                out[group] = rows

        n_channels = len(_as_series(signals[0], 0))
        values_per_task = _STEPS_PER_TASK // program.n_paths * n_channels
        n_threads = n_threads or count_threads(self.n_jobs)
        for _ in ordered_map(fill, equal_shapes(signals, values_per_task, LANES), n_threads):
            pass
        return out

    def _fill(self, cases: Array, indices: Any, out: Array) -> None:
        program = self.program
        name = f"case {indices[0]}"
        rows = channel_rows(cases.shape[1], self.n_channels_, program.channels, name)
        if cases.shape[2] > LONGEST_SERIES:
            raise InputError(f"{name} is longer than the limit of {LONGEST_SERIES:,} steps")
        if not (cases.flags.c_contiguous and cases.dtype.char in "fd" and cases.dtype.isnative):
            cases = as_floats(cases[:, rows])
            rows = np.arange(len(rows))
        stopped_at = convolution.transform(cases, rows, program.scaling, tuple(program.paths), out)
        if stopped_at >= 0:
            for at in range(stopped_at, len(cases)):
                check_finite(cases[at], f"case {indices[at]}", rows, program.channels)
            worst = indices[np.abs(cases[:, rows]).max(axis=(1, 2)).argmax()]
            raise InputError(f"case {worst} holds values too large for float32")

    @property
    def n_columns_(self) -> int:
        if self.kept_ is None:
            return self._candidates.kernels.size * self._per_path
        return len(self.kept_)

    @property
    def channels_(self) -> Array:
        return self.program.channels

    def column_channels(self) -> Array:
        candidates = self._candidates
        paths, _ = self._locate()
        groups = paths // candidates.kernels.shape[1]
        return np.where(candidates.signs[groups] != 0, candidates.channels[groups], -1)

    def multiply_accumulates(self, n_samples: int) -> int:
        return self.program.multiply_accumulates(n_samples)

    def _describe(self) -> dict[str, Array]:
        candidates = self._candidates
        paths, slots = self._locate()
        groups, within = np.divmod(paths, candidates.kernels.shape[1])
        statistics = np.array(_STATISTICS["mixed" if self.drawn_ else "paper"])
        table = {
            "input": candidates.input_names(groups),
            "channel": candidates.channels[groups, 0],
            "kernel": candidates.kernels[groups, within],
            "dilation": candidates.dilations[groups],
            "span_start": candidates.spans[groups, 0] / SPAN_PARTS,
            "span_end": candidates.spans[groups, 1] / SPAN_PARTS,
            "threshold": candidates.thresholds[groups, within],
            "level": 1 + slots // N_STATISTICS,
            "statistic": statistics[slots % N_STATISTICS],
        }
        # Two random paths may differ in their threshold alone, so these carry their number.
        pattern = "{0}_k{1}_d{2}_p{5}_{4}" if self.drawn_ else "{0}_k{1}_d{2}_L{3}_{4}"
        parts = [table[key] for key in ("input", "kernel", "dilation", "level", "statistic")]
        names = map(pattern.format, *(part.tolist() for part in [*parts, paths]))
        return {"name": np.array(list(names))} | table

    def get_state(self) -> dict[str, Any]:
        drawn = self.drawn_ and asdict(self.drawn_)
        return {"scaling": self.scaling_, "drawn": drawn, "kept": self.kept_}

    def set_state(self, state: dict[str, Any]) -> Self:
        scaling = np.asarray(state["scaling"], float)
        if not (
            scaling.shape[1:] == (2,)
            and 0 < len(scaling) <= MAX_CHANNELS
            and np.isfinite(scaling).all()
        ):
            raise InputError("its channel means and deviations are not valid")
        drawn = state["drawn"] and Candidates.from_arrays(state["drawn"], len(scaling))
        return self._adopt(scaling, drawn, state["kept"])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_compiled": []}


def _as_series(case: Any, index: int) -> Array:
    if not isinstance(case, np.ndarray):
        raise InputError(
            f"case {index} is a recording; LightWaveS takes arrays, as from read_series"
        )
    return case


def _check_same_channels(cases: Signals) -> None:
    expected = len(_as_series(cases[0], 0))
    if isinstance(cases, list):
        for index, case in enumerate(cases):
            count = len(_as_series(case, index))
            if count != expected:
                raise InputError(f"case {index} has {count} channels; case 0 has {expected}")
