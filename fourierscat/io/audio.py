"""Decoding of audio files, a bounded chunk at a time."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import DamagedAudioWarning, InputError
from fourierscat.core.limits import MAX_AUDIO_CHANNELS, MAX_SAMPLE_RATE
from fourierscat.core.samples import Array, mix_down
from fourierscat.core.sources import CHUNK, Source
from fourierscat.core.wording import counted
from fourierscat.io.containers.excerpt import Excerpt
from fourierscat.io.containers.riff import ChunkedFile
from fourierscat.io.containers.time_expansion import true_rate
from fourierscat.io.containers.wav import plain_header
from fourierscat.io.start_times import start_time

_OPTIONS = {
    # The decoder gets an open file, and neither a format nor a protocol that could name another.
    "format_whitelist": (
        "wav,aiff,caf,au,nistsphere,flac,wv,ape,tta,mp3,aac,amr,ogg,mov,matroska,asf"
    ),
    "protocol_whitelist": "none",
    "max_probe_packets": "1",
}
_FORMATS_WITH_ONE_LENGTH = ("matroska,webm", "asf")  # that of their longest stream
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_TIMING_SLACK = 4096  # samples by which codecs' own delays and padding move a timestamp
_LONGEST_GAP_SECONDS = 60  # a longer jump is a damaged timestamp, not lost sound
_MOST_ODD_FRAMES = 16


class AudioFile(Source):
    """An open recording. `chunks` decodes it, and `problems` then lists any damage met.

    `rate` is in real time. For a bat recording that was stored slowed down, it is `time_expansion`
    times the rate in the file's header; for any other, `time_expansion` is 1.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        self.name = str(self.path)
        self._listener: Callable[[Array], None] | None = None
        #: Reasons to doubt what a job made of this recording.
        self.cautions: list[str] = []
        self._open()

    def _open(self) -> None:
        import av

        self.problems: list[str] = []
        self.n_samples = 0
        self._has_gaps = False
        with ExitStack() as stack:
            try:
                if self.path.exists() and not self.path.is_file():
                    raise ValueError("it is not a regular file")
                self._file = stack.enter_context(open(self.path, "rb"))
                self._container = stack.enter_context(self._open_container())
            except av.FFmpegError as error:
                raise self._error(f"it is not audio in a known format ({error.strerror})") from None
            except OSError as error:
                raise self._error(error.strerror or str(error)) from None
            except ValueError as error:
                raise self._error(str(error)) from None
            self._choose_stream()
            self._header_rate: int = self._stream.codec_context.sample_rate
            self.n_channels: int = self._stream.codec_context.channels
            self._check_limits()
            self.rate: int = self._true_rate()
            self.time_expansion: float = self.rate / self._header_rate
            self._resources = stack.pop_all()

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def codec(self) -> str:
        """The codec's name, which for plain samples says their depth."""
        return self._stream.codec_context.name

    @property
    def stated_seconds(self) -> float:
        """About how long the recording is, without decoding it, or 0 if nothing says."""
        return _seconds(self._container, self._stream.index) / self.time_expansion

    @property
    def stated_samples(self) -> float:
        return self.stated_seconds * self.rate

    @property
    def start_time(self) -> str:
        return start_time(self.path, self._guano)

    def listen(self, listener: Callable[[Array], None]) -> None:
        self._listener = listener

    def _error(self, cause: str) -> InputError:
        return InputError(f"cannot read {self.path}: {cause}")

    def _open_container(self) -> Any:
        self._size = os.fstat(self._file.fileno()).st_size
        if self._size == 0:
            raise ValueError("the file is empty")
        self._chunked = ChunkedFile.recognise(self._file, self._size)
        if self._chunked is None:
            return _demuxer(Excerpt(self._file, 0, self._size))
        self.problems += self._chunked.problems
        header = plain_header(self._chunked)
        sound = Excerpt(
            self._file, header.start, header.end, header=header.data, swap_width=header.swap_width
        )
        return _demuxer(sound, header.format)

    def _choose_stream(self) -> None:
        streams = self._container.streams.audio
        decodable = [stream for stream in streams if stream.codec_context]
        if not decodable:
            raise self._error("it holds no audio in a known codec")
        self._stream = decodable[0]
        self._stream.codec_context.thread_count = 1
        if self._stream.codec_context.name in ("flac", "wavpack", "tta", "ape"):
            # Without their checksums, damage decodes as a burst of noise.
            self._stream.codec_context.options = {"err_detect": "crccheck+explode"}
        left_out = [
            _name_of(stream, number)
            for number, stream in enumerate(streams, 1)
            if stream is not self._stream
        ]
        if left_out:
            self.problems.append(
                f"only one of its {len(streams)} audio streams was read; "
                f"left out: {', '.join(left_out)}"
            )

    def _check_limits(self) -> None:
        rate = self._header_rate
        if not (0 < rate <= MAX_SAMPLE_RATE and 0 < self.n_channels <= MAX_AUDIO_CHANNELS):
            raise self._error(
                f"its header says {rate:,} Hz and {self.n_channels} channels; the limits "
                f"are {MAX_SAMPLE_RATE:,} Hz and {MAX_AUDIO_CHANNELS} channels"
            )

    def _true_rate(self) -> int:
        try:
            self._guano = self._chunked.body(b"guan") if self._chunked else None
            if self._guano:
                return true_rate(self._guano, self._header_rate)
        except ValueError as doubt:
            self.problems.append(f"{doubt}: read at the header's {self._header_rate:,} Hz")
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        return self._header_rate

    def chunks(self, *, mix: bool = False) -> Iterator[Array]:
        """Yield float32 `(channels, time)` arrays of `CHUNK` samples, and then the rest."""
        import av

        if self.n_samples:  # a second reader; seeking is not exact in every format
            self._resources.close()
            self._open()
            self._listener = None
        fifo = av.AudioFifo()
        try:
            for frame in self._frames():
                frame.pts = None
                fifo.write(frame)
                while fifo.samples >= CHUNK:
                    yield self._samples(fifo.read(CHUNK), mix)
            if fifo.samples:
                yield self._samples(fifo.read(), mix)
            if self.n_samples == 0:
                raise self._error("it holds no samples that can be decoded")
            # A file of chunks was checked in bytes, and gaps explain a shortfall.
            if self._chunked is None and not self._has_gaps:
                self._check_length()
        except (av.FFmpegError, OSError) as error:
            raise self._error(error.strerror or str(error)) from None

    def _check_length(self) -> None:
        promised = _seconds(self._container, self._stream.index)
        is_short = promised * self.rate > self.n_samples + _TIMING_SLACK
        if is_short and not self._is_guessed(promised):
            found = self.n_samples / self.rate
            self.problems.append(f"cut short: {found:.2f} of {promised:.2f} s exist")

    def _is_guessed(self, seconds: float) -> bool:
        """Whether FFmpeg, finding no length in the file, made this one from its size.

        It does not say so, but then a file that seems a little larger seems a little longer.
        """
        import av

        # A 16th more would make it distrust an MP3's true header.
        larger = self._size + min(self._size // 64 + 1, 4096)
        with suppress(av.FFmpegError, IndexError), _demuxer(Excerpt(self._file, 0, larger)) as twin:
            return _seconds(twin, self._stream.index) != seconds
        return False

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

    def _frames(self) -> Iterator[Any]:
        """Yield frames of one format, with silence standing in for those that were lost."""
        samples_per_tick = float((self._stream.time_base or 0) * self._header_rate)
        form = None
        position = lost = n_gaps = n_bad = n_odd = 0
        origin = first_gap = 0.0
        for frame in self._decoded():
            if frame is not None:
                this_form = frame.sample_rate, frame.layout, frame.format.name
                if form is None:
                    form = this_form
                    origin = (frame.pts or 0) * samples_per_tick
                    self._check_first_frame(frame)
                if this_form != form:
                    frame = None
                    n_odd += 1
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
                if not 0 <= gap <= _LONGEST_GAP_SECONDS * self._header_rate + position - 2 * lost:
                    origin += gap
                    gap = 0
                yield from _silence(frame, gap)
                position += gap
                lost += gap
                n_bad = n_odd = 0
            position += frame.samples
            yield frame
        if n_gaps:
            self._has_gaps = True
            self.problems.append(
                f"damaged in {counted(n_gaps, 'place')}, first at {first_gap:.2f} s: "
                f"{lost / self.rate:.3f} s read as silence"
            )
        if n_bad > 1:  # a single one is a tag, or the stub of a last frame
            self.problems.append(f"its last {n_bad} packets could not be decoded")

    def _check_first_frame(self, frame: Any) -> None:
        if frame.sample_rate != self._header_rate or frame.layout.nb_channels != self.n_channels:
            raise self._error("its header and its sound disagree on rate or channels")

    def _samples(self, frame: Any, mix: bool) -> Array:
        raw = _stored_samples(frame)
        with np.errstate(over="ignore", invalid="ignore"):  # refused below
            samples = raw.astype(np.float32, order="C")
        if raw.dtype.kind == "u":
            samples -= 128
        if raw.dtype.kind != "f":
            samples *= 2.0 ** (1 - 8 * raw.itemsize)
        elif not np.isfinite(samples).all():
            seconds = (self.n_samples + np.isfinite(samples).all(axis=0).argmin()) / self.rate
            raise self._error(f"it holds NaN or infinity at {seconds:.3f} s")
        self.n_samples += samples.shape[1]
        if self._listener is not None:
            self._listener(samples)
        return mix_down(samples) if mix else samples

    def warn(self) -> None:
        for problem in self.problems:
            warnings.warn(f"{self.path}: {problem}", DamagedAudioWarning, stacklevel=3)


def _demuxer(source: Excerpt, format: str | None = None) -> Any:
    import av

    # Before PyAV 19, which has no such argument, a tag that is not UTF-8 would stop the file.
    tags: Any = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    return av.open(source, "r", format=format, container_options=_OPTIONS, **tags)


def _name_of(stream: Any, number: int) -> str:
    title = stream.metadata.get("title")
    return f"stream {number} ({title[:40]!r})" if title else f"stream {number}"


def _seconds(container: Any, stream_index: int) -> float:
    """Return a stream's length as FFmpeg has it before decoding, or 0."""
    import av

    stream = container.streams[stream_index]
    is_alone = len(container.streams) == 1
    if container.format.name in _FORMATS_WITH_ONE_LENGTH:
        start = max(container.start_time or 0, 0)
        return ((container.duration or 0) - start) / av.time_base if is_alone else 0
    return float((stream.duration or 0) * (stream.time_base or 0))


def _planes(frame: Any) -> list[Any]:
    """In PyAV 19.0, a frame's own `planes` fails for eight channels or more."""
    from av.audio.plane import AudioPlane

    plane_at: Any = AudioPlane
    n_planes = frame.layout.nb_channels if frame.format.is_planar else 1
    return [plane_at(frame, index) for index in range(n_planes)]


def _stored_samples(frame: Any) -> Array:
    """Return `(channels, time)` in the frame's own type. PyAV's `to_ndarray` lacks int64."""
    dtype = _SAMPLE_TYPES[frame.format.packed.name]
    if frame.format.is_planar:
        return np.stack([np.frombuffer(plane, dtype, frame.samples) for plane in _planes(frame)])
    n_channels = frame.layout.nb_channels
    interleaved = np.frombuffer(_planes(frame)[0], dtype, frame.samples * n_channels)
    return interleaved.reshape(-1, n_channels).T


def _silence(like: Any, n_samples: int) -> Iterator[Any]:
    import av

    for start in range(0, n_samples, CHUNK):
        frame = av.AudioFrame(like.format.name, like.layout, min(CHUNK, n_samples - start))
        frame.sample_rate = like.sample_rate
        frame.time_base = like.time_base
        zero = b"\x80" if like.format.name.startswith("u8") else b"\0"
        for plane in _planes(frame):
            plane.update(zero * plane.buffer_size)
        yield frame


def read_audio(path: str | os.PathLike) -> tuple[Array, int]:
    """Read a whole recording.

    A damaged or truncated file gives what exists, with a `DamagedAudioWarning`.

    Returns
    -------
    samples : array
        `(channels, time)` in float32, with full scale at 1.
    rate : int
        In Hz.
    """
    with AudioFile(path) as file:
        samples = file.read()
    file.warn()
    return samples, file.rate
