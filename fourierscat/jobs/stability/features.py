"""The sets of features that are measured, and how excerpts are handed to them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.io import wavfile

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip
from fourierscat.core.signals import Signals
from fourierscat.core.sources import InMemory
from fourierscat.core.transformer import SignalTransformer
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.jobs.stability.sample import Excerpt
from fourierscat.learn.foreign import Foreign
from fourierscat.learn.preparing import prepare
from fourierscat.learn.settings import Settings, new_transformers
from fourierscat.lightwaves.transformer import LightWaveS

_OCTAVES_TO_SPARE = 4  # under a series' length, so that the slowest filters fit within it


def series_variants(length: int, device: str | None = None) -> dict[str, SignalTransformer]:
    """Return both kinds of LightWaveS, and scatterings that suit series of this many steps."""
    octaves = max(length.bit_length() - _OCTAVES_TO_SPARE, 1)
    common: dict[str, Any] = {"J": (octaves, octaves), "Q": (2, 1), "device": device}
    return {
        "LightWaveS": LightWaveS(),
        "LightWaveS mixed": LightWaveS((1,), candidates="mixed"),
        "S + V": FourierScattering(**common),
        "S": FourierScattering(**common, invariants=("mean",)),
        "V": FourierScattering(**common, invariants=("dispersion",)),
        "modulus": FourierScattering(**common, nonlinearity="modulus"),
    }


def by_name(transformers: Any) -> dict[str, Any]:
    if hasattr(transformers, "transform") and hasattr(transformers, "fit"):
        return {type(transformers).__name__: transformers}
    if not isinstance(transformers, Mapping) or not transformers:
        raise InputError(
            "transformers must be one transformer, or a dict of them by name; "
            "cases and labels go in as one pair, (X, y)"
        )
    return {str(name): each for name, each in transformers.items()}


def learns_from_cases(settings: Settings) -> bool:
    return any(each.learns_from_cases for each in new_transformers(settings))


@dataclass(frozen=True, eq=False)
class Features:
    """One named set, fitted. `form` is how the user gave the cases."""

    name: str
    transformers: list[SignalTransformer]
    form: type

    @classmethod
    def fit(cls, name: str, settings: Settings, excerpts: list[Excerpt], form: type) -> "Features":
        """A scattering gets the band that the excerpts hold, as it does in a model."""
        if form is np.ndarray:
            cases = _as_arrays(excerpts)
        else:
            cases = [InMemory(each.samples, each.rate, each.name) for each in excerpts]
        transformers = prepare(settings, cases).transformers
        labels = np.array([each.label for each in excerpts])
        for each in transformers:
            if each.learns_from_cases:
                with _handed_to(each, name, excerpts, form) as cases:
                    each.fit(cases, labels)
        return cls(name, transformers, form)

    @property
    def resolutions(self) -> Array:
        return np.concatenate([each.resolutions() for each in self.transformers])

    def of(self, excerpts: list[Excerpt]) -> Array:
        tables = []
        for each in self.transformers:
            with _handed_to(each, self.name, excerpts, self.form) as cases:
                table = each.compute(cases)
            if table.shape != (len(excerpts), each.n_columns_):
                raise InputError(
                    f"{self.name} gave shape {table.shape} for {len(excerpts)} cases; "
                    "it must give one row of the same columns for each"
                )
            tables.append(table)
        values = np.hstack(tables, dtype=np.float64)
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            raise InputError(f"{self.name} gave NaN or infinity for {excerpts[row].name}")
        return values


@contextmanager
def _handed_to(
    transformer: SignalTransformer, name: str, excerpts: list[Excerpt], form: type
) -> Iterator[Signals]:
    """A foreign transformer gets cases in the form that the user gave, as under `compare`."""
    is_foreign = isinstance(transformer, Foreign)
    try:
        if form is np.ndarray:
            yield _as_arrays(excerpts)
        elif form is Path and is_foreign:
            with TemporaryDirectory() as folder:
                yield [_write(each, Path(folder, f"{i}.wav")) for i, each in enumerate(excerpts)]
        else:
            yield [Clip(each.samples, each.rate) for each in excerpts]
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        forms = {np.ndarray: "arrays", Path: "file names", Clip: "Clips"}
        given = forms.get(form, "cases") if is_foreign else "cases"
        raise InputError(f"{name} cannot transform these {given}: {error}") from error


def _as_arrays(excerpts: list[Excerpt]) -> Signals:
    arrays: list[Any] = [each.samples for each in excerpts]
    return np.stack(arrays) if len({each.shape for each in arrays}) == 1 else arrays


def _write(excerpt: Excerpt, path: Path) -> Path:
    wavfile.write(path, round(excerpt.rate), excerpt.samples.T)
    return path
