"""Fourier scattering as a differentiable PyTorch layer. Needs the `torch` extra."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fourierscat.core.errors import InputError, import_extra
from fourierscat.core.samples import Array, check_finite
from fourierscat.core.sources import in_chunks
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.levels import NotFinite
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.scattering import scatter

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")


class Scattering(torch.nn.Module):
    """`FourierScattering` as a layer, with the same keyword parameters and the same columns.

    It maps `(batch, time)` or `(batch, channels, time)` to `(batch, columns)`. `.to()` sets its
    device and the precision of its FFTs. Raw features are float64 whatever that precision is.
    """

    _anchor: torch.Tensor

    def __init__(self, **parameters: Any) -> None:
        super().__init__()
        self.settings = Parameters(**parameters)
        if any(map(callable, as_tuple(self.settings.invariants))):
            raise InputError("a callable invariant has no gradient; use FourierScattering for it")
        self._built: tuple[tuple, Extractor] | None = None
        dtype = getattr(torch, Extractor(self.settings, Fitted()).network.dtype)
        # The filters depend on the input's length, so this empty buffer follows `.to()` for them.
        anchor = torch.empty(0, dtype=dtype, device=self.settings.device)
        self.register_buffer("_anchor", anchor, persistent=False)

    def _extractor(self, n_channels: int, n_samples: int | None) -> Extractor:
        """Return the last one again, while it suits."""
        settings = replace(self.settings, dtype=str(self._anchor.dtype).removeprefix("torch."))
        fitted = Fitted(n_channels, None, None if settings.averaging is None else n_samples)
        key = feature_parameters(settings), fitted
        if self._built is None or self._built[0] != key:
            self._built = key, Extractor(settings, fitted)
        return self._built[1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.ndim not in (2, 3) or not x.numel() or x.is_complex():
            raise InputError(
                f"expected a real (batch, time) or (batch, channels, time); got {tuple(x.shape)}"
            )
        cases = x.reshape(len(x), -1, x.shape[-1])
        extractor = self._extractor(cases.shape[1], cases.shape[2])
        executor = executor_for(str(self._anchor.device), extractor.network.dtype)
        try:
            measures = scatter(in_chunks(cases.flatten(0, 1)), extractor.request, executor)
        except NotFinite:
            for index, case in enumerate(cases):
                check_finite(case.detach().double().cpu().numpy(), f"case {index}")
            raise
        rows = extractor.columns.rows(extractor.features(measures))
        return rows.to(getattr(torch, extractor.dtype))

    def get_feature_names_out(self, n_channels: int = 1, n_samples: int | None = None) -> Array:
        """Return the columns' names. With local averaging, they depend on `n_samples`."""
        if self.settings.averaging is not None and n_samples is None:
            raise InputError("with local averaging, the columns depend on n_samples: give it")
        return self._extractor(n_channels, n_samples).columns.table()["name"].astype(object)
