"""Test signals, and audio files to hold them."""

import struct

import av
import numpy as np
from scipy.io import wavfile

from fourierscat.io.audio import AudioFile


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


def encode_streams(path, sounds, rate, codec, *, video_seconds=0):
    """Write each `(channels, time)` sound as a stream of its own, perhaps beside a black video."""
    with av.open(str(path), "w") as output:
        layouts = [f"{len(sound)}c" if len(sound) <= 8 else f"{len(sound)}C" for sound in sounds]
        streams = [output.add_stream(codec, rate=rate, layout=layout) for layout in layouts]
        if codec.startswith("wma"):  # it has no default
            streams[0].codec_context.bit_rate = 128_000
        if video_seconds:
            video = output.add_stream("mpeg4", rate=1, width=16, height=16)
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            for second in range(video_seconds):
                black.pts = second
                output.mux(video.encode(black))
            output.mux(video.encode(None))
        for stream, sound, layout in zip(streams, sounds, layouts):
            frame = av.AudioFrame.from_ndarray(np.float32(sound).T.reshape(1, -1), "flt", layout)
            frame.sample_rate = rate
            frame.pts = 0
            output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
    return path


def chunk(name, body, order="little", *, size=None):
    """Return a padded RIFF or AIFF chunk, which may claim another `size` than its own."""
    claimed = len(body) if size is None else size
    return name + claimed.to_bytes(4, order) + body + bytes(len(body) % 2)


def wav_bytes(sound, *, rate=8000, width=2, size=None, riff_size=None, before=b"", after=b""):
    """Return a mono WAV of the bytes `sound`, with chunks around it and any sizes."""
    description = struct.pack("<HHIIHH", 1, 1, rate, rate * width, width, 8 * width)
    chunks = chunk(b"fmt ", description) + before + chunk(b"data", sound, size=size) + after
    claimed = 4 + len(chunks) if riff_size is None else riff_size
    return b"RIFF" + claimed.to_bytes(4, "little") + b"WAVE" + chunks


def decode(path, data=None):
    """Return a file's samples and its closed `AudioFile`, after writing any `data` to it."""
    if data is not None:
        path.write_bytes(data)
    with AudioFile(path) as file:
        return np.concatenate(list(file.chunks()), axis=1), file
