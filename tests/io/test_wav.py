"""WAV, Wave64, AIFF and CAF files: byte order, sample types, and sizes that cannot be believed."""

import os
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

import fourierscat as fs
from fourierscat.io.audio import AudioFile
from tests.io.test_damaged_input import count_refusals
from tests.sounds import chunk, decode, encode, wav_bytes, whistle

STORED = np.round(whistle(1000, 0.5) * 2**15).astype("<i2")
SOUND = STORED.tobytes()
EXPECTED = STORED[None] / 2**15
LIST = chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"dawn chorus\0"))
ID3V1 = b"TAG" + b"wren".ljust(125)
ID3V2 = b"ID3\3\0\0\0\0\1\0" + bytes(128)
TRAILERS = {
    "nothing": b"",
    "LIST": LIST,
    "id3": chunk(b"id3 ", ID3V2),
    "several": chunk(b"iXML", b"<a></a>") + chunk(b"bext", bytes(602)) + chunk(b"Xyz1", b"ab"),
    "unpadded guan": chunk(b"guan", b"GUANO|Version:1.0")[:-1] + LIST,
    "ID3v1": ID3V1,
    "ID3v2": ID3V2,
    "LIST, padding and ID3v1": LIST + bytes(300) + ID3V1,
}
TRAILERS_OF_WHOLE_FILES = TRAILERS | {
    "zeros": bytes(3 * 2**20),
    "zeros and LIST": bytes(468) + LIST,
    "erased flash": b"\xff" * 512,
    "unknown chunk": chunk(b"Xyz1", SOUND),
    "malformed LIST": chunk(b"LIST", b""),
    "LIST and stray bytes": LIST + SOUND[:50],
    "line end": b"\r\n",
}
FAMILY = {
    "rf64": ("wav", "pcm_s16le"),
    "w64": ("w64", "pcm_s16le"),
    "aiff": ("aiff", "pcm_s16be"),
    "aifc": ("aiff", "pcm_f32be"),
    "caf": ("caf", "pcm_s16le"),
}


def family_member(kind, path):
    """Return a file of `SOUND`, and where and how it stores the size of the sound."""
    if kind == "rf64":
        sizes = chunk(b"ds64", struct.pack("<QQQI", len(SOUND) + 72, len(SOUND), len(STORED), 0))
        data = b"RF64\xff\xff\xff\xffWAVE" + sizes + wav_bytes(SOUND, size=2**32 - 1)[12:]
        return bytearray(data), 28, "<Q"
    container, codec = FAMILY[kind]
    data = bytearray(encode(path, EXPECTED[0], 8000, codec, container).read_bytes())
    if kind == "caf":
        return data, data.index(b"data") + 4, ">Q"
    if kind == "w64":
        return data, data.index(b"data") + 16, "<Q"
    return data, data.index(b"SSND") + 4, ">I"


@pytest.mark.parametrize("is_extensible", [False, True])
@pytest.mark.parametrize("kind", ["u1", "i2", "i3", "i4", "i8", "f4", "f8"])
def test_a_big_endian_wav_gives_its_samples(kind, is_extensible, tmp_path):
    sound = np.stack([whistle(hertz, 1.5) for hertz in (500, 1000, 1500)], axis=1)
    width = int(kind[1])
    if kind[0] == "f":
        stored = sound.astype(">" + kind)
    elif kind == "u1":
        stored = (sound * 128 + 128).astype(kind)
    else:
        stored = (sound * 2.0**63).astype(">i8").view("u1").reshape(-1, 8)[:, :width]
    encoding = 3 if kind[0] == "f" else 1
    tag = 0xFFFE if is_extensible else encoding
    description = struct.pack(">HHIIHH", tag, 3, 8000, 24000 * width, 3 * width, 8 * width)
    if is_extensible:
        description += struct.pack(">HHII", 22, 8 * width, 7, encoding)
        description += bytes.fromhex("00000010800000aa00389b71")
    chunks = chunk(b"fmt ", description, "big") + chunk(b"data", stored.tobytes(), "big")
    data = chunk(b"RIFX", b"WAVE" + chunks + chunk(b"JUNK", b"abcd", "big"), "big")
    samples, file = decode(tmp_path / "a.wav", data)
    assert (file.rate, file.problems) == (8000, [])
    assert_allclose(samples, sound.T, atol=max(2.0 ** (1 - 8 * width), 1e-7))


