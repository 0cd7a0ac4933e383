"""An evaluation as one self-contained web page."""

import base64
import html
import io
import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fourierscat.core.samples import Array
from fourierscat.core.version import __version__
from fourierscat.io.files import atomic_write
from fourierscat.io.spans import as_wav
from fourierscat.jobs.clips import clip_spans, with_surroundings
from fourierscat.jobs.describe import describe_listening
from fourierscat.jobs.estimates import Estimates
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.reports.rows import (
    DETECTION_KEY,
    class_rows,
    detection_class_rows,
    detection_score_rows,
    error_rows,
    score_rows,
    what_was_scored,
)
from fourierscat.learn.detection_scores import RIGHT, WRONG, DetectionScores
from fourierscat.plots.figures import new_figure
from fourierscat.plots.results import plot_confusion, plot_estimates, plot_reliance
from fourierscat.plots.surveys import plot_call, plot_precision_recall

_MOST_MISTAKES = 15
_CALLS_SHOWN = 6
_LONGEST_PLAYED = 8.0  # seconds
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem 1.2rem .2rem 0; text-align: left; border-bottom: 1px solid #ddd; }
td:first-child, h1 { overflow-wrap: anywhere; }
div { overflow-x: auto; }
img { max-width: 100%; }
figure { display: inline-block; width: 28rem; max-width: 100%; margin: 0 1rem 1rem 0; }
figcaption { font-size: 85%; overflow-wrap: anywhere; }
</style>"""


def _table(rows: Iterable[Iterable[Any]]) -> str:
    lines = [
        "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in row)
        for index, row in enumerate(rows)
        for tag in ["td" if index else "th"]
    ]
    return f"<div><table><tr>{'</tr><tr>'.join(lines)}</tr></table></div>"


def _image(figure: Figure, description: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png")
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'


def _mistakes(result: Evaluation) -> str:
    guess = result.probabilities.argmax(axis=1)
    confidence = result.probabilities.max(axis=1)
    wrong = [
        case for case in np.argsort(-confidence, kind="stable") if guess[case] != result.y[case]
    ]
    rows = [
        (
            result.names[case],
            result.classes[result.y[case]],
            result.classes[guess[case]],
            f"{confidence[case]:.2f}",
        )
        for case in wrong[:_MOST_MISTAKES]
    ]
    return (
        _table([("Case", "Label", "Predicted", "Probability"), *rows]) if rows else "<p>None.</p>"
    )


def _naming(result: Evaluation) -> list[str]:
    side = min(4 + 0.25 * len(result.classes), 11)
    confusion = new_figure(side, side)
    plot_confusion(result.confusion, result.classes, ax=confusion.add_subplot())
    return [
        "<h2>Naming</h2>" + _table(score_rows(result)),
        "<p>MAP is the mean of 1 / rank of the true class. Intervals are bootstrapped.</p>",
        "<h3>Confusion</h3>" + _image(confusion, "Confusion matrix"),
        "<h3>Most confidently wrong</h3><p>Check these labels first.</p>" + _mistakes(result),
        "<h3>By class</h3>" + _table(class_rows(result)),
    ]


def _detection(detection: DetectionScores) -> list[str]:
    curves = new_figure(8, 4.5)
    plot_precision_recall(detection.curves(), ax=curves.add_subplot())
    ranked = detection.judged[np.argsort(-detection.judged["probability"], kind="stable")]
    return [
        "<h2>Detection</h2>" + _table(detection_score_rows(detection)),
        f"<p>{DETECTION_KEY} cmAP is the mean, over classes, of the average precision with which",
        "recordings are ranked. AUC is over all pairs of a recording and a class.</p>",
        "<h3>Precision and recall</h3>" + _image(curves, "Precision against recall, by class"),
        "<h3>The surest right detections</h3>"
        + _calls(detection, ranked[ranked["verdict"] == RIGHT]),
        "<h3>The surest wrong ones</h3><p>Listen: some may be calls that the labels missed.</p>",
        _calls(detection, ranked[ranked["verdict"] == WRONG]),
        "<h3>By class</h3>" + _table(detection_class_rows(detection)),
        "<p>A suggested threshold balances precision and recall on these same recordings.</p>",
    ]


def _calls(detection: DetectionScores, ranked: Array) -> str:
    """Show the first of each class and recording, so that one long song does not fill the page."""
    firsts = np.unique(
        np.column_stack([ranked["class"], ranked["recording"]]), axis=0, return_index=True
    )[1]
    is_new_class = np.isin(firsts, np.unique(ranked["class"], return_index=True)[1])
    shown = np.sort(firsts[np.lexsort([firsts, ~is_new_class])][:_CALLS_SHOWN])
    return "".join(_call(detection, ranked[at]) for at in shown) or "<p>None.</p>"


def _call(detection: DetectionScores, event: Any) -> str:
    span = np.array([[event["start"], min(event["end"], event["start"] + _LONGEST_PLAYED)]])
    caption = (
        f"{detection.classes[event['class']]}, {event['probability']:.2f}: "
        f"{detection.names[event['recording']]} at {event['start']:.1f} s"
    )
    case = detection.cases[event["recording"]]
    if not isinstance(case, Path):
        return f"<p>{html.escape(caption)}</p>"
    ((_, clip),) = with_surroundings(case, span)
    band = (event["low"], event["high"]) if event["low"] > 0 else (0, clip.rate / 2)
    figure = new_figure(4.2, 2.2)
    plot_call(
        clip, clip_spans(span)[0, 0], (span[0, 0], span[0, 1], *band), ax=figure.add_subplot()
    )
    sound = base64.b64encode(as_wav(clip)).decode()
    player = f'<audio controls preload="none" src="data:audio/wav;base64,{sound}"></audio>'
    picture = _image(figure, "Spectrogram")
    return f"<figure>{picture}{player}<figcaption>{html.escape(caption)}</figcaption></figure>"


def _regression(result: Estimates) -> list[str]:
    figure = new_figure(5, 5)
    plot_estimates(result.y, result.predicted, ax=figure.add_subplot())
    worst = np.argsort(-np.abs(result.predicted - result.y), kind="stable")[:_MOST_MISTAKES]
    rows = [
        (result.names[at], f"{result.y[at]:.4g}", f"{result.predicted[at]:.4g}") for at in worst
    ]
    return [
        "<h2>Errors</h2>"
        + _table(error_rows(result))
        + _image(figure, "Estimates against targets"),
        "<h3>Furthest off</h3>" + _table([("Case", "Target", "Estimate"), *rows]),
    ]


def _scores(result: Evaluation | Estimates) -> list[str]:
    if isinstance(result, Estimates):
        return _regression(result)
    naming = _naming(result) if result.is_of_naming else []
    return naming + (_detection(result.detection) if result.detection else [])


def write_report(
    result: Evaluation | Estimates,
    path: str | os.PathLike,
    title: str = "Evaluation",
    data: Iterable[str] = (),
) -> None:
    """`data` are the lines that say what was read."""
    reliance = new_figure(8, 4.5)
    plot_reliance(result.models, ax=reliance.add_subplot())
    model = result.models[0]
    method = [f"Model: {' '.join(str(model).split())}", *describe_listening(model)]
    page = [
        f"{_HEAD}<title>{html.escape(title)}</title></head><body><h1>{html.escape(title)}</h1>",
        f"<p>{date.today()}, fourierscat {__version__}. {what_was_scored(result)}.</p>",
        *(f"<p><strong>Note.</strong> {html.escape(note)}</p>" for note in result.notes),
        *_scores(result),
        "<h2>What the model relies on</h2>" + _image(reliance, "Importance of the features"),
        "<h2>Data and method</h2>"
        + "".join(f"<p>{html.escape(line)}</p>" for line in [*data, *method]),
        "</body></html>\n",
    ]
    with atomic_write(path) as file:
        file.write("\n".join(page).encode(errors="backslashreplace"))
