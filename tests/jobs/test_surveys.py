"""From timed labels to detections, their scores, their review and a search."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from fourierscat.cli.main import main
from fourierscat.io.start_times import start_time
from fourierscat.jobs.detect import find_calls, find_detections
from fourierscat.jobs.labelled import load_labelled
from tests.jobs.conftest import read_rows
from tests.sounds import write_wav

RATE = 16000
CALL_SECONDS = 0.3
#: The frequencies at which each call starts and ends.
SWEEPS = {"owl": (700, 800), "wren": (4000, 5500), "rare": (2500, 2000), "stranger": (2600, 1400)}


def scene(seconds, calls, seed=0):
    """Return noise, with a call for each `(start, label)`."""
    rng = np.random.default_rng(seed)
    sound = 0.01 * rng.normal(size=seconds * RATE)
    n = round(CALL_SECONDS * RATE)
    for start, label in calls:
        hertz = np.linspace(*SWEEPS[label], n) * rng.uniform(0.97, 1.03)
        call = np.hanning(n) * np.sin(2 * np.pi * np.cumsum(hertz) / RATE)
        sound[round(start * RATE) :][:n] += rng.uniform(0.1, 0.3) * call
    return sound.astype(np.float32)


def calls_of(take):
    owls = [(1 + take / 7, "owl"), (5, "owl"), (5.7, "owl")] if take != 1 else []
    wrens = [(9 + take / 9, "wren"), (12.3, "wren")] if take != 2 else []
    return owls + wrens + [(15, "rare")] * (take == 0)


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("season")
    rows = ["file,start,end,label"]
    for take in range(6):
        write_wav(folder / f"{take}.wav", scene(18, calls_of(take), take))
        rows += [f"{take}.wav,{at},{at + CALL_SECONDS},{label}" for at, label in calls_of(take)]
    write_wav(folder / "empty.wav", scene(18, [], 9))
    (folder / "events.csv").write_text("\n".join([*rows, "empty.wav,,,"]))
    return folder


@pytest.fixture(scope="module")
def detector(season, tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "m.fsm"
    assert main(["train", str(season / "events.csv"), "-o", str(path)]) == 0
    return path


@pytest.fixture
def night(tmp_path):
    calls = [(2, "owl"), (2, "wren"), (8, "stranger"), (14, "wren")]
    write_wav(tmp_path / "night/20240412_053000.WAV", scene(20, calls, 20))
    write_wav(tmp_path / "night/20240413_220000.WAV", scene(20, [], 21))
    return tmp_path / "night"


def test_two_species_at_once_are_both_found_and_a_stranger_is_not(detector, night, tmp_path, cli):
    cli("predict", detector, night, "-o", tmp_path / "d.csv", "--window")
    rows = sorted(read_rows(tmp_path / "d.csv"), key=lambda row: row["label"])
    assert [(row["label"], round(float(row["start"]))) for row in rows] == [
        ("owl", 2), ("wren", 2), ("wren", 14),
    ]  # fmt: skip
    for row in rows:
        lowest, highest = SWEEPS[row["label"]]
        assert 0.7 * lowest < float(row["low_hz"]) < float(row["high_hz"]) < 1.3 * highest
    assert rows[2]["time"] == "2024-04-12T05:30:14"
    effort = read_rows(tmp_path / "d.csv.files.csv")
    assert [(row["detections"], float(row["duration"])) for row in effort] == [("3", 20), ("0", 20)]
    assert (tmp_path / "d.csv.activity.png").exists()

    cli("predict", detector, night, "-o", tmp_path / "p.csv")
    assert sorted(row["label"] for row in read_rows(tmp_path / "p.csv")) == ["", "owl", "wren"]


def test_a_dead_recorder_is_no_effort(detector, tmp_path, cli):
    write_wav(tmp_path / "in/a.wav", np.pad(scene(20, [(2, "owl")]), (0, 100 * RATE)))
    write_wav(tmp_path / "in/b.wav", np.zeros(30 * RATE))
    assert "hold no signal" in cli(
        "predict", detector, tmp_path / "in", "-o", tmp_path / "d.csv", "--window"
    )
    partly, wholly = read_rows(tmp_path / "d.csv.files.csv")
    assert 20 <= float(partly["listened"]) < 37
    assert (float(wholly["duration"]), float(wholly["listened"])) == (30, 0)


def test_a_longer_window_has_only_the_calls_within_it(detector):
    sound = fs.Clip(scene(15, [(5.6, "wren")]), RATE)
    assert find_detections(fs.load(detector), sound, window=3, merge=False)["start"].tolist() == [
        3,
        4.5,
    ]


def test_a_call_that_two_people_marked_is_one_call(season, tmp_path):
    rows = [f"{season}/0.wav,{times},owl" for times in ("5,5.3", "5.02,5.3", "5.2,5.5")]
    (tmp_path / "t.csv").write_text("\n".join(["file,start,end,label", *rows]))
    with pytest.warns(fs.DataWarning, match="Counted once.*line 3"):
        assert len(load_labelled(tmp_path / "t.csv").labels) == 2


def test_species_that_are_always_together_are_named(season):
    files = [season / f"{take}.wav" for take in (3, 4, 2)]
    labels = [["owl", "wren"], ["owl", "wren"], []]
    with pytest.warns(fs.DataWarning, match="only ever labelled together.*: owl and wren"):
        model = fs.preset("birds").fit(files, labels)
    assert model.score(files[:2], [["wren", "owl"], ["owl"]]) == 0.5


def test_thirty_calls_are_thirty_detections_also_across_two_passes(detector):
    starts = 50 + 0.7 * np.arange(30)
    sound = fs.Clip(scene(100, [(start, "owl") for start in starts], 30), RATE)
    found = find_calls(fs.load(detector), sound)
    assert_allclose(found["start"], starts, atol=0.1)
    assert_allclose(found["end"], starts + CALL_SECONDS, atol=0.1)


def test_new_thresholds_need_no_new_scan(detector, night, tmp_path, cli):
    predict = "predict", detector, night, "-o", tmp_path / "d.csv", "--window"
    predict += "--scores", tmp_path / "s.csv"
    cli(*predict)
    scores = read_rows(tmp_path / "s.csv")
    assert list(scores[0]) == ["file", "start", "end", "owl", "rare", "wren"]
    assert len(scores) == 2 * 39
    assert "2 were already done" in cli(*predict, "--threshold", "wren=0.99999")
    assert [row["label"] for row in read_rows(tmp_path / "d.csv")] == ["owl"]
    assert "2 were already done" in cli(*predict, "--no-merge")
    n_passing = sum(float(row[label]) >= 0.5 for row in scores for label in ("owl", "wren"))
    assert len(read_rows(tmp_path / "d.csv")) == n_passing > 3
    assert "no class 'lark'" in cli(*predict, "--threshold", "lark=0.2", code=2)


def test_sorted_clips_train_the_next_model_and_are_never_replaced(
    detector, season, night, tmp_path, cli
):
    predict = "predict", detector, season, "-o", tmp_path / "d.csv", "--window"
    predict += "--clips", tmp_path / "clips", "--background", "rare"
    cli(*predict)
    cli(*predict)
    assert len(list(tmp_path.glob("clips/*/*.wav"))) == len(read_rows(tmp_path / "d.csv")) == 25
    (tmp_path / "clips/wren").rename(tmp_path / "clips/Troglodytes")
    assert "has been sorted" in cli(*predict, code=2)
    cli("train", tmp_path / "clips", "-o", tmp_path / "m.fsm", "--preset", "birds")
    cli("predict", tmp_path / "m.fsm", night, "-o", tmp_path / "n.csv", "--window")
    last = read_rows(tmp_path / "n.csv")[-1]
    assert (last["label"], round(float(last["start"]))) == ("Troglodytes", 14)


def test_sorted_clips_label_the_moments_that_they_were_cut_from(detector, night, tmp_path, cli):
    (tmp_path / "site").mkdir()
    recording = shutil.copy(night / "20240412_053000.WAV", tmp_path / "site")
    clips = tmp_path / "clips"
    cli("predict", detector, recording, "-o", tmp_path / "d.csv", "--window", "--clips", clips)
    *_, last = read_rows(tmp_path / "d.csv")
    span = float(last["start"]), float(last["end"])
    (clips / "background").mkdir()
    (wrong,) = clips.glob(f"{last['label']}/*{span[0]:08.2f}s*")
    wrong.rename(clips / "background" / wrong.name)

    def marks(*paths):
        with warnings.catch_warnings(action="ignore"):
            data = load_labelled(*paths).whole
        return dict(zip(data.cases, data.marks))

    ((file, own),) = marks(clips).items()
    assert file.samefile(recording)
    at = list(own.labels).index("background")
    assert (own.starts[at], own.ends[at]) == pytest.approx(span, abs=1e-3)
    assert own.labels[-1] is None

    (tmp_path / "events.csv").write_text(f"file,start,end,label\n{recording},1,2,owl\n")
    (own,) = marks(tmp_path / "events.csv", clips).values()
    assert {"owl", "background"} <= set(own.labels)
    assert None not in own.labels  # a table speaks for the whole recording

    clips = Path(shutil.move(clips, tmp_path / "site"))
    assert list(marks(clips)) == [file]
    shutil.copytree(clips, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    with pytest.raises(fs.InputError, match="hidden file"):
        marks(tmp_path / "copy")

    Path(recording).unlink()
    assert len(marks(clips)) == len(list(clips.glob("*/*")))


def test_evaluate_scores_held_out_detections(season, tmp_path, cli):
    outputs = "--json", tmp_path / "s.json", "--report", tmp_path / "r.html"
    assert "No groups were given" in cli("evaluate", season / "events.csv", *outputs, "--folds", 3)
    scores = json.loads((tmp_path / "s.json").read_text())
    by_class = scores["detection"]["per_class"]
    assert (by_class["owl"]["labelled"], by_class["owl"]["recall"]) == (15, 1)
    assert by_class["wren"]["precision"] == 1
    assert not by_class["rare"]["recall"]  # its one call cannot be both learned and held out
    assert 0.5 < scores["cmap"] <= 1
    page = (tmp_path / "r.html").read_text()
    assert "<audio" in page
    assert fs.__version__ in page


def test_a_model_knows_what_it_was_trained_on(detector, season, tmp_path, cli):
    said = cli("describe", detector)
    assert "owl (15), wren (10), rare (1)" in said
    assert len(said.splitlines()) <= 24
    assert "trained on every one" in cli("evaluate", season / "events.csv", "--model", detector)
    shutil.copy(season / "3.wav", tmp_path / "renamed.wav")
    write_wav(tmp_path / "new.wav", scene(9, [(3, "owl")], 40))
    (tmp_path / "t.csv").write_text(
        "file,start,end,label\nrenamed.wav,5,5.3,owl\nnew.wav,3,3.3,owl"
    )
    said = cli("evaluate", tmp_path / "t.csv", "--model", detector)
    assert f"trained on them: {tmp_path / 'renamed.wav'}." in said


@pytest.mark.parametrize("classifier", ["ridge", "forest", "logistic"])
def test_one_species_is_enough(classifier, tmp_path):
    times = [2, 6.2, 9.7]
    X = [fs.Clip(scene(13, [(at, "owl") for at in times], seed), RATE) for seed in range(5)]
    y = [[(at, at + CALL_SECONDS, "owl") for at in times]] * 4
    model = fs.preset("birds").set_params(classifier=classifier).fit(X[:4], y)
    fs.save(model, tmp_path / "m.fsm")
    assert_allclose(find_detections(fs.load(tmp_path / "m.fsm"), X[4])["start"], times, atol=0.1)


def test_recordings_may_have_several_labels(tmp_path, cli):
    rows = ["file,label"]
    for take in range(9):
        labels = [["owl"], ["wren"], ["owl", "wren"]][take % 3]
        calls = [(at + 0.4 * n, label) for n, label in enumerate(labels) for at in (1, 2.5, 4)]
        write_wav(tmp_path / f"{take}.wav", scene(6, calls, take))
        rows += [f"{take}.wav,{label}" for label in (labels if take < 4 else [";".join(labels)])]
    (tmp_path / "labels.csv").write_text("\n".join(rows[:-1]))
    cli("train", tmp_path / "labels.csv", "-o", tmp_path / "m.fsm")
    found = fs.load(tmp_path / "m.fsm").predict([tmp_path / "7.wav", tmp_path / "8.wav"])
    assert list(map(sorted, found)) == [["wren"], ["owl", "wren"]]
    train = "train", tmp_path / "labels.csv", "-o", tmp_path / "m.fsm"
    assert "the birds preset" in cli(*train, "--preset", "audio", code=2)
    assert "several" in cli("compare", tmp_path / "labels.csv", code=2)


def test_search_finds_the_other_calls_like_an_example(season, tmp_path, cli):
    example = season / "0.wav", "--start", 9, "--end", 9.3
    cli("search", *example, season, "-o", tmp_path / "s.csv", "--top", 9, "--clips", tmp_path / "c")
    rows = read_rows(tmp_path / "s.csv")
    found = {(int(Path(row["file"]).stem), round(float(row["start"]) + 0.2) > 11) for row in rows}
    assert found == {(take, late) for take in (0, 1, 3, 4, 5) for late in (0, 1)} - {(0, 0)}
    assert all(8.7 < float(row["start"]) < 12.6 for row in rows)
    assert len(list(tmp_path.glob("c/*.wav"))) == 9
    assert "ends at 18.00 s" in cli(
        "search", season / "0.wav", season, "--start", 99, "-o", tmp_path / "s.csv", code=2
    )


def test_extract_gives_a_presets_features(season, tmp_path, cli):
    cli("extract", season / "0.wav", "-o", tmp_path / "t.csv", "--preset", "birds")
    (row,) = read_rows(tmp_path / "t.csv")
    features = fs.preset("birds").features.fit([season / "0.wav"])
    found = [float(row[name]) for name in features.get_feature_names_out()]
    assert_allclose(found, features.transform([season / "0.wav"])[0], rtol=1e-4, atol=1e-6)


def test_a_released_model_still_scans_and_says_once_to_train_again(night, tmp_path, cli):
    model = Path(__file__).parents[1] / "stored" / "model-v1-windows.fsm"
    with warnings.catch_warnings(action="always"):
        said = cli("predict", model, night, "-o", tmp_path / "d.csv", "--window")
    assert said.count("training again") == 1
    assert len(read_rows(tmp_path / "d.csv.files.csv")) == 2


@pytest.mark.parametrize(
    ("name", "guano", "expected"),
    [
        ("SMA01234_20240412_053000.wav", None, "2024-04-12T05:30:00"),
        ("2024-04-12 05.30.00.flac", None, "2024-04-12T05:30:00"),
        (
            "20240412_053000.WAV",
            b"Timestamp: 2023-01-02T03:04:05+02:00",
            "2023-01-02T03:04:05+02:00",
        ),
        (
            "20240412_093000.WAV",
            b"Timestamp: 2024-04-12 05:30:00-4:00",
            "2024-04-12T05:30:00-04:00",
        ),
        ("20241345_053000.WAV", None, ""),
        ("XC202404120530001.mp3", None, ""),
    ],
)
def test_clock_times(name, guano, expected):
    assert start_time(Path(name), guano) == expected
