from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fourierscat as fs
from fourierscat.fourier.wavelets import Morlet
from tests.fourier import reference
from tests.sounds import make_signal, whistle, write_wav

SMALL = {"J": (4, 6), "Q": (2, 1)}


def test_names_say_what_each_column_is(rng):
    X = rng.normal(size=(1, 3, 100))
    names = fs.FourierScattering(scaling="raw").fit(X[:, 0]).get_feature_names_out()
    assert {"S0", "V0", "S1_3", "V2_3_5"} <= set(names)
    assert "c2_logS1_3" in fs.FourierScattering().fit(X).get_feature_names_out()
    dense = fs.FourierScattering(J=(10, 3), Q=(200, 1), sample_rate=100).fit(X[:, 0])
    assert len(set(dense.get_feature_names_out())) == dense.n_columns_
    banded = fs.FourierScattering(sample_rate=48000, fmin=1000, fmax=5000).fit(X).feature_table()
    assert 1000 <= np.nanmin(banded["frequency1"]) < np.nanmax(banded["frequency1"]) <= 5000


def test_set_params_takes_effect_and_set_output_names_columns(rng):
    X = rng.normal(size=(2, 500))
    transformer = fs.FourierScattering(**SMALL).fit(X).set_params(J=3, Q=2)
    assert_array_equal(transformer.transform(X), fs.FourierScattering(3, 2).fit_transform(X))
    frame = transformer.set_output(transform="pandas").transform(X)
    assert list(frame.columns) == list(transformer.get_feature_names_out())
    with pytest.raises(NotFittedError, match="pruned"):
        transformer.keep([1]).set_params(J=4).transform(X)


def test_grid_search_in_several_processes_over_ragged_cases():
    X = [whistle(1000 + 2000 * (i % 2), 0.2 + i / 100, seed=i) for i in range(12)]
    pipeline = make_pipeline(fs.FourierScattering(**SMALL), LogisticRegression())
    grid = {"fourierscattering__Q": [(2, 1), (4, 1)]}
    assert GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, np.arange(12) % 2).best_score_ == 1


def test_paths_clips_and_arrays_agree(tmp_path, rng):
    stereo = rng.normal(size=(2, 5000)).astype(np.float32)
    path = write_wav(tmp_path / "a.wav", stereo, 8000)
    transformer = fs.FourierScattering(sample_rate=8000, **SMALL).fit([path])
    rows = transformer.transform([str(path), fs.Clip(stereo, 8000), stereo.mean(axis=0)])
    assert_array_equal(rows[:2], rows[1:])
    transformer.set_params(mix_channels=False).fit([path])
    assert_array_equal(transformer.transform([path]), transformer.transform([stereo]))
    with pytest.raises(ValueError, match="set sample_rate"):
        fs.FourierScattering().fit([stereo]).transform([path])


@pytest.mark.parametrize("scaling", ["log", "relative", "floor"])
@pytest.mark.parametrize("options", [{}, {"nonlinearity": "modulus"}, {"averaging": 2000}])
def test_pruning_keeps_the_selected_columns(scaling, options, rng):
    X = rng.normal(size=(2, 3, 9000))
    invariants = ("mean", "dispersion", "max", np.median)
    full = fs.FourierScattering((7, 6), (4, 1), invariants=invariants, scaling=scaling, **options)
    rows = full.fit_transform(X)
    for columns in [0], *(rng.choice(full.n_columns_, n, replace=False) for n in (1, 2, 5, 40)):
        pruned = full.keep(columns)
        assert_allclose(pruned.transform(X), rows[:, columns], rtol=1e-12)
        assert pruned.multiply_accumulates(9000) < full.multiply_accumulates(9000)


def test_spectra_give_what_their_signals_give(rng, device):
    for n, normalize in (1000, "rms"), (1001, "rms"), (1001, "l1"):
        X = rng.normal(size=(2, 2, n)) + 0.5
        options = SMALL | {"boundary": "periodic", "normalize": normalize}
        transformer = fs.FourierScattering(device=device, **options)
        from_spectra = transformer.transform_spectra(np.fft.rfft(X), n)
        assert_allclose(from_spectra, transformer.fit_transform(X), atol=1e-4)
    with pytest.raises(ValueError, match="periodic"):
        fs.FourierScattering().transform_spectra(np.fft.rfft(X), n)


def test_local_averaging_flattens_frames_and_explains_unequal_lengths(rng):
    X = rng.normal(size=(2, 1000))
    transformer = fs.FourierScattering(averaging=200, **SMALL).fit(X)
    frames = transformer.frames(X[0])
    assert_allclose(transformer.transform(X)[0], np.append(frames.S, frames.V), atol=1e-5)
    assert transformer.get_feature_names_out()[len(frames.times) + 2] == "logS1_0_t2"
    with pytest.raises(ValueError, match="as long as the first one"):
        transformer.transform([X[0, :500]])


