"""Properties that a reader can check by thought, and the traps that defaults must avoid."""

import warnings

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from tests.sounds import make_signal, write_wav

SMALL = {"J": (5, 7), "Q": (4, 1)}
EXACT = {"boundary": "periodic", "scaling": "raw", "dtype": "float64"}


def features(x, **options):
    transformer = fs.FourierScattering(**options).fit([x])
    return transformer.transform([x])[0], transformer.feature_table()


@pytest.mark.parametrize("seed", range(5))
def test_circular_shifts_change_nothing(seed):
    rng = np.random.default_rng(seed)
    x = make_signal("bursts", rng.integers(500, 3000), seed)
    shifted = np.roll(x, rng.integers(len(x)))
    assert_allclose(features(shifted, **SMALL, **EXACT)[0], features(x, **SMALL, **EXACT)[0], 1e-9)


@pytest.mark.parametrize("gain", [1e-8, 0.3, 1e8])
def test_gain_shows_in_order_zero_alone_or_by_each_degree(gain):
    x = make_signal("bursts", 4000)
    (quiet, table), (loud, _) = (features(g * x, **SMALL) for g in (1, gain))
    assert_allclose(loud[table["order"] > 0], quiet[table["order"] > 0], atol=1e-3)
    is_v = table["invariant"] == "V"
    assert_allclose((loud - quiet)[is_v][0], 2 * np.log(gain), atol=1e-4)
    quiet, loud = (features(g * x, normalize=None, scaling="raw", **SMALL)[0] for g in (1, gain))
    assert_allclose(loud / quiet, gain ** (2.0 ** table["order"] * (1 + is_v)), rtol=1e-3)


def test_first_order_means_obey_parseval(rng):
    x = rng.normal(size=2001)
    row, _ = features(x, J=5, Q=4, normalize=None, **EXACT)
    gains = fs.MorletBank(len(x), 5, 4).to_sparse()
    assert_allclose(row[1:21], gains.power(2) @ np.abs(np.fft.fft(x) / len(x)) ** 2, rtol=1e-10)


def test_a_row_depends_on_neither_its_batch_nor_the_threads(rng):
    X = rng.normal(size=(40, 2, 3000)) * rng.lognormal(sigma=5, size=(40, 2, 1))
    transformer = fs.FourierScattering(**SMALL).fit(X)
    batch = transformer.transform(X)
    assert_array_equal(np.vstack([transformer.transform([x]) for x in X]), batch)
    assert_array_equal(transformer.transform([X[0, :, :77], *X])[1:], batch)
    assert_array_equal(transformer.set_params(n_jobs=3).transform(X), batch)


@pytest.mark.parametrize("scaling", ["log", "relative", "floor", "raw"])
@pytest.mark.parametrize(
    "x",
    [
        np.zeros(3000),
        np.full(3000, 0.1),
        1e6 + make_signal("noise", 3000),
        (make_signal("noise", 3000) * 6000).astype(np.int16),
        1e-8 * make_signal("noise", 3000).astype(np.float32),
        1e8 * make_signal("noise", 3000).astype(np.float32),
        make_signal("noise", 10),
        np.ones(1),
    ],
    ids=["silence", "constant", "offset", "int16", "faint", "huge", "ten", "one"],
)
def test_awkward_signals_give_finite_features(x, scaling, device):
    assert np.isfinite(features(x, scaling=scaling, device=device)[0]).all()


def test_an_offset_moves_only_the_mean_and_a_constant_is_silence():
    x = make_signal("noise", 3000)
    assert_allclose(features(x + 1e6, **SMALL)[0][1:], features(x, **SMALL)[0][1:], atol=1e-3)
    assert_array_equal(features(np.full(999, 0.1))[0][1:], features(np.zeros(999))[0][1:])
    assert features(-x)[0][0] == -features(x)[0][0] != 0


