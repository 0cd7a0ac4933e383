"""Every executor and option against the dense reference, at the documented tolerances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from tests.fourier import reference
from tests.sounds import make_signal


def assert_within_tolerance(transformer, x, expected):
    row = transformer.fit_transform([x])[0]
    rms = {"rms": 1, "l1": x.std() / np.abs(x).sum(), None: x.std()}[transformer.normalize]
    errors, table = reference.relative_errors(transformer, row, expected, rms)
    is_v, is_deep = table["invariant"] == "V", table["order"] > 1
    if transformer.nonlinearity != "power":
        allowed = np.where(is_v, np.where(is_deep, 0.1, 0.02), np.where(is_deep, 0.03, 0.01))
    elif transformer.boundary == "taper":
        allowed = np.where(is_v, 0.02, 0.01)
    else:
        allowed = 1e-9 if transformer.dtype == "float64" else 1e-3
    allowed = np.where(table["invariant"] == "max", 0.05, allowed)
    assert len(errors) > 5
    assert {str(n): float(e) for n, e, a in zip(table["name"], errors, allowed) if not e < a} == {}


@pytest.mark.parametrize("n", [1024, 1155, 1031], ids=["even", "odd", "prime"])
@pytest.mark.parametrize("kind", ["tones", "chirp", "clicks", "noise"])
def test_periodic_power_is_exact(kind, n, device):
    x, options = make_signal(kind, n), {"J": (5, 9), "Q": (4, 1), "boundary": "periodic"}
    expected = reference.scattering(x, **options)
    for dtype in "float64", "float32":
        transformer = fs.FourierScattering(scaling="raw", dtype=dtype, device=device, **options)
        assert_within_tolerance(transformer, x, expected)


def test_long_grids_split_into_rows_are_exact_too():
    x, options = make_signal("bursts", 60_001), {"J": (3, 6), "Q": (3, 1), "boundary": "periodic"}
    invariants = "mean", "dispersion", "max"
    transformer = fs.FourierScattering(
        scaling="raw", dtype="float64", invariants=invariants, **options
    )
    assert_within_tolerance(transformer, x, reference.scattering(x, **options))


@pytest.mark.parametrize("kind", ["chirp", "clicks", "bursts"])
def test_default_edges_match_a_generously_padded_reference(kind, device):
    x, options = make_signal(kind, 12007), {"J": (7, 7), "Q": (4, 1)}
    transformer = fs.FourierScattering(scaling="raw", device=device, **options)
    assert_within_tolerance(transformer, x, reference.scattering(x, padding=20761, **options))


@pytest.mark.parametrize("seed", range(24))
def test_random_combinations_of_options(seed, device):
    rng = np.random.default_rng(seed)
    depth = rng.integers(1, 4)
    options = {
        "J": tuple(rng.integers(3, 5, depth).tolist()),
        "Q": (int(rng.integers(2, 5)), *rng.integers(1, 3, depth - 1).tolist()),
        "nonlinearity": ["power", "modulus"][rng.integers(2)],
        "boundary": ["taper", "periodic"][rng.integers(2)],
        "paths": ["envelope", "all"][rng.integers(2)],
        "normalize": ["rms", "l1", None][rng.integers(3)],
        "wavelet": ["morlet", "dog"][rng.integers(2)],
        "epsilon": [1e-4, 1e-7][rng.integers(2)],
    }
    x = 3 * make_signal("bursts", int(rng.integers(1500, 2500)), seed)
    transformer = fs.FourierScattering(
        scaling="raw",
        invariants=("mean", "dispersion", "max")[: rng.integers(1, 4)],
        dtype=["float32", "float64"][rng.integers(2)],
        device=device,
        **options,
    )
    assert_within_tolerance(transformer, x, reference.scattering(x, **options))


@pytest.mark.parametrize(
    "own",
    [{"nonlinearity": 1.5}, {"wavelet": ("dog", "morlet")}],
    ids=["between", "a wavelet per layer"],
)
def test_ones_own_parts(own, device):
    x, options = (
        3 * make_signal("bursts", 2400),
        {"J": (4, 4), "Q": (3, 1), "normalize": None} | own,
    )
    transformer = fs.FourierScattering(scaling="raw", device=device, **options)
    assert_within_tolerance(transformer, x, reference.scattering(x, **options))


def test_two_modulations_placed_to_alias_on_the_coarse_grid():
    """Sweep a pair of envelope lines through half of every coarse grid that they could meet."""
    n, options = 6000, {"J": (1, 3), "Q": (2, 1), "scaling": "raw"}
    t = np.arange(n)
    X = [
        np.cos(2.0 * t) + np.cos(2.07 * t) + np.cos((2.07 + gap) * t)
        for gap in np.linspace(0.85, 1.05, 200)
    ]
    exact = fs.FourierScattering(dtype="float64", **options).fit_transform(X)
    assert_allclose(
        fs.FourierScattering(**options).fit_transform(X)[:, 2:], exact[:, 2:], 0.01, 1e-9
    )


@pytest.mark.parametrize("boundary", ["periodic", "taper"])
@pytest.mark.parametrize("widths", [(64, 64, 64), (4, 150, 40)])
def test_local_averaging(boundary, widths, device):
    n, J, Q = 2003, (3, 4), (2, 1)
    x = make_signal("bursts", n)
    frames = fs.FourierScattering(
        J, Q, averaging=widths, boundary=boundary, scaling="raw", dtype="float64", device=device
    ).frames(x)
    signal = reference.prepare(x, boundary, "rms", padding=n)
    clip = (n, reference.fade_length(n)) if boundary == "taper" else None
    paths = [((), 0, signal * x.std()), *reference.envelopes(signal, J, Q, clip=clip)]
    tolerance, times = 1e-9 if boundary == "periodic" else 0.01, frames.times.astype(int)
    assert len(paths) == len(frames.S)
    for path, spread, envelope in paths:
        row = frames.paths["name"].tolist().index("_".join(map(str, (len(path), *path))))
        smooth = reference.smooth(envelope, widths[len(path)])
        duration = n + 7 * spread * (boundary == "taper")
        assert_allclose(frames.V[row], ((envelope - smooth) ** 2).sum() / duration, rtol=tolerance)
        smooth += x.mean() * (not path and boundary == "taper")
        assert_allclose(frames.S[row], smooth[times], atol=tolerance * np.abs(smooth).max())


def test_local_averaging_on_coarse_grids_matches_exact_ones():
    x, options = (
        make_signal("bursts", 40_000),
        {"J": (3, 6), "Q": (4, 1), "averaging": 300, "scaling": "raw"},
    )
    quick, exact = (
        fs.FourierScattering(dtype=d, **options).frames(x) for d in ("float32", "float64")
    )
    assert (np.abs(quick.S - exact.S).max(axis=1) < 1e-4 * exact.S.max(axis=1)).all()
    assert_allclose(quick.V, exact.V, rtol=0.01)


def kurtosis(envelope):
    return np.mean((envelope - envelope.mean()) ** 4) / envelope.var() ** 2


def test_a_callable_gets_an_envelope_fine_enough_for_exact_kurtosis(device):
    x, J, Q = make_signal("bursts", 1031), (2, 6), (16, 1)  # narrow, or the reference aliases
    transformer = fs.FourierScattering(
        J, Q, invariants=(kurtosis, np.mean), boundary="periodic", dtype="float64", device=device
    )
    found = dict(zip(transformer.fit([x]).get_feature_names_out(), transformer.transform([x])[0]))
    for path, _, envelope in reference.envelopes(x / x.std(), J, Q):
        name = "_".join(map(str, (len(path), *path)))
        assert found["kurtosis" + name] == pytest.approx(kurtosis(envelope), rel=1e-9)
        assert found["mean" + name] == pytest.approx(envelope.mean(), rel=1e-9)


@pytest.mark.parametrize("nonlinearity", ["power", "modulus"])
def test_relative_and_floor_scalings(nonlinearity, device):
    x, J, Q, rate = make_signal("bursts", 6000), (3, 5), (2, 1), 2000
    transformer = fs.FourierScattering(
        J, Q, rate, nonlinearity=nonlinearity, scaling=("relative", "floor"), device=device
    )
    row = transformer.fit_transform([x])[0]
    raw = reference.scattering(x, J, Q, fade=20, nonlinearity=nonlinearity)
    signal = reference.prepare(x, "taper", "rms", 6000, fade=20)
    floors = {
        path[0]: np.quantile(envelope[:6000].reshape(12, 500).mean(axis=1), 0.2)
        for path, _, envelope in reference.envelopes(signal, J[:1], Q[:1], nonlinearity)
    }
    is_power = nonlinearity == "power"
    for value, column in zip(row, transformer.feature_table()):
        order, is_v, first = column["order"], column["invariant"] == "V", column["filter1"]
        if order == 0:
            continue
        name = f"1_{first}" if order == 1 else f"2_{first}_{column['filter2']}"
        if column["scaling"] == "floor":
            below = floors[first] ** ((1 + is_v) * (order if is_power else 1))
        elif is_v:
            below = raw["S" + name] ** 2
        else:
            below = 1 if order == 1 else raw[f"{'V' if is_power else 'S'}1_{first}"]
        assert value == pytest.approx(np.log(raw[column["invariant"] + name] / below), abs=0.03)


def test_modulus_on_real_recordings(real_data):
    options = {"J": (6, 8), "Q": (4, 1), "nonlinearity": "modulus"}
    for path in sorted(real_data.glob("birds/audio/*/*"))[::90]:
        x = fs.read_audio(path)[0].mean(axis=0)[20000:44576]
        transformer = fs.FourierScattering(scaling="raw", **options)
        assert_within_tolerance(transformer, x, reference.scattering(x, padding=8192, **options))


def test_two_pips_at_a_bands_edges_beat_as_on_exact_grids(rng):
    """They hold too little energy to show beside noise, yet make most of a child's V."""
    n, options = 2**18, {"J": (1, 6), "Q": (8, 1), "scaling": "raw"}
    noise, t = rng.normal(size=n), np.arange(n) - 1e5
    X = []
    pips = (7, 3, 400, 3.7), (7, 2, 200, 3.3), (4, 2, 1600, 3.7), (5, 3, 10_000, 3.2)
    for band, duration, gain, apart in pips:
        centre, width, _ = reference.bank(2, 1, 8, 0)[band]
        bell = np.exp(-0.5 * (t * width / duration) ** 2)
        X.append(noise + gain * bell * np.cos(centre * t) * np.cos(apart * width * t))
    exact = fs.FourierScattering(dtype="float64", **options).fit_transform(X)
    assert_allclose(fs.FourierScattering(**options).fit_transform(X), exact, rtol=0.01)


@pytest.mark.parametrize("rate", [48_000, 44_100, 96_000])
def test_slow_bands_from_a_thinned_signal_hear_no_loud_tone_above_them(rate, rng):
    t = np.arange(2**16)
    x = rng.normal(size=len(t)) + 300 * np.sin((2 * np.pi / 8 - 0.04) * t)  # folds onto 0.04
    clips = [fs.Clip(x, rate)]
    options = {"J": (9, 6), "Q": (4, 1), "sample_rate": 48_000, "scaling": "raw"}
    quick = fs.FourierScattering(**options).fit(clips)
    exact = fs.FourierScattering(dtype="float64", **options).fit_transform(clips)
    assert len(quick._extractor.request.tiers) == 2
    is_slow = quick.feature_table()["frequency1"] < 700
    assert_allclose(quick.transform(clips)[:, is_slow], exact[:, is_slow], rtol=2e-3)
