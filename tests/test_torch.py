import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis

import fourierscat as fs

torch = pytest.importorskip("torch")
from fourierscat.torch import Scattering  # noqa: E402

EXAMPLES = Path(__file__).parents[1] / "examples"
OPTIONS = [
    {"J": (3, 4), "Q": (2, 1)},
    {"J": (3, 3, 3), "Q": (1, 1, 1), "nonlinearity": "modulus", "scaling": "relative"},
    {"J": (3, 4), "Q": (1, 1), "averaging": 24, "normalize": None, "scaling": "raw"},
    {"J": (2, 3), "Q": (2, 1), "boundary": "periodic", "normalize": "l1", "scaling": "floor"},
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
        Scattering(**options).to(device, torch.float64), x, nondet_tol=1e-10
    )


@pytest.mark.parametrize("options", OPTIONS)
def test_gradients_are_finite_on_silence(options):
    x = torch.zeros(2, 300)
    x[1, 100] = 1
    x.requires_grad_()
    Scattering(**options)(x).sum().backward()
    assert torch.isfinite(x.grad).all()


def test_operations_grow_with_grid_sizes_and_not_with_paths():
    def count_ffts(Q):
        with torch.profiler.profile() as profile:
            Scattering(J=(4, 8), Q=(Q, 1), boundary="periodic")(torch.randn(1, 4096))
        return sum(event.name == "aten::fft_ifft" for event in profile.events())

    assert 0 < count_ffts(32) < 1.5 * count_ffts(4)


def test_a_missing_device_says_what_to_do():
    with pytest.raises(ValueError, match="leave the device unset"):
        fs.FourierScattering(device="cuda:99").fit(np.ones((1, 10)))


def test_a_network_trains_through_the_layer():
    found = runpy.run_path(str(EXAMPLES / "train_through_the_layer.py"))
    assert found["accuracy"] > 0.9
    assert found["network"][0].weight.grad.abs().max() > 0


def test_a_texture_takes_on_its_targets_burstiness():
    found = runpy.run_path(str(EXAMPLES / "synthesize_a_texture.py"))
    assert found["losses"][-1] < 0.02 * found["losses"][0]
    assert kurtosis(found["texture"].detach()[0]) > 3
