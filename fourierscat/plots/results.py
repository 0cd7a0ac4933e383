"""Pictures of what a classifier gets right, and of what it relies on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fourierscat.core.samples import Array
from fourierscat.learn.model import SignalModel
from fourierscat.plots.figures import as_plain_text, frequency_axis, log_edges, on_grid

_MOST_NAMED = 60
_MARKERS = "os^vDPX<>"  # one fewer than the colours, so that no pair comes round soon


def plot_confusion(counts: Array, classes: Sequence[Any], *, ax: Axes) -> Any:
    """Draw `(classes, classes)` counts, a row per true class, shaded by their share of the row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="Predicted", ylabel="True")
    if len(classes) <= _MOST_NAMED:
        names = list(map(as_plain_text, classes))
        size = 9 if len(classes) <= 25 else 6
        ax.set_xticks(
            range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=size
        )
        ax.set_yticks(range(len(names)), names, size=size)
        for row, column in zip(*np.nonzero(counts)):
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(
                column, row, counts[row, column], ha="center", va="center", color=colour, size=size
            )
    return image


def plot_estimates(y: Array, predicted: Array, *, ax: Axes) -> Any:
    """Draw a regression's estimates against its targets."""
    ax.axline((y.mean(), y.mean()), slope=1, color="0.6", linewidth=1)
    ax.set(xlabel="Target", ylabel="Estimate")
    return ax.scatter(y, predicted, s=8, alpha=min(1, max(0.05, 300 / len(y))), linewidths=0)


def plot_reliance(models: Sequence[SignalModel], *, ax: Axes) -> Any:
    """Draw the models' mean importances: by frequency and modulation rate, or else by channel."""
    points = []
    for model in models:
        start = 0
        for transformer in model.features_:
            table = transformer.feature_table()
            importances = model.feature_importances_[start : start + len(table)] / len(models)
            start += len(table)
            if "frequency1" in (fields := table.dtype.names or ()):
                rates = table["frequency2"] if "frequency2" in fields else 0 * importances
                points.append(np.stack([table["frequency1"], np.nan_to_num(rates), importances]))
    if not points or not np.isfinite(np.hstack(points)[0]).any():
        return _plot_channels(models, ax)
    carrier, rate, importance = np.hstack(points)[:, np.isfinite(np.hstack(points)[0])]
    # Transformers' filters differ, so all go in half octaves of carrier and octaves of rate.
    carrier = 2 ** (np.round(2 * np.log2(carrier)) / 2)
    rate = np.where(rate > 0, 2 ** np.round(np.log2(np.where(rate > 0, rate, 1))), 0)
    carriers, rates, grid = on_grid(carrier, rate, 100 * importance)
    mesh = ax.pcolormesh(log_edges(carriers), np.arange(len(rates) + 1), grid, cmap="viridis")
    sample_rate = models[0].features_[0].sample_rate_
    frequency_axis(ax.xaxis, "Frequency", sample_rate)
    ax.set_yticks(
        np.arange(len(rates)) + 0.5, [f"{each:.4g}" if each else "none" for each in rates]
    )
    ax.set_ylabel(f"Modulation rate ({'Hz' if sample_rate else 'cycles per sample'})")
    ax.figure.colorbar(mesh, ax=ax, label="Share of importance (%)")
    return mesh


def _plot_channels(models: Sequence[SignalModel], ax: Axes) -> Any:
    importances = np.mean([model.channel_importances_ for model in models], axis=0)
    best = np.argsort(-importances, kind="stable")[:25]
    names = models[0].channel_names_ or [f"channel {index}" for index in range(len(importances))]
    bars = ax.barh(range(len(best)), 100 * importances[best])
    ax.set_yticks(range(len(best)), [as_plain_text(names[index]) for index in best])
    ax.set_xlabel("Share of importance (%)")
    ax.invert_yaxis()
    return bars


def plot_comparison(rows: Sequence[Any], *, ax: Axes, metric: str = "map") -> list:
    """Draw each row of `compare` as its difference from the first, with the paired interval."""
    names = list(dict.fromkeys(row.name for row in rows))
    classifiers = list(dict.fromkeys(row.classifier for row in rows))
    artists = []
    for index, classifier in enumerate(classifiers):
        mine = [row for row in rows if row.classifier == classifier]
        at = np.array([names.index(row.name) for row in mine]) + 0.25 * (
            index - (len(classifiers) - 1) / 2
        )
        change = [row.evaluation.scores[metric] - row.baseline.scores[metric] for row in mine]
        label = f"{as_plain_text(classifier)} (0 is {mine[0].baseline.scores[metric]:.3f})"
        artists += ax.plot(change, at, "o", label=label)
        low, high = np.array([row.differences[metric] for row in mine]).T
        ax.hlines(at, low, high, color=artists[-1].get_color())
    seconds = {row.name: row.seconds for row in rows}
    ax.set_yticks(
        range(len(names)), [f"{as_plain_text(name)} ({seconds[name]:.1f} s)" for name in names]
    )
    ax.axvline(0, color="grey", linewidth=0.5)
    ax.set_xlabel(
        f"{metric.upper()} less that of {as_plain_text(names[0])}, with paired 95 % intervals"
    )
    ax.invert_yaxis()
    ax.legend()
    return artists


def plot_stability(movements: Sequence[Any], *, ax: Axes, order: Sequence[str] = ()) -> list:
    """Draw `stability`'s records of one change. Sets of features take their colours by `order`."""
    names = list(dict.fromkeys([*order, *(each.features for each in movements)]))
    artists = []
    for index, name in enumerate(names):
        curve = [(each.size, each.distance) for each in movements if each.features == name]
        if curve:
            style: dict[str, Any] = {
                "color": f"C{index}",
                "marker": _MARKERS[index % len(_MARKERS)],
            }
            label = as_plain_text(name)
            artists += ax.plot(*zip(*curve), label=label, markersize=4, clip_on=False, **style)
    artists.append(ax.axhline(1, color="0.3", linestyle="--", linewidth=1, label="between classes"))

    change = movements[0].change
    unit = movements[0].unit
    sizes = list(dict.fromkeys(each.size for each in movements))
    if min(sizes) > 0 and not unit.startswith("dB"):
        ax.set_xscale("log")
        ax.minorticks_off()
    ax.set_xticks(sizes, [f"{size:g}" for size in sizes])
    ax.xaxis.set_inverted(sizes[0] > sizes[-1])  # the change always grows to the right
    ax.set_ylim(0, 1.08 * max(1, *(each.distance for each in movements)))
    ax.set(xlabel=f"{change.capitalize()} ({unit})", ylabel="Move / class distance")
    return artists
