"""Decoding of audio files, a bounded chunk at a time."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fourierscat.errors import DamagedAudioWarning, InputError
from fourierscat.limits import MAX_AUDIO_CHANNELS, MAX_SAMPLE_RATE
from fourierscat.signals import Array

CHUNK = 2**18
_OPTIONS = {
    # The decoder gets an open file, and neither a format nor a protocol that could name another.
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,aiff,caf,aac",
    "protocol_whitelist": "none",
    "max_probe_packets": "1",
}
_TIMING_SLACK = 4096  # samples by which codecs' own delays and padding move a timestamp
_LONGEST_GAP_SECONDS = 60  # a longer jump is a damaged timestamp, not lost sound
_MOST_ODD_FRAMES = 16


class AudioFile:
    """An open recording. `chunks` decodes it, and `problems` then lists any damage met."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        self._open()

    def _open(self) -> None:
        import av

        self.problems: list[str] = []
        self.n_samples = 0
        with ExitStack() as stack:
            try:
                if self.path.exists() and not self.path.is_file():
                    raise self._error("it is not a regular file")
                # Opened by descriptor, the file has no name for the decoder to interpret.
                descriptor = os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
                file = stack.enter_context(open(descriptor, "rb"))
                self._check_size(file)
                self._container = stack.enter_context(
                    av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore")
                )
            except av.FFmpegError as error:
                raise self._error(f"it is not audio in a known format ({error.strerror})") from None
            except OSError as error:
                raise self._error(error.strerror or str(error)) from None
            streams = [stream for stream in self._container.streams.audio if stream.codec_context]
            if not streams:
                raise self._error("it holds no audio in a known codec")
            self._stream = streams[0]
            self._stream.codec_context.thread_count = 1
            if self._stream.codec_context.name == "flac":  # or damage decodes as a burst of noise
                self._stream.codec_context.options = {"err_detect": "crccheck+explode"}
            self.rate: int = self._stream.rate
            self.n_channels: int = self._stream.channels
            if not (0 < self.rate <= MAX_SAMPLE_RATE and 0 < self.n_channels <= MAX_AUDIO_CHANNELS):
                raise self._error(
                    f"its header says {self.rate:,} Hz and {self.n_channels} channels; the limits "
                    f"are {MAX_SAMPLE_RATE:,} Hz and {MAX_AUDIO_CHANNELS} channels"
                )
            self._resources = stack.pop_all()

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _error(self, cause: str) -> InputError:
        return InputError(f"cannot read {self.path}: {cause}")

    def _check_size(self, file: BinaryIO) -> None:
        """Compare a WAV's size with its header, which the decoder corrects without saying so."""
        head, size = file.read(8), os.fstat(file.fileno()).st_size
        file.seek(0)
        if size == 0:
            raise self._error("the file is empty")
        claimed = int.from_bytes(head[4:], "little")
        # Some writers count the first eight bytes too, and one that streams leaves the maximum.
        if head.startswith(b"RIFF") and size < claimed < 2**32 - 1:
            self.problems.append(f"cut short: {size:,} of {claimed + 8:,} bytes exist")

    def chunks(self, *, mix: bool = False) -> Iterator[Array]:
        """Yield float32 `(channels, time)` arrays of `CHUNK` samples, and then the rest."""
        import av

        if self.n_samples:  # a second reader; seeking is not exact in every format
            self._resources.close()
            self._open()
        fifo = av.AudioFifo()
        for frame in self._frames():
            frame.pts = None
            fifo.write(frame)
            while fifo.samples >= CHUNK:
                yield self._samples(fifo.read(CHUNK), mix)
        if fifo.samples:
            yield self._samples(fifo.read(), mix)
        if self.n_samples == 0:
            raise self._error("it holds no samples that can be decoded")
        claimed = (self._stream.duration or 0) * (self._stream.time_base or 0) * self.rate
        # A length guessed from the bit rate is no promise, and is seldom a whole number.
        if claimed > self.n_samples + _TIMING_SLACK and claimed % 1 == 0 and not self.problems:
            found, promised = self.n_samples / self.rate, float(claimed) / self.rate
            self.problems.append(f"cut short: {found:.2f} of {promised:.2f} s exist")

    def _decoded(self) -> Iterator[Any]:
        """Yield frames, and None for each packet that cannot be decoded."""
        import av

        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    yield None
        except av.FFmpegError as error:
            self.problems.append(f"unreadable past some point: {error.strerror}")
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None

    def _frames(self) -> Iterator[Any]:
        """Yield frames of one format, with silence standing in for those that were lost."""
        samples_per_tick = float((self._stream.time_base or 0) * self.rate)
        form = None
        position = lost = n_gaps = n_bad = n_odd = 0
        origin = first_gap = 0.0
        for frame in self._decoded():
            if frame is not None:
                this_form = frame.sample_rate, frame.layout.nb_channels, frame.format.name
                if form is None:
                    form, origin = this_form, (frame.pts or 0) * samples_per_tick
                    if form[:2] != (self.rate, self.n_channels):
                        raise self._error("its header and its sound disagree on rate or channels")
                if this_form != form:
                    frame, n_odd = None, n_odd + 1
            if n_odd > _MOST_ODD_FRAMES:
                raise self._error(
                    f"its rate or channel count changes at {position / self.rate:.1f} s; "
                    "split it there"
                )
            if frame is None:
                n_bad += 1
                continue
            gap = (
                0 if frame.pts is None else round(frame.pts * samples_per_tick - origin) - position
            )
            if n_bad or gap > _TIMING_SLACK:
                first_gap = first_gap if n_gaps else position / self.rate
                n_gaps += 1
                if not 0 <= gap <= _LONGEST_GAP_SECONDS * self.rate + position - 2 * lost:
                    origin, gap = origin + gap, 0
                yield from _silence(frame, gap)
                position, lost, n_bad, n_odd = position + gap, lost + gap, 0, 0
            position += frame.samples
            yield frame
        if n_gaps:
            self.problems.append(
                f"damaged in {n_gaps} place{'s' * (n_gaps > 1)}, first at {first_gap:.2f} s: "
                f"{lost / self.rate:.3f} s read as silence"
            )
        if n_bad > 1:  # a single one is a tag, or the stub of a last frame
            self.problems.append(f"its last {n_bad} packets could not be decoded")

    def _samples(self, frame: Any, mix: bool) -> Array:
        raw = frame.to_ndarray()
        if not frame.format.is_planar:
            raw = raw.reshape(-1, self.n_channels).T
        samples = raw.astype(np.float32, order="C")
        if raw.dtype.kind == "u":
            samples -= 128
        if raw.dtype.kind != "f":
            samples *= 2.0 ** (1 - 8 * raw.itemsize)
        elif not np.isfinite(samples).all():
            seconds = (self.n_samples + np.isfinite(samples).all(axis=0).argmin()) / self.rate
            raise self._error(f"it holds NaN or infinity at {seconds:.3f} s")
        self.n_samples += samples.shape[1]
        return samples.mean(axis=0, keepdims=True) if mix and self.n_channels > 1 else samples

    def warn(self) -> None:
        for problem in self.problems:
            warnings.warn(f"{self.path}: {problem}", DamagedAudioWarning, stacklevel=3)


def _silence(like: Any, n_samples: int) -> Iterator[Any]:
    import av

    for start in range(0, n_samples, CHUNK):
        frame = av.AudioFrame(like.format.name, like.layout, min(CHUNK, n_samples - start))
        frame.sample_rate, frame.time_base = like.sample_rate, like.time_base
        zero = b"\x80" if like.format.name.startswith("u8") else b"\0"
        for plane in frame.planes:
            plane.update(zero * plane.buffer_size)
        yield frame


def read_audio(path: str | os.PathLike) -> tuple[Array, int]:
    """Return a recording's float32 samples, `(channels, time)` with full scale 1, and its rate.

    A damaged or truncated file gives what exists, with a `DamagedAudioWarning`.
    """
    with AudioFile(path) as file:
        samples = np.concatenate(list(file.chunks()), axis=1)
    file.warn()
    return samples, file.rate
