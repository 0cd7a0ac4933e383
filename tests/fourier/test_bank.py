import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from tests.fourier import reference


@pytest.mark.parametrize(
    ("exponent", "epsilon", "percent"),
    [
        (19, 1e-4, 98.39883),
        (20, 1e-4, 98.39893),
        (21, 1e-4, 98.39898),
        (19, 1e-7, 97.89803),
        (20, 1e-7, 97.89812),
        (21, 1e-7, 97.89816),
    ],
)
def test_sparsity_is_that_of_the_papers_table_1(exponent, epsilon, percent):
    bank = fs.MorletBank(n_samples=2**exponent, J=9, Q=16, epsilon=epsilon)
    assert 100 * bank.sparsity == pytest.approx(percent, abs=0.001)


@pytest.mark.parametrize("wavelet", ["morlet", "dog"])
@pytest.mark.parametrize(("n", "J", "Q"), [(1, 2, 2), (7, 3, 1), (4099, 9, 4), (30000, 5, 1)])
def test_sparse_bank_equals_the_dense_one(n, J, Q, wavelet):
    dense = [gain for *_, gain in reference.bank(n, J, Q, 1e-4, wavelet)]
    sparse = fs.FilterBank(n, J, Q, wavelet=wavelet).to_sparse()
    assert_allclose(sparse.toarray(), dense, rtol=1e-11)


def test_filters_have_no_gain_at_zero_frequency():
    gains = fs.MorletBank(2**16, J=1, Q=1).to_sparse().toarray()[0]
    assert gains[0] == 0
    assert gains[1] < 1e-4  # the bare Gaussian has 0.025


def test_a_users_wavelet_needs_only_a_response_and_a_support(rng):
    class Triangle(fs.Wavelet):
        def response(self, omega, centre, width):
            return 1 - np.abs(omega - centre) / (2 * width)

        def support(self, centre, width, epsilon):
            return centre - 2 * width * (1 - epsilon), centre + 2 * width * (1 - epsilon)

    x = rng.normal(size=512)
    options = {"boundary": "periodic", "normalize": None, "scaling": "raw", "dtype": "float64"}
    features = fs.FourierScattering(3, 2, wavelet=Triangle(), **options).fit_transform([x])
    gains = fs.FilterBank(512, 3, 2, wavelet=Triangle()).to_sparse().toarray()
    power = np.abs(np.fft.ifft(gains * np.fft.fft(x))) ** 2
    assert_allclose(features[0, 1:7], power.mean(axis=1), rtol=1e-10)
