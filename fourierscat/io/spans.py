"""Cutting stretches of sound out of a recording, in one pass, and writing one as a WAV."""

import io
import wave
from collections.abc import Iterator, Sequence

import numpy as np

from fourierscat.core.samples import Array, Clip, mix_down
from fourierscat.io.audio import AudioFile

_PEAK = 29_000


def cut_spans(
    file: AudioFile, spans: Array, channels: Sequence[tuple[int, ...]] | None = None
) -> Iterator[tuple[int, Clip]]:
    """Yield the number and the sound of each `(start, end)`, in seconds, as it is completed.

    It is the mix of its `channels`, or of all. One that starts past the end is not yielded.
    """
    first, last = np.round(np.minimum(spans.T * file.rate, 2.0**62)).astype(np.int64)
    last = np.maximum(last, first + 1)
    pieces: dict[int, list[Array]] = {}
    at = 0
    for chunk in file.chunks():
        end = at + chunk.shape[1]
        for index in np.flatnonzero((first < end) & (last > at)).tolist():
            rows = list(channels[index]) if channels and channels[index] else slice(None)
            excerpt = chunk[rows, max(first[index] - at, 0) : last[index] - at]
            pieces.setdefault(index, []).append(mix_down(excerpt).copy())
            if last[index] <= end:
                yield index, Clip(np.concatenate(pieces.pop(index), axis=1), file.rate)
        if end >= last.max():
            return
        at = end
    for index, unfinished in pieces.items():
        yield index, Clip(np.concatenate(unfinished, axis=1), file.rate)


def as_wav(clip: Clip) -> bytes:
    """Return a mono clip in 16 bits, near full scale, so that a faint call can be heard."""
    samples = clip.samples[0] - clip.samples[0].mean()
    with io.BytesIO() as buffer:
        with wave.open(buffer, "wb") as writer:
            writer.setparams((1, 2, round(clip.rate), 0, "NONE", ""))
            writer.writeframes(
                (samples * (_PEAK / (np.abs(samples).max() or 1))).round().astype("<i2").tobytes()
            )
        return buffer.getvalue()
