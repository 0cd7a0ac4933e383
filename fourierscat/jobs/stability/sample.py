"""A few short cases of each class, in memory, with a note of all that was passed over."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.wording import counted
from fourierscat.io.notes import Notes
from fourierscat.io.opening import opened
from fourierscat.jobs.labelled import Labelled
from fourierscat.learn.targets import encode, encode_classes

#: Two to measure a class's spread, and one to fit features that learn.
FEWEST_IN_A_CLASS = 3
_CASES_WANTED_IN_A_CLASS = 4  # classes are left out before each has fewer
_EXCERPT_SECONDS = 2.0
_EXCERPT_STEPS = 4096
_EXCERPTS_SEARCHED = 30  # a minute of sound
_FEWEST_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A series has a `rate` of 1."""

    samples: Array
    rate: float
    name: str
    label: int
    is_cut: bool

    def changed(self, change: Callable[[Array], Array]) -> "Excerpt":
        """The arithmetic is in float64, and the result has the precision that the case came in."""
        samples = change(self.samples.astype(np.float64))
        return replace(self, samples=samples.astype(self.samples.dtype))


@dataclass(frozen=True, eq=False)
class Sample:
    """`form` is how the cases were given: as `Path`, `Clip` or `numpy.ndarray`."""

    excerpts: list[Excerpt]
    form: type
    notes: list[str]
    left_out: Notes

    @property
    def usual_length(self) -> int:
        return int(np.median([each.samples.shape[1] for each in self.excerpts]))

    def split(self) -> tuple[list[Excerpt], list[Excerpt]]:
        """Return a third of each class to fit on, and the rest."""
        seen: Counter[int] = Counter()
        fitting: list[Excerpt] = []
        rest: list[Excerpt] = []
        for each in self.excerpts:
            seen[each.label] += 1
            (rest if seen[each.label] % FEWEST_IN_A_CLASS else fitting).append(each)
        return fitting, rest

    def with_channels(self, most: int, rng: Generator) -> "Sample":
        n_channels = len(self.excerpts[0].samples)
        if n_channels <= most:
            return self
        rows = np.sort(rng.choice(n_channels, most, replace=False))
        excerpts = [replace(each, samples=each.samples[rows]) for each in self.excerpts]
        note = f"Drew {most} of {n_channels:,} channels at random: {', '.join(map(str, rows))}"
        return replace(self, excerpts=excerpts, notes=[*self.notes, note])


def draw_sample(
    data: Labelled,
    max_cases: int,
    max_length: float | None,
    sample_rate: float | None,
    rng: Generator,
) -> Sample:
    """Draw as many cases of each class. Plain arrays are sound if they have a `sample_rate`."""
    classes, labels = _classes_of(data)
    is_sound = data.is_audio or sample_rate is not None
    length = max_length or (_EXCERPT_SECONDS if is_sound else _EXCERPT_STEPS)
    n_classes = min(len(classes), max_cases // _CASES_WANTED_IN_A_CLASS)
    left_out = Notes()

    def usable(label: int) -> Iterator[Excerpt]:
        for row in _across_groups(np.flatnonzero(labels == label), data.groups, rng):
            excerpt = _read(data, row, label, length, sample_rate or 1)
            if excerpt.samples.shape[1] < _FEWEST_SAMPLES:
                left_out.leave_out(f"under {_FEWEST_SAMPLES} samples long", excerpt.name)
            elif not np.ptp(excerpt.samples, axis=1).any():
                left_out.leave_out("silent", excerpt.name)
            else:
                yield excerpt

    drawn: list[list[Excerpt]] = []
    for label in rng.permutation(len(classes)):
        if len(drawn) == n_classes:
            left_out.leave_out(f"classes past the {n_classes} that were drawn", classes[label])
        elif len(own := list(islice(usable(label), max_cases // n_classes))) >= FEWEST_IN_A_CLASS:
            drawn.append(own)
        else:
            left_out.leave_out(f"classes with under {FEWEST_IN_A_CLASS} cases", classes[label])
    if len(drawn) < 2:
        need = f"stability needs two classes with {FEWEST_IN_A_CLASS} usable cases each"
        raise InputError(". ".join([f"{need}, and {data.source} has fewer", *left_out.lines()]))
    excerpts = [each for own in drawn for each in own]
    _check_same_channels(excerpts)

    notes = [f"Took {len(excerpts):,} of {len(labels):,} cases, from {len(drawn):,} classes"]
    if n_cut := sum(each.is_cut for each in excerpts):
        unit = "s" if is_sound else "steps"
        notes.append(
            f"Cut {counted(n_cut, 'case')} to the loudest {length:g} {unit} "
            f"of the first {_EXCERPTS_SEARCHED * length:g}"
        )
    form = Path if isinstance(data.cases[0], Path) else type(data.cases[0])
    return Sample(excerpts, form, notes, left_out)


def _classes_of(data: Labelled) -> tuple[Array, Array]:
    if data.is_regression:
        raise InputError(f"stability is for classes, and {data.source} has numbers to estimate")
    if data.marks is not None:
        raise InputError(f"stability needs one label for each case, and {data.source} has several")
    classes, _ = encode(data.labels, len(data.labels))
    if len(classes) == 1:
        raise InputError(
            f"stability is measured against the distance between classes, and {data.source} has "
            f"one class, {classes[0]}"
        )
    return encode_classes(data.labels, len(data.labels))


def _across_groups(rows: Array, groups: Array, rng: Generator) -> Array:
    """Shuffle rows so that no group has a second before all have one: their cases are alike."""
    shuffled = rng.permutation(rows)
    seen: Counter[int] = Counter()
    turns = []
    for group in groups[shuffled].tolist():
        turns.append(seen[group])
        seen[group] += 1
    return shuffled[np.argsort(turns, kind="stable")]


def _read(data: Labelled, row: int, label: int, length: float, array_rate: float) -> Excerpt:
    name = data.names[row] if data.names[row] != str(row) else f"case {row}"
    with opened(data.cases[row], name) as source:
        if source.is_recording != data.is_audio:
            raise InputError(f"the cases mix recordings with plain arrays, as {name} shows")
        source.check_finite()
        rate = source.rate or array_rate
        n_kept = max(round(length * rate), 1)
        n_searched = _EXCERPTS_SEARCHED * n_kept
        chunks = []
        for chunk in source.chunks(mix=source.is_recording):
            chunks.append(chunk)
            if sum(each.shape[1] for each in chunks) >= n_searched:
                break
    samples = np.concatenate(chunks, axis=1)[:, :n_searched]
    start = _loudest(samples, n_kept)
    kept = samples[:, start : start + n_kept].astype(np.result_type(samples, np.float32))
    return Excerpt(kept, rate, name, label, is_cut=samples.shape[1] > n_kept)


def _loudest(samples: Array, length: int) -> int:
    """Return where the `length` samples with the most energy start. Channels count alike."""
    if samples.shape[1] <= length:
        return 0
    power = np.zeros(samples.shape[1])
    for row in samples:
        squares = (row - row.mean(dtype=np.float64)) ** 2
        power += squares / (squares.sum() or 1)
    energy = np.concatenate([[0], power.cumsum()])
    return int(np.argmax(energy[length:] - energy[:-length]))


def _check_same_channels(excerpts: list[Excerpt]) -> None:
    first = excerpts[0]
    for each in excerpts:
        if len(each.samples) != len(first.samples):
            raise InputError(
                f"{each.name} has {counted(len(each.samples), 'channel')}; "
                f"{first.name} has {len(first.samples)}"
            )
