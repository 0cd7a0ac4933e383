"""Joint features against a dense reference: full-length FFTs, and filters applied in time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from tests.fourier import reference
from tests.sounds import whistle

RATE, FRAME = 8000, 32
BAND = {"fmin": 500, "fmax": 3000, "Q": 4}


def scalogram(x):
    signal = reference.prepare(x, "taper", "rms", padding=len(x), fade=RATE / 100)
    rows = []
    for centre, _, gain in reference.bank(len(signal), 3, BAND["Q"], 1e-4):
        if BAND["fmin"] <= centre * RATE / (2 * np.pi) <= BAND["fmax"]:
            power = np.abs(np.fft.ifft(np.fft.fft(signal) * gain)) ** 2
            # A frame runs from one sample's instant to another's.
            cells = (power[: len(x)] + power[1 : len(x) + 1]) / 2
            rows.append(cells.reshape(-1, FRAME).mean(axis=1))
    return np.array(rows)


def foreground(picture, denoise):
    floor = np.zeros((len(picture), 1))
    if denoise:
        floor = np.quantile(picture.reshape(len(picture), -1, 25).mean(axis=2), 0.3, axis=1)[
            :, None
        ]
        picture = np.maximum(picture - 1.5 * floor, 0)
    peak = max(np.convolve(row, np.ones(5) / 5).max() for row in picture)
    return np.log(1 + picture / (2 * floor + peak / 1000))


def energy(picture, centre, rate, cycles_per_band):
    width = min(0.5 / abs(cycles_per_band), 6) if cycles_per_band else 3
    offsets = np.arange(len(picture)) - centre
    bell = np.exp(-0.5 * (offsets / width) ** 2) / (np.sqrt(2 * np.pi) * width)
    ripple = np.exp(-2j * np.pi * cycles_per_band * offsets)
    if cycles_per_band:
        ripple -= np.average(ripple, weights=bell)
    hertz = np.fft.fftfreq(picture.shape[1] + 125, FRAME / RATE)
    spread = 0.37 * rate or 4
    gain = np.exp(-0.5 * ((hertz - rate) / spread) ** 2) * (hertz >= 0)
    if rate:
        gain *= 1 - np.exp(-np.abs(hertz) * rate / spread**2)
    response = np.fft.ifft(np.fft.fft((bell * ripple) @ picture, len(hertz)) * gain)
    return (np.abs(response) ** 2).sum()


@pytest.mark.parametrize("denoise", [True, False])
def test_joint_features_match_the_dense_reference(denoise, device):
    t = np.arange(2 * RATE) / RATE
    x = whistle(900, 2, RATE, trill=5) + np.sin(2 * np.pi * (600 * t + 500 * t**2)) * (
        t % 0.5 < 0.2
    )
    joint = fs.JointScattering(RATE, denoise=denoise, device=device, **BAND).fit([x])
    table, picture = joint.feature_table(), foreground(scalogram(x), denoise)
    centres = np.round(BAND["Q"] * np.log2(table["frequency1"].max() / table["frequency1"]))
    energies = [
        energy(picture, centre, column["frequency2"], column["sweep"] / BAND["Q"])
        for centre, column in zip(centres, table)
    ]
    expected = np.array(energies) ** 0.25
    assert len(expected) > 100
    assert_allclose(joint.transform([x])[0], expected / np.sqrt(np.mean(expected**2)), rtol=0.01)


def test_joint_features_know_which_way_a_note_sweeps():
    t = np.arange(48000) / 48000
    note = t % 0.125 / 0.125
    rising = np.sin(np.pi * note) ** 2 * np.sin(2 * np.pi * np.cumsum(2000 * 2**note) / 48000)
    joint = fs.JointScattering().fit([rising])
    for sound, word in (rising, "_up"), (rising[::-1], "_down"):
        table, row = joint.feature_table(), joint.transform([sound])[0]
        moving = (table["frequency2"] > 0) & (table["sweep"] != 0)
        best = table[moving][row[moving].argmax()]
        assert word in best["name"]
        assert 2000 < best["frequency1"] < 4000
