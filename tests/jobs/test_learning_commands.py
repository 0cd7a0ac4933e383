import json
import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import FunctionTransformer

import fourierscat as fs
from fourierscat.fourier.extractor import Extractor
from fourierscat.jobs.compare import compare
from fourierscat.jobs.evaluate import cross_validate
from fourierscat.jobs.labelled import Labelled, load_labelled
from fourierscat.jobs.splits import make_folds
from tests.jobs.conftest import LABELS, read_rows
from tests.series import make_series, write_long_csv
from tests.sounds import encode, whistle, write_wav

HOSTILE = list(LABELS)[2]


def test_evaluate_writes_scores_and_a_page_in_which_labels_stay_text(songs, tmp_path, cli):
    cli(
        "evaluate",
        songs,
        "--preset",
        "birds",
        "--json",
        tmp_path / "s.json",
        "--report",
        tmp_path / "r.html",
    )
    scores, page = json.loads((tmp_path / "s.json").read_text()), (tmp_path / "r.html").read_text()
    assert scores["accuracy"] == scores["map"] == scores["intervals"]["top3"][0] == 1
    assert scores["per_class"][HOSTILE]["cases"] == 5
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert page.count("src=") == page.count('src="data:') > 2


def test_predict_lists_the_top_classes_and_resumes(songs, bird_model, tmp_path, cli):
    cli("predict", bird_model, songs / "audio", "-o", tmp_path / "p.csv")
    rows = read_rows(tmp_path / "p.csv")
    assert [row["label"] for row in rows[::5]] == ["low", "high", "'" + HOSTILE]
    assert (
        float(rows[0]["probability"])
        > float(rows[0]["probability_2"])
        >= float(rows[0]["probability_3"])
    )
    expected = fs.load(bird_model).predict_proba([rows[0]["file"]]).max()
    assert float(rows[0]["probability"]) == pytest.approx(expected, abs=1e-6)
    assert "15 were already done" in cli(
        "predict", bird_model, songs / "audio", "-o", tmp_path / "p.csv", "-j", 1
    )
    assert "one of the inputs" in cli(
        "train", songs, "-o", songs / "labels.csv", "--overwrite", code=2
    )
    assert "1.000" in cli("evaluate", bird_model, songs)


@pytest.fixture
def dawn(tmp_path, rng):
    """A minute of silence and then noise, with a low song from 20 s and a high one from 45 s."""
    sound = 0.02 * rng.normal(size=60 * 16000) * (np.arange(60 * 16000) > 160_000)
    sound[320_000:416_000] += whistle(1230, 6, noise=0)
    sound[720_000:768_000] += whistle(4100, 3, noise=0)
    return write_wav(tmp_path / "dawn.wav", sound)


def test_detection_finds_the_songs_and_neither_silence_nor_noise(dawn, bird_model, tmp_path, cli):
    cli("predict", bird_model, dawn, "-o", tmp_path / "d.csv", "--window", 3)
    low, high = read_rows(tmp_path / "d.csv")
    assert (low["label"], high["label"]) == ("low", "high")
    assert (float(low["start"]), float(low["end"])) == pytest.approx((20, 26), abs=0.2)
    assert 1000 < float(low["low_hz"]) < 1230 < float(low["high_hz"]) < 1500
    cli("predict", bird_model, dawn, "-o", tmp_path / "d.csv", "--window", "--background", "low")
    assert "low" not in [row["label"] for row in read_rows(tmp_path / "d.csv")]


def test_no_detections_is_a_table_with_a_header(bird_model, tmp_path, cli, rng):
    quiet = write_wav(tmp_path / "quiet.wav", np.cumsum(rng.normal(size=200_000)) / 1000)
    cli("predict", bird_model, quiet, "-o", tmp_path / "d.csv", "--window")
    assert (tmp_path / "d.csv").read_text() == "file,start,end,label,probability,low_hz,high_hz\n"


