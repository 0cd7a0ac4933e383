import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fourierscat as fs
from fourierscat.fourier.execution import segments
from fourierscat.fourier.execution.arrays import Level
from fourierscat.fourier.execution.devices import executor_for
from tests.fourier.test_properties import features
from tests.sounds import make_signal, write_wav

SMALL = {"J": (5, 7), "Q": (4, 1)}


def shorten_blocks(patch, device):
    patch.setattr(type(executor_for(device, "float32")), "block_samples", 2**14)
    patch.setattr(segments, "_SHORTEST_LOCAL_BLOCK", 2**14)
    patch.setattr(segments, "_MARGINS_PER_BLOCK", 4)


@pytest.mark.parametrize("n", [50_000, 900_000])
def test_threads_on_one_long_signal_change_nothing(n):
    x = make_signal("bursts", n)
    assert_array_equal(features(x, n_jobs=3, **SMALL)[0], features(x, **SMALL)[0])


@pytest.mark.parametrize("nonlinearity", ["power", "modulus"])
def test_blocks_match_one_fft(nonlinearity, monkeypatch, rng, device):
    n = 120_000
    x = (
        rng.normal(size=n) * np.repeat([0.01, 1, 30, 0.1], n // 4)
        + 40 * np.sin(np.arange(n) / 3000)
        + 7
    )
    options = SMALL | {"nonlinearity": nonlinearity, "device": device, "J": (7, 7)}
    options |= {"invariants": ("mean", "dispersion", "max"), "scaling": ("log", "floor")}
    with monkeypatch.context() as patch:
        shorten_blocks(patch, device)
        request = fs.FourierScattering(**options).fit([x])._extractor.request
        found = segments.cut([x[None]], request, 1.0, lambda _: Level(n, 0, 1), 2**14)
        blocks = [segment for segment, _ in found if not any(segment.holds_ends)]
        assert len(blocks) > 5
        x[[block.origin + block.interior[0] for block in blocks]] += 300  # a click on every seam
        in_blocks, table = features(x, **options)
    whole, _ = features(x, **options)
    is_deep_modulus = (table["order"] > 1) & (nonlinearity == "modulus")
    allowed = np.select(
        [table["invariant"] == "max", table["invariant"] == "V"],
        [0.05, np.where(is_deep_modulus, 0.1, 0.02)],
        np.where(is_deep_modulus, 0.03, 0.01),
    )
    # One FFT lets a click ring through the top filter for ever, which lifts a modulus's floor.
    allowed[
        (table["filter1"] == 0) & (table["scaling"] == "floor") & (nonlinearity == "modulus")
    ] = 1
    assert table["name"][~(np.abs(in_blocks - whole) <= allowed)].tolist() == []


def test_a_long_periodic_file_is_as_exact_as_an_array(tmp_path):
    tone = np.sin(0.7 * np.arange(2**21 + 11)).astype(np.float32)
    path = write_wav(tmp_path / "a.wav", tone, 8000)
    transformer = fs.FourierScattering((3, 7), (2, 1), 8000, boundary="periodic").fit([path])
    from_file, from_array = transformer.transform([path, tone])
    assert_array_equal(from_file, from_array)
