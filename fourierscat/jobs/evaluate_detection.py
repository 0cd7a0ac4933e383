"""Scanning held-out recordings, as `predict --window` would, and scoring what is found."""

from dataclasses import dataclass, replace

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.signals import Case
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.wording import listed
from fourierscat.io.opening import opened
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.labelled import Labelled
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.detection import LOWEST_KEPT, DetectionRule, events_under, joined, scan_sound
from fourierscat.learn.detection_scores import DetectionScores, judge
from fourierscat.learn.predictor import Predictor
from fourierscat.timeline.marks import Marks


@dataclass(frozen=True, eq=False)
class _Recording:
    seconds: float
    best: Array
    judged: Array
    by_mark: Array  # (known marks, classes): the best probabilities where each is


def evaluate_detection(
    data: Labelled, tests: list[tuple[SignalClassifier, Array]], method: str, notes: list[str]
) -> Evaluation:
    """Score each model on its recordings. Each marked sound is also a case, to be named."""
    marks = data.marks or [Marks.of([label], "y") for label in data.labels.tolist()]
    rows = np.concatenate([own for _, own in tests])
    known = list(dict.fromkeys(str(label) for model, _ in tests for label in model.classes_))
    labelled = {str(label) for row in rows for label in marks[row].known}
    classes = sorted(labelled.union(known))
    untrained = set()
    found: list[_Recording] = []
    for model, own in tests:
        numbered = [
            (model.predictor_, classes, len(found) + at, data.cases[row], marks[row])
            for at, row in enumerate(own)
        ]
        found += list(ordered_map(lambda each: _scan(*each), numbered, count_threads(model.n_jobs)))
        untrained |= {str(label) for row in own for label in marks[row].known} - set(
            map(str, model.classes_)
        )
    if untrained:
        notes = [
            *notes,
            f"Tested where never trained on, and counted as missed: {listed(sorted(untrained))}.",
        ]
    detection = DetectionScores(
        classes,
        cases=[data.cases[row] for row in rows],
        names=[data.names[row] for row in rows],
        marks=[marks[row] for row in rows],
        seconds=np.array([each.seconds for each in found]),
        best=np.array([each.best for each in found]),
        judged=np.concatenate([each.judged for each in found]),
    )
    sounds = [
        (row, start, str(label))
        for row in rows
        for start, label in zip(marks[row].starts, marks[row].labels)
        if label is not None and len(classes) > 1  # one class would always be named rightly
    ]
    return Evaluation(
        method,
        classes,
        y=np.array([classes.index(label) for _, _, label in sounds], int),
        probabilities=np.concatenate([each.by_mark for each in found])[: len(sounds)],
        names=[f"{data.names[row]} at {start:.2f} s" for row, start, _ in sounds],
        groups=data.groups[[row for row, _, _ in sounds]],
        models=[model for model, _ in tests],
        notes=notes,
        detection=detection,
    )


def _scan(
    predictor: Predictor, classes: list[str], number: int, case: Case, marks: Marks
) -> _Recording:
    rule = DetectionRule.of(predictor)
    if predictor.detector is not None:  # a run of windows depends on its threshold; a call does not
        rule = replace(rule, thresholds=np.where(np.isfinite(rule.thresholds), LOWEST_KEPT, np.inf))
    with opened(case, f"case {number}", warns=False) as source:
        scanned = joined(scan_sound(predictor, source, rule))
    own = np.array([classes.index(str(label)) for label in predictor.classes])
    events = events_under(predictor, scanned, rule)
    events["class"] = own[events["class"]]
    probabilities = np.zeros((len(scanned.starts), len(classes)), np.float32)
    probabilities[:, own] = scanned.probabilities

    columns = np.array(
        [-1 if label is None else classes.index(str(label)) for label in marks.labels], int
    )
    by_mark = []
    for start, end, column in zip(marks.starts, marks.ends, columns):
        if column >= 0:
            best = probabilities[(scanned.starts <= end) & (scanned.ends >= start)].max(
                axis=0, initial=0
            )
            others = columns[
                (marks.starts <= end) & (marks.ends >= start) & (columns >= 0) & (columns != column)
            ]
            best[others] = 0  # a class that sounds there too is no mistake
            by_mark.append(best)
    judged = judge(events, marks, classes, number)
    return _Recording(
        scanned.ends[-1], probabilities.max(axis=0), judged, np.reshape(by_mark, (-1, len(classes)))
    )
