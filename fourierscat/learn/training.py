"""From a prepared dataset and its labels to a model that names a class, lists them, or detects."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from fourierscat.core.errors import DataWarning, InputError
from fourierscat.core.ranks import LOCAL, Ranks
from fourierscat.core.samples import Array
from fourierscat.core.transformer import SignalTransformer
from fourierscat.io.notes import Notes
from fourierscat.io.opening import name_of_case
from fourierscat.learn.calibration import calibrated
from fourierscat.learn.card import Card
from fourierscat.learn.channel_choice import within_budget
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.detector import Detector
from fourierscat.learn.detector_training import train_detector
from fourierscat.learn.heads import Head
from fourierscat.learn.metrics import ranking_scores
from fourierscat.learn.predictor import AUTO, NUMBER, Predictor
from fourierscat.learn.rehearsal import select_and_fit
from fourierscat.learn.settings import Settings, can_detect, check_settings
from fourierscat.learn.targets import (
    Scale,
    Targets,
    as_numbers,
    case_weights,
    encode,
    encode_classes,
    strata_of,
)
from fourierscat.learn.users_parts import for_class_numbers, weights_of_classes
from fourierscat.sound.hearing import Hearing
from fourierscat.timeline.marks import Marks, as_marks


def train_predictor(
    settings: Settings,
    dataset: Dataset,
    labels: Any,
    groups: Any = None,
    sample_weight: Any = None,
    ranks: Ranks = LOCAL,
) -> Predictor:
    """Train on what `prepare` returned, or on a subset of it."""
    check_settings(settings)
    if settings._is_regression:
        return _train_to_estimate(settings, dataset, labels, groups, sample_weight, ranks)
    marks = marks_to_learn(settings, labels, len(dataset.signals))
    if marks is not None:
        return ranks.on_leader(
            lambda: _train_to_list(settings, dataset, marks, groups, sample_weight)
        )
    classes, y = encode_classes(labels, len(dataset.signals))
    groups = None if groups is None else encode(groups, len(y), "groups")[1]
    weights = case_weights(sample_weight, None, classes, y)
    hearing, is_heard = _without_silence(dataset, y)
    weights = np.where(is_heard, weights, 0)
    targets = Targets(y, case_weights(weights, settings.class_weight, classes, y), groups)
    if not targets.weights.all():
        kept = np.flatnonzero(targets.weights)
        dataset = dataset.subset(kept)
        weights = weights[kept]
        classes, y = encode_classes(classes[y[kept]], len(kept))
        targets = replace(targets[kept], y=y)

    trained = None
    if dataset.recordings is not None:
        # The detector balances the classes by a rule of its own.
        is_balanced = settings.class_weight == "balanced"
        cases = replace(targets, weights=weights) if is_balanced else targets
        own_marks = [Marks.of([label], "y") for label in classes[y].tolist()]
        trained = ranks.on_leader(
            lambda: train_detector(settings, "ridge", dataset, own_marks, classes, cases)
        )
    if trained is not None and settings.classifier == "ridge" and settings.selector is None:
        head = calibrated(trained.detector.head, trained.pooled_scores, targets)
        predictor = _of_detector(
            settings, classes, replace(trained.detector, head=head), trained.importances
        )
    else:
        predictor = _train_on_selection(settings, dataset, classes, targets, ranks)
        predictor = replace(predictor, detector=trained.detector if trained else None)
    is_present = y[:, None] == np.arange(len(classes))
    held_out = ranking_scores(trained.best_scores, is_present) if trained else {}
    card = Card.of(dataset.signals, np.bincount(y), held_out)
    return replace(predictor, hearing=hearing, card=card)


def _train_to_estimate(
    settings: Settings, dataset: Dataset, y: Any, groups: Any, sample_weight: Any, ranks: Ranks
) -> Predictor:
    numbers = as_numbers(y, len(dataset.signals))
    if len(numbers) < 2:
        raise InputError("a regression needs two cases or more; got 1 sample")
    strata = strata_of(numbers)
    weights = case_weights(sample_weight, None, strata, strata)
    hearing, is_heard = _without_silence(dataset, np.zeros_like(strata))
    kept = np.flatnonzero(is_heard & (weights > 0))
    scale = Scale.of(numbers[kept])
    targets = Targets(
        strata_of(numbers[kept]),
        weights[kept],
        None if groups is None else encode(groups, len(numbers), "groups")[1][kept],
        scale.to_scores(numbers[kept]),
    )
    dataset = dataset.subset(kept) if len(kept) < len(numbers) else dataset
    predictor = _train_on_selection(settings, dataset, np.array([NUMBER]), targets, ranks)
    card = Card.of(dataset.signals, np.array([len(kept)]), {})
    return replace(predictor, scale=scale, hearing=hearing, card=card)


def marks_to_learn(settings: Settings, labels: Any, n_cases: int) -> list[Marks] | None:
    """Return each case's marks, or None if the model is to name one class out of several."""
    marks = as_marks(labels, n_cases)
    if not can_detect(settings):
        if marks is not None:
            raise InputError(
                "timed labels, and several labels to a case, need a model that detects: "
                "the birds preset, or CallScattering with a window"
            )
        return None
    if marks is None:
        classes, _ = encode(labels, n_cases)
        marks = [Marks.of(classes.tolist(), "y")] * n_cases if len(classes) == 1 else None
    if marks is not None and not any(each.known for each in marks):
        raise InputError("no case has a label, so there is nothing to learn")
    return marks


