"""One pass over a recording against dense filtering, and what must not change a window."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from fourierscat.fourier.modulations import ModulationFilters
from fourierscat.io.opening import opened
from fourierscat.timeline.scanning import Windowing
from tests.fourier import test_joint as dense
from tests.sounds import whistle

RATE = 8000
BAND = {"fmin": 500, "fmax": 3000, "Q": 4}


def scan(sound, n_threads=1, **band):
    """Return the windows' starts, levels and features."""
    clip = fs.Clip(np.float32(sound)[None], RATE)
    features = fs.CallScattering(RATE, **band or BAND).fit([clip])
    with opened(clip) as source:
        batches = list(features.scan(source, Windowing(1, None, "equal"), n_threads))
    return map(np.concatenate, zip(*((b.starts, b.levels, b.tables[0]) for b in batches)))


def test_energies_over_time_match_dense_filtering(rng):
    hertz = 3000 / 2 ** (np.arange(20) / 4)
    filters = ModulationFilters.build(hertz, 4)
    picture = np.zeros((20, 1000), np.float32)
    picture[:, 300:700] = np.hanning(400) * rng.random((20, 400))
    for frame in range(300, 700):  # notes that sweep one way
        picture[frame // 2 % 20, frame] += 3
    found = filters.energies_over_time(picture)
    centres = np.round(4 * np.log2(3000 / filters.table["frequency1"]))
    expected = np.array(
        [
            dense.energy(picture, centre, rate, sweep / 4)
            for centre, rate, sweep in zip(
                centres, filters.table["frequency2"], filters.table["sweep"]
            )
        ]
    )
    moves = filters.table["frequency2"] > 0
    assert_allclose(25 * found.sum(axis=0)[moves], expected[moves], rtol=0.03)
    is_fast = filters.table["frequency2"] >= 8
    assert found[np.r_[:10, 30:40]][:, is_fast].sum() < 1e-3 * found[:, is_fast].sum()


def test_the_scalogram_on_small_grids_matches_the_dense_one():
    x = whistle(900, 2, RATE, trill=5) + whistle(2500, 2, RATE, trill=30)
    found = fs.CallScattering(RATE, **BAND).fit([x])._scalogram(fs.Clip(x[None], RATE))
    expected = dense.scalogram(x)
    errors = np.abs(found / found.mean() - expected / expected.mean())
    assert (errors.mean(axis=1) < 0.06 * found.mean(axis=1) / found.mean() + 1e-3).all()


def test_a_call_reads_the_same_wherever_it_falls_in_a_long_recording(rng):
    sound = 0.01 * rng.normal(size=150 * RATE)
    times = [10, 59.5, 120, 149]  # within a pass, across two, and at the very end
    for time in times:
        sound[round(time * RATE) :][:RATE] += whistle(1500, 1, RATE, noise=0)
    starts, _, features = scan(sound)
    assert_allclose(starts, np.arange(299) / 2)
    own = features[np.isin(starts, times), : features.shape[1] // 2]
    assert np.corrcoef(own).min() > 0.98
    assert_array_equal(list(scan(sound, n_threads=2))[2], features)
    assert_allclose(list(scan(100 * sound))[2], features, atol=2e-3)


def test_noise_after_a_dropout_is_still_noise(rng):
    sound = rng.normal(size=30 * RATE)
    usual = np.median(list(scan(sound))[1])
    sound[: 10 * RATE] = 0
    assert list(scan(sound))[1].max() < 1.5 * usual


@pytest.mark.parametrize(("seconds", "trill"), [(10, 8), (1, 0)])
def test_a_call_that_fills_its_recording_is_not_taken_for_the_floor(seconds, trill, rng):
    noise = 0.02 * rng.normal(size=seconds * RATE)
    call = whistle(1500, seconds, RATE, trill, seed=1, noise=0)
    band = {"fmin": 500, "fmax": 3000}
    assert list(scan(call + noise, **band))[1].min() > 1.5 * list(scan(noise, **band))[1].max()