def test_a_compressed_big_endian_wav_is_refused(tmp_path):
    description = chunk(b"fmt ", struct.pack(">HHIIHH", 2, 1, 8000, 4000, 256, 4), "big")
    data = chunk(b"RIFX", b"WAVE" + description + chunk(b"data", SOUND, "big"), "big")
    with pytest.raises(fs.InputError, match=r"a\.wav: it is a big-endian WAV"):
        decode(tmp_path / "a.wav", data)


@pytest.mark.parametrize("n_valid_bits", [20, 24, 32])
def test_samples_may_have_fewer_bits_than_their_container(n_valid_bits, tmp_path):
    fields = 0xFFFE, 1, 8000, 32000, 4, 32, 22, n_valid_bits, 4, 1
    description = struct.pack("<HHIIHHHHII", *fields) + bytes.fromhex("00001000800000aa00389b71")
    chunks = chunk(b"fmt ", description) + chunk(b"data", (STORED.astype("<i4") << 16).tobytes())
    assert_array_equal(decode(tmp_path / "a.wav", chunk(b"RIFF", b"WAVE" + chunks))[0], EXPECTED)


def test_64_bit_integers_have_full_scale_one(tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, np.array([[-(2**63), 0], [2**62, 2**61]], np.int64))
    assert_array_equal(decode(tmp_path / "a.wav")[0], [[-1, 0.5], [0, 0.25]])


@pytest.mark.parametrize("riff_size", [None, 0, 36 + len(SOUND), 2**30])
@pytest.mark.parametrize("trailer", TRAILERS_OF_WHOLE_FILES)
def test_what_follows_the_sound_is_neither_sound_nor_damage(trailer, riff_size, tmp_path):
    data = wav_bytes(SOUND, riff_size=riff_size, after=TRAILERS_OF_WHOLE_FILES[trailer])
    samples, file = decode(tmp_path / "a.wav", data)
    assert_array_equal(samples, EXPECTED)
    assert file.problems == []


@pytest.mark.parametrize("is_riff_stale", [False, True])
@pytest.mark.parametrize("size", [0, 4000, 4001])
@pytest.mark.parametrize("trailer", TRAILERS)
def test_a_stale_header_loses_nothing_and_is_reported(trailer, size, is_riff_stale, tmp_path):
    riff_size = 36 + size if is_riff_stale else None
    data = wav_bytes(SOUND, size=size, riff_size=riff_size, after=TRAILERS[trailer])
    samples, file = decode(tmp_path / "a.wav", data)
    assert_array_equal(samples, EXPECTED)
    assert file.problems == [f"its header counts {size:,} of 16,000 bytes of sound; all were read"]


@pytest.mark.parametrize(
    "start", [bytes(2**21), b"wren\4\0\0\0", b"TAG!", b"\1\0LIST\4\0\0\0", b"\1\0" + b"JUNK" * 2]
)
def test_sound_that_starts_like_a_trailer_is_still_sound(start, tmp_path):
    sound = SOUND + start + SOUND
    samples, _ = decode(tmp_path / "a.wav", wav_bytes(sound, size=len(SOUND)))
    assert_array_equal(samples[0] * 2**15, np.frombuffer(sound, "<i2"))


def test_an_unfinished_silent_recording_is_not_taken_for_padding(tmp_path):
    assert decode(tmp_path / "a.wav", wav_bytes(bytes(1000), size=0))[0].shape == (1, 500)


