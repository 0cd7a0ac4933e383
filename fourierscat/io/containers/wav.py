"""Plain, true headers for the sound in WAV, Wave64, AIFF and CAF files.

FFmpeg believes a wrong size, fails on a malformed tag, and takes the samples of a big-endian WAV
for little-endian ones. So it is shown only the sound, behind a header written here.
"""

import math
import struct
from typing import NamedTuple

from fourierscat.io.containers.riff import AIFF, CAF, RIFX, WAV, Chunk, ChunkedFile, Dialect

# WAV's codes for encodings.
_INTEGER = 1
_FLOAT = 3
_A_LAW = 6
_MU_LAW = 7
_EXTENSIBLE = 0xFFFE
_FORMAT_FIELDS = "HHIIHH"  # encoding, channels, rate, bytes a second, bytes a frame, bits a sample
_STORED_BITS = slice(14, 16)
_VALID_BITS = slice(18, 20)
_SUBFORMAT = slice(24, 28)
_UNKNOWN_SIZE = b"\xff" * 4  # FFmpeg then reads to the end, even past 4 GiB
_LONGEST_AIFF_SOUND = 2**32 - 2**21  # leaves room for the header within a 32-bit size
# AIFF's rate is an 80-bit float: a biased exponent, and a mantissa with 63 bits after the point.
_EXPONENT_BIAS = 16383
_FRACTION_BITS = 63
_AIFC_COMPRESSION = slice(18, 22)
_SSND_PREFIX_BYTES = 8  # an offset and a block size come before the samples


class PlainHeader(NamedTuple):
    """A header, its format's name, and the range of the file that is to follow it."""

    data: bytes
    format: str
    start: int
    end: int
    swap_width: int = 1  # each sample of this many bytes is to be reversed


def plain_header(file: ChunkedFile) -> PlainHeader:
    """Return a header for the file's sound. Raise `ValueError` if none can describe it."""
    try:
        if file.dialect is AIFF:
            return _for_aiff(file)
        if file.dialect is CAF:
            return _for_caf(file)
        if file.dialect is RIFX:
            return _for_rifx(file)
        return _for_wav(file)
    except (struct.error, ArithmeticError):
        raise ValueError("its header does not say how the sound is stored") from None


def _for_wav(file: ChunkedFile) -> PlainHeader:
    description = bytearray(file.body(b"fmt "))
    is_extensible = int.from_bytes(description[:2], "little") == _EXTENSIBLE
    if is_extensible and int.from_bytes(description[_SUBFORMAT], "little") == _INTEGER:
        # Unused bits are the low ones, so they can be read too. FFmpeg takes 24 in 32 for floats.
        description[_VALID_BITS] = description[_STORED_BITS]
    return PlainHeader(_wav_header(bytes(description)), "wav", file.sound.start, file.sound.end)


def _for_rifx(file: ChunkedFile) -> PlainHeader:
    description = file.body(b"fmt ")
    encoding, n_channels, rate, _, frame_bytes, _ = struct.unpack_from(
        ">" + _FORMAT_FIELDS, description
    )
    if encoding == _EXTENSIBLE:
        # Writers swap the subformat's first four bytes, or its first two, or none.
        encoding = max(description[_SUBFORMAT], default=0)
    if encoding not in (_INTEGER, _FLOAT, _A_LAW, _MU_LAW):
        raise ValueError(f"it is a big-endian WAV in an unknown encoding ({encoding})")
    return _for_big_endian(file.sound, encoding, n_channels, rate, frame_bytes // n_channels)


def _for_caf(file: ChunkedFile) -> PlainHeader:
    """Mend only the sound's size, since a codec's table of packets may lie on either side."""
    size_at = file.sound.start - CAF.size_bytes
    header = file.read(0, size_at)
    if len(header) < size_at:  # so long a table is written only once the recording is finished
        return PlainHeader(b"", "caf", 0, file.size)
    header += (file.sound.end - file.sound.start).to_bytes(CAF.size_bytes, "big")
    return PlainHeader(header, "caf", file.sound.start, file.size)


def _for_aiff(file: ChunkedFile) -> PlainHeader:
    n_bytes = file.sound.end - file.sound.start
    if n_bytes > _LONGEST_AIFF_SOUND:
        return _for_huge_aiff(file)
    chunks = file.form
    for name in b"COMM", b"wave":  # the second holds some codecs' settings
        if body := file.body(name):
            chunks += _chunk(name, body, AIFF)
    chunks += b"SSND" + n_bytes.to_bytes(4, "big")
    header = b"FORM" + (len(chunks) + n_bytes).to_bytes(4, "big") + chunks
    return PlainHeader(header, "aiff", file.sound.start, file.sound.end)


def _for_huge_aiff(file: ChunkedFile) -> PlainHeader:
    """No AIFF header can count past 4 GiB, so describe the sound as a big-endian WAV's."""
    description = file.body(b"COMM")
    n_channels, _, n_bits, exponent, mantissa = struct.unpack_from(">HIHHQ", description)
    rate = round(math.ldexp(mantissa, exponent - _EXPONENT_BIAS - _FRACTION_BITS))
    width = math.ceil(n_bits / 8)
    compression = description[_AIFC_COMPRESSION].lower() if file.form == b"AIFC" else b"none"
    encoding = {b"none": _INTEGER, b"fl32": _FLOAT, b"fl64": _FLOAT}.get(compression)
    if encoding is None or width == 1:  # AIFF's bytes are signed, and WAV's are not
        raise ValueError("it is an AIFF of over 4 GiB in an unusual encoding")
    (offset,) = struct.unpack(">I", file.read(file.sound.start, 4))
    sound = file.sound._replace(start=file.sound.start + _SSND_PREFIX_BYTES + offset)
    return _for_big_endian(sound, encoding, n_channels, rate, width)


def _for_big_endian(
    sound: Chunk, encoding: int, n_channels: int, rate: int, width: int
) -> PlainHeader:
    if not 1 <= width <= 8:
        raise ValueError(f"its header says that a sample takes {width} bytes")
    frame_bytes = n_channels * width
    fields = encoding, n_channels, rate, rate * frame_bytes, frame_bytes, 8 * width
    description = struct.pack("<" + _FORMAT_FIELDS, *fields)
    return PlainHeader(_wav_header(description), "wav", sound.start, sound.end, swap_width=width)


def _wav_header(description: bytes) -> bytes:
    chunks = _chunk(b"fmt ", description, WAV) + b"data" + _UNKNOWN_SIZE
    return b"RIFF" + _UNKNOWN_SIZE + b"WAVE" + chunks


def _chunk(name: bytes, body: bytes, dialect: Dialect) -> bytes:
    return name + len(body).to_bytes(4, dialect.byte_order) + body + bytes(len(body) % 2)
