"""`J_fr`: the second layer made joint in time and frequency."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import chirp
from scipy.signal.windows import hann

import fourierscat as fs
from tests.fourier import reference
from tests.fourier.execution.test_segments import shorten_blocks
from tests.fourier.test_scattering import assert_within_tolerance
from tests.sounds import make_signal

JOINT = {"J": (4, 6), "Q": (4, 1), "J_fr": 3}


@pytest.mark.parametrize(
    "changes",
    [
        {"boundary": "periodic"},
        {"boundary": "periodic", "J_fr": 2, "Q_fr": 2, "paths": "all"},
        {},
        {"nonlinearity": "modulus"},
        {"J": (7, 4), "Q": (2, 1), "J_fr": 1},
    ],
    ids=["exact", "finer", "tapered", "modulus", "two tiers"],
)
def test_it_is_a_convolution_of_the_scalogram_in_two_dimensions(changes, device):
    x, options = make_signal("bursts", 2048), JOINT | changes
    dtype = "float64" if "boundary" in changes else "float32"
    transformer = fs.FourierScattering(scaling="raw", dtype=dtype, device=device, **options)
    expected = reference.scattering(x, **options)
    assert_within_tolerance(transformer, x, expected)
    assert set(transformer.get_feature_names_out()) == {n for n in expected if "max" not in n}
    assert len(transformer._extractor.request.tiers) == 1 + (options["J"][0] == 7)


def test_only_joint_scattering_tells_a_rising_chirp_from_its_reversal():
    rising = chirp(np.arange(2**13), 0.02, 2**13, 0.3, "logarithmic") * hann(2**13)
    X = np.array([rising, rising[::-1]])
    options = {"J": (5, 12), "Q": (8, 1), "scaling": "raw", "invariants": ("mean",)}
    up, down = fs.FourierScattering(**options, boundary="periodic").fit_transform(X)
    assert_allclose(up, down, rtol=1e-3, atol=1e-9)

    joint = fs.FourierScattering(**options, J_fr=3).fit(X)
    up, down = joint.transform(X)
    direction = joint.feature_table()["direction"]
    assert up[direction == 1].sum() > 2 * up[direction == -1].sum()
    assert_allclose(up[direction == 1], down[direction == -1], rtol=0.02, atol=1e-4 * up.max())


@pytest.mark.parametrize("averaging", [None, 256])
def test_pruning_and_threads_change_nothing(averaging, rng):
    X = [make_signal("bursts", 40_000)]
    options = JOINT | {"J": (7, 6), "averaging": averaging, "scaling": ("log", "relative")}
    whole = fs.FourierScattering(**options).fit(X)
    expected = whole.transform(X)
    for n_columns in 1, 5, 200:
        columns = rng.choice(whole.n_columns_, n_columns, replace=False)
        assert_array_equal(whole.keep(columns).transform(X), expected[:, columns])
    assert whole.keep([500]).multiply_accumulates(40_000) < whole.multiply_accumulates(40_000) / 3
    assert_array_equal(whole.set_params(n_jobs=3).transform(X), expected)


def test_blocks_match_one_fft(monkeypatch, device):
    X = [make_signal("bursts", 90_000)]
    transformer = fs.FourierScattering(**JOINT, device=device).fit(X)
    whole = transformer.transform(X)
    shorten_blocks(monkeypatch, device)
    assert 0 < np.abs(transformer.transform(X) - whole).max() < 0.02


def test_a_faint_band_keeps_its_dispersion(device):
    spectrum = np.fft.rfft(make_signal("bursts", 4096))
    spectrum[100:] *= 2e-5
    X = [np.fft.irfft(spectrum)]
    options = JOINT | {"J": (8, 6), "boundary": "periodic"}
    exact = fs.FourierScattering(**options, dtype="float64").fit_transform(X)
    assert exact.min() < np.log(1e-38)
    assert_allclose(
        fs.FourierScattering(**options, device=device).fit_transform(X), exact, atol=0.5
    )


def test_a_saved_model_predicts_the_same(tmp_path):
    t = np.arange(3000)
    rising = [chirp(t, low, 3000, 8 * low, "logarithmic") for low in np.linspace(0.03, 0.05, 8)]
    X, y = np.array(rising + [x[::-1] for x in rising]), ["up"] * 8 + ["down"] * 8
    features = fs.FourierScattering(**JOINT, nonlinearity=1.5, wavelet=("morlet", "dog"))
    model = fs.SignalClassifier(features, n_features=20).fit(X[::2], y[::2])
    fs.save(model, tmp_path / "joint.fsm")
    assert fs.load(tmp_path / "joint.fsm").predict(X[1::2]).tolist() == y[1::2]


def test_a_joint_envelope_goes_by_its_name():
    layers = fs.FourierScattering(**JOINT, boundary="periodic").layers(make_signal("bursts", 2048))
    name = layers.paths[2]["name"][7]
    assert layers.envelope(name).mean() == pytest.approx(layers.invariants[2][0, 7], rel=1e-3)
    with pytest.raises(ValueError, match="give one's name"):
        layers.envelope((0, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"J": (8,), "Q": (8,), "J_fr": 3}, "give 1 layer"),
        ({"Q_fr": 2}, "needs J_fr"),
        ({"J_fr": 0}, "J_fr must be"),
        ({"nonlinearity": np.sqrt}, "got the function sqrt"),
        ({"nonlinearity": 0.5}, "from 1 to 2"),
        ({"wavelet": ("dog",) * 3}, "each of the 2 layers"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        fs.FourierScattering(**options).fit(np.ones((1, 10)))
