"""Fitting a model's band to its training recordings, and naming those that do not suit it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fourierscat.core.errors import InputError, NoBand
from fourierscat.core.samples import Array, Clip, finite_channels, mix_down
from fourierscat.core.signals import Case
from fourierscat.core.sources import Source
from fourierscat.core.transformer import Band, SignalTransformer, band_of
from fourierscat.io.notes import Notes
from fourierscat.io.opening import name_of_case, opened
from fourierscat.sound.activity import CLEAR_CONTRAST, NOISE_CONTRAST, contrast
from fourierscat.sound.hearing import FAINTEST, Hearing, top_of_band
from fourierscat.sound.profile import Profile, profile_for
from fourierscat.sound.steadiness import Steadiness, steady_window

_CHUNKS_HEARD = 2  # of each training recording: about ten seconds
_RECORDINGS_SEARCHED = 24  # for sound outside the band
_FAINT_SHARE = 1e-3  # of a recording's power, within the band
_SKIRT = 1.2  # the filters at a band's two ends still hear this far past their centres
_NEARLY_ALL = 0.95  # of a recording's power


@dataclass(frozen=True, eq=False)
class Audition:
    """What the start of a training recording shows. One that is steady is heard to its end."""

    profile: Profile
    steadiness: Steadiness
    seconds: float

    @classmethod
    def of(cls, source: Source, array_rate: float, wants_steadiness: bool) -> "Audition":
        profile = profile_for(source, array_rate, is_thorough=True)
        steadiness = Steadiness(profile.rate)
        stated_seconds = source.seconds(array_rate)
        for number, chunk in enumerate(map(finite_channels, source.chunks()), 1):
            profile.add(chunk)
            if wants_steadiness:
                steadiness.add(mix_down(chunk)[0])
            # Checking at every chunk would take a time that grows as the length's square.
            is_due = number >= _CHUNKS_HEARD and number.bit_count() == 1
            if not is_due or profile.level < FAINTEST:
                continue
            if not wants_steadiness or steadiness.is_steady() is False:
                return cls(profile, steadiness, max(stated_seconds, profile.seconds))
        return cls(profile, steadiness, profile.seconds)


@dataclass(frozen=True, eq=False)
class Listening:
    """Transformers narrowed to what their recordings hold, and which of those are silent."""

    transformers: list[SignalTransformer]
    hearing: Hearing
    steady_window: float | None  # set if the recordings are steady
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
            notes.add(remark, *(name_of_case(cases[index], index) for index in narrow))
            _note_sound_outside(band, cases, profiles, notes)
        is_silent = np.array([hearing.why_silent(each) is not None for each in profiles])
        steadiness = [auditions[index].steadiness for index in training]
        window = None if band is None else steady_window(steadiness, band[0])
        return cls(transformers, hearing, window, is_silent, notes)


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
                *(name_of_case(cases[index], index) for index in outside),
            )


def _side_of_sound(band: Band, case: Case, profile: Profile) -> str | None:
    """Say where the sound is, if the band holds only a trace of it, or only steady noise."""
    shares = {
        "below": profile.share_below(band[0] / _SKIRT),
        "above": profile.share_above(_SKIRT * band[1]),
    }
    if sum(shares.values()) > 1 - _FAINT_SHARE and shares["above"] > shares["below"]:
        return "above"
    if max(shares.values()) < _FAINT_SHARE:
        return None
    with opened(case, warns=False) as source:
        start = np.concatenate(list(islice(source.chunks(), _CHUNKS_HEARD)), axis=1)
    clip = Clip(start, profile.rate)
    if contrast(clip, band) > (NOISE_CONTRAST + CLEAR_CONTRAST) / 2:
        return None
    if contrast(clip, (band[1], np.inf)) > CLEAR_CONTRAST or shares["above"] > _NEARLY_ALL:
        return "above"
    return "below" if shares["below"] > _NEARLY_ALL else None
