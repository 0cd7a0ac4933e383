"""Results as rows of text, for a terminal or a page."""

import textwrap
from collections.abc import Sequence

from fourierscat.core.wording import aligned, counted
from fourierscat.jobs.compare import Comparison
from fourierscat.jobs.estimates import Estimates
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.stability.results import Stability
from fourierscat.learn.detection_scores import DetectionScores
from fourierscat.learn.metrics import interval

_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "top3": "Top-3",
    "map": "MAP",
}


def score_rows(result: Evaluation) -> list[tuple[str, ...]]:
    rows = [
        (_TITLES[name], f"{result.scores[name]:.3f}", f"{low:.3f} to {high:.3f}")
        for name, (low, high) in interval(result.resampled).items()
        if name != "top3" or len(result.classes) > 3  # or it is always 1
    ]
    return [("Score", "Value", "95 % interval"), *rows]


def error_rows(result: Estimates) -> list[tuple[str, ...]]:
    def figure(value: float | None) -> str:
        return "-" if value is None else f"{value:.4g}"

    rows = [
        (title, figure(result.scores[name]), " to ".join(map(figure, result.intervals[name])))
        for name, title in {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}.items()
    ]
    return [("Score", "Value", "95 % interval"), *rows]


def class_rows(result: Evaluation) -> list[tuple[str, ...]]:
    rows = [
        (
            label,
            str(found["cases"]),
            *(
                "-" if found[k] is None else f"{found[k]:.2f}"
                for k in ("recall", "precision", "map")
            ),
        )
        for label, found in result.per_class().items()
    ]
    return [("Class", "Cases", "Recall", "Precision", "MAP"), *rows]


def comparison_rows(comparisons: Sequence[Comparison]) -> list[tuple[str, ...]]:
    rows = [
        ("Features", "Classifier", "Columns", "Seconds", "Accuracy", "MAP", "Change in MAP (95 %)")
    ]
    for row in sorted(comparisons, key=lambda row: row.classifier):
        scores = row.evaluation.scores
        low, high = row.differences["map"]
        change = f"{scores['map'] - row.baseline.scores['map']:+.3f} ({low:+.3f} to {high:+.3f})"
        rows.append(
            (
                row.name,
                row.classifier,
                str(row.n_columns),
                f"{row.seconds:.1f}",
                f"{scores['accuracy']:.3f}",
                f"{scores['map']:.3f}",
                "" if row.evaluation is row.baseline else change,
            )
        )
    return list(rows)


def _figure(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


STABILITY_KEY = "How far the median case moves, where 1 is the distance between two classes' means:"


def stability_rows(result: Stability) -> list[tuple[str, ...]]:
    """Return each change at its middle size and its largest, with a column for each set."""
    names = list(dict.fromkeys(each.features for each in result.movements))
    rows = [("Change", "Size", *names)]
    for change, movements in result.by_change().items():
        sizes = list(dict.fromkeys(each.size for each in movements))
        for size in dict.fromkeys([sizes[(len(sizes) - 1) // 2], sizes[-1]]):
            moved = {each.features: each.distance for each in movements if each.size == size}
            figures = (_figure(moved.get(name)) for name in names)
            rows.append((change, _with_unit(size, movements[0].unit), *figures))
    *_, last = result.by_change().values()  # a shift, which comes first, has a space of its own
    within = {each.features: each.within_class for each in last}
    return [*rows, ("another case", "same class", *(_figure(within.get(name)) for name in names))]


def _with_unit(size: float, unit: str) -> str:
    singular = {"steps": "step", "semitones": "semitone"}.get(unit, unit)
    return f"{size:g} {singular if size == 1 else unit}"


def detection_score_rows(detection: DetectionScores) -> list[tuple[str, ...]]:
    scores = detection.scores
    return [
        ("Detection", "Value"),
        ("cmAP", _figure(scores["cmap"], 3)),
        ("AUC", _figure(scores["auc"], 3)),
        (f"Precision at {detection.threshold:g}", _figure(scores["precision"], 3)),
        (f"Recall at {detection.threshold:g}", _figure(scores["recall"], 3)),
        ("False detections an hour", _figure(scores["false_per_hour"], 1)),
    ]


def detection_class_rows(detection: DetectionScores) -> list[tuple[str, ...]]:
    rows = [
        (
            label,
            str(row["labelled"]),
            _figure(row["precision"]),
            _figure(row["recall"]),
            _figure(row["false_per_hour"], 1),
            _figure(row["suggested_threshold"]),
        )
        for label, row in detection.per_class.items()
    ]
    return [
        ("Class", "Labelled", "Precision", "Recall", "False an hour", "Suggested threshold"),
        *rows,
    ]


def what_was_scored(result: Evaluation | Estimates) -> str:
    if isinstance(result, Estimates) or result.is_of_naming:
        return f"{len(result.y):,} cases, scored by {result.method}"
    assert result.detection is not None
    minutes = result.detection.seconds.sum() / 60
    recordings = counted(len(result.detection.marks), "recording")
    return f"{recordings}, {minutes:,.1f} minutes, scored by {result.method}"


#: What a reader must know of the figures of detection.
DETECTION_KEY = (
    "A detection is right if it overlaps a labelled call of its class that no better one took, or "
    "is the best of its class in a recording labelled as a whole. A dash is a figure that these "
    "recordings cannot give, such as cmAP where every recording holds the class."
)


def as_text(result: Evaluation | Estimates) -> str:
    if isinstance(result, Estimates):
        return aligned(error_rows(result))
    paragraphs = []
    if result.detection is not None:
        tables = detection_class_rows(result.detection), detection_score_rows(result.detection)
        paragraphs += [*map(aligned, tables), textwrap.fill(DETECTION_KEY, 100)]
    if result.is_of_naming:
        paragraphs += [aligned(class_rows(result)), aligned(score_rows(result))]
    return "\n\n".join(paragraphs)
