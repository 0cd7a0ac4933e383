"""Signals of many lengths in one batch, which is how a device is kept busy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals
from fourierscat.core.sources import InMemory, Source
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.execution.pooling import Measures, Piece, pool
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.scattering import scatter_segments, segments_of
from fourierscat.io.opening import opened_together, size_of

_LONGEST_HELD = 2**22  # values of one source. A longer one keeps a device busy by itself
_LARGEST_BATCH = 2**24  # values: each thread may hold this many, decoded


def batch_values(executor: Executor) -> int:
    """Return how many values to decode for one batch."""
    return min(executor.batch_samples, _LARGEST_BATCH)


def held_if_short(source: Source) -> InMemory | None:
    if not 0 < source.n_values <= _LONGEST_HELD:
        return None
    if isinstance(source, InMemory):
        return source
    return InMemory(source.read(), source.rate, source.name)


def read_in_batches(
    signals: Signals, groups: list[Any], executor: Executor, n_threads: int
) -> Iterator[tuple[list[Any], list[InMemory]]]:
    """Yield a few groups of cases at a time, with their sources. A long one is alone, and unread.

    Threads decode while the device works.
    """

    def read(group: Any) -> InMemory | None:
        if len(group) > 1 and len(group) * size_of(signals[group[0]]) > _LONGEST_HELD:
            return None  # without stacking it
        with opened_together(signals, group) as source:
            return held_if_short(source)

    batch: list[Any] = []
    sources: list[InMemory] = []
    n_values = 0
    for group, source in zip(groups, ordered_map(read, groups, max(n_threads, 2), ahead=4)):
        if source is None:
            yield [group], []
            continue
        if sources and n_values + source.n_values > batch_values(executor):
            yield batch, sources
            batch = []
            sources = []
            n_values = 0
        n_values += source.n_values
        batch.append(group)
        sources.append(source)
    if batch:
        yield batch, sources


def scatter_together(
    signals: Sequence[tuple[Array, float]], request: Request, executor: Executor
) -> list[Measures]:
    """Do as `scatter` does for each `(samples, rate_ratio)`, with one cascade per plan.

    Buffers come in a few lengths per octave, so signals of about one length share a plan.
    """
    parts = [
        list(segments_of([samples], request, executor, rate_ratio))
        for samples, rate_ratio in signals
    ]
    by_plan = defaultdict(list)
    for segment, samples in (part for own in parts for part in own):
        key = segment.tier, segment.length, segment.rate_ratio, segment.interior
        by_plan[key].append((segment, samples))
    pieces: dict[object, Piece] = {
        piece.segment: piece
        for alike in by_plan.values()
        for piece in scatter_segments(alike, executor, 1)
    }
    return [pool(pieces[segment] for segment, _ in own) for own in parts]
