"""From one example of a sound, the moments most like it. Nothing is trained."""

import hashlib
import heapq
import math
import os
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.limits import MAX_SECONDS
from fourierscat.core.samples import Array, Clip
from fourierscat.core.wording import counted
from fourierscat.fourier.calls import CallScattering
from fourierscat.fourier.rates import BASE_RATE
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.files import check_output
from fourierscat.io.opening import opened
from fourierscat.io.spans import cut_spans
from fourierscat.jobs.clips import ClipFolder
from fourierscat.jobs.runner.batch import Batch, open_batch
from fourierscat.jobs.runner.job import Inputs, Job, Running, Summary
from fourierscat.timeline.scanning import AUDIBLE_LEVEL, SoundBatch, Windowing

_SHORTEST_EXAMPLE = 0.3  # seconds
_LONGEST_EXAMPLE = 5.0
_USUAL_EXAMPLE = 3.0  # that is taken from a longer one
_SURROUNDINGS = 10.0  # on each side, from which the noise floor is known
_HOPS_PER_WINDOW = 4
_MOMENT = np.dtype([("start", "f8"), ("end", "f8"), ("similarity", "f8")])


def search(
    example: str | os.PathLike,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    span: tuple[float | None, float | None] = (None, None),
    top: int = 20,
    clips: str | os.PathLike | None = None,
    features: CallScattering | None = None,
    **running: Unpack[Running],
) -> Summary:
    """Write the `top` moments of the recordings that are most like the example, the best first.

    `span` is the start and end of the call within `example`, in seconds. Of one longer than 5 s,
    the loudest 3 s are used. Similarity is a correlation of `features`, which is 1 for the same
    sound. Moments do not overlap one another, nor the example itself. `clips` is a folder for
    each moment's sound. `inputs`, `running` and the result are as for `extract`.
    """
    check_table_path(output)
    check_integer("top", top)
    job = Job("search", inputs, output, **running)
    features = clone(features or CallScattering()).fit([Clip(np.zeros(1), BASE_RATE)])
    start, end, pattern = job.ranks.on_every_rank(
        lambda: _describe_example(example, span, features)
    )
    windowing = Windowing(end - start, (end - start) / _HOPS_PER_WINDOW, "equal")
    folder = job.ranks.on_leader(lambda: clips and ClipFolder(clips, job.overwrite, job.inputs))
    job.ranks.on_leader(lambda: check_output(output, [example]))

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        is_example = file.path.samefile(example)
        best = np.zeros(0, _MOMENT)
        for batch in features.scan(file, windowing, n_threads):
            moments = np.rec.fromarrays(
                [batch.starts, batch.ends, _patterns(batch) @ pattern], dtype=_MOMENT
            )
            is_itself = is_example & (batch.starts < end) & (batch.ends > start)
            best = _best_apart(
                np.concatenate([best, moments[~is_itself & (batch.levels > 0)]]), top
            )
        yield best

    with open_batch(job, features.n_jobs) as batch:
        settings = pattern.tobytes(), os.path.realpath(example), start, end, top
        batch.run(process, hashlib.sha256(repr(settings).encode()).hexdigest())
        batch.summary.notes.add(f"The example is from {start:.1f} to {end:.1f} s of", example)
        batch.finish(lambda: _write(batch, top, folder or None))
    return batch.summary


def _describe_example(
    example: str | os.PathLike, span: tuple[float | None, float | None], features: CallScattering
) -> tuple[float, float, Array]:
    """Return the start and end of the window that stands for the example, and its pattern."""
    start = check_positive("start", span[0], MAX_SECONDS) if span[0] else 0.0
    end = math.inf if span[1] is None else check_positive("end", span[1], MAX_SECONDS)
    if end <= start:
        raise InputError(f"the example's end, {end:g} s, must come after its start, {start:g} s")
    origin = round(max(start - _SURROUNDINGS, 0), 1)
    with AudioFile(example) as file:
        clip = dict(cut_spans(file, np.array([[origin, end + _SURROUNDINGS]]))).get(0)
    file.warn()
    end = min(end, origin + clip.samples.shape[1] / clip.rate) if clip else 0
    if clip is None or end <= start:
        raise InputError(
            f"{example} ends at {file.n_samples / file.rate:.2f} s, before {start:g} s"
        )
    length = (
        _USUAL_EXAMPLE
        if end - start > _LONGEST_EXAMPLE
        else max(round(end - start, 1), _SHORTEST_EXAMPLE)
    )
    with opened(clip) as source:
        batches = features.scan(source, Windowing(length, 0.1, "equal"))
        best = (-math.inf, -math.inf, 0.0, np.zeros(0))
        for batch in batches:
            # Of the windows that cover most of the span, take the loudest.
            overlaps = (
                np.minimum(batch.ends + origin, end) - np.maximum(batch.starts + origin, start)
            ).round(1)
            at = np.lexsort([batch.levels, overlaps])[-1]
            found = overlaps[at], batch.levels[at], origin + batch.starts[at], _patterns(batch)[at]
            best = max(best, found, key=lambda each: each[:2])
    _, level, first, pattern = best
    if level < AUDIBLE_LEVEL:
        raise InputError(
            f"nothing stands out from {start:g} to {end:g} s of {example}, to search for"
        )
    return float(first), float(first + length), pattern


def _patterns(batch: SoundBatch) -> Array:
    """Return each window's own columns, without those of its surroundings, at unit variance."""
    own, _ = np.split(batch.tables[0], 2, axis=1)
    centred = own - own.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-30)


def _best_apart(moments: Array, top: int) -> Array:
    moments = moments[np.argsort(-moments["similarity"], kind="stable")]
    kept: list[Any] = []
    while len(moments) and len(kept) < top:
        best = moments[0]
        kept.append(best)
        moments = moments[(moments["start"] >= best["end"]) | (moments["end"] <= best["start"])]
    return np.array(kept, _MOMENT)


def _write(batch: Batch, top: int, folder: ClipFolder | None) -> None:
    found = (
        (file, *moment)
        for file, _, parts in batch.results(_MOMENT)
        for moment in next(parts).tolist()
    )
    best = heapq.nlargest(top, found, key=lambda each: each[3])
    files = np.array([each[0] for each in best], object)
    starts, ends, similarities = np.array([each[1:] for each in best]).reshape(-1, 3).T.round(6)
    facts = {"file": files, "start": starts, "end": ends, "similarity": similarities}
    write_table(batch.output, lambda: iter([Rows(facts, np.empty((len(best), 0)))]))
    batch.summary.n_found = len(best)
    if folder is not None:
        spans = np.column_stack([starts, ends])
        n_clips = folder.write(
            (file, spans[files == file], [""] * len(files)) for file in dict.fromkeys(files)
        )
        batch.summary.also_wrote.append(f"{counted(n_clips, 'clip')} in {folder.folder}")
