import os
import re
import warnings

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

import fourierscat as fs
from fourierscat.core.errors import DamagedAudioWarning
from fourierscat.io.files import AUDIO_SUFFIXES
from fourierscat.jobs.runner.job import Job, Summary
from tests.sounds import decode, encode, encode_streams, whistle, write_wav

CODECS = {"flac": "flac", "mp3": "mp3", "opus": "libopus", "m4a": "aac", "aiff": "pcm_s16be"}
CODECS |= {"wv": "wavpack", "tta": "tta", "au": "pcm_s16be", "mka": "flac", "webm": "libopus"}
CODECS |= {"mp4": "aac", "m4b": "aac", "3gp": "aac", "caf": "alac"}


def find_recordings(inputs):
    return Job("extract", inputs, "table.csv").find(AUDIO_SUFFIXES, Summary())


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (np.array([0, 128, 255], np.uint8), [-1, 0, 127 / 128]),
        (np.array([-32768, 0, 16384], np.int16), [-1, 0, 0.5]),
        (np.array([-(2**31), 0, 2**30], np.int32), [-1, 0, 0.5]),
        (np.array([-3, 0, 0.25]), [-3, 0, 0.25]),
    ],
)
def test_sample_formats_have_full_scale_one(stored, expected, tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, np.stack([stored, stored[::-1]], axis=1))
    samples, rate = fs.read_audio(tmp_path / "a.wav")
    assert (samples.dtype, rate) == (np.float32, 8000)
    assert_array_equal(samples, [expected, expected[::-1]])


@pytest.mark.parametrize("suffix", CODECS)
def test_each_format_gives_the_sound_at_its_own_times(suffix, tmp_path):
    sound = whistle(1000, 6, 48000, noise=0)  # longer than one chunk
    with warnings.catch_warnings(action="error"):
        samples, _ = fs.read_audio(encode(tmp_path / f"a.{suffix}", sound, 48000, CODECS[suffix]))
    assert_allclose(samples[0, 2000 : len(sound) - 2000], sound[2000:-2000], atol=0.05)


@pytest.mark.parametrize("suffix", ["mp3", "flac", "opus", "m4a", "wv", "tta"])
def test_damage_costs_only_itself_and_keeps_the_timeline(suffix, tmp_path):
    sound = whistle(1000, 8, 48000, trill=1.3)
    path = encode(tmp_path / f"a.{suffix}", sound, 48000, CODECS[suffix])
    whole, data = fs.read_audio(path)[0][0], bytearray(path.read_bytes())
    at = len(data) // 2
    if suffix == "wv":  # it cannot be read past a spoiled block header
        at = data.index(b"wvpk", at) + 1000
    if suffix == "mp3":  # spoil one frame's side information, and leave its header
        at = data.index(data[data.index(b"\xff\xfb", 2000) :][:3], at) + 4
    data[at : at + (20 if suffix == "mp3" else 600)] = b"\xff" * (20 if suffix == "mp3" else 600)
    path.write_bytes(data)
    with pytest.warns(DamagedAudioWarning, match=r"a\.\w+: damaged in 1 place"):
        damaged = fs.read_audio(path)[0][0]
    assert len(damaged) == len(whole)
    assert_allclose(damaged[-48000:], whole[-48000:], atol=0.05)


def test_a_truncated_file_gives_what_exists(tmp_path):
    path = write_wav(tmp_path / "a.wav", sound := whistle(1000))
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.warns(DamagedAudioWarning, match="cut short"):
        assert_allclose(fs.read_audio(path)[0][0], sound[:-1000], atol=1e-7)


@pytest.mark.parametrize("suffix", ["mp3", "flac", "wv", "tta", "au", "mka", "webm"])
def test_a_file_that_states_its_length_is_known_to_be_cut(suffix, tmp_path):
    path = encode(tmp_path / f"a.{suffix}", whistle(1000, 4, 48000), 48000, CODECS[suffix])
    data = path.read_bytes()
    _, file = decode(path, data[: len(data) * 2 // 3])
    assert re.fullmatch(r"cut short: 2\.\d+ of 4\.0\d s exist", file.problems[-1])


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [("mp3", "mp3", {"write_xing": "0", "id3v2_version": "0"}), ("aac", "aac", {})],
)
def test_a_length_guessed_from_the_bit_rate_is_no_promise(suffix, codec, options, tmp_path):
    path = tmp_path / f"a.{suffix}"
    parts = []
    for bit_rate in 8000, 64000:  # the guess goes by the first
        with av.open(path, "w", options=options) as output:
            stream = output.add_stream(codec, rate=16000, layout="mono", bit_rate=bit_rate)
            frame = av.AudioFrame.from_ndarray(np.float32([whistle(1000, 6)]), "flt", "mono")
            frame.sample_rate = 16000
            output.mux(stream.encode(frame) + stream.encode(None))
        parts.append(path.read_bytes())
    samples, file = decode(path, b"".join(parts))
    with av.open(path) as container:
        assert container.duration / av.time_base > 20
    assert samples.shape[1] / file.rate == pytest.approx(12, abs=0.5)
    assert file.problems == []


@pytest.mark.parametrize(
    ("suffix", "codec", "n_channels"),
    [
        ("ogg", "libopus", 8),
        ("flac", "flac", 8),
        ("m4a", "aac", 8),
        ("wv", "wavpack", 8),
        ("wv", "wavpack", 16),
        ("wav", "pcm_s24le", 64),
        ("mov", "pcm_s16le", 12),
    ],
)
def test_many_channels_keep_their_order(suffix, codec, n_channels, tmp_path):
    levels = np.linspace(0.1, 0.5, n_channels)
    sound = np.outer(levels, np.sin(2 * np.pi * 60 / 48000 * np.arange(24000)))
    samples, _ = decode(encode_streams(tmp_path / f"a.{suffix}", [sound], 48000, codec))
    assert_allclose(samples[:, 4000:20000].std(axis=1), levels / 2**0.5, rtol=0.1)


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "flac"), ("asf", "wmav2")])
def test_sound_that_ends_before_its_video_is_whole(suffix, codec, tmp_path):
    sound = whistle(1000, 1, 48000)[None]
    path = encode_streams(tmp_path / f"a.{suffix}", [sound], 48000, codec, video_seconds=3)
    samples, file = decode(path)
    assert samples.shape[1] == pytest.approx(48000, abs=2048)
    assert file.problems == []


