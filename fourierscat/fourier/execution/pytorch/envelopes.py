"""Envelopes on their grids, as tensors: their gradient, their summits and their integrals."""

from typing import Any

import torch
from torch import Tensor

from fourierscat.fourier.execution.arrays import squared_modulus
from fourierscat.fourier.execution.plan import SILENT_POWER
from fourierscat.fourier.scattering import measure, square


class SquareAndMeasure(torch.autograd.Function):
    """Gives a band's envelope, its mean and its variance. Only the band is kept for the way back.

    One more FFT there is cheaper than the grid-sized copies that autograd would keep and make.
    """

    @staticmethod
    def forward(ctx: Any, band: Tensor, grid: int, exponent: float) -> tuple[Tensor, ...]:
        ctx.save_for_backward(band)
        ctx.set_materialize_grads(False)
        ctx.grid = grid
        ctx.exponent = exponent
        envelope = square(band, grid, exponent)
        return envelope, *measure(envelope)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor, None, None]:
        of_envelope, of_mean, of_variance = gradients
        (band,) = ctx.saved_tensors
        response = torch.fft.ifft(band, ctx.grid, norm="forward")
        power = envelope = squared_modulus(response)
        if ctx.exponent != 2:
            power = power.clip(min=SILENT_POWER)
            envelope = power ** (ctx.exponent / 2)
        total = envelope.new_zeros(()) if of_mean is None else of_mean[:, :, None] / ctx.grid
        if of_variance is not None:
            centred = envelope - envelope.mean(dim=2, keepdim=True)
            total = torch.addcmul(total, centred, of_variance[:, :, None] * (2 / ctx.grid))
        if of_envelope is not None:
            total = total + of_envelope
        if ctx.exponent != 2:
            total = total * (envelope / power)
        spectrum = torch.fft.fft(response * total)
        return spectrum[:, :, : band.shape[2]] * ctx.exponent, None, None


def summits(envelope: Tensor) -> Tensor:
    """Raise each local maximum to the top of the parabola through it and its neighbours."""
    before = envelope.roll(1, dims=2)
    after = envelope.roll(-1, dims=2)
    bend = 2 * envelope - before - after
    is_summit = (before <= envelope) & (envelope >= after) & (bend > 0)
    slope = after - before
    rise = slope * (slope / (8 * torch.where(is_summit, bend, 1)))
    return torch.where(is_summit, envelope + rise, envelope)


def integrate(envelope: Tensor, edges: Tensor, length: int) -> Tensor:
    """Integrate between each signal's `edges`, each grid point standing for the cell around it."""
    spacing = length / envelope.shape[2]
    cells = torch.cat([envelope, envelope[:, :, :1]], dim=2).double()
    position = (edges / spacing + 0.5)[:, None]
    cell = position.long().expand(*envelope.shape[:2], -1)
    running = cells.cumsum(dim=2).gather(2, cell) - cells.gather(2, cell) * (cell + 1 - position)
    return running.diff(dim=2) * spacing
