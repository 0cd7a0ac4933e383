"""Fitting a model's band to its training recordings, and naming those that do not suit it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from fourierscat.core.errors import DataWarning, InputError, NoBand
from fourierscat.core.signals import Array, Case, Clip, samples_of
from fourierscat.core.transformer import SignalTransformer
from fourierscat.io.audio import CHUNK, AudioFile
from fourierscat.io.notes import Notes
from fourierscat.learn.lengths import Lengths
from fourierscat.sound.activity import CLEAR_CONTRAST, NOISE_CONTRAST, contrast
from fourierscat.sound.hearing import FAINTEST, Hearing, Profile, top_of_band
from fourierscat.sound.steadiness import Steadiness, steady_window

Band = tuple[float, float]

_CHUNKS_HEARD = 2  # of each training recording: about ten seconds
_RECORDINGS_SEARCHED = 24  # for sound outside the band
_FAINT_SHARE = 1e-3  # of a recording's power, within the band


def band_of(transformers: Sequence[SignalTransformer]) -> Band | None:
    bands = [band for each in transformers if (band := each.band_) is not None]
    return (min(low for low, _ in bands), max(high for _, high in bands)) if bands else None


def rate_of(transformers: Sequence[SignalTransformer]) -> float | None:
    """Return the rate at which plain arrays are taken to be, if any of the features have one."""
    return next(filter(None, (each.sample_rate_ for each in transformers)), None)


def name_of(case: Case | AudioFile, index: int) -> str:
    path = case.path if isinstance(case, AudioFile) else case
    return str(path) if isinstance(path, Path) else f"case {index}"


def seconds_of(case: Case | AudioFile, rate: float) -> float:
    """Return a case's length without decoding it, or 0 if its file does not say."""
    if isinstance(case, AudioFile):
        return case.stated_seconds
    with _chunks_of(case, rate) as (_, _, seconds):
        return seconds


def listen_to(file: AudioFile) -> Profile:
    """Return a profile that fills as the file is decoded."""
    profile = Profile(file.rate)
    file.listener = profile.add
    return profile


@contextmanager
def _chunks_of(case: Case, rate: float) -> Iterator[tuple[Iterator[Array], float, float]]:
    """Yield a case's chunks, its rate, and its length in seconds as far as that is known."""
    if isinstance(case, Path):
        with AudioFile(case) as file:
            yield file.chunks(), file.rate, file.stated_seconds
        return
    samples = samples_of(case)
    if len(samples) > 1 and (is_finite := np.isfinite(samples).all(axis=1)).any():
        samples = samples[is_finite]  # a channel that the model does not use may hold anything
    rate = case.rate if isinstance(case, Clip) else rate
    starts = range(0, samples.shape[1], CHUNK)
    yield (samples[:, at : at + CHUNK] for at in starts), rate, samples.shape[1] / rate


def profile_of(case: Case, rate: float) -> Profile:
    """`rate` is that of a plain array."""
    with _chunks_of(case, rate) as (chunks, rate, _):
        profile = Profile(rate, detail=0 if isinstance(case, np.ndarray) else 1)
        for chunk in chunks:
            profile.add(chunk)
    return profile


@dataclass(frozen=True, eq=False)
class Audition:
    """What the start of a training recording shows. One that is steady is heard to its end."""

    profile: Profile
    steadiness: Steadiness
    seconds: float

    @classmethod
    def of(cls, case: Case, rate: float, wants_steadiness: bool) -> "Audition":
        with _chunks_of(case, rate) as (chunks, rate, stated_seconds):
            profile = Profile(rate, detail=0 if isinstance(case, np.ndarray) else 2)
            steadiness = Steadiness(rate)
            for number, chunk in enumerate(chunks, 1):
                profile.add(chunk)
                if wants_steadiness:
                    steadiness.add(chunk.mean(axis=0))
                # Checking at every chunk would take a time that grows as the length's square.
                is_due = number >= _CHUNKS_HEARD and number.bit_count() == 1
                if not is_due or profile.level < FAINTEST:
                    continue
                if not (wants_steadiness and steadiness.is_steady() is not False):
                    return cls(profile, steadiness, max(stated_seconds, profile.seconds))
        return cls(profile, steadiness, profile.seconds)


