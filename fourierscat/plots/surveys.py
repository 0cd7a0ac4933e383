"""Pictures of detections: through the day and the season, by threshold, and one at a time."""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fourierscat.core.samples import Array, Clip
from fourierscat.plots.figures import as_plain_text, decibels, new_figure

_MOST_CLASSES = 5  # that get a panel or a named curve of their own
_MOST_CURVES = 10
_MOST_DATES = 12
_SPECTROGRAM_DECIBELS = 60


def activity_figure(
    detections: Mapping[tuple[str, datetime], int], effort: Mapping[datetime, float]
) -> Figure:
    """Draw detections per recorded hour, by day and hour: of all classes, and of the commonest.

    `detections` counts by class and hour, and `effort` gives the seconds recorded in each hour.
    """
    days = sorted({hour.date() for hour in effort})
    column = {day: index for index, day in enumerate(days)}
    totals: Counter[str] = Counter()
    for (label, _), count in detections.items():
        totals[label] += count
    panels: list[str | None] = [label for label, _ in totals.most_common(_MOST_CLASSES)]
    if len(totals) != 1:
        panels.insert(0, None)
    n_columns = min(len(panels), 2)
    n_rows = math.ceil(len(panels) / n_columns)
    figure = new_figure(6 * n_columns, 3.4 * n_rows + 0.4)
    for number, shown in enumerate(panels, 1):
        rates = np.full((24, len(days)), np.nan)
        for hour in effort:
            rates[hour.hour, column[hour.date()]] = 0
        for (label, hour), count in detections.items():
            if shown in (None, label):
                rates[hour.hour, column[hour.date()]] += count * 3600 / effort[hour]
        ax = figure.add_subplot(n_rows, n_columns, number, facecolor="0.85")
        mesh = ax.pcolormesh(rates, cmap="viridis", vmin=0, vmax=np.nanmax(rates) or 1)
        figure.colorbar(mesh, ax=ax, label="Detections per recorded hour")
        ticks = range(0, len(days), math.ceil(len(days) / _MOST_DATES))
        ax.set_xticks(
            [tick + 0.5 for tick in ticks],
            [str(days[tick]) for tick in ticks],
            rotation=45,
            ha="right",
        )
        title = (
            f"All classes ({totals.total():,})"
            if shown is None
            else f"{as_plain_text(shown)} ({totals[shown]:,})"
        )
        ax.set(title=title, ylabel="Hour, by the recorder's clock", yticks=range(0, 25, 6))
    figure.suptitle("Days with recordings. Grey hours were not recorded.", size=10)
    return figure


def plot_precision_recall(curves: Mapping[str, tuple[Array, Array]], *, ax: Axes) -> list:
    """Draw each class's recall and precision as its threshold falls. The first few are named."""
    lines = []
    style: dict[str, Any]
    for index, (label, (recall, precision)) in reversed(list(enumerate(curves.items()))):
        if index < _MOST_CURVES:
            style = {"color": colormaps["tab10"](index), "label": " " + as_plain_text(label)}
        else:
            style = {"color": "0.8", "linewidth": 0.6}
        lines += ax.step(np.append(0, recall), np.append(precision[:1], precision), **style)
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    if curves:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)
    return lines


def plot_call(clip: Clip, start: float, box: tuple[float, float, float, float], *, ax: Axes) -> Any:
    """Draw a clip that begins at `start`, and a box of start, end, lowest and highest Hz."""
    from scipy.signal import spectrogram

    n = min(2 ** round(math.log2(clip.rate / 90)), clip.samples.shape[1])
    hertz, _, power = spectrogram(clip.samples[0], clip.rate, "hann", n, n * 3 // 4)
    top = min(clip.rate / 2, max(1.5 * box[3], 8000))
    levels = decibels(power[(hertz <= top) & (hertz > top / 50)], 10, _SPECTROGRAM_DECIBELS)
    extent = start, start + clip.samples.shape[1] / clip.rate, top / 50_000, top / 1000
    image = ax.imshow(levels, "gray_r", aspect="auto", origin="lower", extent=extent)
    corner = box[0], box[2] / 1000
    ax.add_patch(
        Rectangle(corner, box[1] - box[0], (box[3] - box[2]) / 1000, fill=False, color="tab:red")
    )
    ax.set(xlabel="Time (s)", ylabel="kHz")
    return image
