"""Change a sample of cases in every way, and see how far each set of features moves."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng
from tqdm import tqdm

from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.limits import MAX_SAMPLE_RATE, MAX_SECONDS
from fourierscat.core.samples import Array
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.io.notes import Notes
from fourierscat.jobs.compare import standard_variants
from fourierscat.jobs.labelled import Labelled, load_labelled
from fourierscat.jobs.stability.changes import with_room
from fourierscat.jobs.stability.features import (
    Features,
    by_name,
    learns_from_cases,
    series_variants,
)
from fourierscat.jobs.stability.results import Movement, Stability
from fourierscat.jobs.stability.sample import Excerpt, draw_sample
from fourierscat.jobs.stability.space import Space
from fourierscat.jobs.stability.sweeps import (
    FEWEST_STEPS_FOR_PITCH,
    PITCH,
    Sweep,
    chosen_sweeps,
    series_sweeps,
    sound_sweeps,
)
from fourierscat.learn.settings import Settings

_FEWEST_CASES = 8  # two classes of four
_MOST_CHANNELS = 32  # for the default features: LightWaveS has 4,032 columns on each
_ROUNDING = float(np.finfo(np.float32).eps)


def stability(
    data: Any,
    transformers: Any = None,
    *,
    changes: Any = None,
    sample_rate: float | None = None,
    max_cases: int = 120,
    max_length: float | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    device: str | None = None,
    progress: bool = False,
    verbose: bool = False,
) -> Stability:
    """Measure how far features move when signals change, in distances between classes.

    docs/stability.md gives the method.

    Parameters
    ----------
    data : a path, a pair `(X, y)`, or `Labelled`
        Recordings, `Clip`s or series, with one class each.
    transformers : a transformer, or a dict of them by name, optional
        Of this package or not. Copies are fitted. The default is `compare`'s variants for sound,
        and LightWaveS beside short scatterings for series.
    changes : names, or a dict of sizes by name, optional
        Of "time shift", "time warp", "pitch shift", "gain", "noise" and "reverberation".
    sample_rate : float, optional
        In Hz. With it, plain arrays are sound. Without it, they are series.
    max_cases : int
        The most cases that are drawn, in equal numbers from each class.
    max_length : float, optional
        A longer case is cut to its loudest stretch of this length: 2 s, or 4,096 steps.
    random_state : int
        Seeds the sample, the warps, the noise and the echoes.
    n_jobs : int, optional
        Threads, as in scikit-learn.
    device : str, optional
        Where the default scatterings run.
    progress : bool
        Whether to show a bar on a terminal.
    verbose : bool
        Whether the notes name all that was left out, however long the list.

    Returns
    -------
    Stability
        A `Movement` for each set of features, each change and each of its sizes.

    Examples
    --------
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> y = np.arange(20) % 2
    >>> X = np.random.default_rng(0).normal(size=(20, 5000)) * 10 ** y[:, np.newaxis]
    >>> level = FunctionTransformer(lambda X: np.log(X.std(axis=1, keepdims=True)))
    >>> result = stability((X, y), level, changes={"gain": [0, 10, 20]})
    >>> [round(each.distance, 1) for each in result.movements]  # the classes are 20 dB apart
    [0.0, 0.5, 1.0]
    """
    check_integer("max_cases", max_cases, _FEWEST_CASES)
    check_integer("random_state", random_state, 0, 2**32 - 1)
    if max_length is not None:
        check_positive("max_length", max_length, MAX_SECONDS)
    if sample_rate is not None:
        check_positive("sample_rate", sample_rate, MAX_SAMPLE_RATE)
    named = None if transformers is None else by_name(transformers)
    data = _as_labelled(data)
    if data.is_audio and sample_rate is not None:
        raise InputError("sample_rate is for plain arrays; recordings have their own")
    is_sound = data.is_audio or sample_rate is not None

    rng = default_rng(random_state)
    sample = draw_sample(data, max_cases, max_length, sample_rate, rng)
    if named is None:
        sample = sample.with_channels(_MOST_CHANNELS, rng)
        if is_sound:
            named = standard_variants(sample_rate=sample_rate, device=device)
        else:
            named = series_variants(sample.usual_length, device)
    settings = {
        name: Settings(each, random_state=random_state, n_jobs=n_jobs)
        for name, each in named.items()
    }
    notes = Notes()
    sweeps = _sweeps(is_sound, sample.usual_length, changes, notes)

    lines = sample.notes + sample.left_out.lines(verbose)
    fitting = measured = sample.excerpts
    if any(map(learns_from_cases, settings.values())):  # they may part their own cases too well
        fitting, measured = sample.split()
        lines.append(f"Fitted on {len(fitting):,} cases, and measured on {len(measured):,} others")
    trial = _Trial(settings, fitting, measured, sample.form, random_state, count_threads(n_jobs))

    n_sizes = sum(len(sweep.sizes) for sweep in sweeps)
    by_size = trial.run(sweeps, notes)
    bar = tqdm(by_size, total=n_sizes, unit="size", leave=False, disable=None if progress else True)
    movements = [each for found in bar for each in found]
    if not movements:
        raise InputError(
            f"the classes of {data.source} lie no farther apart than the cases of one class, in "
            f"{', '.join(settings)}, so there is no distance to measure against"
        )
    return Stability(movements, lines + notes.lines(in_full=True))


def _as_labelled(data: Any) -> Labelled:
    if isinstance(data, Labelled):
        return data
    if isinstance(data, str | os.PathLike):
        return load_labelled(data)
    if isinstance(data, tuple) and len(data) == 2:
        return Labelled.of(*data)
    raise InputError("data must be a path, or cases and their labels as one pair, (X, y)")


def _sweeps(is_sound: bool, length: int, changes: Any, notes: Notes) -> list[Sweep]:
    sweeps = sound_sweeps() if is_sound else series_sweeps(length)
    if changes is not None:
        sweeps = chosen_sweeps(sweeps, changes)
    if length >= FEWEST_STEPS_FOR_PITCH or all(sweep.name != PITCH for sweep in sweeps):
        return sweeps
    if len(sweeps) == 1:
        raise InputError(f"a {PITCH} needs {FEWEST_STEPS_FOR_PITCH} steps, and cases have {length}")
    notes.leave_out(f"as cases have under {FEWEST_STEPS_FOR_PITCH} steps", PITCH)
    return [sweep for sweep in sweeps if sweep.name != PITCH]


@dataclass(frozen=True, eq=False)
class _Trial:
    settings: dict[str, Settings]
    fitting: list[Excerpt]
    measured: list[Excerpt]
    form: type
    seed: int
    n_threads: int

    def run(self, sweeps: list[Sweep], notes: Notes) -> Iterator[list[Movement]]:
        """Yield each size's records. One changed copy of the cases is in memory at a time.

        A shift needs room, and silence would magnify what the other changes do. So it has
        originals of its own, and spaces made from those.
        """
        for room in dict.fromkeys(sweep.room for sweep in sweeps):
            own = [sweep for sweep in sweeps if sweep.room == room]
            originals = _given_room(self.measured, room)
            spaces = self._spaces(_given_room(self.fitting, room), originals)
            spaces = _with_classes_apart(spaces, f" for the {own[0].name}" if room else "", notes)
            for sweep in own if spaces else ():
                for size in sweep.sizes:
                    changed = self._changed(originals, partial(_at_size, sweep, size))
                    yield [_movement(*each, changed, sweep, size) for each in spaces.items()]

    def _spaces(self, fitting: list[Excerpt], originals: list[Excerpt]) -> dict[Features, Space]:
        labels = np.array([each.label for each in originals])
        rounded = self._changed(originals, _round_otherwise)
        spaces = {}
        for name, settings in self.settings.items():
            features = Features.fit(name, settings, fitting, self.form)
            tables = features.of(originals), features.of(rounded)
            rng = default_rng(self.seed)
            spaces[features] = Space.of(*tables, features.resolutions, labels, rng)
        return spaces

    def _changed(self, excerpts: list[Excerpt], change: Callable[..., Array]) -> list[Excerpt]:
        def one(index: int) -> Excerpt:
            # A case draws the same warp, noise or room at every size, so that curves are smooth.
            rng = default_rng([self.seed, 1, index])
            return excerpts[index].changed(partial(change, rate=excerpts[index].rate, rng=rng))

        return list(ordered_map(one, range(len(excerpts)), self.n_threads))


def _given_room(excerpts: list[Excerpt], room: float) -> list[Excerpt]:
    if not room:
        return excerpts
    return [each.changed(partial(with_room, room=math.ceil(room * each.rate))) for each in excerpts]


def _at_size(sweep: Sweep, size: float, x: Array, rate: float, rng: Generator) -> Array:
    return sweep.apply(x, size, rate, rng)


def _round_otherwise(x: Array, rate: float, rng: Generator) -> Array:
    return x * (1 + _ROUNDING * rng.normal(size=x.shape))


def _with_classes_apart(
    spaces: dict[Features, Space], where: str, notes: Notes
) -> dict[Features, Space]:
    for features, space in spaces.items():
        if not space.between:
            notes.add(f"Left out{where}, with no distance between classes", features.name)
        elif space.is_like_chance:
            notes.add(f"In doubt{where}, as shuffled classes lie about as far apart", features.name)
    return {features: space for features, space in spaces.items() if space.between}


def _movement(
    features: Features, space: Space, changed: list[Excerpt], sweep: Sweep, size: float
) -> Movement:
    moves = space.moves(features.of(changed))
    low, median, high = np.quantile(moves, [0.25, 0.5, 0.75]).tolist()
    within_class = space.within / space.between
    return Movement(features.name, sweep.name, size, sweep.unit, median, low, high, within_class)
