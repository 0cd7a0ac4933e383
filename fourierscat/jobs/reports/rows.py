"""Results as rows of text, for a terminal or a page."""

from collections.abc import Sequence

from fourierscat.jobs.compare import Comparison
from fourierscat.jobs.evaluation import Evaluation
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