def test_the_chunks_of_an_empty_recording_are_not_its_sound(tmp_path):
    with pytest.raises(fs.InputError, match="no samples"):
        decode(tmp_path / "a.wav", wav_bytes(b"", after=LIST))


@pytest.mark.parametrize("is_padded", [False, True])
def test_sound_of_an_odd_length_ends_where_it_says(is_padded, tmp_path):
    data = wav_bytes(b"\x80\xc0\x40", width=1)[: None if is_padded else -1] + LIST
    samples, file = decode(tmp_path / "a.wav", data)
    assert_array_equal(samples, [[0, 0.5, -0.5]])
    assert file.problems == []


@pytest.mark.parametrize("size", [2**32 - 1, 2**31, 2**31 - 1, 0x7FFFF000, 0x7FFF0000])
@pytest.mark.parametrize("trailer", ["nothing", "LIST"])
def test_a_streamed_wav_is_whole(trailer, size, tmp_path):
    riff_size = min(size + 36, 2**32 - 1)
    data = wav_bytes(SOUND, size=size, riff_size=riff_size, after=TRAILERS[trailer])
    samples, file = decode(tmp_path / "a.wav", data)
    assert_array_equal(samples, EXPECTED)
    assert file.problems == []


@pytest.mark.parametrize(("n_lost", "n_samples"), [(5, 8000), (len(LIST) + 2, 7999)])
def test_a_cut_is_reported_in_the_sound_or_after_it(n_lost, n_samples, tmp_path):
    samples, file = decode(tmp_path / "a.wav", wav_bytes(SOUND, after=LIST)[:-n_lost])
    assert_array_equal(samples, EXPECTED[:, :n_samples])
    assert file.problems == [f"cut short: {16076 - n_lost:,} of 16,076 bytes exist"]


def test_a_second_recording_in_the_file_is_named_as_left_out(tmp_path):
    samples, file = decode(tmp_path / "a.wav", wav_bytes(SOUND) * 2)
    assert_array_equal(samples, EXPECTED)
    assert "last 16,044 bytes were left out" in file.problems[0]


def test_a_tag_may_come_before_the_header(tmp_path):
    samples, _ = decode(tmp_path / "a.wav", ID3V2 + wav_bytes(SOUND, size=4000))
    assert_array_equal(samples, EXPECTED)


@pytest.mark.parametrize("kind", FAMILY)
def test_other_formats_of_chunks_are_checked_alike(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    data, size_at, size_format = family_member(kind, path)
    samples, file = decode(path, data + ID3V1)
    assert_array_equal(samples, EXPECTED)
    assert file.problems == []
    assert decode(path, data[:-1000])[1].problems[0].startswith("cut short")
    for size in 0, 4000:
        struct.pack_into(size_format, data, size_at, size)
        samples, file = decode(path, data)
        assert_array_equal(samples, EXPECTED)
        assert "all were read" in file.problems[0]


@pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DamagedAudioWarning")
@pytest.mark.parametrize("kind", FAMILY)
def test_random_damage_gives_samples_or_an_input_error(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    path.write_bytes(family_member(kind, path)[0])
    assert count_refusals(fs.read_audio, path, 200) > 0


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
@pytest.mark.parametrize("kind", ["wav", "aiff"])
def test_a_size_that_wrapped_at_4_gib_is_unwrapped(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    data = wav_bytes(SOUND) if kind == "wav" else family_member(kind, path)[0]
    path.write_bytes(data)
    os.truncate(path, len(data) + 2**32)
    with AudioFile(path) as file:
        first = next(file.chunks())
    assert_array_equal(first, np.pad(EXPECTED, [(0, 0), (0, first.shape[1] - len(STORED))]))
    assert first.shape[1] > len(STORED)
    assert file.rate == 8000
    assert "of 4,294,983," in file.problems[0]