def test_layers_hold_the_reference_envelopes_and_survive_saving(tmp_path, device):
    x = make_signal("bursts", 777)
    options = {"boundary": "periodic", "dtype": "float64", "device": device}
    fs.FourierScattering(**SMALL, **options).layers(x).save(tmp_path)
    layers = fs.Layers.load(tmp_path)
    rows = {1: 0, 2: 0}
    for path, _, envelope in reference.envelopes(x / x.std(), **SMALL):
        assert_allclose(layers.envelope(path), envelope, atol=1e-10 * envelope.max())
        spectrum = layers.spectra[len(path)][[rows[len(path)]]].toarray()[0]
        assert_allclose(spectrum, np.fft.rfft(envelope), atol=1e-10 * envelope.sum())
        rows[len(path)] += 1
    scalogram, _ = layers.scalogram(7)
    assert_allclose(scalogram[0], layers.envelope([0]).reshape(7, -1).mean(axis=1), rtol=0.05)
    with pytest.raises(ValueError, match="no path"):
        layers.envelope((7, 0))


@pytest.mark.parametrize("n", [2000, 2001])
def test_reconstruction_from_the_lowest_centre_to_nyquist(n, rng):
    transformer = fs.FourierScattering(6, 8, boundary="periodic")
    spectrum = np.fft.rfft(50 * rng.normal(size=n))
    spectrum[: int(fs.MorletBank(n, 6, 8).filters.centres[-1] * n / (2 * np.pi))] = 0
    x = np.fft.irfft(spectrum, n)
    assert_allclose(transformer.layers(x).reconstruct(), x, atol=1e-4 * x.std())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"J": 0, "Q": 1}, "J must be"),
        ({"J": (8.0, 12)}, "J must be"),
        ({"Q": (4, 1, 1)}, "one entry per layer"),
        ({"epsilon": 2}, "epsilon"),
        ({"fmin": 100}, "need a sample_rate"),
        ({"sample_rate": 8000, "fmin": 5000}, "no filter is centred"),
        ({"sample_rate": -1}, "sample_rate"),
        ({"dtype": "int8"}, "dtype"),
        ({"invariants": ("median",)}, "invariant"),
        ({"invariants": ()}, "at least one"),
        ({"averaging": (1, 2)}, "averaging"),
        ({"boundary": "reflect"}, "boundary"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"J": (12,) * 5, "Q": (16,) * 5, "paths": "all"}, "262,285,?[0-9,]* paths"),
    ],
)
def test_senseless_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fs.FourierScattering(**options).fit(np.ones((1, 10)))


def test_bad_signals_are_named():
    transformer = fs.FourierScattering(**SMALL).fit(np.ones((1, 2, 10)))
    X = np.ones((3, 2, 10))
    X[2, 1, 4] = np.inf
    for bad, message in [
        (X, "case 2 holds infinity in channel 1, at sample 4"),
        ([X[0], X[0] * np.nan], "case 1 holds NaN"),
        ([X[0], X[0, :, :0]], "case 1 is empty"),
        ([], "no cases"),
        ([X[0], np.ones((3, 10))], "case 1 has 3 channels; this model was trained on 2"),
        (X[:2] * np.arange(10) * 1e200, "too large"),
        ("a.wav", "in a list"),
        (["missing.wav"], "missing.wav"),
    ]:
        with pytest.raises(ValueError, match=message):
            transformer.transform(bad)


def test_averaging_far_wider_than_the_signal_still_gives_s(rng):
    transformer = fs.FourierScattering(averaging=1e12, **SMALL).fit(rng.normal(size=(1, 50)))
    assert "logS1_0_t0" in transformer.get_feature_names_out()


@pytest.mark.parametrize("nonlinearity", ["power", "modulus"])
def test_layers_hold_the_s_and_v_of_the_features(nonlinearity):
    x = make_signal("bursts", 9000)
    transformer = fs.FourierScattering(
        nonlinearity=nonlinearity, scaling="raw", dtype="float64", **SMALL
    )
    row = dict(zip(transformer.fit([x]).get_feature_names_out(), transformer.transform([x])[0]))
    layers = transformer.layers(x)
    for order in 1, 2:
        expected = [[row[symbol + name] for name in layers.paths[order]["name"]] for symbol in "SV"]
        assert_allclose(layers.invariants[order], expected, rtol=1e-9)


def test_layers_saved_without_s_and_v_still_have_them(tmp_path):
    layers = fs.FourierScattering(boundary="periodic", **SMALL).layers(make_signal("bursts", 777))
    replace(layers, invariants={}).save(tmp_path)
    assert_allclose(fs.Layers.load(tmp_path).invariants[2], layers.invariants[2], rtol=1e-3)


def test_a_complex_wavelet_is_refused_by_name():
    class Delayed(Morlet):
        def response(self, omega, centre, width):
            return super().response(omega, centre, width) * np.exp(-3j * omega)

    with pytest.raises(fs.InputError, match="Delayed has a complex response"):
        fs.FourierScattering(3, 2, wavelet=Delayed()).fit(np.ones((1, 100)))


def test_the_manuals_mapping_gives_kymatios_low_pass():
    """Kymatio's is a Gaussian whose deviation is 0.1 / T cycles per sample."""
    T = 256
    click = np.eye(1, 2**14, 2**13)[0]
    plain = {"boundary": "periodic", "scaling": "raw", "normalize": None}
    frames = fs.FourierScattering(2, 1, averaging=3.2 * T, **plain).frames(click)
    deviation = np.sqrt(np.average((frames.times - 2**13) ** 2, weights=frames.S[0]))
    assert deviation == pytest.approx(T / (0.2 * np.pi), rel=0.02)
