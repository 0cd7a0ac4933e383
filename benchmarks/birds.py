"""The audio presets beside librosa's statistics, and across sample rates."""

from functools import cache

import numpy as np
from common import need, run_parts, table
from scipy.signal import resample_poly
from sklearn.preprocessing import FunctionTransformer

import fourierscat as fs
from fourierscat.jobs.evaluate import cross_validate, score_model
from fourierscat.jobs.labelled import Labelled, load_labelled
from fourierscat.jobs.splits import make_folds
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


if __name__ == "__main__":
    run_parts(__doc__, species, digits, rates)
