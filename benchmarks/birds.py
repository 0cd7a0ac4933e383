"""The audio presets beside librosa's statistics, and detection in a long recording."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from common import command, need, run_parts, table
from scipy.io import wavfile
from scipy.ndimage import uniform_filter1d
from scipy.signal import resample_poly
from sklearn.preprocessing import FunctionTransformer

import fourierscat as fs
from fourierscat.jobs.detect import find_detections
from fourierscat.jobs.evaluate import cross_validate, score_model
from fourierscat.jobs.labelled import Labelled, load_labelled
from fourierscat.jobs.splits import make_folds
from fourierscat.jobs.train import train
from fourierscat.learn.metrics import interval
from fourierscat.learn.preparing import prepare

RATE = 32_000
CLASSIFIERS = "ridge", "forest", "logistic"


def at_rate(path):
    samples, rate = fs.read_audio(path)
    return resample_poly(samples.mean(axis=0), RATE, rate).astype(np.float32)


@cache
def librosa_statistics(path):
    import librosa

    mel = librosa.power_to_db(librosa.feature.melspectrogram(y=at_rate(path), sr=RATE))
    return {
        name: np.concatenate([values.mean(axis=1), values.std(axis=1), values.max(axis=1)])
        for name, values in {"MFCC": librosa.feature.mfcc(S=mel), "log-mel": mel}.items()
    }


def peer(name):
    features = FunctionTransformer(lambda paths: [librosa_statistics(path)[name] for path in paths])
    return fs.SignalClassifier(features, selector=None)


def scores(data, models, metric):
    folds = make_folds(data)
    for name, model in models.items():
        dataset, cells = prepare(model.set_params(n_jobs=-1), data.cases), []
        for classifier in CLASSIFIERS:
            result = cross_validate(data, model.set_params(classifier=classifier), folds, dataset)
            low, high = interval(result.resampled)[metric]
            cells.append(f"{result.scores[metric]:.3f} ({low:.2f} to {high:.2f})")
        yield name, *cells


def species(data):
    models = {name: fs.preset(name) for name in ("birds", "audio", "paper-birds")}
    models |= {f"librosa {name}": peer(name) for name in ("log-mel", "MFCC")}
    table(["MAP", *CLASSIFIERS], scores(load_labelled(need(data / "birds")), models, "map"))


def digits(data):
    models = {"audio": fs.preset("audio")} | {f"librosa {n}": peer(n) for n in ("log-mel", "MFCC")}
    table(
        ["Accuracy", *CLASSIFIERS], scores(load_labelled(need(data / "digits")), models, "accuracy")
    )


def stored(path, own_rate, rate, bits):
    """Return a recording cut down to `own_rate`, as a file of this rate and depth would hold it."""
    samples, first_rate = fs.read_audio(path)
    sound = resample_poly(samples.mean(axis=0).astype(float), own_rate, first_rate)
    step = 2.0 ** (1 - bits)
    return fs.Clip(
        (np.round(resample_poly(sound, rate, own_rate) / step) * step).astype("f4"), rate
    )


def rate_grid(data, own_rate, forms, metric):
    """Train on one fold's training side in each form, and score its test side in every form."""
    training, test = make_folds(data).splits[0]
    tests = [
        Labelled.of([stored(data.cases[i], own_rate, *form) for i in test], data.labels[test])
        for form in forms
    ]
    rows = []
    for form in forms:
        clips = [stored(data.cases[index], own_rate, *form) for index in training]
        for name in "audio", "birds":
            model = fs.preset(name).set_params(n_jobs=-1).fit(clips, data.labels[training])
            rows.append((name, form, *(score_model(each, model).scores[metric] for each in tests)))
    table([metric, "Trained on (Hz, bits)", *map(str, forms)], sorted(rows))


def rates(data):
    forms = [(8000, 16), (16000, 16), (44100, 16), (48000, 24)]
    rate_grid(load_labelled(need(data / "digits")), 8000, forms, "accuracy")
    forms = [(22050, 16), (32000, 16), (44100, 24), (96000, 16)]
    rate_grid(load_labelled(need(data / "birds")), 22050, forms, "map")