def test_sphere_files_are_read(tmp_path):
    fields = "channel_count -i 1\nsample_rate -i 16000\nsample_n_bytes -i 2\nsample_count -i 2\n"
    header = f"NIST_1A\n   1024\n{fields}sample_byte_format -s2 10\nend_head\n".ljust(1024)
    assert_array_equal(decode(tmp_path / "a.sph", header.encode() + b"@\0 \0")[0], [[0.5, 0.25]])


def test_a_phone_s_amr_is_read(tmp_path):
    samples, file = decode(tmp_path / "a.amr", b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50)
    assert (samples.shape, file.rate, file.problems) == ((1, 8000), 8000, [])


def test_audio_streams_that_are_left_out_are_named(tmp_path):
    sounds = [whistle(hertz, 2, 48000)[None] for hertz in (500, 1000, 2000)]
    samples, file = decode(encode_streams(tmp_path / "a.mka", sounds, 48000, "flac"))
    assert_allclose(samples, sounds[0], atol=1e-4)
    assert file.problems == [
        "only one of its 3 audio streams was read; left out: stream 2, stream 3"
    ]


def test_folders_give_sound_formats_but_not_video(tmp_path):
    sounds = ["a.m4b", "a.mka", "a.wma", "a.wv"]
    for name in [*sounds, "a.mp4", "a.webm", "a.mov", "a.mkv", "a.3gp"]:
        (tmp_path / name).touch()
    assert find_recordings([tmp_path]) == [str(tmp_path / name) for name in sounds]


def test_unreadable_files_are_named_with_the_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not sound\n" * 100)
    write_wav(tmp_path / "nan.wav", [0, np.nan])
    write_wav(tmp_path / "none.wav", [])
    write_wav(tmp_path / "fast.wav", [0, 1], 10**8)
    causes = {
        "empty.wav": "empty",
        "text.mp3": "not audio",
        "nan.wav": "NaN",
        "none.wav": "no samples",
    }
    causes |= {"fast.wav": "limits", "absent.wav": "No such file", "": "not a regular file"}
    for name, cause in causes.items():
        with pytest.raises(fs.InputError, match=f"{name}: .*{cause}"):
            fs.read_audio(tmp_path / name)


@pytest.mark.skipif(os.name == "nt", reason="needs colons in file names")
def test_neither_a_name_nor_a_playlist_opens_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "secret.wav", np.ones(500))
    write_wav(tmp_path / "concat:secret.wav", np.zeros(7))
    assert fs.read_audio("concat:secret.wav")[0].shape == (1, 7)
    for playlist in (
        "ffconcat version 1.0\nfile secret.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nsecret.wav\n#EXT-X-ENDLIST\n",
    ):
        (tmp_path / "list.mp3").write_text(playlist)
        with pytest.raises(fs.InputError, match="not audio"):
            fs.read_audio("list.mp3")


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_folders_give_each_recording_once_and_nothing_else(tmp_path):
    for name in "b/X.WAV", "a.Mp3", "._a.Mp3", "notes.txt", ".Trashes/c.wav":
        write_wav(tmp_path / name, [0])
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    found = find_recordings([tmp_path, tmp_path / "a.Mp3"])
    assert found == [str(tmp_path / "a.Mp3"), str(tmp_path / "b" / "X.WAV")]


@pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DamagedAudioWarning")
def test_files_from_real_recorders(real_data):
    lengths = {
        path.name: fs.read_audio(path)[0].shape[1]
        for path in (real_data / "recorders").iterdir()
        if path.suffix != ".csv"
    }
    assert lengths["vbr_without_header.mp3"] >= 264_600
    assert lengths["never_finalised.wav"] == lengths["junk_at_end.mp3"] == 264_600
    assert lengths["cut_short.wav"] == 132_289
    assert 95_000 < lengths["cut_short.mp3"] < 105_000
