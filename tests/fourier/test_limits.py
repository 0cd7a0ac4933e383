"""Numbers that no one can mean are refused before any work, and rare ones still work."""

import numpy as np
import pytest

import fourierscat as fs
from fourierscat.fourier.joint import JointScattering

X = np.random.default_rng(0).normal(size=(1, 50))


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (fs.FourierScattering(n_jobs=10_000), "10,000 threads"),
        (fs.FourierScattering(averaging=1e-9), "averaging is a width in samples"),
        (fs.FourierScattering(averaging=(64, 64, 0.5)), "averaging is a width in samples"),
        (fs.FourierScattering(averaging=1e308), "averaging must be"),
        (fs.FourierScattering(sample_rate=5e-324), "sample_rate must be at least"),
        (fs.FourierScattering(sample_rate=1e-9, scaling="floor"), "needs a sample_rate of"),
        (JointScattering(sample_rate=5e-324), "sample_rate must be at least"),
        (JointScattering(fmin=5e-324), "fmin must be at least"),
    ],
)
def test_fit_refuses_extreme_parameters(transformer, message):
    with pytest.raises(fs.InputError, match=message):
        transformer.fit(X)


@pytest.mark.parametrize(
    "options",
    [
        {"n_jobs": 1024},
        {"averaging": 1},
        {"averaging": 1e12},
        {"sample_rate": 1 / (365 * 86400)},
        {"sample_rate": 1 / 60, "scaling": "floor"},
        {"wavelet": "dog", "epsilon": 1 - 1e-16},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rare_parameters_work(options):
    assert np.isfinite(fs.FourierScattering((4, 6), (2, 1), **options).fit_transform(X)).all()
