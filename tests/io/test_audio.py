import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

import fourierscat as fs
from fourierscat.errors import DamagedAudioWarning
from fourierscat.io.files import AUDIO_SUFFIXES, find_files
from tests.sounds import encode, whistle, write_wav

CODECS = {"flac": "flac", "mp3": "mp3", "opus": "libopus", "m4a": "aac", "aiff": "pcm_s16be"}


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


@pytest.mark.parametrize("suffix", ["mp3", "flac", "opus", "m4a"])
def test_damage_costs_only_itself_and_keeps_the_timeline(suffix, tmp_path):
    sound = whistle(1000, 8, 48000, trill=1.3)
    path = encode(tmp_path / f"a.{suffix}", sound, 48000, CODECS[suffix])
    whole, data = fs.read_audio(path)[0][0], bytearray(path.read_bytes())
    at = len(data) // 2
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
    found = find_files([tmp_path, tmp_path / "a.Mp3"], AUDIO_SUFFIXES)
    assert found == [str(tmp_path / "a.Mp3"), str(tmp_path / "b" / "X.WAV")]


@pytest.mark.filterwarnings("ignore::fourierscat.errors.DamagedAudioWarning")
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
