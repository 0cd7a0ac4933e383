"""Scattering as differentiable PyTorch layers. Needs the `torch` extra."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fourierscat.core.errors import InputError, import_extra
from fourierscat.core.samples import Array, check_finite
from fourierscat.fourier import joint
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.levels import NotFinite
from fourierscat.fourier.execution.pooling import Measures
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.foreground import foreground
from fourierscat.fourier.frames import as_frames, for_frames, table_of_paths
from fourierscat.fourier.parameters import (
    Fitted,
    Parameters,
    as_tuple,
    feature_parameters,
    warn_of_lone_layer,
)
from fourierscat.fourier.paths import Network
from fourierscat.fourier.scattering import scatter

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")


class _Layer(torch.nn.Module):
    """Its work is planned in NumPy, so `torch.compile` is told to compile around it."""

    _anchor: torch.Tensor

    def __init__(self, dtype: str, device: str | None) -> None:
        super().__init__()
        if device is not None:
            executor_for(device, dtype)
        # The filters depend on the input's length, so this empty buffer follows `.to()` for them.
        anchor = torch.empty(0, dtype=getattr(torch, dtype), device=device)
        self.register_buffer("_anchor", anchor, persistent=False)

    def _scatter(self, cases: torch.Tensor, request: Request) -> Measures:
        executor = executor_for(str(self._anchor.device), request.network.dtype)
        try:
            return scatter([cases.flatten(0, 1)], request, executor)
        except NotFinite:
            for index, case in enumerate(cases):
                check_finite(case.detach().double().cpu().numpy(), f"case {index}")
            raise

    def _type_for(self, x: torch.Tensor) -> str:
        """Return the name of the input's type, or of the layer's own for whole numbers."""
        return _name_of(x.dtype if x.is_floating_point() else self._anchor.dtype)


class Scattering(_Layer):
    """`FourierScattering` as a layer, with the same keyword parameters and the same columns.

    It maps `(batch, time)` or `(batch, channels, time)` to `(batch, columns)`. `.to()` sets its
    device and the precision of its FFTs. Raw features are float64 whatever that precision is.
    """

    def __init__(self, **parameters: Any) -> None:
        settings = Parameters(**parameters)
        if any(map(callable, as_tuple(settings.invariants))):
            raise InputError("a callable invariant has no gradient; use FourierScattering for it")
        super().__init__(Extractor(settings, Fitted()).network.dtype, settings.device)
        warn_of_lone_layer(settings)
        self.settings = settings
        self._built: tuple[tuple, Extractor] | None = None

    def _extractor(self, n_channels: int, n_samples: int | None, frames: bool = False) -> Extractor:
        """Return the last one again, while it suits."""
        settings = replace(self.settings, dtype=_name_of(self._anchor.dtype))
        has_frames = frames or settings.averaging is not None
        fitted = Fitted(n_channels, None, n_samples if has_frames else None)
        key = feature_parameters(settings), fitted, frames
        built = self._built
        if built is None or built[0] != key:
            settings = for_frames(settings, fitted) if frames else settings
            built = self._built = key, Extractor(settings, fitted, as_frames=frames)
        return built[1]

    def _rows(self, x: torch.Tensor, frames: bool) -> tuple[Extractor, torch.Tensor]:
        cases = _as_cases(x)
        extractor = self._extractor(cases.shape[1], cases.shape[2], frames)
        measures = self._scatter(cases, extractor.request)
        return extractor, extractor.columns.rows(extractor.features(measures))

    @torch.compiler.disable
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map `(batch, time)` or `(batch, channels, time)` to `(batch, columns)`."""
        return self._rows(x, frames=False)[1]

    @torch.compiler.disable
    def frames(self, x: torch.Tensor) -> torch.Tensor:
        """Return `(batch, paths, frames)` of the type of `x`, as `transform_frames` does."""
        return as_frames(*self._rows(x, frames=True), self._type_for(x))

    def path_table(self, n_channels: int = 1) -> Array:
        """Return `(paths,)` records for `frames`, as `FourierScattering.path_table` does."""
        return table_of_paths(Network.build(self.settings), n_channels)

    def get_feature_names_out(self, n_channels: int = 1, n_samples: int | None = None) -> Array:
        """Return the `(columns,)` names. With local averaging, they depend on `n_samples`."""
        if self.settings.averaging is not None and n_samples is None:
            raise InputError("with local averaging, the columns depend on n_samples: give it")
        return self._extractor(n_channels, n_samples).columns.table()["name"].astype(object)


class JointScattering(_Layer):
    """`fourierscat.JointScattering` as a layer, with the same keyword parameters and columns.

    It maps `(batch, time)` or `(batch, channels, time)`, of up to 30 s, to `(batch, columns)`.
    Samples are taken to be at `sample_rate`, in Hz, and channels are mixed down.
    """

    def __init__(self, **parameters: Any) -> None:
        super().__init__("float32", parameters.pop("device", None))
        self._transformer = joint.JointScattering(**parameters).fit(np.zeros((1, 1)))
        self._geometry = self._transformer._geometry

    def _picture(self, x: torch.Tensor) -> torch.Tensor:
        cases = _as_cases(x)
        seconds = cases.shape[2] / self._transformer.sample_rate
        if seconds > joint.SECONDS_PER_FLOOR:
            raise InputError(
                f"this layer takes up to {joint.SECONDS_PER_FLOOR} s at a time; got {seconds:.1f} s"
            )
        mixed = cases.double().mean(dim=1, keepdim=True)
        scalogram = self._scatter(mixed, self._geometry.request).frames
        return foreground(scalogram.to(self._anchor.dtype), self._transformer.denoise)

    @torch.compiler.disable
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map `(batch, time)` or `(batch, channels, time)` to `(batch, columns)`."""
        return joint.compressed(self._geometry.filters.energies(self._picture(x)), axes=(1,))

    @torch.compiler.disable
    def frames(self, x: torch.Tensor) -> torch.Tensor:
        """Return `(batch, columns, frames)` of the type of `x`, with a frame for each 0.1 s."""
        powers = self._geometry.filters.energies_over_time(self._picture(x))
        return joint.compressed(powers.mT, axes=(1, 2)).to(getattr(torch, self._type_for(x)))

    def get_feature_names_out(self) -> Array:
        """Return the `(columns,)` names."""
        return self._transformer.get_feature_names_out()


def _as_cases(x: torch.Tensor) -> torch.Tensor:
    if x.ndim not in (2, 3) or not x.numel() or x.is_complex():
        raise InputError(
            "expected a real (batch, time) or (batch, channels, time); "
            f"got {tuple(x.shape)} of {_name_of(x.dtype)}"
        )
    return x.reshape(len(x), -1, x.shape[-1])


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
