"""One figure of a network and, if there is one, of a recording's way through it."""

import math
import os
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.limits import MAX_SECONDS
from fourierscat.core.samples import Clip
from fourierscat.fourier.layers import Layers
from fourierscat.fourier.parameters import per_layer
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.io.audio import AudioFile
from fourierscat.jobs import NETWORK_PANELS, PANELS
from fourierscat.plots.figures import as_plain_text, new_figure
from fourierscat.plots.scattering import (
    plot_bank,
    plot_invariants,
    plot_littlewood_paley,
    plot_scalogram,
    plot_second_order,
    plot_sparsity,
    plot_waveform,
)
from fourierscat.timeline.windows import check_duration

_PER_LAYER = ("bank", "sparsity")


def read_excerpt(path: str | os.PathLike, start: float, duration: float) -> Clip:
    """Return up to `duration` seconds from `start`, mixed down, decoding no further than that."""
    with AudioFile(path) as file:
        first = round((start and check_positive("start", start, MAX_SECONDS)) * file.rate)
        last = first + round(check_duration("duration", duration) * file.rate)
        pieces = []
        for chunk in file.chunks(mix=True):
            at = file.n_samples - chunk.shape[1]
            pieces.append(chunk[:, max(first - at, 0) : last - at].copy())
            if file.n_samples >= last:
                break
    file.warn()
    if file.n_samples <= first:
        raise InputError(f"{path} ends at {file.n_samples / file.rate:.2f} s, before {start:g} s")
    return Clip(np.concatenate(pieces, axis=1), file.rate)


def picture(
    scattering: FourierScattering, clip: Clip | None, panels: Sequence[str] = (), title: str = ""
) -> Figure:
    """Draw the `PANELS` named, or all that there is something to draw for."""
    depth = len(per_layer(scattering))
    for panel in panels:
        check_choice("a panel", panel, PANELS)
        if clip is None and panel not in NETWORK_PANELS:
            raise InputError(f"the {panel} picture needs a recording")
    panels = panels or [
        p for p in (PANELS if clip else NETWORK_PANELS) if p != "second-order" or depth > 1
    ]
    # Supports do not depend on what is in the signal, so noise can stand in for one.
    clip = clip or Clip(
        np.random.default_rng(0).normal(size=(1, 2**16)), scattering.sample_rate or 48_000
    )
    layers = scattering.fit([clip]).layers(clip)

    cells = [
        (panel, layer)
        for panel in panels
        if panel != "scalogram"
        for layer in (range(1, depth + 1) if panel in _PER_LAYER else [1])
    ]
    # The Littlewood-Paley sum goes last, so that the pairs of layers stay side by side.
    cells.sort(key=lambda cell: cell[0] == "littlewood-paley")
    n_columns = min(2, len(cells)) or 1
    top_heights = [1.0, 3.2] if "scalogram" in panels else []
    heights = top_heights + [2.8] * math.ceil(len(cells) / n_columns)
    figure = new_figure(12 if top_heights else 6 * n_columns, sum(heights) + 0.6)
    grid = figure.add_gridspec(len(heights), n_columns, height_ratios=heights)
    figure.suptitle(as_plain_text(title, 100))
    if top_heights:
        above = figure.add_subplot(grid[0, :])
        below = figure.add_subplot(grid[1, :], sharex=above)
        plot_waveform(clip.samples[0], clip.rate, ax=above)
        above.tick_params(labelbottom=False)
        figure.colorbar(plot_scalogram(layers, ax=below), ax=below, label="Level (dB)", pad=0.01)
    for index, (panel, layer) in enumerate(cells):
        row, column = divmod(index, n_columns)
        span = slice(column, None if index == len(cells) - 1 else column + 1)
        _draw(
            panel, layer, scattering, layers, figure.add_subplot(grid[len(top_heights) + row, span])
        )
    return figure


def _draw(panel: str, layer: int, scattering: FourierScattering, layers: Layers, ax: Axes) -> None:
    if panel == "invariants":
        plot_invariants(layers, ax=ax)
    elif panel == "second-order":
        ax.figure.colorbar(plot_second_order(layers, ax=ax), ax=ax, label="Level (dB)", pad=0.02)
    elif panel == "bank":
        plot_bank(scattering, ax=ax, layer=layer)
    elif panel == "sparsity":
        plot_sparsity(layers, ax=ax, order=layer)
    else:
        for each in layers.paths:
            plot_littlewood_paley(scattering, ax=ax, layer=each)
