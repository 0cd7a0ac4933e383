import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis

import fourierscat as fs
from tests.sounds import make_signal, whistle, write_wav

torch = pytest.importorskip("torch")
from fourierscat.torch import JointScattering, Scattering  # noqa: E402

EXAMPLES = Path(__file__).parents[1] / "examples"
OPTIONS = [
    {"J": (3, 4), "Q": (2, 1)},
    {"J": (3, 3, 3), "Q": (1, 1, 1), "nonlinearity": "modulus", "scaling": "relative"},
    {"J": (3, 4), "Q": (1, 1), "averaging": 24, "normalize": None, "scaling": "raw"},
    {"J": (2, 3), "Q": (2, 1), "boundary": "periodic", "normalize": "l1", "scaling": "floor"},
    {"J": (3, 3), "Q": (2, 1), "J_fr": 2, "nonlinearity": 1.5},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_columns_are_the_transformers(options, rng):
    X = rng.normal(size=(3, 2, 400))
    transformer, layer = fs.FourierScattering(**options).fit(X), Scattering(**options)
    assert_allclose(layer(torch.tensor(X).float()), transformer.transform(X), rtol=1e-3, atol=1e-4)
    assert list(layer.get_feature_names_out(2, 400)) == list(transformer.get_feature_names_out())


@pytest.mark.parametrize("options", OPTIONS)
def test_gradients_match_finite_differences(options, rng, device):
    if device is None:
        pytest.skip("the numba executor has no gradients")
    x = torch.tensor(rng.normal(size=(1, 48)) + 0.3, requires_grad=True, device=device)
    assert torch.autograd.gradcheck(
        Scattering(**options).to(device, torch.float64), x, nondet_tol=1e-10, fast_mode=True
    )


@pytest.mark.parametrize("nonlinearity", ["power", "modulus", 1.5])
def test_compiled_gradients_are_those_of_tensors_on_long_grids(nonlinearity, rng, request):
    layer = Scattering(J=(2, 4), Q=(2, 1), nonlinearity=nonlinearity).double()
    x = torch.tensor(rng.normal(size=(3, 30_000)), requires_grad=True)
    weights = torch.tensor(rng.normal(size=layer(x).shape))
    (compiled,) = torch.autograd.grad(layer(x), x, weights)
    request.getfixturevalue("tensors_only")
    assert_allclose(compiled, torch.autograd.grad(layer(x), x, weights)[0], atol=1e-12)


@pytest.mark.parametrize("kind", ["noise", "bursts", "chirp"])
def test_gradients_on_coarse_grids_are_near_exact_ones(kind, rng):
    layer = Scattering(J=(2, 6), Q=(8, 1))
    signal = make_signal(kind, 40_000)
    x = torch.tensor(
        signal + 0.01 * signal.std() * rng.normal(size=(1, 40_000)), requires_grad=True
    )
    (coarse,) = torch.autograd.grad(layer(x).sum(), x)
    (exact,) = torch.autograd.grad(layer.double()(x).sum(), x)
    assert (coarse - exact).norm() < 0.02 * exact.norm()


def test_gradients_have_gradients(rng):
    x = torch.tensor(rng.normal(size=(1, 48)) + 0.3, requires_grad=True)
    assert torch.autograd.gradgradcheck(Scattering(**OPTIONS[0]).double(), x, fast_mode=True)


@pytest.mark.parametrize("options", OPTIONS)
def test_gradients_are_finite_on_silence(options):
    x = torch.zeros(2, 300)
    x[1, 100] = 1
    x.requires_grad_()
    Scattering(**options)(x).sum().backward()
    assert torch.isfinite(x.grad).all()


def test_operations_grow_with_grid_sizes_and_not_with_paths(tensors_only):
    def count_ffts(Q):
        with torch.profiler.profile() as profile:
            Scattering(J=(4, 8), Q=(Q, 1), boundary="periodic")(torch.randn(1, 4096))
        return sum(event.name == "aten::fft_ifft" for event in profile.events())

    assert 0 < count_ffts(32) < 1.5 * count_ffts(4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_convolution_follows_the_frames_directly(dtype, rng):
    X = rng.normal(size=(3, 2, 400))
    layer = Scattering(J=4, J_fr=1, scaling="raw")
    x = torch.tensor(X, dtype=dtype, requires_grad=True)
    frames = layer.frames(x)
    expected = fs.FourierScattering(J=4, J_fr=1, scaling="raw").transform_frames(X)
    assert_allclose(frames.detach(), expected, rtol=1e-3, atol=1e-6)
    torch.nn.Conv1d(len(layer.path_table(2)), 4, 3, dtype=dtype)(frames).sum().backward()
    assert x.grad.abs().min() > 0


def test_a_network_that_holds_the_layer_can_be_compiled():
    layer, x = Scattering(J=3), torch.randn(2, 300, requires_grad=True)
    network = torch.nn.Sequential(layer, torch.nn.Tanh())
    compiled = torch.compile(network, backend="aot_eager")
    assert torch.equal(compiled(x), network(x))
    assert torch.equal(*(torch.autograd.grad(f(x).sum(), x)[0] for f in (compiled, network)))


def test_the_joint_layer_is_the_joint_transformer(rng, device):
    X = rng.normal(size=(2, 8000)) + 5 * np.sin(np.arange(8000) ** 2 / 9000) * np.hanning(8000)
    options = {"sample_rate": 8000, "fmax": 3000}
    transformer, layer = fs.JointScattering(**options).fit(X), JointScattering(**options)
    x = torch.tensor(X, requires_grad=True, device=device)
    layer.to(device)
    assert_allclose(layer(x).detach().cpu(), transformer.transform(X), atol=2e-3)
    assert_allclose(layer.frames(x).detach().cpu(), transformer.transform_frames(X), atol=0.03)

    direction = torch.tensor(rng.normal(size=X.shape), device=device)
    (gradient,) = torch.autograd.grad(layer(x)[:, :50].sum(), x)
    ahead, behind = (layer(x.detach() + step * direction)[:, :50].sum() for step in (0.01, -0.01))
    assert (gradient * direction).sum().item() == pytest.approx((ahead - behind).item() / 0.02, 0.1)


def test_a_missing_device_says_what_to_do():
    with pytest.raises(ValueError, match="leave the device unset"):
        fs.FourierScattering(device="cuda:99").fit(np.ones((1, 10)))


def test_a_network_trains_through_the_layer():
    found = runpy.run_path(str(EXAMPLES / "train_through_the_layer.py"))
    assert found["accuracy"] > 0.9
    assert found["network"][0].weight.grad.abs().max() > 0


def test_the_spoken_digit_example_learns(tmp_path, monkeypatch):
    rows = ["file,label,split"]
    for take in range(24):
        write_wav(tmp_path / f"{take}.wav", whistle(1000 + 900 * (take % 3), 0.2, seed=take))
        rows.append(f"{take}.wav,{take % 3},{'test' if take < 6 else 'train'}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "labels.csv")])
    assert runpy.run_path(str(EXAMPLES / "spoken_digits.py"))["accuracy"] == 1


def test_a_texture_takes_on_its_targets_burstiness():
    found = runpy.run_path(str(EXAMPLES / "synthesize_a_texture.py"))
    assert found["losses"][-1] < 0.02 * found["losses"][0]
    assert kurtosis(found["texture"].detach()[0]) > 3
