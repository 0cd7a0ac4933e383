"""The features of an untrained model, such as a preset, for files that have no labels."""

import json
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, ShortSignalWarning
from fourierscat.core.samples import Array, Clip
from fourierscat.core.sources import Source
from fourierscat.core.transformer import SignalTransformer, array_rate
from fourierscat.io.audio import AudioFile
from fourierscat.learn.settings import Settings, new_transformers
from fourierscat.timeline.scanning import Windowing, scan


class ModelFeatures:
    def __init__(self, model: Settings, highest_rate: float) -> None:
        transformers = new_transformers(model)
        if not all(each.takes_recordings and not each.learns_from_cases for each in transformers):
            raise InputError(
                "these features are learned from series; for recordings, use another preset"
            )
        with warnings.catch_warnings(action="ignore", category=ShortSignalWarning):
            self.transformers = [
                each.fit([Clip(np.zeros(1), highest_rate)]) for each in transformers
            ]
        self.dtype = "float32"
        self.n_channels = None  # they are mixed
        self.names = [name for each in self.transformers for name in each.get_feature_names_out()]
        self.sample_rate = array_rate(self.transformers)
        described = [{type(each).__name__: _parameters(each)} for each in self.transformers]
        self.metadata = {"features": json.loads(json.dumps(described, default=repr))}
        self.fingerprint = [repr(each.get_state()) for each in self.transformers]

    def of_file(self, file: AudioFile, n_threads: int) -> Array:
        return np.hstack([each.compute([file], n_threads) for each in self.transformers])

    def of_windows(
        self, source: Source, window: float, hop: float, n_threads: int
    ) -> Iterator[tuple]:
        for batch in scan(self.transformers, source, Windowing(window, hop, "equal"), n_threads):
            yield batch.starts, batch.ends, np.hstack(batch.tables)


def _parameters(transformer: SignalTransformer) -> dict[str, Any]:
    parameters = transformer.get_params()
    del parameters["n_jobs"]
    return parameters | {"sample_rate": transformer.sample_rate_}