def _train_to_list(
    settings: Settings, dataset: Dataset, marks: list[Marks], groups: Any, sample_weight: Any
) -> Predictor:
    labels = [label for each in marks for label in each.labels if label is not None]
    classes, of_label = encode(labels, len(labels))
    if settings.selector is not None:
        warnings.warn(
            "a detector uses every feature, so none are selected", DataWarning, stacklevel=2
        )
    strata = rarest_labels(marks)
    weights = case_weights(sample_weight, None, classes, strata)
    if isinstance(settings.class_weight, dict):
        weights = weights * np.append(weights_of_classes(settings.class_weight, classes), 1)[strata]
    cases = Targets(
        strata, weights, None if groups is None else encode(groups, len(marks), "groups")[1]
    )
    classifier = settings.classifier
    if not isinstance(classifier, str):
        classifier = for_class_numbers(classifier, classes, settings.random_state)
    trained = train_detector(settings, classifier, dataset, marks, classes, cases)
    is_present = np.array([[label in each.labels for label in classes.tolist()] for each in marks])
    card = Card.of(
        dataset.signals, np.bincount(of_label), ranking_scores(trained.best_scores, is_present)
    )
    predictor = _of_detector(settings, classes, trained.detector, trained.importances)
    return replace(
        predictor,
        lists_classes=True,
        hearing=dataset.listening.hearing if dataset.listening else None,
        card=card,
    )


def rarest_labels(marks: list[Marks]) -> Array:
    """Return, for each recording, the class number of its rarest label, or one past the last."""
    sizes = Counter(label for each in marks for label in each.known)
    classes = encode(list(sizes), len(sizes))[0].tolist() if sizes else []
    number = {label: index for index, label in enumerate(classes)}
    return np.array(
        [
            number[min(each.known, key=sizes.__getitem__)] if each.known else len(classes)
            for each in marks
        ]
    )


def _of_detector(
    settings: Settings, classes: Array, detector: Detector, importances: Array
) -> Predictor:
    features = detector.features.keep(np.arange(detector.features.n_columns_))
    predictor = _predictor(settings, classes, [features], detector.head, importances)
    return replace(predictor, detector=detector, origins=[0])


def _train_on_selection(
    settings: Settings, dataset: Dataset, classes: Array, targets: Targets, ranks: Ranks
) -> Predictor:
    y = classes[targets.y] if targets.numbers is None else targets.numbers
    dataset = replace(dataset, transformers=ranks.on_leader(lambda: dataset.fit_transformers(y)))
    dataset, offered, gains = within_budget(settings, dataset, targets, ranks)
    classifier = settings.classifier
    if not isinstance(classifier, str):
        classifier = for_class_numbers(classifier, classes, settings.random_state)
    columns, head, importances = select_and_fit(
        settings, classifier, dataset, offered, targets, ranks
    )
    own_columns = dataset.split(columns)
    origins = [index for index, own in enumerate(own_columns) if len(own)]
    features = [dataset.transformers[index].keep(own_columns[index]) for index in origins]
    is_of_series = settings.window is None and dataset.listening is None
    lengths = dataset.lengths() if settings.window == AUTO or is_of_series else None
    predictor = _predictor(settings, classes, features, head, importances)
    return replace(predictor, lengths=lengths, origins=origins, channel_gains=gains)


def _predictor(
    settings: Settings,
    classes: Array,
    features: list[SignalTransformer],
    head: Head,
    importances: Array,
) -> Predictor:
    return Predictor(
        classes=classes,
        features=features,
        head=head,
        importances=(importances + 1e-300) / (importances + 1e-300).sum(),
        window=settings.window,
        hop=settings.hop,
        weighting=settings.weighting,
    )


def held_out_answers(predictor: Predictor, dataset: Dataset) -> Array:
    """Predict another subset of the dataset that `predictor` was trained on a subset of."""
    tables = []
    for pruned, origin in zip(predictor.features, predictor.origins):
        table = dataset.tables[origin]
        tables.append(pruned.compute(dataset.signals) if table is None else table[:, pruned.kept_])
    scores = dataset.pool(predictor.score_rows(tables))
    if dataset.listening and predictor.hearing and predictor.hearing.silence is not None:
        scores[dataset.listening.is_silent] = 0
    return predictor.answers(scores)


def _without_silence(dataset: Dataset, y: Array) -> tuple[Hearing | None, Array]:
    """Return a model's hearing, and which cases to train on. Silence counts only as a class."""
    listening = dataset.listening
    if listening is None:
        return None, np.ones(len(y), bool)
    is_of_silent_class = (np.bincount(y, listening.is_silent) > np.bincount(y) / 2)[y]
    is_stray = listening.is_silent & ~is_of_silent_class
    names = (
        name_of_case(dataset.signals[index], index) for index in np.flatnonzero(is_stray).tolist()
    )
    notes = Notes()
    notes.add("Not trained on, as silent, or with channels that cancel when mixed", *names)
    notes.warn_of_each()
    if is_of_silent_class.any():
        return replace(listening.hearing, silence=None), ~is_stray
    return listening.hearing, ~is_stray