def test_eighth_powers_survive_the_papers_normalisation_in_float32():
    row, table = features(make_signal("noise", 2**17), normalize="l1", scaling="raw", **SMALL)
    deepest = row[(table["order"] == 2) & (table["invariant"] == "V")]
    assert deepest.min() > 0
    assert deepest.max() < np.finfo(np.float32).tiny


def test_rumble_cut_anywhere_is_not_a_click_in_the_high_bands(rng):
    t = np.arange(60_000)
    hiss, rumble = 1e-3 * rng.normal(size=len(t)), np.sin(2 * np.pi * 31 * t / 48000)
    options = {"sample_rate": 48000, "fmin": 2000, "normalize": None}
    for start in rng.integers(0, 10_000, 4):
        cut = slice(start, start + 48000 + start % 997)
        alone, table = features(hiss[cut], **options)
        first = table["order"] == 1
        assert_allclose(
            features((hiss + rumble)[cut], **options)[0][first], alone[first], atol=0.02
        )
    clicked = features((hiss + rumble)[cut], boundary="periodic", **options)[0]
    assert (clicked - alone)[first].max() > 2


def sound_below_10_khz(rate):
    """The same second of sound, computed at each rate."""
    rng, t = np.random.default_rng(1), np.arange(rate) / rate
    hertz, phases = (
        np.geomspace(80, 9700, 150) * rng.uniform(0.98, 1.02, 150),
        rng.uniform(0, 7, 150),
    )
    return np.sin(2 * np.pi * np.outer(t, hertz) + phases).sum(axis=1) * (1.2 + np.sin(44 * t)) / 40


def test_the_rate_of_a_file_does_not_matter(tmp_path):
    files = [
        write_wav(tmp_path / f"{r}.wav", sound_below_10_khz(r), r)
        for r in (48000, 44100, 32000, 22050)
    ]
    transformer = fs.FourierScattering(scaling="raw").fit(files)
    rows, table = transformer.transform(files), transformer.feature_table()
    assert transformer.sample_rate_ == 48000
    degree = 2.0 ** table["order"] * (1 + (table["invariant"] == "V"))
    held = (table["frequency1"] < 9000) & (rows[0] > 1e-4**degree)
    for symbol, tolerance in ("S", 0.01), ("V", 0.02):
        columns = held & (table["invariant"] == symbol)
        assert np.abs(rows[1:, columns] / rows[0, columns] - 1).max() < tolerance
    assert (rows[3, table["frequency1"] > 14000] == 0).all()


@pytest.mark.parametrize("normalize", ["rms", "l1"])
def test_sound_above_the_chosen_rate_is_left_out_of_the_level(normalize, device):
    t = np.arange(96000) / 96000
    ultrasound = 5 * np.sin(2 * np.pi * 40000 * t) * scipy.signal.windows.tukey(len(t), 0.1)
    clips = [
        fs.Clip(sound_below_10_khz(96000) + ultrasound, 96000),
        fs.Clip(sound_below_10_khz(48000), 48000),
    ]
    transformer = fs.FourierScattering(
        sample_rate=48000, fmax=9000, normalize=normalize, device=device
    )
    mixed, plain = transformer.fit_transform(clips)
    assert_allclose(mixed[1:], plain[1:], atol=0.02)


def test_a_bat_recording_adds_columns_and_leaves_the_others(tmp_path, rng):
    bird = write_wav(tmp_path / "bird.wav", sound_below_10_khz(44100), 44100)
    bat = write_wav(tmp_path / "bat.wav", rng.normal(size=5000), 250_000)
    narrow, wide = fs.FourierScattering().fit([bird]), fs.FourierScattering().fit([bird, bat])
    assert wide.sample_rate_ == 384_000
    shared = wide.keep(narrow.get_feature_names_out())
    assert_allclose(shared.transform([bird]), narrow.transform([bird]), atol=0.02)


