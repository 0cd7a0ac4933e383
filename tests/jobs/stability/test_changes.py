"""Each change does to a signal what its name and its size say."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import hilbert

from fourierscat.jobs.stability import changes
from fourierscat.jobs.stability.sweeps import series_sweeps, sound_sweeps

RATE = 8000
NOISE = default_rng(0).normal(size=(2, 1001)) * [[1], [100]] + [[0], [500]]


def tone(hertz, n=RATE):
    return np.cos(2 * np.pi * hertz * np.arange(n) / RATE)[np.newaxis]


def peak_hertz(x):
    spectrum = np.abs(np.fft.rfft(x[0] * np.hanning(x.shape[1]), 10 * RATE))
    return spectrum.argmax() / 10


@pytest.mark.parametrize(
    ("sweep", "rate"),
    [*((each, RATE) for each in sound_sweeps()), *((each, 1) for each in series_sweeps(1001))],
    ids=lambda value: getattr(value, "name", None),
)
def test_no_size_moves_nothing_and_any_other_is_seeded(sweep, rate):
    nothing = np.inf if sweep.name == "noise" else 0
    assert_allclose(sweep.apply(NOISE, nothing, rate, default_rng(0)), NOISE, atol=1e-8)
    first, again = (sweep.apply(NOISE, sweep.sizes[-1], rate, default_rng(1)) for _ in range(2))
    assert_array_equal(first, again)
    assert first.shape == NOISE.shape
    assert not np.allclose(first, NOISE)


@pytest.mark.parametrize("sweep", series_sweeps(40), ids=lambda sweep: sweep.name)
def test_a_constant_channel_stays_constant(sweep):
    x = np.stack([NOISE[0, :40], np.full(40, 3.0)])
    assert np.ptp(sweep.apply(x, sweep.sizes[-1], 1, default_rng(0))[1]) < 1e-9


@pytest.mark.parametrize("steps", [0, 7, 300])
def test_a_shift_keeps_every_sample_and_adds_no_click(steps):
    x = 5 + tone(50, 2000)  # it starts at a crest, and far from zero
    shifted = changes.shift(changes.with_room(x, 300), steps)
    assert_allclose(shifted[:, 100 + steps : 2100 + steps], x)
    assert_allclose(shifted[0, [0, -1]], x.mean(), atol=1e-3)
    assert np.abs(np.diff(shifted)).max() < 1.2 * np.abs(np.diff(x)).max()


def test_a_warp_changes_the_speed_by_its_slope_at_most_and_keeps_the_ends():
    clock = np.arange(2000.0)[np.newaxis]
    warped = changes.warp(clock, 0.1, default_rng(0))[0]
    speed = np.diff(warped[::20]) / 20
    assert np.abs(speed - 1).max() == pytest.approx(0.1, rel=0.02)
    assert_allclose(warped[[0, -1]], [0, 1999], atol=0.2)


def test_a_warp_does_not_dull_a_high_tone():
    envelope = np.abs(hilbert(changes.warp(tone(3000), 0.1, default_rng(0))[0]))
    assert_allclose(envelope[500:-500], 1, atol=0.02)


@pytest.mark.parametrize("ratio", [0.5, 0.94, 1.015, 1.26, 2])
def test_a_pitch_shift_moves_a_tone_by_its_ratio_at_the_same_level(ratio):
    shifted = changes.shift_pitch(tone(700), ratio, 256)
    assert shifted.shape == (1, RATE)
    assert peak_hertz(shifted) == pytest.approx(700 * ratio, abs=0.3)
    assert_allclose(np.abs(hilbert(shifted[0]))[500:-500], 1, atol=0.02)


def test_the_ratio_holds_in_a_short_series():
    shifted = changes.shift_pitch(tone(2000, 40), 1.04, 10)  # no whole length is 40 / 1.04
    assert peak_hertz(shifted) == pytest.approx(2080, abs=10)


def test_a_pitch_shift_leaves_a_note_where_it_was():
    note = tone(700) * np.exp(-(((np.arange(RATE) - 6000) / 300) ** 2))
    power = changes.shift_pitch(note, 1.26, 256)[0] ** 2
    assert np.average(np.arange(RATE), weights=power) == pytest.approx(6000, abs=20)


def test_a_tone_shifted_past_nyquist_is_lost_and_not_folded_back():
    assert changes.shift_pitch(tone(3600), 1.26, 256)[:, 500:-500].std() < 0.01


def test_twenty_decibels_are_ten_times():
    assert_allclose(changes.amplify(NOISE, 20), 10 * NOISE)


@pytest.mark.parametrize("snr", [30, 0])
def test_noise_has_the_stated_snr_in_each_channel(snr):
    added = changes.add_noise(NOISE, snr, default_rng(1)) - NOISE
    assert_allclose(10 * np.log10(NOISE.var(axis=1) / (added**2).mean(axis=1)), snr, atol=1e-9)


@pytest.mark.parametrize("decay", [2000, 4000])
def test_echoes_follow_a_click_and_fall_by_sixty_decibels_in_the_stated_time(decay):
    click = np.zeros((1, RATE))
    click[0, 1000:1002] = 1, -1
    heard = changes.reverberate(click, decay, 4000, default_rng(0))[0]
    assert_allclose(heard[:1000], 0, atol=1e-6)
    assert heard.std() == pytest.approx(click.std())
    power = heard[1002:] ** 2
    assert power.sum() / (heard[1000:1002] ** 2).sum() == pytest.approx(decay / 4000, rel=0.2)
    half = decay // 2
    fall = 10 * np.log10(power[:half].sum() / power[half:].sum())
    assert fall == pytest.approx(30, abs=1.5)
