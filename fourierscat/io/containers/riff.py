"""The chunks of WAV, Wave64, AIFF and CAF files, and where the sound among them really ends.

A recorder fills in the sizes when it closes a file, so they are wrong if it lost power, wrote to
a pipe or passed 4 GiB. What follows the sound tells which: chunks, tags and padding, or more sound.
"""

import re
import struct
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Literal, NamedTuple

_KNOWN_NAME = re.compile(
    rb"LIST|list|JUNK|junk|PAD |FLLR|id3 |ID3 |guan|wamd|iXML|axml|_PMX|bext|cart|cue |smpl|inst"
    rb"|acid|fact|PEAK|levl|DISP|fmt |data|COMM|COMT|MARK|INST|NAME|AUTH|ANNO|APPL|SSND"
    rb"|pakt|kuki|chan|info|free"
)
_ANY_NAME = re.compile(rb"[ -~]{4}")
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX")
_TRAILER_START = re.compile(_KNOWN_NAME.pattern + b"|" + _TAG.pattern)
_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_WRAP = 2**32  # where a 32-bit size starts again from zero
# Sizes that stand for "unknown": SoX's in AIFF, GStreamer's, SoX's in WAV, and integers' limits.
# Writers move them a little, to whole frames or past the header.
_PLACEHOLDERS = (0x7F000000, 0x7FFF0000, 0x7FFFF000, 2**31, 2**32, 2**63, 2**64)
_PLACEHOLDER_SLACK = 512
_STRAY_BYTES = 4096  # so few after the last chunk are a writer's slip, not lost sound
_SEARCH_BYTES = 2**20  # the most that is read at once
# These two bound the time that a file of nonsense can take.
_MOST_CHUNKS = 2**14
_MOST_TRAILER_STARTS = 32


@dataclass(frozen=True)
class Dialect:
    """How one member of the family writes its chunks."""

    byte_order: Literal["little", "big"]
    sound_name: bytes = b"data"
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_header: bool = False

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + self.size_bytes


WAV = Dialect("little")
RIFX = Dialect("big")
AIFF = Dialect("big", sound_name=b"SSND")
WAVE64 = Dialect("little", name_bytes=16, size_bytes=8, alignment=8, size_counts_header=True)
CAF = Dialect("big", size_bytes=8, alignment=1)
_SIGNATURES = {
    re.compile(rb"(RIFF|RF64|BW64).{4}WAVE", re.DOTALL): WAV,
    re.compile(rb"RIFX.{4}WAVE", re.DOTALL): RIFX,
    re.compile(rb"FORM.{4}AIF[FC]", re.DOTALL): AIFF,
    re.compile(rb"riff.{20}wave", re.DOTALL): WAVE64,
    re.compile(rb"caff\x00\x01"): CAF,
}


class Chunk(NamedTuple):
    """A chunk's name, and the range of the file that its body takes."""

    name: bytes
    start: int
    end: int


class _Trailer(NamedTuple):
    chunks: list[Chunk]
    n_unexplained: int  # bytes after the chunks that are neither a tag nor padding


