"""What a set of parameters computes, and what a model has learned, in words."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.wording import aligned, counted, listed
from fourierscat.fourier.bank import Filters
from fourierscat.fourier.execution.plan import make_plan
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.execution.segments import longest_buffer, padded_length
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.parameters import Fitted, Parameters
from fourierscat.fourier.paths import GAP_SPREADS, Network
from fourierscat.fourier.rates import BASE_RATE
from fourierscat.timeline.windows import check_duration

if TYPE_CHECKING:
    from fourierscat.learn.model import SignalModel

_WIDTH = 100
_CLASSES_SHOWN = 24
_ROWS_SHOWN = 6
_SCORE_TITLES = {"cmap": "cmAP", "auc": "AUC"}
_LAYER_HEADINGS = (
    "Layer",
    "Filters",
    "Centres (Hz)",
    "Time resolution (ms)",
    "Paths",
    "Sparsity",
    "Littlewood-Paley",
)


def describe_parameters(parameters: Parameters, duration: float = 10, bands: bool = False) -> str:
    """Describe a scattering of clips of `duration` seconds. `bands` lists every filter."""
    rate = parameters.sample_rate or BASE_RATE
    n_samples = max(1, round(check_duration("duration", duration) * rate))
    extractor = Extractor(parameters, Fitted(1, BASE_RATE, n_samples))
    network = extractor.network
    paragraphs = [
        f"At {rate:g} Hz, for clips of {duration:g} s ({n_samples:,} samples):",
        aligned(_layer_rows(network, rate, n_samples)),
        f"{len(network) - 1:,} paths give {extractor.columns.count:,} columns per channel.\n"
        f"Memory: about {_bytes_per_thread(extractor.request, n_samples) / 1e6:.1f} MB "
        "of filters and buffers per thread.",
    ]
    too_slow = network.outlasting(n_samples)
    if too_slow.any():
        paragraphs.append(
            f"A clip of {duration:g} s is too short for the lowest filters: "
            f"{too_slow.sum():,} paths respond for longer than it lasts, and mean little. Lower J, "
            f"or use clips of {GAP_SPREADS * network.spread.max() / rate:.2f} s or more."
        )
    if bands:
        paragraphs.append(aligned(_filter_rows(network, rate)))
    return "\n\n".join(paragraphs)


def _used_filters(network: Network) -> Iterator[tuple[int, Filters, Array]]:
    for order, layer in enumerate(network.layers, 1):
        used = np.unique(network.filters[network.order == order, order - 1])
        if len(used):
            yield order, layer, used


def _layer_rows(network: Network, rate: float, n_samples: int) -> list[Sequence]:
    rows: list[Sequence] = [_LAYER_HEADINGS]
    for order, layer, used in _used_filters(network):
        hertz = layer.centres[used] * rate / (2 * math.pi)
        milliseconds = 1000 / (layer.widths[used] * rate)
        counts = layer.supports(2 * math.pi / n_samples, n_samples // 2)[1][used]
        # The sum falls away at a bank's two ends, so its ripple is taken one filter in.
        inner = layer.centres[[min(used[0] + 1, used[-1]), max(used[-1] - 1, used[0])]]
        ripple = layer.littlewood_paley(np.geomspace(inner[0], inner[1], 4000))
        rows.append(
            (
                order,
                len(used),
                f"{hertz[-1]:.4g} to {hertz[0]:.5g}",
                f"{milliseconds[0]:.3g} to {milliseconds[-1]:.3g}",
                np.count_nonzero(network.order == order),
                f"{1 - counts.mean() / n_samples:.2%}",
                f"{ripple.min():.2f} to {ripple.max():.2f}",
            )
        )
    return rows


def _filter_rows(network: Network, rate: float) -> list[Sequence]:
    rows: list[Sequence] = [
        ("Layer", "Filter", "Centre (Hz)", "Width (Hz)", "Time resolution (ms)")
    ]
    to_hertz = rate / (2 * math.pi)
    for order, layer, used in _used_filters(network):
        for index, centre, width in zip(used, layer.centres[used], layer.widths[used]):
            cells = (
                f"{centre * to_hertz:.5g}",
                f"{width * to_hertz:.4g}",
                f"{1000 / (width * rate):.3g}",
            )
            rows.append((order, index, *cells))
    return rows


def _bytes_per_thread(request: Request, n_samples: int) -> int:
    n_bytes = 0
    for tier in request.tiers:
        held = n_samples if request.keeps_whole else min(n_samples, longest_buffer(tier))
        plan = make_plan(tier, padded_length(tier, held, 1.0), 1.0)
        n_grids = 3 + len(request.network.layers)  # of complex numbers, as is one of the signal's
        buffers = 3 * plan.length + 2 * n_grids * plan.steps["grid"].max(initial=0)
        n_bytes += plan.weights.itemsize * (len(plan.weights) + buffers)
        n_bytes += np.dtype(complex).itemsize * (plan.n_band_bins + plan.n_spectrum_bins)
    return n_bytes


def describe_listening(model: "SignalModel") -> list[str]:
    lines = []
    if model.band_ is not None:
        windows = f", in windows of {model.window_:g} s" if model.window_ else ""
        lines.append(f"It listens from {model.band_[0]:,.4g} to {model.band_[1]:,.5g} Hz{windows}.")
    if model.predictor_.cutting is not None:
        lines.append(f"It reads logs in windows of {model.predictor_.cutting}.")
    if model.predictor_.lists_classes:
        lines.append("It detects calls, and lists the classes that a recording holds.")
    elif model.predictor_.detector is not None:
        lines.append("It detects calls, and names one class for a recording.")
    return lines


def _describe_training(model: "SignalModel") -> list[str]:
    card = model.predictor_.card
    if card is None:
        return ["It was saved by an earlier version, and says nothing of its training."]
    source = f" of {card.source}" if card.source else ""
    lines = [
        f"Trained on {card.date}, by fourierscat {card.version}, on "
        f"{counted(card.n_cases, 'case')}{source}."
    ]
    if card.held_out:
        scores = ", ".join(
            f"{_SCORE_TITLES.get(name, name)} {value:.3f}" for name, value in card.held_out.items()
        )
        lines.append(f"On what was held out while training: {scores}.")
    return lines


def describe_model(model: "SignalModel", top: int | None = None) -> str:
    """Say what a model is, on one screen. `top` gives that many classes, channels and features."""
    paragraphs = [
        textwrap.fill(" ".join(str(model).split()), _WIDTH),
        "\n".join([*_describe_training(model), *describe_listening(model)]),
        textwrap.fill(_describe_answers(model, top), _WIDTH),
        f"It needs {len(model.channels_)} of {model.n_channels_} channels, and "
        f"{model.multiply_accumulates(10_000) / 10_000:,.0f} multiply-accumulates per step.",
    ]
    if model.n_channels_ > 1:
        names = model.channel_names_ or [""] * model.n_channels_
        titles = np.array([f"c{channel} {name}" for channel, name in enumerate(names)])
        paragraphs.append(_describe_channels(model, titles, top))
    paragraphs.append(
        _ranking("Feature", model.get_feature_names_out(), model.feature_importances_, top)
    )
    return "\n\n".join(paragraphs)


def _describe_answers(model: "SignalModel", top: int | None) -> str:
    predictor = model.predictor_
    if predictor.scale is not None:
        return (
            f"It estimates a number from {predictor.scale.lowest:g} to {predictor.scale.highest:g}."
        )
    classes = list(map(str, predictor.classes))
    if (card := predictor.card) is not None:
        by_size = np.argsort(np.negative(card.counts), kind="stable")
        classes = [f"{classes[at]} ({card.counts[at]:,})" for at in by_size]
    return (
        f"{counted(len(classes), 'class')}: {listed(classes, most=max(top or 0, _CLASSES_SHOWN))}"
    )


def _describe_channels(model: "SignalModel", titles: Array, top: int | None) -> str:
    importances = model.channel_importances_
    gains = model.predictor_.channel_gains
    if gains is None:
        return _ranking("Channel", titles[model.channels_], importances[model.channels_], top)
    score = "Accuracy" if model.predictor_.scale is None else "R²"
    rows = [
        (
            titles[channel],
            f"{reached:.3f}",
            f"{importances[channel]:.2%}" if channel in model.channels_ else "not read",
        )
        for channel, reached in zip(gains.channels[: top or _ROWS_SHOWN], gains.scores)
    ]
    heading = (
        f"Channel ({len(rows):,} of {len(titles):,})",
        f"{score} up to it, in a quick trial",
        "Importance",
    )
    return aligned([heading, *rows])


def _ranking(title: str, names: Any, importances: Array, top: int | None) -> str:
    shown = np.argsort(-importances, kind="stable")[: top or _ROWS_SHOWN]
    rows = [(names[at], f"{importances[at]:.2%}") for at in shown]
    heading = f"{title} ({len(shown):,} of {len(names):,})"
    return aligned([(heading, "Importance"), *rows])
