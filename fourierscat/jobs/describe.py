"""What a set of parameters computes, and what a model has learned, in words."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fourierscat.fourier.execution.plan import make_plan
from fourierscat.fourier.execution.segments import longest_buffer, padded_length
from fourierscat.fourier.extractor import extractor_for
from fourierscat.fourier.parameters import Fitted, Parameters
from fourierscat.fourier.paths import BASE_RATE, GAP_SPREADS
from fourierscat.jobs.reports.rows import aligned
from fourierscat.timeline.windows import check_duration

if TYPE_CHECKING:
    from fourierscat.learn.classifier import SignalClassifier


def describe_parameters(parameters: Parameters, duration: float = 10, bands: bool = False) -> str:
    """Describe a scattering of clips of `duration` seconds. `bands` lists every filter."""
    rate = parameters.sample_rate or BASE_RATE
    n_samples = max(1, round(check_duration("duration", duration) * rate))
    extractor = extractor_for(parameters, Fitted(1, BASE_RATE, n_samples))
    network, to_hertz = extractor.network, rate / (2 * math.pi)
    rows: list[tuple] = [
        (
            "Layer",
            "Filters",
            "Centres (Hz)",
            "Time resolution (ms)",
            "Paths",
            "Sparsity",
            "Littlewood-Paley",
        )
    ]
    listed: list[tuple] = [("Layer", "Filter", "Centre (Hz)", "Width (Hz)", "Time resolution (ms)")]
    for order, layer in enumerate(network.layers, 1):
        used = np.unique(network.filters[network.order == order, order - 1])
        if not len(used):
            continue
        hertz, milliseconds = layer.centres * to_hertz, 1000 / (layer.widths * rate)
        counts = layer.supports(2 * math.pi / n_samples, n_samples // 2)[1][used]
        # The sum falls away at a bank's two ends, so its ripple is taken one filter in.
        inner = layer.centres[[min(used[0] + 1, used[-1]), max(used[-1] - 1, used[0])]]
        ripple = layer.littlewood_paley(np.geomspace(inner[0], inner[1], 4000))
        rows.append(
            (
                order,
                len(used),
                f"{hertz[used[-1]]:.4g} to {hertz[used[0]]:.5g}",
                f"{milliseconds[used[0]]:.3g} to {milliseconds[used[-1]]:.3g}",
                np.count_nonzero(network.order == order),
                f"{1 - counts.mean() / n_samples:.2%}",
                f"{ripple.min():.2f} to {ripple.max():.2f}",
            )
        )
        listed += [
            (
                order,
                i,
                f"{hertz[i]:.5g}",
                f"{layer.widths[i] * to_hertz:.4g}",
                f"{milliseconds[i]:.3g}",
            )
            for i in used
        ]

    n_bytes, engine = 0, extractor.engine
    for tier in engine.tiers:
        held = n_samples if engine.keeps_whole else min(n_samples, longest_buffer(tier))
        plan = make_plan(tier.request, padded_length(tier, held, 1.0), 1.0)
        buffers = 3 * plan.length + 2 * (3 + len(network.layers)) * plan.steps["grid"].max(
            initial=0
        )
        n_bytes += plan.weights.itemsize * (len(plan.weights) + buffers) + 16 * sum(
            plan.output_sizes[:2]
        )
    lines = [
        f"At {rate:g} Hz, for clips of {duration:g} s ({n_samples:,} samples):",
        aligned(rows),
        f"{len(network) - 1:,} paths give {extractor.n_columns:,} columns per channel.\n"
        f"Memory: about {n_bytes / 1e6:.1f} MB of filters and buffers per thread.",
    ]
    too_slow = network.outlasting(n_samples)
    if too_slow.any():
        lines.append(
            f"A clip of {duration:g} s is too short for the lowest filters: "
            f"{too_slow.sum():,} paths respond for longer than it lasts, and mean little. Lower J, "
            f"or use clips of {GAP_SPREADS * network.spread.max() / rate:.2f} s or more."
        )
    return "\n\n".join(lines + [aligned(listed)] * bands)


def _listening(model: "SignalClassifier") -> list[str]:
    if model.band_ is None:
        return []
    windows = f", in windows of {model.window_:g} s" if model.window_ else ""
    return [f"It listens from {model.band_[0]:,.4g} to {model.band_[1]:,.5g} Hz{windows}."]


def describe_model(model: "SignalClassifier", top: int | None = None) -> str:
    """List a model's classes, the channels that it needs, and its `top` selected features."""
    names, importances = model.get_feature_names_out(), model.feature_importances_
    channel_names: Any = model.channel_names_ or range(model.n_channels_)
    by_channel = model.channel_importances_
    channels = [
        (f"c{c}", channel_names[c] if model.channel_names_ else "", f"{by_channel[c]:.1%}")
        for c in model.channels_
    ]
    features = [
        (names[i], f"{importances[i]:.2%}") for i in np.argsort(-importances, kind="stable")[:top]
    ]
    return "\n\n".join(
        [
            f"{model}\n{len(model.classes_)} classes: {', '.join(map(str, model.classes_))}",
            *_listening(model),
            f"It needs {len(channels)} of {model.n_channels_} channels, and "
            f"{model.multiply_accumulates(10_000) / 10_000:,.0f} multiply-accumulates per step.",
            aligned([("Channel", "Name" * bool(model.channel_names_), "Importance"), *channels]),
            f"{len(names):,} selected features:\n"
            + aligned([("Feature", "Importance"), *features]),
        ]
    )