class ChunkedFile:
    """A file's chunks. `sound` has its true extent, and `problems` says if the header erred."""

    def __init__(self, file: BinaryIO, size: int, origin: int, dialect: Dialect) -> None:
        self._file = file
        self.size = size
        self.dialect = dialect
        self.problems: list[str] = []
        self._chunks: dict[bytes, Chunk] = {}
        # A CAF has only a signature and a version where the others have a chunk around the rest.
        whole = Chunk(b"caff", origin + 4, 0) if dialect is CAF else self._chunk_at(origin)
        self.form = self.read(whole.start, 4)
        self._claimed_size = whole.end
        claimed = self._find_sound(whole.start + dialect.name_bytes)
        if len(sizes := self.body(b"ds64")) >= 16:  # where RF64 keeps its sizes
            file_bytes, sound_bytes = struct.unpack_from("<QQ", sizes)
            self._claimed_size = whole.start + file_bytes
            claimed = claimed._replace(end=claimed.start + sound_bytes)
        end, trailer = self._end_of_sound(claimed)
        self.sound = claimed._replace(end=end)
        for chunk in trailer.chunks:
            self._chunks.setdefault(chunk.name, chunk)
        self._check_sound(claimed)
        self._check_trailer(trailer)

    @classmethod
    def recognise(cls, file: BinaryIO, size: int) -> "ChunkedFile | None":
        """Return None for another format. Raise `ValueError` if there is no chunk of sound."""
        origin = _after_id3v2(file)
        file.seek(origin)
        head = file.read(32)
        for signature, dialect in _SIGNATURES.items():
            if signature.match(head):
                return cls(file, size, origin, dialect)
        return None

    def read(self, position: int, n_bytes: int) -> bytes:
        self._file.seek(min(position, self.size))
        return self._file.read(min(n_bytes, _SEARCH_BYTES))

    def body(self, name: bytes) -> bytes:
        """Return what the first chunk of this name holds, or nothing."""
        chunk = self._chunks.get(name)
        return self.read(chunk.start, chunk.end - chunk.start) if chunk else b""

    def _chunk_at(self, position: int) -> Chunk:
        dialect = self.dialect
        header = self.read(position, dialect.header_bytes)
        size = int.from_bytes(header[dialect.name_bytes :], dialect.byte_order)
        start = position + dialect.header_bytes
        end = (position if dialect.size_counts_header else start) + size
        return Chunk(header[:4], start, max(start, end))

    def _is_known(self, chunk: Chunk) -> bool:
        return bool(_KNOWN_NAME.match(chunk.name)) and chunk.start <= self.size

    def _is_plausible(self, chunk: Chunk) -> bool:
        # Wave64 names chunks by GUID, which need not be text.
        has_name = any(chunk.name) if self.dialect is WAVE64 else _ANY_NAME.match(chunk.name)
        return bool(has_name) and chunk.end <= self.size

    def _after(self, chunk: Chunk) -> int:
        """Return where the next chunk starts. Some writers leave out the padding before it."""
        padded = chunk.end + (chunk.start - chunk.end) % self.dialect.alignment
        if padded == chunk.end:
            return padded

        def likelihood(position: int) -> tuple[bool, bool]:
            found = self._chunk_at(position)
            return self._is_known(found) or self._is_tag(position), self._is_plausible(found)

        return max(padded, chunk.end, key=likelihood)

    def _find_sound(self, position: int) -> Chunk:
        for _ in range(_MOST_CHUNKS):
            chunk = self._chunk_at(position)
            if chunk.start > self.size:
                break
            if chunk.name == self.dialect.sound_name:
                return chunk
            self._chunks.setdefault(chunk.name, chunk)
            position = self._after(chunk)
        raise ValueError("its header is damaged or cut short, and leads to no sound")

    def _end_of_sound(self, claimed: Chunk) -> tuple[int, _Trailer]:
        if claimed.end > self.size:
            return self._search_for_trailer(claimed.start)
        unwrapped = claimed.end + (self.size - claimed.end) // _WRAP * _WRAP
        for end in dict.fromkeys((unwrapped, claimed.end)):
            # A size of zero is never believed: even zeros after it are sound, and not padding.
            if end > claimed.start and (
                trailer := self._trailer_at(self._after(claimed._replace(end=end)))
            ):
                return end, trailer
        return self._search_for_trailer(claimed.end)

    def _search_for_trailer(self, earliest: int) -> tuple[int, _Trailer]:
        """Find the metadata that ends a file whose header does not say where the sound stops."""
        start = max(earliest, self.size - _SEARCH_BYTES)
        matches = _TRAILER_START.finditer(self.read(start, _SEARCH_BYTES))
        for match in islice(matches, _MOST_TRAILER_STARTS):
            position = start + match.start()
            trailer = self._trailer_at(position)
            # Sound can spell a name by chance, but not also a size that leads to the file's end.
            if trailer and not trailer.n_unexplained and not self._is_cut(trailer):
                return position, trailer
        id3v1 = self.size - _ID3V1_BYTES
        has_id3v1 = id3v1 >= earliest and self._is_tag(id3v1)
        return id3v1 if has_id3v1 else self.size, _Trailer([], 0)

    def _trailer_at(self, position: int) -> _Trailer | None:
        """Return the chunks from here to the end of the file, or None if this is sound."""
        chunks: list[Chunk] = []
        is_metadata = False
        while not self._is_ending(position := self._after_padding(position)):
            chunk = self._chunk_at(position)
            is_known = self._is_known(chunk)
            is_another_file = chunk.name in (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM")
            is_more_sound = is_another_file or chunk.name == self.dialect.sound_name
            is_metadata = is_metadata or is_known or is_another_file
            is_chunk = is_known or self._is_plausible(chunk)
            if is_more_sound or not is_chunk or len(chunks) == _MOST_CHUNKS:
                # A header that ends the file just here vouches for chunks of any name.
                is_vouched_for = bool(chunks) and position == self._claimed_size
                is_trailer = is_metadata or is_vouched_for
                return _Trailer(chunks, self.size - position) if is_trailer else None
            chunks.append(chunk)
            position = self._after(chunk)
        return _Trailer(chunks, 0)

    def _is_tag(self, position: int) -> bool:
        head = self.read(position, 8)
        is_id3v1 = head.startswith(b"TAG") and position == self.size - _ID3V1_BYTES
        return is_id3v1 or bool(_TAG.match(head))

    def _is_ending(self, position: int) -> bool:
        """Whether the rest of the file is too short for a chunk, or is a tag."""
        return self.size - position < self.dialect.header_bytes or self._is_tag(position)

    def _after_padding(self, position: int) -> int:
        """Skip a run of blank bytes, unless what follows shows it to be a silence in the sound."""
        fill = self.read(position, 1)
        if fill not in (b"\0", b"\xff"):  # erased flash memory reads as ones
            return position
        end = position
        while (data := self.read(end, _SEARCH_BYTES)).startswith(fill):
            end += len(data) - len(data.lstrip(fill))
        is_padding = self._is_ending(end) or self._is_known(self._chunk_at(end))
        return end if is_padding else position

    def _is_cut(self, trailer: _Trailer) -> bool:
        return bool(trailer.chunks) and trailer.chunks[-1].end > self.size

    def _check_sound(self, claimed: Chunk) -> None:
        n_claimed = claimed.end - claimed.start
        n_found = self.sound.end - self.sound.start
        if any(abs(n_claimed - size) <= _PLACEHOLDER_SLACK for size in _PLACEHOLDERS):
            return
        if n_found > n_claimed:
            self.problems.append(
                f"its header counts {n_claimed:,} of {n_found:,} bytes of sound; all were read"
            )
        elif n_found < n_claimed and self._claimed_size != self.size:
            self._report_cut(claimed)

    def _check_trailer(self, trailer: _Trailer) -> None:
        if self._is_cut(trailer) and self._claimed_size >= trailer.chunks[-1].end:
            self._report_cut(trailer.chunks[-1])
        if trailer.n_unexplained > _STRAY_BYTES:
            self.problems.append(
                f"its last {trailer.n_unexplained:,} bytes were left out; "
                "they may be another recording"
            )

    def _report_cut(self, last: Chunk) -> None:
        n_promised = max(last.end, self._claimed_size)
        self.problems.append(f"cut short: {self.size:,} of {n_promised:,} bytes exist")


def _after_id3v2(file: BinaryIO) -> int:
    """Return the length of the tag that some taggers put in front of a file, or 0."""
    file.seek(0)
    header = file.read(_ID3V2_HEADER_BYTES)
    if not header.startswith(b"ID3"):
        return 0
    size_digits = reversed(header[6:])  # of seven bits each
    return _ID3V2_HEADER_BYTES + sum(digit << 7 * place for place, digit in enumerate(size_digits))
