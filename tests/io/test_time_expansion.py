import numpy as np
import pytest

from tests.sounds import chunk, decode, wav_bytes


def bat_recording(path, metadata, header_rate, *, place="after", size=None):
    """Read 0.1 s of a 45 kHz call, sampled at 384 kHz."""
    call = 2**14 * np.sin(2 * np.pi * 45_000 / 384_000 * np.arange(38_400))
    guano = {place: chunk(b"guan", b"GUANO|Version: 1.0\n" + metadata)}
    sound = call.astype("<i2").tobytes()
    return decode(path, wav_bytes(sound, rate=header_rate, size=size, **guano))


@pytest.mark.parametrize("options", [{"place": "before"}, {"place": "after"}, {"size": 0}])
def test_a_slowed_call_has_its_true_pitch_and_duration(options, tmp_path):
    metadata = b"TE: 10\nSamplerate: 384000\n"
    samples, file = bat_recording(tmp_path / "a.wav", metadata, 38_400, **options)
    pitches = np.fft.rfftfreq(file.n_samples, 1 / file.rate)
    assert pitches[np.abs(np.fft.rfft(samples[0])).argmax()] == pytest.approx(45_000)
    assert file.n_samples / file.rate == 0.1
    assert file.time_expansion == 10


@pytest.mark.parametrize(
    ("metadata", "header_rate", "rate"),
    [
        (b"TE:10", 38_400, 384_000),
        (b" TE : 10.0 \r\n\0\0", 38_400, 384_000),
        (b"TE: 16\nSamplerate: 250001", 15_625, 250_001),
        (b"Note: two\nlines \xff\nTimestamp: ?\nWA|TE: 3\nTEMP: 3\nTE: 10", 38_400, 384_000),
        (b"TE: 10\nSamplerate: 384000", 384_000, 384_000),
        (b"TE: 1\nSamplerate: 384000", 384_000, 384_000),
        (b"TE:\nMake: any", 384_000, 384_000),
    ],
)
def test_metadata_that_leaves_no_doubt_sets_the_rate(metadata, header_rate, rate, tmp_path):
    _, file = bat_recording(tmp_path / "a.wav", metadata, header_rate)
    assert (file.rate, file.time_expansion, file.problems) == (rate, rate / header_rate, [])


@pytest.mark.parametrize(
    "metadata",
    [
        *(b"TE: " + value for value in (b"ten", b"0", b"-10", b"nan", b"inf", b"1000", b"9" * 400)),
        b"TE: 1e308\nSamplerate: 384000",
        b"TE: 1e12\nSamplerate: 3.84e16",
        b"TE 10",
        b"TE: 10\nTE: 8",
        b"TE: 10\nSamplerate: 500000",
        b"TE: 10\nSamplerate: 38400",
        b"Samplerate: 384000",
    ],
    ids=lambda metadata: metadata[:30],
)
def test_doubtful_metadata_is_reported_and_leaves_the_rate_alone(metadata, tmp_path):
    _, file = bat_recording(tmp_path / "a.wav", metadata, 38_400)
    assert (file.rate, file.time_expansion, file.n_samples) == (38_400, 1, 38_400)
    assert "GUANO" in file.problems[0]
