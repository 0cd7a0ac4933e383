"""Pictures of a scattering network and of what it computes on one signal."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.samples import Array
from fourierscat.fourier.layers import Layers
from fourierscat.fourier.parameters import Parameters
from fourierscat.fourier.paths import Network
from fourierscat.plots.figures import decibels, frequency_axis, log_edges, on_grid


def _bank(scattering: Parameters, layer: int) -> tuple[Array, Array, float | None]:
    """Return frequencies, the gains there of the filters that one layer uses, and the rate."""
    fitted = getattr(scattering, "fitted_", None)
    network = Network.build(scattering, fitted)
    filters = network.layers[check_integer("layer", layer, 1, len(network.layers)) - 1]
    omega = np.geomspace(filters.centres[-1] / 2, math.pi, 4000)
    used = np.unique(network.filters[network.order >= layer, layer - 1])
    return omega / (2 * math.pi) * (network.rate or 1), filters.gains(omega)[used], network.rate


def plot_bank(scattering: Parameters, *, ax: Axes, layer: int = 1) -> list:
    """Draw the gain of each filter of one layer."""
    hertz, gains, rate = _bank(scattering, layer)
    ax.set_prop_cycle(color=colormaps["viridis_r"](np.linspace(0.1, 1, max(len(gains), 1))))
    lines = ax.plot(hertz, np.ma.masked_equal(gains, 0).T, linewidth=0.8)
    ax.set(title=f"Filters of layer {layer}", ylabel="Gain", xlim=hertz[[0, -1]])
    frequency_axis(ax.xaxis, "Frequency", rate)
    return lines


def plot_littlewood_paley(scattering: Parameters, *, ax: Axes, layer: int = 1) -> list:
    """Draw one layer's sum of squared gains, which is 1 where energy is kept exactly."""
    hertz, gains, rate = _bank(scattering, layer)
    lines = ax.plot(hertz, (gains**2).sum(axis=0), linewidth=1, label=f"layer {layer}")
    ax.axhline(1, color="grey", linewidth=0.5)
    frequency_axis(ax.xaxis, "Frequency", rate)
    ax.set(title="Littlewood-Paley sum", ylabel="Sum of squared gains")
    ax.legend(loc="lower center", ncols=3)
    return lines


def plot_sparsity(layers: Layers, *, ax: Axes, order: int = 1) -> Any:
    """Draw the bins that each path of one order holds after the nonlinearity."""
    spectra = layers.spectra[check_integer("order", order, 1, len(layers.spectra))]
    extent = np.diff(spectra.indptr) / layers.length * (layers.rate or 1)
    bars = ax.fill_betweenx(
        np.arange(len(extent)), 0, extent, step="mid", color="black", linewidth=0
    )
    zeros = 1 - spectra.nnz / max(math.prod(spectra.shape), 1)
    ax.set(
        title=f"Spectra of layer {order}: {zeros:.1%} zeros",
        xlabel=f"Frequency ({'Hz' if layers.rate else 'cycles per sample'})",
        ylabel="Path",
        xlim=(0, (layers.rate or 1) / 2),
        ylim=(len(extent) - 0.5, -0.51),
    )
    return bars


def plot_waveform(samples: Array, rate: float | None, *, ax: Axes) -> Any:
    """Draw `(time,)` samples at `rate` Hz, as their range in each column of pixels."""
    starts = np.unique(np.linspace(0, len(samples) - 1, 3000).astype(int))
    low, high = (extreme.reduceat(samples, starts) for extreme in (np.minimum, np.maximum))
    band = ax.fill_between(starts / (rate or 1), low, high, color="tab:blue", linewidth=0.5)
    ax.set(ylabel="Amplitude", xlim=(0, len(samples) / (rate or 1)))
    return band


def plot_scalogram(layers: Layers, *, ax: Axes) -> Any:
    """Draw the first layer against time and frequency, over its top 60 dB."""
    values, times = layers.scalogram()
    edges = np.linspace(0, layers.n_samples / (layers.rate or 1), len(times) + 1)
    levels = decibels(values, 20 / layers.exponent, 60)
    mesh = ax.pcolormesh(
        edges, log_edges(layers.paths[1]["frequency1"]), levels, cmap="magma", rasterized=True
    )
    frequency_axis(ax.yaxis, "Frequency", layers.rate)
    ax.set_xlabel(f"Time ({'s' if layers.rate else 'samples'})")
    return mesh


def _invariants(layers: Layers, order: int) -> Array:
    if order not in layers.paths or not len(layers.paths[order]):
        raise InputError(f"this picture needs paths of order {order}, and the network has none")
    return layers.invariants[order]


def plot_invariants(layers: Layers, *, ax: Axes) -> list:
    """Draw first-order S, and the root of V, which has the same unit, by frequency."""
    mean, variance = _invariants(layers, 1)
    levels = decibels(np.stack([mean, np.sqrt(variance)]), 20 / layers.exponent, 80)
    lines = ax.plot(layers.paths[1]["frequency1"], levels.T, ".-", label=["S", "√V"], markersize=3)
    frequency_axis(ax.xaxis, "Frequency", layers.rate)
    ax.set(title="First-order S and V", ylabel="Level (dB)")
    ax.legend()
    return lines


def plot_second_order(layers: Layers, *, ax: Axes) -> Any:
    """Draw second-order S by carrier and modulation frequency, over its top 50 dB.

    That of joint scattering is drawn by sweep and modulation frequency, as a mean over carriers.
    """
    mean = _invariants(layers, 2)[0]
    table = layers.paths[2]
    is_joint = "scale" in (table.dtype.names or ())
    across = table["scale"] * table["direction"] if is_joint else table["frequency1"]
    columns, modulations, grid = on_grid(across, table["frequency2"], mean)
    grid /= on_grid(across, table["frequency2"], np.ones(len(table)))[2]
    levels = decibels(grid, 20 / layers.exponent**2, 50)
    edges = np.arange(len(columns) + 1) - 0.5 if is_joint else log_edges(columns)
    mesh = ax.pcolormesh(edges, log_edges(modulations), levels, cmap="magma")
    if is_joint:
        step = math.ceil(len(columns) / 9)
        ticks = np.arange(len(columns) // 2 % step, len(columns), step)
        ax.set_xticks(ticks, [f"{sweep:.2g}" for sweep in columns[ticks]])
        ax.set_xlabel("Falling  ←  cycles per octave  →  rising")
    else:
        frequency_axis(ax.xaxis, "Carrier", layers.rate)
    frequency_axis(ax.yaxis, "Modulation", layers.rate)
    ax.set_title("Second-order S")
    return mesh