@dataclass(frozen=True, eq=False)
class Listening:
    """Transformers narrowed to what their recordings hold, and which of those are silent."""

    transformers: list[SignalTransformer]
    hearing: Hearing
    lengths: Lengths
    is_silent: Array
    notes: Notes

    @classmethod
    def of(
        cls,
        transformers: list[SignalTransformer],
        cases: Sequence[Case] | Array,
        auditions: list[Audition],
        training: Array,
        fmax: float | None,
    ) -> "Listening":
        """Only the `training` cases decide anything. Plain arrays were never stored at a rate."""
        are_recordings = not isinstance(cases[0], np.ndarray)
        profiles = [each.profile for each in auditions]
        known = [profiles[index] for index in training]
        if are_recordings and (top := top_of_band(known, fmax)) is not None:
            transformers = _within(transformers, top)
        mixes = are_recordings and all(each.n_channels_ == 1 for each in transformers)
        band = band_of(transformers)
        hearing = Hearing.of(known, band[1] if band else 0, mixes, are_recordings)
        notes = Notes()
        if band is not None and are_recordings:
            narrow = (i for i, each in enumerate(profiles) if hearing.why_narrow(each, band))
            remark = f"Too narrow for the model's band, which reaches {band[1]:,.0f} Hz"
            notes.add(remark, *(name_of(cases[index], index) for index in narrow))
            _note_sound_outside(band, cases, profiles, notes)
        is_silent = np.array([hearing.why_silent(each) is not None for each in profiles])
        steadiness = [auditions[index].steadiness for index in training]
        window = None if band is None else steady_window(steadiness, band[0])
        lengths = Lengths.of(np.array([auditions[i].seconds for i in training]), window)
        return cls(transformers, hearing, lengths, is_silent, notes)


def without_silence(
    listening: Listening | None, cases: Sequence[Case] | Array, y: Array
) -> tuple[Hearing | None, Array]:
    """Return a model's hearing, and which cases to train on. Silence counts only as a class."""
    if listening is None:
        return None, np.ones(len(y), bool)
    is_silent = listening.is_silent
    is_of_silent_class = (np.bincount(y, is_silent) > np.bincount(y) / 2)[y]
    is_stray = is_silent & ~is_of_silent_class
    notes = Notes()
    names = (name_of(cases[index], index) for index, stray in enumerate(is_stray) if stray)
    notes.add("Not trained on, as silent, or with channels that cancel when mixed", *names)
    warn(notes)
    if is_of_silent_class.any():
        return replace(listening.hearing, silence=None), ~is_stray
    return listening.hearing, ~is_stray


def _within(transformers: list[SignalTransformer], top: float) -> list[SignalTransformer]:
    narrowed = []
    for each in transformers:
        with suppress(NoBand):
            narrowed.append(each.within(top))
    if not narrowed:
        raise InputError(
            f"the recordings hold nothing above {top:,.4g} Hz, and the features start at "
            f"{(band_of(transformers) or [0])[0]:,.0f} Hz; set a lower fmin, or another preset"
        )
    return narrowed


def _note_sound_outside(
    band: Band, cases: Sequence[Case] | Array, profiles: list[Profile], notes: Notes
) -> None:
    sample = range(0, len(cases), max(1, len(cases) // _RECORDINGS_SEARCHED))
    sides = {index: _side_of_sound(band, cases[index], profiles[index]) for index in sample}
    for side, option in ("above", "--fmax"), ("below", "--fmin"):
        outside = [index for index in sample if sides[index] == side]
        if 3 * len(outside) >= len(sample):
            notes.add(
                f"The model listens from {band[0]:,.0f} to {band[1]:,.0f} Hz ({option} moves "
                f"that), but the sound of {len(outside)} of the {len(sample)} recordings looked "
                f"at lies {side} its band",
                *(name_of(cases[index], index) for index in outside),
            )


def _side_of_sound(band: Band, case: Case, profile: Profile) -> str | None:
    """Say where the sound is, if the band holds only a trace of it, or only steady noise."""
    shares = {
        "below": profile.share_below(band[0] / 1.2),
        "above": profile.share_above(1.2 * band[1]),
    }
    if sum(shares.values()) > 1 - _FAINT_SHARE and shares["above"] > shares["below"]:
        return "above"
    if max(shares.values()) < _FAINT_SHARE:
        return None
    with _chunks_of(case, profile.rate) as (chunks, rate, _):
        clip = Clip(np.concatenate(list(islice(chunks, _CHUNKS_HEARD)), axis=1), rate)
    if contrast(clip, band) > (NOISE_CONTRAST + CLEAR_CONTRAST) / 2:
        return None
    if contrast(clip, (band[1], np.inf)) > CLEAR_CONTRAST or shares["above"] > 0.95:
        return "above"
    return "below" if shares["below"] > 0.95 else None


def warn(notes: Notes) -> None:
    for line in notes.lines():
        warnings.warn(line, DataWarning, stacklevel=3)
