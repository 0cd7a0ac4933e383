"""One figure of a network and, if there is one, of a recording's way through it."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fourierscat import plots
from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.limits import MAX_SECONDS
from fourierscat.core.signals import Clip
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.io.audio import AudioFile
from fourierscat.plots.figures import as_plain_text, new_figure
from fourierscat.timeline.windows import check_duration

NETWORK_PANELS = ("bank", "littlewood-paley", "sparsity")
PANELS = ("scalogram", "invariants", "second-order", *NETWORK_PANELS)


def read_excerpt(path: str | os.PathLike, start: float, duration: float) -> Clip:
    """Return up to `duration` seconds from `start`, mixed down, decoding no further than that."""
    with AudioFile(path) as file:
        first = round((start and check_positive("start", start, MAX_SECONDS)) * file.rate)
        last, pieces = first + round(check_duration("duration", duration) * file.rate), []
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
    depth = len(as_tuple(scattering.J))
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

    cells: list[Any] = []
    for panel in panels:
        if panel != "scalogram":
            per_layer = panel in ("bank", "sparsity")
            cells += [(panel, layer) for layer in range(1, depth + 1 if per_layer else 2)]
    n_columns = min(2, len(cells)) or 1
    n_rows, has_scalogram = -(-len(cells) // n_columns), "scalogram" in panels
    heights = [1.0, 3.2] * has_scalogram + [2.8] * n_rows
    figure = new_figure(12 if has_scalogram else 6 * n_columns, sum(heights) + 0.6)
    grid = figure.add_gridspec(len(heights), n_columns, height_ratios=heights)
    figure.suptitle(as_plain_text(title, 100))
    if has_scalogram:
        above = figure.add_subplot(grid[0, :])
        below = figure.add_subplot(grid[1, :], sharex=above)
        plots.plot_waveform(clip.samples[0], clip.rate, ax=above)
        above.tick_params(labelbottom=False)
        figure.colorbar(
            plots.plot_scalogram(layers, ax=below), ax=below, label="Level (dB)", pad=0.01
        )
    # The Littlewood-Paley sum goes last, so that the pairs of layers stay side by side.
    for index, (panel, layer) in enumerate(sorted(cells, key=lambda c: c[0] == "littlewood-paley")):
        row, column = divmod(index, n_columns)
        span = slice(column, None if index == len(cells) - 1 else column + 1)
        ax = figure.add_subplot(grid[2 * has_scalogram + row, span])
        if panel == "invariants":
            plots.plot_invariants(layers, ax=ax)
        elif panel == "second-order":
            figure.colorbar(
                plots.plot_second_order(layers, ax=ax), ax=ax, label="Level (dB)", pad=0.02
            )
        elif panel == "bank":
            plots.plot_bank(scattering, ax=ax, layer=layer)
        elif panel == "sparsity":
            plots.plot_sparsity(layers, ax=ax, order=layer)
        else:
            for each in range(1, depth + 1):
                plots.plot_littlewood_paley(scattering, ax=ax, layer=each)
    return figure