@pytest.mark.parametrize("nonlinearity", ["power", "modulus"])
def test_an_event_near_the_end_of_a_short_series_is_heard(nonlinearity):
    near, middle = np.zeros((2, 1000))
    near[40] = middle[500] = 1
    options = {"J": (4, 5), "Q": (2, 1), "scaling": "raw", "nonlinearity": nonlinearity}
    (a, table), (b, _) = (features(x, **options) for x in (near, middle))
    is_s = (table["invariant"] == "S") & (table["order"] > 0)
    assert (a[is_s] > 0.5 * b[is_s]).all()


@pytest.mark.parametrize("nonlinearity", ["power", "modulus"])
def test_the_s_of_steady_noise_does_not_depend_on_its_length(nonlinearity, rng):
    transformer = fs.FourierScattering(
        (3, 6), (4, 1), nonlinearity=nonlinearity, invariants=("mean",), scaling="raw"
    )
    long = transformer.fit_transform(rng.normal(size=(4, 2**20))).mean(axis=0)
    short = transformer.transform(rng.normal(size=(4000, 450))).mean(axis=0)
    assert 10 * transformer._extractor.network.spread.max() < 450
    # The top filter is cut at Nyquist and rings, which a modulus adds up.
    counted = transformer.feature_table()["filter1"] >= (nonlinearity == "modulus")
    assert_allclose(short[counted], long[counted], rtol=0.05)


def test_slow_recordings_get_columns_that_vary_and_audio_keeps_its_own(tmp_path, rng):
    def names(rate):
        files = [write_wav(tmp_path / f"{k}.wav", rng.normal(size=30_000), rate) for k in "ab"]
        rows = (transformer := fs.FourierScattering()).fit_transform(files)
        return transformer.get_feature_names_out().tolist(), np.mean(rows[0] != rows[1])

    assert names(100)[1] == 1
    assert names(8000)[0] == names(44100)[0]


def test_fit_warns_when_cases_are_too_short_for_most_filters(rng):
    with pytest.warns(UserWarning, match="100 samples are too short for most of the filters"):
        fs.FourierScattering().fit(rng.normal(size=(3, 100)))
    with warnings.catch_warnings(action="error"):
        fs.FourierScattering(3, (2,)).fit(rng.normal(size=(3, 100)))


def test_a_modulated_tone_peaks_at_its_carrier_and_its_modulation():
    t = np.arange(64000) / 16000
    x = (1 + 0.8 * np.sin(2 * np.pi * 40 * t)) * np.sin(2 * np.pi * 3000 * t)
    row, table = features(x, sample_rate=16000, scaling="raw", invariants=("mean",))
    second = table[table["order"] == 2]
    peak = second[row[table["order"] == 2].argmax()]
    for field, hertz in ("frequency1", 3000), ("frequency2", 40):
        assert peak[field] == second[field][np.abs(second[field] - hertz).argmin()]


def test_burstiness_shows_in_v_and_not_in_first_order_s(rng):
    bursty = make_signal("clicks", 4001)
    phases = np.exp(2j * np.pi * rng.random(2001))
    even = np.fft.irfft(np.fft.rfft(bursty) * phases, 4001)
    (a, table), (b, _) = (features(x, J=4, Q=2, **EXACT) for x in (bursty, even))
    is_s, is_v = ((table["invariant"] == s) & (table["order"] == 1) for s in "SV")
    assert_allclose(a[is_s], b[is_s], rtol=1e-9)
    assert (a[is_v] > 5 * b[is_v]).all()


def test_the_childrens_s_add_up_to_half_of_v(rng):
    row, table = features(rng.normal(size=2**14), J=(3, 13), Q=(8, 1), paths="all", **EXACT)
    for first in range(24):
        family = table["filter1"] == first
        children = row[family & (table["order"] == 2) & (table["invariant"] == "S")].sum()
        (v,) = row[family & (table["order"] == 1) & (table["invariant"] == "V")]
        assert 0.85 < children / (v / 2) < 1.2
