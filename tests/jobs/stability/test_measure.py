"""The measure gives what can be worked out by hand, and says what it passed over."""

import json

import numpy as np
import pytest
from numpy.random import default_rng
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import FunctionTransformer

import fourierscat as fs
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.stability.sample import draw_sample
from fourierscat.jobs.stability.space import Space
from tests.series import make_series, write_long_csv
from tests.sounds import whistle, write_wav

Y = np.arange(24) % 2
#: Two classes of noise, 20 dB apart.
X = default_rng(0).normal(size=(24, 2000)) * 10 ** Y[:, np.newaxis]


def level(X):
    return np.log(np.std(X, axis=1, keepdims=True))


LEVEL = FunctionTransformer(level)


def distances(result):
    return [each.distance for each in result.movements]


def space_of(values, labels):
    return Space.of(values, values, np.zeros(values.shape[1]), labels, default_rng(0))


def sample_of(X, y, max_cases=120, max_length=None, **rest):
    return draw_sample(Labelled.of(X, y, **rest), max_cases, max_length, None, default_rng(0))


def test_a_change_that_turns_one_class_into_the_other_moves_by_one():
    result = fs.stability((X, Y), LEVEL, changes={"gain": [0, 10, 20], "time shift": 50})
    assert distances(result) == pytest.approx([0, 0.5, 1, 0], abs=0.01)
    assert result.movements[0].within_class < 0.02


@pytest.mark.parametrize(
    "more",
    [
        lambda X: 1e9 * level(X) + 5,
        lambda X: np.ones((len(X), 1)),
        lambda X: (X - X.mean(axis=1, keepdims=True)).mean(axis=1, keepdims=True),
    ],
    ids=["other units", "a constant", "rounding error"],
)
def test_a_column_that_says_nothing_new_changes_nothing(more):
    wider = FunctionTransformer(lambda X: np.hstack([level(X), more(X)]))
    result = fs.stability((X, Y), {"level": LEVEL, "wider": wider}, changes={"noise": 0})
    plain, widened = distances(result)
    assert widened == pytest.approx(plain)


def test_a_column_that_hardly_varies_cannot_outweigh_the_rest():
    values = default_rng(0).normal(size=(24, 100)) + 4 * Y[:, np.newaxis]
    values[:, 0] *= 1e-9
    changed = values.copy()
    changed[:, 0] = 1
    assert space_of(values, Y).moves(changed).max() < 0.4


def test_few_cases_do_not_set_classes_farther_apart():
    labels = np.arange(120) % 30
    noise = default_rng(0).normal(size=(120, 2000))
    alike = space_of(noise, labels)
    assert alike.between < 0.05 * alike.within  # the means of four would be 0.5 apart
    assert alike.is_like_chance
    apart = space_of(noise + 0.5 * default_rng(1).normal(size=(30, 2000))[labels], labels)
    assert apart.between / apart.within == pytest.approx(0.5, rel=0.05)
    assert not apart.is_like_chance


def test_features_that_learn_are_measured_on_other_cases():
    noise = default_rng(1).normal(size=(120, 30))  # on its own cases, it would part any labels
    noise[::2] *= 10
    named = {"level": LEVEL, "discriminant": LinearDiscriminantAnalysis()}
    result = fs.stability((noise, np.arange(120) % 2), named, changes={"gain": 6})
    assert "Fitted on 40 cases, and measured on 80 others" in result.notes
    assert result.notes[-1].endswith(": discriminant")
    assert not hasattr(named["discriminant"], "coef_")


def test_features_of_one_length_are_fitted_again_for_the_room_that_a_shift_needs():
    waves = np.sin(np.arange(100) / 5 + Y[:, np.newaxis]) + X[:, :100] / 100
    result = fs.stability((waves, Y), PCA(2), changes={"time shift": [0, 5], "gain": 0})
    still, shifted, no_louder = distances(result)
    assert still == no_louder == 0
    assert shifted > 0.5  # five steps are the one radian by which the classes differ


def test_results_depend_on_the_seed_and_not_on_the_threads():
    def run(**options):
        return distances(fs.stability((X, Y), LEVEL, changes={"noise": 0}, **options))

    assert run(n_jobs=1) == run(n_jobs=2) != run(random_state=1)


@pytest.mark.parametrize("form", ["files", "clips", "arrays"])
def test_sound_reaches_a_transformer_in_the_form_that_it_was_given(form, tmp_path):
    def pitch(case):
        samples = {
            "files": lambda: fs.read_audio(case)[0][0],
            "clips": lambda: case.samples[0],
            "arrays": lambda: case,
        }[form]()
        return [np.log(np.abs(np.fft.rfft(samples)).argmax())]

    sounds = [whistle(1000 * 2 ** (i % 2 / 3), 0.5, 8000, seed=i) for i in range(6)]
    cases = {
        "files": [write_wav(tmp_path / f"{i}.wav", x, 8000) for i, x in enumerate(sounds)],
        "clips": [fs.Clip(x, 8000) for x in sounds],
        "arrays": sounds,
    }[form]
    result = fs.stability(
        (cases, Y[:6]),
        FunctionTransformer(lambda cases: list(map(pitch, cases))),
        changes={"pitch shift": [2, 4]},
        sample_rate=8000 if form == "arrays" else None,
    )
    assert distances(result) == pytest.approx([0.5, 1], abs=0.02)  # the classes are 4 apart
    assert result.movements[0].unit == "semitones"


