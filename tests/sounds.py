"""Test signals, and audio files to hold them."""

import av
import numpy as np
from scipy.io import wavfile


def make_signal(kind, n, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(n)
    if kind == "tones":
        return np.sin(0.61 * t) + 0.5 * np.sin(0.67 * t + 1) + 0.2 * np.sin(2.1 * t)
    if kind == "chirp":
        return np.sin(0.02 * t + 1.4 * t**2 / n)
    if kind == "clicks":
        x = np.zeros(n)
        x[rng.integers(n, size=5)] = rng.normal(size=5)
        return x
    bursts = 1 + 4 * (np.sin(t * 37 / n) > 0.7) if kind == "bursts" else 1
    return rng.normal(size=n) * bursts + 0.3


def whistle(hertz, seconds=1.0, rate=16000, trill=8, seed=0, noise=0.02):
    rng, t = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    pulses = np.sin(np.pi * trill * t + rng.uniform(0, 3)) ** 4
    return 0.4 * pulses * np.sin(2 * np.pi * hertz * t) + noise * rng.normal(size=len(t))


def write_wav(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, np.asarray(samples, np.float32).T)
    return path


def encode(path, samples, rate, codec, container=None):
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path
