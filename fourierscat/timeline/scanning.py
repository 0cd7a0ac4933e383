"""The features of each window of a long signal, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.core.threads import ordered_map
from fourierscat.core.transformer import SignalTransformer, array_rate, band_of
from fourierscat.sound.weighting import weigh
from fourierscat.timeline.windows import Window, as_cases, in_batches, windows_of


@dataclass(frozen=True)
class Windowing:
    """Windows of `length` seconds, one every `hop`, and the rule by which they are weighed."""

    length: float
    hop: float | None  # None is half a window
    weighting: str


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """Some windows of one signal, with one table of features per transformer."""

    windows: list[Window]
    weights: Array
    evidence: Array
    tables: list[Array]


def scan(
    transformers: Sequence[SignalTransformer],
    source: Source,
    windowing: Windowing,
    n_threads: int = 1,
) -> Iterator[WindowBatch]:
    band = band_of(transformers)

    def describe(windows: list[Window]) -> WindowBatch:
        cases = as_cases(windows, source.is_recording)
        # The threads take a batch each, so the transformers need none of their own.
        tables = [transformer.compute(cases, n_threads=1) for transformer in transformers]
        weights, evidence = weigh(windowing.weighting, [each.clip for each in windows], band)
        return WindowBatch(windows, weights, evidence, tables)

    hop = windowing.hop or windowing.length / 2
    windows = windows_of(source, windowing.length, hop, array_rate(transformers))
    return ordered_map(describe, in_batches(windows), n_threads)
