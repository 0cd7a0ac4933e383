"""Detection in field recordings: false alarms, overlapping species, single calls, search, speed."""

import tempfile
from pathlib import Path

import numpy as np
from common import command, need, released, run_parts, table
from scipy.io import wavfile

import fourierscat as fs
from fourierscat.jobs.detect import find_detections
from fourierscat.jobs.evaluate import cross_validate
from fourierscat.jobs.labelled import load_labelled
from fourierscat.jobs.train import train

THRESHOLDS = 0.1, 0.3, 0.5, 0.7, 0.9
SCORES = "cmap", "auc", "precision", "recall", "false_per_hour"


def preset(**changes):
    return fs.preset("birds").set_params(n_jobs=-1, **changes)


def seconds_of(path):
    samples, rate = fs.read_audio(path)
    return samples.shape[1] / rate


def strangers(data):
    """Train on the birds, and scan sound that holds none of their species."""
    others = sorted(need(data / "no_birds").glob("*.opus"))
    others += sorted(need(data / "soundscapes").glob("audio/*"))
    birds = load_labelled(need(data / "birds"))
    result = cross_validate(birds, preset())
    judged = result.detection.judged
    found = judged["probability"][judged["verdict"] == 1]

    def false_per_hour(files):
        chances = np.concatenate(
            [
                find_detections(model, file, threshold=min(THRESHOLDS))["probability"]
                for model in result.models
                for file in files
            ]
        )
        hours = len(result.models) * sum(map(seconds_of, files)) / 3600
        return np.array([(chances >= threshold).sum() / hours for threshold in THRESHOLDS])

    shares = [(found >= threshold).sum() / len(birds.labels) for threshold in THRESHOLDS]
    # The settings were chosen on the even-numbered files alone.
    rates = map(false_per_hour, (others, others[1::2]))
    table(
        ["Threshold", "Species found", "False an hour", "In files not tuned on"],
        zip(THRESHOLDS, shares, *rates),
    )
    white = np.random.default_rng(0).normal(size=(1, 600 * 32000))
    noises = [fs.Clip(each, 32000) for each in (0 * white, white, np.cumsum(white, axis=1))]
    n_found = sum(len(find_detections(result.models[0], noise)) for noise in noises)
    print(f"Detections in ten minutes each of silence, white noise and brown noise: {n_found}")


def few_species(data):
    """The same for models of one species and of three, tested on a fold of their own recordings."""
    others = sorted(need(data / "no_birds").glob("*.opus"))
    others = [*others, *sorted(need(data / "soundscapes").glob("audio/*"))][1::2]
    hours = sum(map(seconds_of, others)) / 3600
    birds = load_labelled(need(data / "birds"))
    rows = []
    for n_species in 1, 3:
        n_false, is_found = [], []
        for first in range(0, 21, 3):
            is_own = np.isin(birds.labels, np.unique(birds.labels)[first : first + n_species])
            is_test = birds.folds == first % 4
            model = train(birds.subset(np.flatnonzero(is_own & ~is_test)), preset())
            n_false.append(sum(len(find_detections(model, file)) for file in others))
            for case in np.flatnonzero(is_own & is_test):
                found = model.classes_[find_detections(model, birds.cases[case])["class"]]
                is_found.append(birds.labels[case] in found)
        rows.append((n_species, np.mean(is_found), np.mean(n_false) / hours, max(n_false) / hours))
    table(["Species", "Species found", "False an hour, in files not tuned on", "Worst model"], rows)


def scored(events, classifiers):
    data = load_labelled(need(events)).whole
    for classifier in classifiers:
        scores = cross_validate(data, preset(classifier=classifier)).detection.scores
        yield classifier, *(scores[name] for name in SCORES)


def soundscapes(data):
    """The set's makers do not score its `Unknown` and `Human` sounds, so those lose their label."""
    folder = need(data / "soundscapes").resolve()
    header, *rows = (folder / "events.csv").read_text().splitlines()
    rows = [f"{folder}/{row}".replace(",Unknown,", ",,").replace(",Human,", ",,") for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        events = Path(scratch, "events.csv")
        events.write_text("\n".join([header, *rows]))
        table(["Classifier", *SCORES], scored(events, ["ridge"]))


def piha(data):
    table(["Classifier", *SCORES], scored(data / "piha" / "events.csv", ["ridge", "forest"]))


def search(data):
    """How many of each recording's ten nearest, from other groups, are of its species."""
    birds = load_labelled(need(data / "birds"))
    rows = []
    for name, features in ("birds", preset().features), ("default", fs.FourierScattering()):
        values = features.set_params(n_jobs=-1).fit_transform(birds.cases)
        similarity = np.corrcoef(values)
        similarity[birds.groups[:, None] == birds.groups] = -np.inf
        is_same = birds.labels[np.argsort(-similarity)] == birds.labels[:, None]
        rows.append((name, is_same[:, 0].mean(), is_same[:, :10].mean()))
    table(["Features of `extract`", "Precision at 1", "Precision at 10"], rows)


def scanning(data):
    """Whole processes on one core. Each version scans with the model that it trained."""
    birds = need(data / "birds")
    recordings = [fs.read_audio(path)[0][0] for path in sorted(birds.glob("audio/*/*"))[::8]]
    sound = (np.resize(np.concatenate(recordings), 3600 * 48000) * 20000).astype("i2")
    with tempfile.TemporaryDirectory() as scratch, released() as old:
        folder = Path(scratch)
        wavfile.write(folder / "hour.wav", 48000, sound)
        versions = {"now": None, "0.1.0": old}
        training = {
            name: command("train", birds, "-o", folder / name, "--preset", "birds", env=env)
            for name, env in versions.items()
        }
        scans = {name: [] for name in versions}
        for _ in range(3):
            for name, env in versions.items():
                job = folder / name, folder / "hour.wav", "-o", folder / f"{name}.csv", "--window"
                scans[name].append(command("predict", *job, cores=1, env=env))
    best = {name: min(runs) for name, runs in scans.items()}
    table(
        ["Version", "Train (s)", "Peak MB", "Scan an hour (s)", "Peak MB", "Times real time"],
        [(name, *training[name], *best[name], 3600 / best[name][0]) for name in versions],
    )
    print(f"Scanning is {best['0.1.0'][0] / best['now'][0]:.2f} times as fast as in 0.1.0.")


if __name__ == "__main__":
    run_parts(__doc__, strangers, few_species, soundscapes, piha, search, scanning)
