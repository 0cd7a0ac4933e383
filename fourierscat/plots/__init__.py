"""Each function draws on the Matplotlib axes it is given, and returns the artists."""

from fourierscat.plots.results import plot_comparison, plot_confusion, plot_reliance, plot_stability
from fourierscat.plots.scattering import (
    plot_bank,
    plot_invariants,
    plot_littlewood_paley,
    plot_scalogram,
    plot_second_order,
    plot_sparsity,
    plot_waveform,
)

__all__ = [
    "plot_bank",
    "plot_comparison",
    "plot_confusion",
    "plot_invariants",
    "plot_littlewood_paley",
    "plot_reliance",
    "plot_scalogram",
    "plot_second_order",
    "plot_sparsity",
    "plot_stability",
    "plot_waveform",
]