@pytest.mark.parametrize("format", ["raven", "audacity"])
def test_detections_are_trained_on_only_if_asked_for(format, dawn, bird_model, tmp_path, cli):
    cli("predict", bird_model, dawn, "-o", tmp_path / "dawn.txt", "--window", "--format", format)
    train = "train", "-o", tmp_path / "again.fsm", "--preset", "birds"
    assert "own output (give one as DATA to train on it): " in cli(*train, tmp_path, code=2)
    assert "Classes: 2: low (1), high (1)" in cli(*train, tmp_path, "--layout", "detections")
    cli(*train, tmp_path / "dawn.txt")
    sound = fs.read_audio(dawn)[0]
    excerpts = [fs.Clip(sound[:, at * 16000 : (at + 4) * 16000], 16000) for at in (19, 44)]
    assert fs.load(tmp_path / "again.fsm").predict(excerpts).tolist() == [["low"], ["high"]]


def test_a_time_expanded_recording_is_timed_by_its_header_in_editors(
    dawn, bird_model, tmp_path, cli
):
    sound, _ = fs.read_audio(dawn)
    slow = write_wav(tmp_path / "slow.wav", sound, 1600)
    guano = b"GUANO|Version:1.0\nTE:10\n"
    data = slow.read_bytes() + b"guan" + len(guano).to_bytes(4, "little") + guano
    slow.write_bytes(data[:4] + (len(data) - 8).to_bytes(4, "little") + data[8:])
    starts, excerpts = [], []
    for file in dawn, slow:
        track = file.with_suffix(".txt")
        cli("predict", bird_model, file, "-o", track, "--window", "--format", "audacity")
        starts.append(float(track.read_text().split()[0]))
        excerpts.append(load_labelled(track).cases[0].samples)
    assert starts[1] == pytest.approx(10 * starts[0])
    assert_array_equal(*excerpts)


def test_a_recording_that_a_model_cannot_judge_is_named_in_the_table(bird_model, tmp_path, cli):
    write_wav(tmp_path / "in/fine.wav", whistle(1200, 3))
    write_wav(tmp_path / "in/narrow.wav", whistle(1200, 3, 8000), 8000)
    write_wav(tmp_path / "in/silent.wav", np.zeros(9000))
    said = cli("predict", bird_model, tmp_path / "in", "-o", tmp_path / "p.csv")
    fine, narrow, silent = read_rows(tmp_path / "p.csv")
    assert (fine["warning"], silent["warning"]) == ("", "it is silent")
    assert f"narrow.wav: {narrow['warning']}" in said
    assert "stops at 4,000 Hz" in narrow["warning"]
    said = cli("predict", bird_model, tmp_path / "in", "-o", tmp_path / "d.csv", "--window")
    assert f"narrow.wav: {narrow['warning']}" in said
    assert read_rows(tmp_path / "d.csv")[0]["warning"] == ""


@pytest.mark.parametrize("fact", ["sample rate", "codec", "duration", None])
def test_evaluate_says_when_storage_alone_gives_the_class_away(fact, tmp_path, cli, rng):
    for take in range(12):
        differs = fact if take % 2 else None
        rate = 11025 if differs == "sample rate" else 8000
        sound = 0.1 * rng.normal(size=round(rate * (0.6 if differs == "duration" else 0.4)))
        path = write_wav(tmp_path / str(take % 2) / f"{take}.wav", sound, rate)
        if differs == "codec":
            encode(path, sound, rate, "pcm_s16le")
    said = cli("evaluate", tmp_path, "--folds", 3)
    assert re.findall("The (.*) alone predicts", said) == ([fact] if fact else [])


def test_the_band_and_the_window_can_be_set_for_training(tmp_path, cli):
    for take in range(6):
        call = whistle(40_000 + 9000 * (take % 2), 0.3, 192_000, 20, seed=take)
        write_wav(tmp_path / "bats" / str(take % 2) / f"{take}.wav", call, 192_000)
    train = "train", tmp_path / "bats", "-o", tmp_path / "m.fsm", "--preset", "birds"
    assert "above its band" in cli(*train)
    assert "warning" not in cli(*train, "--fmin", 20_000, "--fmax", 80_000, "--window", 0.2)
    model = fs.load(tmp_path / "m.fsm")
    assert (model.window, model.band_) == (0.2, pytest.approx((20_000, 80_000), rel=0.06))
    np.savez(tmp_path / "a.npz", **dict(zip("Xy", make_series())))
    assert "are for scattering" in cli("evaluate", tmp_path / "a.npz", "--fmin", 3, code=2)


