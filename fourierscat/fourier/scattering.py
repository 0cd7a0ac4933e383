"""The method, from top to bottom: cut, transform, filter, square, measure and pool.

Equation numbers are those of Balestriero and Glotin, *Linear Time Complexity Deep Fourier
Scattering Network and Extension to Nonlinear Invariants*. The filters are in `bank`, and the tree
of paths through them in `paths`. Every array has a first axis of single-channel signals.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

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
    segments = segments_of(chunks, request, executor, rate_ratio)

    # Each segment goes through the whole network by itself, so threads can take one each.
    pieces = ordered_map(
        lambda each: scatter_segments([each], executor, n_threads), segments, n_threads
    )

    # Pool. The means and variances of the parts give those of the whole (equations 24 and 13).
    with executor.in_use():
        return pool(chain.from_iterable(pieces))


def segments_of(
    chunks: Iterable[Values], request: Request, executor: Executor, rate_ratio: float
) -> Iterator[tuple[Segment, Values]]:
    level_of = partial(measure_level, request=request, executor=executor)
    return cut(executor.load(chunks), request, rate_ratio, level_of, executor.block_samples)


def scatter_segments(
    parts: list[tuple[Segment, Values]], executor: Executor, n_threads: int
) -> list[Piece]:
    """Take segments that share a plan, each with its samples. Only a device gets several."""
    # The paper scales a signal to unit L1 norm, at which V of order 2 leaves the range of float32.
    # Every path is homogeneous, so work at unit RMS, and let `scalings` put the level back.
    levels = [level_of_segment(*part, executor) for part in parts]
    in_band = [level_within_band(*part, level, executor) for part, level in zip(parts, levels)]

    # Transform. This is the only FFT of full length (section 3.1).
    spectra = [executor.transform(*part, level) for part, level in zip(parts, levels)]

    # Filter, square and measure, along every path: `cascade`, below.
    segments = [segment for segment, _ in parts]
    outputs = executor.cascade(segments, spectra, n_threads if segments[0].is_whole else 1)
    return list(map(Piece.of, segments, spectra, levels, outputs, in_band))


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


def square(band: Values, n_points: int, exponent: float = 2) -> Values:
    """Return the envelope |x|² of a band of bins, or else |x|^p, on a grid (equation 10).

    The spectrum of |x|² is the band's autocorrelation (equation 21), so a grid of twice the
    band's length holds it exactly (22 and 23). That is why the cost is linear in the signal's.
    """
    # Moving the band down to zero frequency changes only the phase of x.
    response = namespace(band).fft.ifft(band, n_points, norm="forward")
    envelope = squared_modulus(response)
    return envelope if exponent == 2 else envelope ** (exponent / 2)


def measure(envelope: Values) -> tuple[Values, Values]:
    """Return S, the mean over time (equation 24), and V, the dispersion about it (13 and 28).

    V is per sample, where the paper's is a sum. For an S that varies in time, see `averaging`.
    """
    mean = envelope.mean(axis=-1)
    deviations = envelope - mean[..., None]
    return mean, (deviations**2).mean(axis=-1)