def seconds_by_loudness(sound):
    """Return where each stretch of two seconds starts, the quietest in the birds' band first."""
    power = uniform_filter1d(np.diff(sound) ** 2, RATE // 50)
    starts = np.arange(0, max(len(sound) - 2 * RATE, 1), RATE // 4)
    return starts[np.argsort([power[start : start + 2 * RATE].max() for start in starts])]


def soundscape(paths, rng):
    """Put each recording's loudest two seconds, one every 20 s, over the recordings' quietest.

    The background is brought to one level, and each call is 0 to 20 dB above it.
    """
    sounds = list(map(at_rate, paths))
    fade = np.sqrt(
        np.minimum(1, np.minimum(np.arange(2 * RATE), np.arange(2 * RATE)[::-1]) / (RATE / 2))
    )

    def excerpt(sound, rank):
        start = seconds_by_loudness(sound)[rank]
        piece = np.resize(sound[start : start + 2 * RATE], 2 * RATE)
        return fade * piece / (np.diff(piece).std() + 1e-9) * 0.003

    quiet = [excerpt(sound, 0) for sound in sounds if len(sound) > 10 * RATE]
    scene, times = np.zeros((20 * len(sounds) + 2) * RATE), []
    for index, sound in enumerate(sounds):
        background = quiet[rng.integers(len(quiet))]
        for start in range(20 * index * RATE, 20 * (index + 1) * RATE, 3 * RATE // 2):
            scene[start : start + 2 * RATE] += background
        times.append(20 * index + rng.uniform(6, 12))
        scene[round(times[-1] * RATE) :][: 2 * RATE] += excerpt(sound, -1) * 10 ** rng.uniform(0, 1)
    return scene.astype(np.float32), np.array(times)


def detection(data):
    birds, rng = load_labelled(need(data / "birds")), np.random.default_rng(0)
    counts = {threshold: np.zeros(4) for threshold in (0.3, 0.5, 0.7, 0.9)}
    hours, n_calls, on_noise = 0, 0, 0
    for training, test in make_folds(birds).splits:
        model = train(birds.subset(training), fs.preset("birds").set_params(n_jobs=-1))
        scene, times = soundscape([birds.cases[case] for case in test], rng)
        hours, n_calls = hours + len(scene) / RATE / 3600, n_calls + len(test)
        for threshold, count in counts.items():
            found = find_detections(
                model, fs.Clip(scene[None], RATE), window=3, threshold=threshold, n_threads=2
            )
            overlaps = (found["start"][:, None] < times + 2) & (found["end"][:, None] > times)
            right = overlaps & (model.classes_[found["class"]][:, None] == birds.labels[test])
            count += (
                len(found),
                right.any(axis=1).sum(),
                right.any(axis=0).sum(),
                (~overlaps.any(axis=1)).sum(),
            )
        white = rng.normal(size=(1, 60 * RATE))
        for sound in 0 * white, white, np.cumsum(white, axis=1):
            on_noise += len(find_detections(model, fs.Clip(sound, RATE), window=3))
    table(
        ["Threshold", "Precision", "Recall", "Detections per hour away from any placed call"],
        [
            (t, right / found, hit / n_calls, stray / hours)
            for t, (found, right, hit, stray) in counts.items()
        ],
    )
    print(
        f"{n_calls} calls in {hours:.2f} hours. "
        f"Detections in silence, white and brown noise: {on_noise}."
    )


def commands(data):
    birds = need(data / "birds")
    with tempfile.TemporaryDirectory() as folder:
        model, hour = Path(folder) / "birds.fsm", Path(folder) / "hour.wav"
        recordings = [fs.read_audio(path)[0][0] for path in sorted(birds.glob("audio/*/*"))[::8]]
        wavfile.write(
            hour, 48000, (np.resize(np.concatenate(recordings), 3600 * 48000) * 20000).astype("i2")
        )
        evaluate = command("evaluate", birds, "--preset", "birds", cores=2)
        training = command("train", birds, "-o", model, "--preset", "birds", cores=2)
        scan = command(
            "predict", model, hour, "-o", Path(folder) / "found.csv", "--window", cores=1
        )
    rows = [("evaluate, two cores", *evaluate, ""), ("train, two cores", *training, "")]
    rows.append(("predict --window, one hour at 48 kHz, one core", *scan, 3600 / scan[0]))
    table(["Whole process", "Seconds", "Peak MB", "Times real time"], rows)


if __name__ == "__main__":
    run_parts(__doc__, species, digits, rates, detection, commands)
