"""Figures that need no screen, and axes in physical units."""

import os
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.files import atomic_write, suffix_of

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def new_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=110, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def check_picture_path(path: str | os.PathLike) -> None:
    if suffix_of(path) not in _FORMATS:
        raise InputError(f"cannot write {path}: a picture's name must end in {', '.join(_FORMATS)}")


def save_figure(figure: Figure, path: str | os.PathLike) -> None:
    check_picture_path(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=suffix_of(path)[1:])


def as_plain_text(text: Any, longest: int = 40) -> str:
    """Keep a user's text from being read as mathematics, or from crowding out the picture."""
    text = " ".join(str(text).encode(errors="backslashreplace").decode().split())
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def frequency_axis(axis: Axis, name: str, rate: float | None) -> None:
    axes: Any = axis.axes
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(f"{name} ({'Hz' if rate else 'cycles per sample'})")


def log_edges(centres: Array) -> Array:
    """Return the edges of cells around ordered centres on a logarithmic axis."""
    logs = np.log(centres)
    steps = np.diff(logs) if len(logs) > 1 else np.array([0.5])
    return np.exp(
        np.concatenate(
            [[logs[0] - steps[0] / 2], (logs[1:] + logs[:-1]) / 2, [logs[-1] + steps[-1] / 2]]
        )
    )


def on_grid(x: Array, y: Array, values: Array) -> tuple[Array, Array, Array]:
    """Sum values by their distinct x and y. Cells that hold none are masked."""
    xs, column = np.unique(x, return_inverse=True)
    ys, row = np.unique(y, return_inverse=True)
    sums, counts = np.zeros((2, len(ys), len(xs)))
    np.add.at(sums, (row, column), values)
    np.add.at(counts, (row, column), 1)
    return xs, ys, np.ma.masked_where(counts == 0, sums)


def decibels(values: Array, per_decade: float, span: float) -> Array:
    """Return levels below the largest value, down to `-span`."""
    relative = values / (values.max() or 1)
    return per_decade * np.ma.log10(np.ma.maximum(relative, 10 ** (-span / per_decade)))
