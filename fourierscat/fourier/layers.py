"""Each layer's own output for one signal, to look at or to keep."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.records import as_records
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.fourier.bank import sparse_rows
from fourierscat.fourier.columns import path_labels, path_table
from fourierscat.fourier.execution.arrays import count_twins, to_numpy
from fourierscat.fourier.execution.executor import Executor, Outputs
from fourierscat.fourier.execution.plan import Plan, plan_for
from fourierscat.fourier.execution.pooling import gain_to_unit_rms
from fourierscat.fourier.execution.request import Request, wanted_of_every_path
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.invariants import MOMENTS
from fourierscat.fourier.scattering import scatter, square
from fourierscat.io.files import atomic_write


@dataclass(frozen=True, eq=False)
class Layers:
    """Every layer of one signal, as `FourierScattering.layers` returns them.

    Each dict is keyed by order, from 1. Bins are those of `numpy.fft.rfft` on `length` points.

    Attributes
    ----------
    n_samples : int
        The signal's length.
    length : int
        That length with its padding.
    rate : float or None
        In Hz.
    responses : dict
        Sparse `(paths, bins)` matrices of the complex filter outputs.
    spectra : dict
        Sparse `(paths, bins)` matrices of their envelopes, after the nonlinearity.
    paths : dict
        `(paths,)` records, which describe those matrices' rows.
    invariants : dict
        `(2, paths)`: raw S and V over the whole signal.
    """

    n_samples: int
    length: int
    rate: float | None
    exponent: float  # the p of the nonlinearity |x|^p
    responses: dict[int, scipy.sparse.csr_array]
    spectra: dict[int, scipy.sparse.csr_array]
    paths: dict[int, Array]
    gain_sum: Array  # of the first layer's filters, by bin
    scale: float  # what normalising multiplied the signal by
    invariants: dict[int, Array]

    @classmethod
    def compute(cls, extractor: Extractor, source: Source, executor: Executor) -> "Layers":
        network = extractor.network
        request = Request(
            network,
            wanted_of_every_path(network, "band", "spectrum", *MOMENTS),
            needs_absolute_sum=extractor.request.needs_absolute_sum,
            has_one_tier=True,
        )
        measures = scatter(source.chunks(), request, executor, extractor.rate_ratio(source))
        (piece,) = measures.pieces
        plan = plan_for(piece.segment)
        rms = measures.level.deviation.item()
        normalized_rms = extractor.scaler.normalized_rms(measures).item()
        gain = gain_to_unit_rms(piece.unit, measures.level).item() * normalized_rms
        moments = [to_numpy(extractor.scaler.scaled(measures, "raw", name)) for name in MOMENTS]
        labels = np.array(path_labels(network))

        responses = {}
        spectra = {}
        paths = {}
        invariants = {}
        for order in range(1, len(network.layers) + 1):
            is_here = plan.steps["order"] == order
            rows = request.paths[is_here]
            responses[order], spectra[order] = _matrices(plan, is_here, piece.outputs)
            responses[order] *= gain ** (network.exponent ** (order - 1))
            spectra[order] *= gain ** (network.exponent**order)
            paths[order] = as_records({"name": labels[rows]} | path_table(network, rows))
            invariants[order] = np.stack([values[0, rows, 0] for values in moments])
        return cls(
            n_samples=piece.segment.n_samples,
            length=plan.length,
            rate=source.rate or network.rate,
            exponent=network.exponent,
            responses=responses,
            spectra=spectra,
            paths=paths,
            gain_sum=_sum_of_gains(plan),
            scale=normalized_rms / rms if rms else 1.0,
            invariants=invariants,
        )

    @property
    def power(self) -> bool:
        return self.exponent == 2

    def envelope(self, path: Sequence[int] | str) -> Array:
        """Return a path's `(n_samples,)` envelope, given its name, or its filter in each layer."""
        found = [
            (order, row)
            for order, table in self.paths.items()
            for row in np.flatnonzero(_is_path(table, order, path))
        ]
        if not found:
            raise InputError(f"the network has no path {path!r}; `paths` lists those it has")
        if len(found) > 1:
            raise InputError(f"{len(found)} joint paths have the filters {path!r}; give one's name")
        ((order, row),) = found
        band = self.responses[order][[row]].data / self.length
        return square(band, self.length, self.exponent)[: self.n_samples]

    def scalogram(self, n_frames: int = 1000) -> tuple[Array, Array]:
        """Return the first layer averaged in frames, `(filters, frames)`, and the frames' centres.

        Times are in seconds, or in samples if there is no rate.
        """
        n_frames = min(check_integer("n_frames", n_frames), self.n_samples)
        edges = np.linspace(0, self.n_samples, n_frames + 1)
        first = self.responses[1]
        rows = []
        for begin, end in zip(first.indptr, first.indptr[1:]):
            n = 2 ** math.ceil(math.log2(max(2 * (end - begin), 4 * n_frames)))
            envelope = square(first.data[begin:end] / self.length, n, self.exponent)
            spacing = self.length / n
            integral = np.interp(
                edges, (np.arange(n + 1) - 0.5) * spacing, np.append(0, envelope.cumsum())
            )
            rows.append(np.diff(integral) * spacing / np.diff(edges))
        return np.array(rows), (edges[1:] + edges[:-1]) / 2 / (self.rate or 1)

    def reconstruct(self) -> Array:
        """Return the part of the signal that the first layer covers (equation 6).

        It is `(n_samples,)`, at the signal's own scale.
        """
        total = self.responses[1].sum(axis=0)
        spectrum = np.divide(
            total, self.gain_sum, out=np.zeros_like(total), where=self.gain_sum > 0
        )
        return np.fft.irfft(spectrum, self.length)[: self.n_samples] / self.scale

    def save(self, folder: str | os.PathLike) -> None:
        """Write `responses<order>.npz` and `spectra<order>.npz` in SciPy's format, and the rest."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, matrices in ("responses", self.responses), ("spectra", self.spectra):
            for order, matrix in matrices.items():
                with atomic_write(folder / f"{name}{order}.npz") as file:
                    scipy.sparse.save_npz(file, matrix, compressed=False)
        facts = [self.n_samples, self.length, self.rate or 0, self.exponent - 1, self.scale]
        tables: dict[str, Any] = {f"paths{order}": table for order, table in self.paths.items()}
        tables |= {f"invariants{order}": values for order, values in self.invariants.items()}
        with atomic_write(folder / "layers.npz") as file:
            np.savez(file, facts=facts, gain_sum=self.gain_sum, **tables)

    @classmethod
    def load(cls, folder: str | os.PathLike) -> "Layers":
        """Read the folder that `save` wrote."""
        folder = Path(folder)
        with np.load(folder / "layers.npz") as archive:
            saved = dict(archive)
        n_samples, length, rate, exponent_less_one, scale = saved["facts"].tolist()
        orders = [int(name.removeprefix("paths")) for name in saved if name.startswith("paths")]
        responses, spectra = (
            {order: scipy.sparse.load_npz(folder / f"{name}{order}.npz") for order in orders}
            for name in ("responses", "spectra")
        )
        for order in orders:
            if f"invariants{order}" not in saved:
                saved[f"invariants{order}"] = _plain_moments(spectra[order], int(length), n_samples)
        return cls(
            n_samples=int(n_samples),
            length=int(length),
            rate=rate or None,
            exponent=exponent_less_one + 1,
            responses=responses,
            spectra=spectra,
            paths={order: saved[f"paths{order}"] for order in orders},
            gain_sum=saved["gain_sum"],
            scale=scale,
            invariants={order: saved[f"invariants{order}"] for order in orders},
        )


def _is_path(table: Array, order: int, path: Sequence[int] | str) -> Array:
    if isinstance(path, str):
        return table["name"] == path
    if len(path) != order:
        return np.zeros(len(table), bool)
    return np.all([table[f"filter{at}"] == index for at, index in enumerate(path, 1)], axis=0)


def _matrices(plan: Plan, is_here: Array, outputs: Outputs) -> tuple[Any, Any]:
    """Return the DFTs of some steps' responses, and those of their envelopes."""
    steps = plan.steps[is_here]
    bands = to_numpy(outputs.bands)[0]
    spectra = to_numpy(outputs.spectra)[0]
    from_zero = np.zeros(len(steps), int)
    responses = _matrix(bands, steps["band_at"], steps["start"], steps["count"], plan.length)
    envelopes = _matrix(spectra, steps["spectrum_at"], from_zero, steps["bins"], plan.length)
    return responses * plan.length, envelopes * plan.length


def _sum_of_gains(plan: Plan) -> Array:
    first = plan.steps[plan.steps["order"] == 1]
    gains = _matrix(plan.weights, first["weights_at"], first["start"], first["count"], plan.length)
    return gains.sum(axis=0)


def _matrix(values: Array, offsets: Array, starts: Array, counts: Array, length: int) -> Any:
    """Row i has `counts[i]` of the values, from `offsets[i]` on, in the bins from `starts[i]`."""
    rows = [values[offset : offset + count] for offset, count in zip(offsets, counts)]
    n_bins = length // 2 + 1
    width = max(n_bins, (starts + counts).max(initial=0))
    return sparse_rows(np.concatenate([values[:0], *rows]), starts, counts, width)[:, :n_bins]


def _plain_moments(spectra: Any, length: int, n_samples: float) -> Array:
    """Layers that version 0.1.0 saved have no S and V, so take them with no regard to the ends."""
    mean = spectra[:, [0]].toarray()[:, 0].real / n_samples
    energy = abs(spectra).power(2) @ count_twins(np.arange(spectra.shape[1]), length) / length
    return np.stack([mean, np.maximum(energy / n_samples - mean**2, 0)])