def test_commands_begin_with_what_they_read(songs, tmp_path, cli):
    shutil.copytree(songs, tmp_path / "data")
    for number in range(12):
        (tmp_path / "data" / f"photo{number:02}.jpg").touch()
    train = "train", tmp_path / "data", "-o", tmp_path / "m.fsm", "--preset", "paper-birds"
    lines = cli(*train).splitlines()
    assert [line.split(":")[0].strip() for line in lines[1:7]] == [
        "Layout", "Cases", "Classes", "Groups", "Channels", "Left out, as other kinds of file",
    ]  # fmt: skip
    assert (lines[2], lines[4]) == ("  Cases: 15", "  Groups: 5")
    assert lines[6].endswith("photo07.jpg and 4 more")
    assert "photo11.jpg" in cli(*train, "--verbose")
    assert "--seed must be" in cli(
        "train", "absent", "-o", tmp_path / "m.fsm", "--seed", -1, code=2
    )


def test_labels_that_depend_only_on_the_machine_score_at_chance_by_machine(tmp_path, cli, rng):
    machines = np.arange(240) // 6
    gains = np.exp(rng.normal(size=(40, 3, 1)))
    X, y = gains[machines] * rng.normal(size=(240, 3, 60)), machines % 2
    np.savez(tmp_path / "a.npz", X=X, y=y, machine=machines)

    def accuracy(*options):
        cli(
            "evaluate",
            tmp_path / "a.npz",
            "--json",
            tmp_path / "s.json",
            "--n-features",
            300,
            *options,
        )
        return json.loads((tmp_path / "s.json").read_text())["accuracy"]

    assert accuracy("--group-column", "machine") < 0.62 < accuracy()


def test_a_model_finds_the_channels_that_were_picked_for_it(tmp_path, cli):
    X, y = make_series()
    np.savez(tmp_path / "a.npz", X=X, y=y)
    table = write_long_csv(tmp_path / "a.csv", X, y)
    for data, picked in (tmp_path / "a.npz", "3,1"), (table, "s3,s1"):
        cli("train", data, "-o", tmp_path / "m.fsm", "--channels", picked, "--n-features", 40)
        assert fs.load(tmp_path / "m.fsm").n_channels_ == 2
        cli("predict", tmp_path / "m.fsm", data, "-o", tmp_path / "p.csv")
        assert [int(row["label"]) for row in read_rows(tmp_path / "p.csv")] == y.tolist()


def test_a_model_that_was_trained_on_a_group_column_still_gets_it(tmp_path, cli):
    X, y = make_series(n_channels=2)
    X[:, 0] = y[:, None]
    model = fs.SignalClassifier(n_features=4000, selector=None).fit(X, y)
    model.channel_names_ = ["group", "x"]
    fs.save(model, tmp_path / "m.fsm")
    table = write_long_csv(tmp_path / "a.csv", X, y, ["group", "x"])
    cli("predict", tmp_path / "m.fsm", table, "-o", tmp_path / "p.csv")
    assert [int(row["label"]) for row in read_rows(tmp_path / "p.csv")] == y.tolist()


def test_series_from_training_to_prediction(tmp_path, cli):
    names, model = ["a", "b", "c", "d"], tmp_path / "m.fsm"
    train = write_long_csv(tmp_path / "train.csv", *make_series(), names)
    cli("train", train, "-o", model, "--preset", "paper-lightwaves", "--n-features", 40)
    assert "needs 1 of 4 channels" in cli("describe", model)
    X, y = make_series(9, seed=1)
    X[:, 0, 3:9] = np.nan
    for columns in [3, 1, 0, 2], [1]:  # in another order, and only the one that is needed
        new = write_long_csv(tmp_path / "new.csv", X[:, columns], y, [names[c] for c in columns])
        cli("predict", model, new, "-o", tmp_path / "p.csv")
        assert [int(row["label"]) for row in read_rows(tmp_path / "p.csv")] == y.tolist()
        assert "Accuracy           1.000" in cli("evaluate", new, "--model", model)
    assert "must hold two rows" in cli(
        "predict", model, new, "-o", tmp_path / "p.csv", "--window", 1, code=2
    )
    cli("evaluate", train, "--report", tmp_path / "r.html", "--folds", 2)


