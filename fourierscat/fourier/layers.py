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
from fourierscat.core.signals import Array
from fourierscat.fourier.bank import sparse_rows
from fourierscat.fourier.columns import path_labels, path_table
from fourierscat.fourier.execution.arrays import to_numpy
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.execution.plan import BAND, SPECTRUM, Request
from fourierscat.fourier.execution.pooling import Engine
from fourierscat.fourier.execution.segments import Tier
from fourierscat.fourier.extractor import Extractor, in_chunks
from fourierscat.fourier.invariants import envelope_of
from fourierscat.io.files import atomic_write


@dataclass(frozen=True, eq=False)
class Layers:
    """The layers of one signal, as sparse matrices of one row per path and one column per bin.

    Bins are those of `numpy.fft.rfft` on `length` points: the signal's `n_samples` and its padding.
    For each order from 1, `responses[order]` holds the complex filter outputs, `spectra[order]`
    their envelopes after the nonlinearity, and `paths[order]` the table of the rows.
    """

    n_samples: int
    length: int
    rate: float | None
    power: bool
    responses: dict[int, scipy.sparse.csr_array]
    spectra: dict[int, scipy.sparse.csr_array]
    paths: dict[int, Array]
    gain_sum: Array  # of the first layer's filters, by bin
    scale: float  # what normalising multiplied the signal by

    @classmethod
    def compute(
        cls, extractor: Extractor, samples: Array, rate: float | None, executor: Executor
    ) -> "Layers":

        network = extractor.network
        request = Request(network, np.where(network.order > 0, BAND | SPECTRUM, 0))
        normalize = extractor.parameters.normalize
        engine = Engine(request, (Tier(request, network.spread.max()),), None, normalize == "l1")
        stretch = extractor.stretch(rate, "the signal")
        measures = engine.measure(in_chunks(samples, executor), stretch, executor)
        (piece,) = measures.pieces
        plan = piece.plan
        level = extractor.coefficients(measures).level.item()
        gain, rms = measures.gain(piece).item() * level, measures.level.deviation.item()

        def matrix(values: Array, steps: Array, starts: Array, counts: str, at: str) -> Array:
            rows = [values[step[at] : step[at] + step[counts]] for step in steps]
            width = max(plan.length // 2 + 1, (starts + steps[counts]).max(initial=0))
            whole = sparse_rows(np.concatenate([values[:0], *rows]), starts, steps[counts], width)
            return whole[:, : plan.length // 2 + 1] * plan.length

        bands, envelopes = to_numpy(piece.outputs.bands)[0], to_numpy(piece.outputs.spectra)[0]
        labels = np.array(path_labels(network))
        responses, spectra, paths = {}, {}, {}
        for order in range(1, len(network.layers) + 1):
            here = plan.steps["order"] == order
            steps, rows = plan.steps[here], request.paths[here]
            below, above = (2 ** (order - 1), 2**order) if network.power else (1, 1)
            responses[order] = (
                matrix(bands, steps, steps["start"], "count", "band_at") * gain**below
            )
            origin = np.zeros(len(steps), int)
            spectra[order] = matrix(envelopes, steps, origin, "bins", "spectrum_at") * gain**above
            paths[order] = as_records({"name": labels[rows]} | path_table(network, rows))
        first = plan.steps[plan.steps["order"] == 1]
        gain_sum = matrix(plan.weights, first, first["start"], "count", "weights_at").sum(axis=0)
        return cls(
            measures.n_samples,
            plan.length,
            rate or network.rate,
            network.power,
            responses,
            spectra,
            paths,
            gain_sum / plan.length,
            level / rms if rms else 1.0,
        )

    def envelope(self, path: Sequence[int]) -> Array:
        """Return a path, given as its filter index in each layer, as a signal of `n_samples`."""
        order, table = len(path), self.paths.get(len(path), self.paths[1][:0])
        found = np.ones(len(table), bool)
        for depth, index in enumerate(path if len(table) else ()):
            found &= table[f"filter{depth + 1}"] == index
        if not found.any():
            raise InputError(f"the network has no path {tuple(path)}; `paths` lists those it has")
        band = self.responses[order][[found.argmax()]].data / self.length
        return envelope_of(band, self.length, self.power)[: self.n_samples]

    def scalogram(self, n_frames: int = 1000) -> tuple[Array, Array]:
        """Return the first layer averaged in frames, `(filters, frames)`, and the frames' centres.

        Times are in seconds, or in samples if there is no rate.
        """
        n_frames = min(check_integer("n_frames", n_frames), self.n_samples)
        edges = np.linspace(0, self.n_samples, n_frames + 1)
        first, rows = self.responses[1], []
        for begin, end in zip(first.indptr, first.indptr[1:]):
            n = 2 ** math.ceil(math.log2(max(2 * (end - begin), 4 * n_frames)))
            envelope = envelope_of(first.data[begin:end] / self.length, n, self.power)
            spacing = self.length / n
            integral = np.interp(
                edges, (np.arange(n + 1) - 0.5) * spacing, np.append(0, envelope.cumsum())
            )
            rows.append(np.diff(integral) * spacing / np.diff(edges))
        return np.array(rows), (edges[1:] + edges[:-1]) / 2 / (self.rate or 1)

    def reconstruct(self) -> Array:
        """Return the part of the signal that the first layer covers (equation 6), at its scale."""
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
        facts = [self.n_samples, self.length, self.rate or 0, self.power, self.scale]
        tables: dict[str, Any] = {f"paths{order}": table for order, table in self.paths.items()}
        with atomic_write(folder / "layers.npz") as file:
            np.savez(file, facts=facts, gain_sum=self.gain_sum, **tables)

    @classmethod
    def load(cls, folder: str | os.PathLike) -> "Layers":
        folder = Path(folder)
        with np.load(folder / "layers.npz") as saved:
            n_samples, length, rate, power, scale = saved["facts"].tolist()
            paths = {int(name[5:]): saved[name] for name in saved if name.startswith("paths")}
            gain_sum = saved["gain_sum"]
        responses, spectra = (
            {order: scipy.sparse.load_npz(folder / f"{name}{order}.npz") for order in paths}
            for name in ("responses", "spectra")
        )
        return cls(
            int(n_samples), int(length), rate or None, bool(power),
            responses, spectra, paths, gain_sum, scale,
        )  # fmt: skip