def test_classes_are_drawn_alike_and_across_their_groups():
    y = np.repeat([0, 1, 2], [18, 4, 2])
    sample = sample_of(X, y, 12, groups=[0] * 15 + list(range(1, 10)))
    assert {each.name for each in sample.excerpts} > {f"case {row}" for row in range(15, 22)}
    assert sample.notes == ["Took 8 of 24 cases, from 2 classes"]
    assert sample.left_out.lines() == ["Left out, classes with under 3 cases: 2"]


def test_classes_that_the_budget_leaves_out_are_named():
    classes = np.arange(60) % 20
    cases = default_rng(0).normal(size=(60, 100)) * 2.0 ** classes[:, np.newaxis]
    options = {"changes": "gain", "max_cases": 8}
    short, full = (fs.stability((cases, classes), LEVEL, **options, verbose=v) for v in (0, 1))
    assert short.notes[1].startswith("Left out, classes past the 2 that were drawn")
    assert short.notes[1].endswith("and 10 more")
    assert len(full.notes[1].partition(":")[2].split(",")) == 18


def test_a_long_case_is_cut_to_its_loudest_stretch_and_silence_is_named():
    cases = default_rng(0).normal(size=(8, 1000))
    cases[:, 600:700] = 50 * (-1) ** np.arange(100)
    cases[3] = 0
    sample = sample_of(cases, Y[:8], max_length=100)
    assert all((np.abs(each.samples) == 50).all() for each in sample.excerpts)
    assert sample.notes[1] == "Cut 7 cases to the loudest 100 steps of the first 3000"
    assert sample.left_out.lines() == ["Left out, silent: case 3"]


def test_the_default_features_read_a_sample_of_many_channels():
    sample = sample_of(*make_series(9, 50)).with_channels(3, default_rng(0))
    assert sample.excerpts[0].samples.shape == (3, 40)
    assert sample.notes[-1].startswith("Drew 3 of 50 channels")


def test_short_series_of_any_lengths_get_all_but_a_pitch_shift():
    ragged = [case[: 8 + row % 5] for row, case in enumerate(X)]
    result = fs.stability((ragged, Y), fs.LightWaveS((1,)))
    assert len(result.by_change()) == 5
    assert "Left out, as cases have under 32 steps: pitch shift" in result.notes


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X, 0 * Y), {}, "has one class"),
        ((X, X[:, 0]), {}, "continuous values"),
        (Labelled.of(X, X[:, 0], is_regression=True), {}, "numbers to estimate"),
        ((X, [["a", "b"], ["a"]] * 12), {}, "has several"),
        ((0 * X, Y), {}, "has fewer. Left out, silent: case"),
        ((np.where(X > 30, np.nan, X), Y), {}, r"case \d+ holds NaN"),
        (([*X[:23], X[:2]], Y), {}, "2 channels|1 channel"),
        (([*X[:23], fs.Clip(X[0], 8000)], Y), {}, "mix recordings with plain arrays"),
        (X, {}, "one pair"),
        (X, {"transformers": Y}, "one pair"),
        ((X, Y), {"changes": "echo"}, "must be one of"),
        ((X, Y), {"changes": {"time warp": 100}}, "from 0 to 99 %"),
        ((X, Y), {"changes": {"time shift": 0.5}}, "whole steps"),
        ((X, Y), {"transformers": FunctionTransformer(lambda X: 0 * X)}, "no distance"),
        ((X, Y), {"transformers": FunctionTransformer(lambda X: np.inf * X)}, "NaN or infinity"),
        (([fs.Clip(x, 8000) for x in X], Y), {"transformers": PCA()}, "PCA cannot transform"),
    ],
)
def test_what_cannot_be_measured_is_named(data, options, message):
    with pytest.raises(fs.InputError, match=message):
        fs.stability(data, **{"transformers": LEVEL} | options)


def test_the_figure_has_a_panel_for_each_change_and_a_line_at_one():
    result = fs.stability((X, Y), {"a": LEVEL, "_b $": LEVEL}, changes=["noise", "time shift"])
    figure = result.figure()
    noise, shift = figure.axes
    assert (noise.get_xlabel(), shift.get_xlabel()) == ("Noise (dB SNR)", "Time shift (steps)")
    assert noise.xaxis_inverted()
    first, _, classes = noise.lines
    assert list(first.get_ydata()) == distances(result)[:10:2]
    assert list(classes.get_ydata()) == [1, 1]
    assert len(figure.legends[0].get_texts()) == 3


def test_the_command_on_series_prints_and_writes_the_same_figures(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write_long_csv(tmp_path / "series.csv", *make_series(12, 2))
    text = cli("compare", data, "--stability", "--json", "s.json", "-j", 1)
    found = json.loads((tmp_path / "s.json").read_text())
    assert all(note in text for note in found["notes"])
    assert {each["unit"] for each in found["movements"]} == {"steps", "%", "dB", "dB SNR"}
    last = [each for each in found["movements"] if each["features"] == "LightWaveS"][-1]
    assert f"reverberation 16 steps {last['distance']:.2f}" in " ".join(text.split())

    picture = tmp_path / "fourierscat-stability.png"
    picture.write_bytes(picture.read_bytes() + b"edited")
    assert "will not replace" in cli("compare", data, "--stability", code=2)


def test_the_command_names_a_recording_that_it_cannot_read(tmp_path, cli):
    for take in range(6):
        write_wav(tmp_path / "data" / "ab"[take % 2] / f"{take}.wav", whistle(1000, seed=take))
    (tmp_path / "data" / "a" / "0.wav").write_text("not sound")
    text = cli("compare", tmp_path / "data", "--stability", "-o", tmp_path / "s.png", code=2)
    assert "cannot read" in text and "0.wav" in text
    assert not (tmp_path / "s.png").exists()