@pytest.mark.parametrize(
    "features",
    [fs.LightWaveS(levels=(1,)), fs.FourierScattering((5, 5), (8, 1))],
    ids=["waves", "scattering"],
)
def test_shuffled_labels_score_at_chance_even_with_duplicates(features, rng):
    X, y = make_series(60, 2)
    twice = Labelled.of(np.concatenate([X, X]), np.tile(rng.permutation(y), 2))
    assert (
        cross_validate(twice, fs.SignalClassifier(features, n_features=20)).scores["accuracy"]
        < 0.52
    )


def test_features_are_computed_once_and_not_once_per_fold(monkeypatch):
    calls, transform = [], Extractor.transform
    monkeypatch.setattr(
        Extractor,
        "transform",
        lambda self, X, *rest: calls.append(len(X)) or transform(self, X, *rest),
    )
    cross_validate(
        Labelled.of(*make_series()), fs.SignalClassifier(fs.FourierScattering(3, 2), n_features=5)
    )
    assert calls == [36]


def test_groups_and_identical_files_never_straddle_a_split(songs, tmp_path):
    shutil.copytree(songs / "audio", tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "class0" / "0.wav", tmp_path / "class0" / "copy.wav")
    write_wav(tmp_path / "rare" / "0.wav", whistle(300))
    data = load_labelled(tmp_path)
    folds, twins = make_folds(data), {0, data.names.index(str(tmp_path / "class0" / "copy.wav"))}
    assert all(twins <= set(train) or twins <= set(test) for train, test in folds.splits)
    assert "rare" in folds.notes[0]
    for train, test in make_folds(grouped := load_labelled(songs)).splits:
        assert not set(grouped.groups[train]) & set(grouped.groups[test])
    shutil.copy(tmp_path / "class0" / "0.wav", tmp_path / "rare" / "1.wav")
    with pytest.raises(fs.InputError, match="same recording"):
        load_labelled(tmp_path)


def test_given_folds_are_tested_as_given_and_a_straddling_group_is_not_trained_on():
    X, y = make_series(12)
    folds = make_folds(Labelled.of(X, y, folds=np.arange(12) // 6, groups=[*range(11), 0]))
    assert_array_equal(folds.splits[0][1], range(6))
    assert_array_equal(folds.splits[0][0], range(6, 11))


def test_compare_takes_any_named_transformers():
    X, y = make_series(n_channels=1)
    named = {"ours": fs.FourierScattering(4, 2), "blind": FunctionTransformer(lambda X: X[:, :1])}
    ours, blind = compare(Labelled.of(X, y), named, ["logistic"])
    assert ours.differences["map"] == [0, 0]
    assert blind.differences["map"][1] < 0


def test_the_compare_command(songs, tmp_path, cli):
    said = cli(
        "compare", songs, "-o", tmp_path / "c.png", "--json", tmp_path / "c.json", "--folds", 2
    )
    assert "three layers" in said
    assert len(json.loads((tmp_path / "c.json").read_text())) == 16
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_describe_and_plot(songs, tmp_path, cli):
    assert "too short" in cli("describe", "--duration", 0.1)
    assert "too short" not in cli("describe", "--bands")
    cli(
        "plot",
        songs / "audio/class0/0.wav",
        "-o",
        tmp_path / "p.svg",
        "--J",
        "4,6,6",
        "--Q",
        "2,1,1",
    )
    assert "Second-order S" in (tmp_path / "p.svg").read_text()
    cli("plot", "-o", tmp_path / "p.png", "--J", 3, "--Q", 2)
    assert "needs a recording" in cli(
        "plot", "-o", tmp_path / "p.png", "--panels", "scalogram", code=2
    )


def test_the_demo_learns_its_songs(tmp_path, cli):
    said = cli("demo", "-o", tmp_path / "demo.png")
    assert float(said.split("accuracy: ")[1].split("%")[0]) > 85
    assert (tmp_path / "demo.png").stat().st_size > 10_000
