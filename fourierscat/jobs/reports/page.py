"""An evaluation as one self-contained web page."""

import base64
import html
import io
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fourierscat.io.files import atomic_write
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.reports.rows import class_rows, score_rows
from fourierscat.plots.figures import new_figure
from fourierscat.plots.results import plot_confusion, plot_reliance

_MOST_MISTAKES = 15
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem 1.2rem .2rem 0; text-align: left; border-bottom: 1px solid #ddd; }
td:first-child, h1 { overflow-wrap: anywhere; }
div { overflow-x: auto; }
img { max-width: 100%; }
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


def write_report(
    result: Evaluation, path: str | os.PathLike, title: str = "Evaluation", data: Iterable[str] = ()
) -> None:
    """`data` are the lines that say what was read."""
    side = min(4 + 0.25 * len(result.classes), 11)
    confusion = new_figure(side, side)
    reliance = new_figure(8, 4.5)
    plot_confusion(result.confusion, result.classes, ax=confusion.add_subplot())
    plot_reliance(result.models, ax=reliance.add_subplot())
    page = [
        f"{_HEAD}<title>{html.escape(title)}</title></head><body><h1>{html.escape(title)}</h1>",
        f"<p>{len(result.y):,} cases of {len(result.classes)} classes,",
        f"scored by {result.method}.</p>",
        *(f"<p><strong>Note.</strong> {html.escape(note)}</p>" for note in result.notes),
        _table(score_rows(result)),
        "<p>MAP is the mean of 1 / rank of the true class. Intervals are bootstrapped.</p>",
        "<h2>Confusion</h2>" + _image(confusion, "Confusion matrix"),
        "<h2>Most confidently wrong</h2><p>Check these labels first.</p>" + _mistakes(result),
        "<h2>What the model relies on</h2>" + _image(reliance, "Importance of the features"),
        "<h2>By class</h2>" + _table(class_rows(result)),
        "<h2>What was read</h2>" + "".join(f"<p>{html.escape(line)}</p>" for line in data),
        "</body></html>\n",
    ]
    with atomic_write(path) as file:
        file.write("\n".join(page).encode(errors="backslashreplace"))
