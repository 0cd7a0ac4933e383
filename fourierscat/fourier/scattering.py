"""The method, from top to bottom: cut, transform, filter, square, measure and pool.

Equation numbers are those of Balestriero and Glotin, *Linear Time Complexity Deep Fourier
Scattering Network and Extension to Nonlinear Invariants*. The filters are in `bank`, and the tree
of paths through them in `paths`. Every array has a first axis of single-channel signals.
"""

from collections.abc import Iterable
from functools import partial

from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.arrays import Values, namespace, squared_modulus
from fourierscat.fourier.execution.executor import Executor, Walk
from fourierscat.fourier.execution.levels import level_of_segment, level_within_band, measure_level
from fourierscat.fourier.execution.pooling import Measures, Piece, pool
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.execution.segments import Segment, cut


def scatter(
    chunks: Iterable[Values],
    request: Request,
    executor: Executor,
    rate_ratio: float = 1.0,
    n_threads: int = 1,
) -> Measures:
    """Return the invariants of signals that arrive as `(signals, time)` chunks.

    `rate_ratio` is the signals' sample rate over the one that the filters were made for.
    """
    # Cut. A short signal is one segment, faded and padded. A long one is overlapping blocks, so
    # that memory does not grow with it.
    level_of = partial(measure_level, request=request, executor=executor)
    segments = cut(map(executor.load, chunks), request, rate_ratio, level_of)

    # Each segment goes through the whole network by itself, so threads can take one each.
    pieces = ordered_map(
        lambda each: scatter_segment(*each, executor, n_threads), segments, n_threads
    )

    # Pool. The means and variances of the parts give those of the whole (equations 24 and 13).
    return pool(pieces)


def scatter_segment(segment: Segment, samples: Values, executor: Executor, n_threads: int) -> Piece:
    # The paper scales a signal to unit L1 norm, at which V of order 2 leaves the range of float32.
    # Every path is homogeneous, so work at unit RMS, and let `scalings` put the level back.
    level = level_of_segment(segment, samples, executor)
    level_in_band = level_within_band(segment, samples, level, executor)

    # Transform. This is the only FFT of full length (section 3.1).
    spectrum = executor.transform(segment, samples, level)

    # Filter, square and measure, along every path: `cascade`, below.
    outputs = executor.cascade(segment, spectrum, n_threads if segment.is_whole else 1)
    return Piece.of(segment, spectrum, level, outputs, level_in_band)


def cascade(spectrum: Values, walk: Walk) -> None:
    """Take a spectrum down the tree of paths, a layer at a time (equation 11).

    PyTorch runs these very lines, on groups of paths. The default executor takes the same steps
    under the same names, compiled, and one path at a time: see `execution/cpu/cascade.py`.
    """
    parents = [spectrum]
    for layer in walk.layers:
        spectra = []
        for group, support in walk.supports(layer, parents):
            # Filter. A convolution is a product of spectra, and only the bins on which the
            # wavelet exceeds epsilon take part (equations 15 and 19).
            band = support * group.weights

            # Square, and measure: the two functions below.
            envelope = walk.square(group, band)
            walk.measure(group, envelope)

            # Transform again. The envelope's spectrum is what the next layer filters.
            if group.needs_spectrum:
                spectra.append(walk.transform(group, envelope))
        parents = spectra


def square(band: Values, n_points: int, power: bool = True) -> Values:
    """Return the envelope |x|² of a band of bins, or else |x|, on a grid (equation 10).

    The spectrum of |x|² is the band's autocorrelation (equation 21), so a grid of twice the
    band's length holds it exactly (22 and 23). That is why the cost is linear in the signal's.
    """
    # Moving the band down to zero frequency changes only the phase of x.
    response = namespace(band).fft.ifft(band, n_points, norm="forward")
    envelope = squared_modulus(response)
    return envelope if power else namespace(band).sqrt(envelope)


def measure(envelope: Values) -> tuple[Values, Values]:
    """Return S, the mean over time (equation 24), and V, the dispersion about it (13 and 28).

    V is per sample, where the paper's is a sum. For an S that varies in time, see `averaging`.
    """
    mean = envelope.mean(axis=-1)
    deviations = envelope - mean[..., None]
    return mean, (deviations**2).mean(axis=-1)
