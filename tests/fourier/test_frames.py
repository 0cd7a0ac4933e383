import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from tests.fourier import reference
from tests.fourier.execution.test_segments import shorten_blocks
from tests.sounds import make_signal, write_wav


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_batch_holds_each_channels_frames_in_the_inputs_type(dtype, rng, device):
    X = rng.normal(size=(3, 2, 1000)).astype(dtype)
    scattering = fs.FourierScattering(J=4, averaging=40, device=device).fit(X[:, :, :500])
    frames, table = scattering.transform_frames(X), scattering.path_table()
    assert frames.dtype == dtype
    assert frames.shape[:2] == (3, len(table))
    alone = scattering.frames(X[2, 1])
    assert_allclose(frames[2, table["channel"] == 1], alone.S, rtol=1e-3, atol=1e-3)
    assert table["name"][-1] == "c1_" + alone.paths["name"][-1]


@pytest.mark.filterwarnings("error")
def test_a_lone_J_is_kymatios_two_layers_with_its_frames(rng):
    scattering = fs.FourierScattering(J=8)
    assert scattering.transform_frames(rng.normal(size=(2, 2**13))).shape[2] == 2**13 // 2**8
    spelled_out = fs.FourierScattering(J=(8, 8), Q=(8, 1)).path_table()
    assert_array_equal(scattering.path_table()["name"], spelled_out["name"])


def test_a_lone_J_with_a_lone_Q_says_that_it_is_one_layer(rng):
    with pytest.warns(UserWarning, match=r"one layer, where Kymatio makes two.*Q=\(8, 1\)"):
        scattering = fs.FourierScattering(J=8, Q=8).fit(rng.normal(size=(1, 2**14)))
    assert scattering.feature_table()["order"].max() == 1


@pytest.mark.parametrize("rate", [8000, 11_025], ids=["own rate", "another"])
@pytest.mark.parametrize("J_fr", [None, 2])
def test_frames_in_blocks_match_one_fft(rate, J_fr, monkeypatch, tmp_path, device):
    n = 70_001
    x = make_signal("bursts", n) * np.repeat([0.2, 1], [30_000, n - 30_000]) + np.linspace(0, 2, n)
    path = write_wav(tmp_path / "long.wav", x.astype(np.float32), rate)
    scattering = fs.FourierScattering(
        (3, 6), (2, 1), 8000, averaging=100, scaling="raw", J_fr=J_fr, device=device
    )
    whole = scattering.frames(path)
    shorten_blocks(monkeypatch, device)
    blocks = scattering.frames(path)
    errors = np.abs(blocks.S - whole.S).max(axis=1) / whole.S.max(axis=1)
    assert 0 < errors.max() < 0.01
    assert_allclose(blocks.V, whole.V, rtol=0.02)


def test_cases_of_two_lengths_are_refused(rng):
    with pytest.raises(ValueError, match="Cut them to one length"):
        fs.FourierScattering(J=4).transform_frames([rng.normal(size=n) for n in (500, 900)])


def test_raw_frames_that_float32_would_lose_are_refused(rng):
    scattering = fs.FourierScattering(J=4, scaling="raw", normalize=None)
    X = 1e-10 * rng.normal(size=(1, 500))
    assert scattering.transform_frames(X)[0, -1].min() > 0
    with pytest.raises(ValueError, match="outside the range of float32"):
        scattering.transform_frames(X.astype(np.float32))


def test_joint_frames_say_when_a_call_sounds(rng):
    x = 1e-3 * rng.normal(size=16_000 * 50)
    x[16_000 * 41 :][:3200] += np.sin(0.8 * np.arange(3200))
    transformer = fs.JointScattering(16_000, fmax=6000).fit([x])
    (frames,) = transformer.transform_frames([x])
    assert frames.shape == (transformer.n_columns_, 500)
    assert frames.max(axis=0).argmax() in (409, 410, 411, 412)


@pytest.mark.parametrize("rate", [8000, 11_025], ids=["own rate", "another"])
def test_quiet_frames_after_a_loud_call_have_no_holes(rate, rng, device):
    x = 0.01 * rng.normal(size=60_000)
    x[5000:7000] += np.sin(0.9 * np.arange(2000)) * np.hanning(2000)
    scattering = fs.FourierScattering(J=6, sample_rate=8000, averaging=1000, device=device)
    (logarithms,) = scattering.transform_frames([fs.Clip(x, rate)])
    assert np.abs(np.diff(logarithms[1:, 40:-5])).max() < 3


def test_quiet_frames_beside_a_loud_call_match_the_reference(rng, device):
    J, Q = (3, 6), (4, 1)
    x = 0.003 * rng.normal(size=2**16)
    x[5000:7000] += np.sin(0.9 * np.arange(2000)) * np.hanning(2000)
    options = {"averaging": 1000, "boundary": "periodic", "scaling": "raw", "device": device}
    frames = fs.FourierScattering(J, Q, **options).frames(x)
    assert (frames.S[1:].min(axis=1) < 5e-7 * frames.S[1:].max(axis=1)).any()  # past float32
    by_name = dict(zip(frames.paths["name"], frames.S))
    for path, _, envelope in reference.envelopes(x / x.std(), J, Q):
        expected = reference.smooth(envelope, 1000)[frames.times.astype(int)]
        assert_allclose(by_name["_".join(map(str, (len(path), *path)))], expected, rtol=1e-4)


def test_a_pruned_scattering_has_no_frames(rng):
    X = rng.normal(size=(1, 2000))
    with pytest.raises(ValueError, match="before pruning"):
        fs.FourierScattering(J=4).fit(X).keep([5, 6]).transform_frames(X)
