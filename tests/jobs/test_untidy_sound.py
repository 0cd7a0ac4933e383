"""Slips in labels and recordings that would otherwise give a wrong model without a word."""

import warnings

import numpy as np
import pytest

import fourierscat as fs
from fourierscat.jobs.labelled import load_labelled
from tests.sounds import encode, whistle, write_wav


@pytest.fixture
def load(tmp_path):
    """Load a table beside three recordings."""
    for seed, name in enumerate("abc"):
        write_wav(tmp_path / f"{name}.wav", whistle(2000, 8, seed=seed))

    def run(*rows, **options):
        (tmp_path / "t.csv").write_text("\n".join(rows))
        with warnings.catch_warnings(action="ignore"):
            return load_labelled(tmp_path / "t.csv", **options)

    return run


@pytest.mark.parametrize(
    ("headings", "times"),
    [
        ("t_start,t_end", "3,6"),
        ("Begin,Finish", "3,6"),
        ("Start (mm:ss),End (mm:ss)", "0:03,0:06"),
        ("Start (min),End (min)", "0.05,0.1"),
    ],
)
def test_times_are_read_under_other_headings(headings, times, load):
    (marks,) = load(f"file,{headings},label", f"a.wav,{times},wren").whole.marks
    assert (*marks.starts, *marks.ends) == (3, 6)


def test_times_under_unknown_headings_are_not_dropped(load):
    rows = "file,from,to,label", "a.wav,1,2,wren", "a.wav,3,4,wren", "b.wav,1,2,owl"
    with pytest.raises(fs.InputError, match="other numbers under from, to"):
        load(*rows)
    assert len(load(*rows, layout="table").labels) == 2


@pytest.mark.parametrize("label", ["background", "Background"])
def test_background_over_a_call_is_named(label, load):
    data = load("file,start,end,label", "a.wav,1,3,wren", f"a.wav,2,4,{label}")
    assert "both as background and as a call" in data.summary()[-1]


def test_fractions_of_a_day_are_refused(load):
    with pytest.raises(fs.InputError, match="fractions of a day"):
        load("file,start,end,label", "a.wav,8.97e-06,2.1e-05,wren")


@pytest.mark.parametrize(
    ("label", "cause"), [("Coereba_flaveola", "only in case, spacing"), ("#N/A", "spreadsheet")]
)
def test_a_label_that_is_no_class_of_its_own_is_refused(label, cause, load):
    with pytest.raises(fs.InputError, match=cause):
        load("file,label", "a.wav,Coereba flaveola", f"b.wav,{label}")


@pytest.mark.parametrize("label", ["Coereba flaveolla", "Coereba flaveola?"])
def test_nearly_equal_labels_are_named(label, load):
    data = load("file,label", "a.wav,Coereba flaveola", f"b.wav,{label}", "c.wav,Vireo")
    assert f"'coereba flaveola' and {label.lower()!r}" in data.summary()[-1]


def test_a_recording_and_its_copy_in_another_format_stay_together(load, tmp_path):
    encode(tmp_path / "a.flac", whistle(2000, 8), 16000, "flac")
    groups = load("file,label", "a.wav,wren", "b.wav,owl", "a.flac,wren").groups
    assert groups[0] == groups[2] != groups[1]


@pytest.mark.parametrize("options", [(), ("--window", 0.5), ("--preset", "birds")])
def test_extract_names_channels_that_nearly_cancel(options, tmp_path, cli):
    song = whistle(2000)
    write_wav(tmp_path / "bad.wav", np.stack([song, 0.1 * song[::-1] - song]))
    write_wav(tmp_path / "good.wav", np.stack([song, 0 * song]))
    said = cli("extract", tmp_path, "-o", tmp_path / "f.csv", *options)
    assert "bad.wav: its channels cancel" in said
    assert "good.wav" not in said


def test_separate_channels_need_as_many_in_each_file(tmp_path, cli):
    write_wav(tmp_path / "a.wav", np.stack([whistle(2000), whistle(900)]))
    write_wav(tmp_path / "b.wav", whistle(2000))
    said = cli("extract", tmp_path, "-o", tmp_path / "f.csv", "--separate-channels", code=1)
    assert "b.wav has 1 channel, and the first file has 2" in said
