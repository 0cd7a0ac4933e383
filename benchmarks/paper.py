"""Tables 1 and 2 and Figures 2 to 5 of Balestriero and Glotin (2017)."""

from functools import partial

import numpy as np
import scipy.fft
from common import RESULTS, noise, race, run_parts, table

import fourierscat as fs
from fourierscat import plots
from fourierscat.plots.figures import new_figure, save_figure

PAPER = {"boundary": "periodic", "normalize": "l1", "paths": "all", "scaling": "raw"}
TWO_LAYERS = {"J": (5, 5), "Q": (16, 1)}
EXPONENTS = range(10, 19)


def tables(data):
    published = {19: (98.39883, 97.89803), 20: (98.39893, 97.89812), 21: (98.39898, 97.89816)}
    rows = [
        (
            f"2^{exponent}",
            epsilon,
            f"{theirs:.5f}",
            f"{100 * fs.MorletBank(2**exponent, 9, 16, epsilon).sparsity:.5f}",
        )
        for exponent, figures in published.items()
        for epsilon, theirs in zip((1e-4, 1e-7), figures)
    ]
    table(["Table 1: N", "Epsilon", "The paper's sparsity (%)", "Ours (%)"], rows)
    published = {16: 6, 18: 18, 20: 66, 22: 262}
    rows = [
        (f"2^{e}", ms, 1e3 * race(partial(fs.MorletBank, 2**e, 5, 16))[0])
        for e, ms in published.items()
    ]
    table(["Table 2: N", "The paper's time (ms, at 1.4 GHz)", "Ours (ms)"], rows)


def dense_cascade(x, banks):
    """Return S and V by full-length FFTs of every path, with dense filters built beforehand."""
    if not banks:
        return []
    spectrum, found = scipy.fft.fft(x), []
    for gains in banks[0]:
        response = scipy.fft.ifft(spectrum * gains)
        envelope = response.real**2 + response.imag**2
        found += [envelope.mean(), envelope.var(), *dense_cascade(envelope, banks[1:])]
    return found


def figures(data):
    figure = new_figure(12, 10)
    (bank_ax, pattern_ax), (count_ax, sparsity_ax), time_axes = figure.subplots(3, 2)
    bank = fs.MorletBank(1024, J=4, Q=4, epsilon=0.01)
    bank_ax.plot(np.arange(1024) * 2 * np.pi / 1024, bank.to_sparse().toarray().T, linewidth=0.8)
    bank_ax.set(
        title=f"Figure 2: J = 4, Q = 4, {bank.sparsity:.1%} zeros", xlabel="Radians per sample"
    )
    scattering = fs.FourierScattering(**TWO_LAYERS, **PAPER)
    plots.plot_sparsity(scattering.layers(noise(2**14)), ax=pattern_ax)
    pattern_ax.set_title(f"Figure 3. {pattern_ax.get_title()}")

    sizes, rows = 2 ** np.array(EXPONENTS), []
    for n in sizes.tolist():
        x, row = noise(1, n), []
        spectra = scattering.layers(x).spectra
        for depth in 1, 2:
            settings = {name: values[:depth] for name, values in TWO_LAYERS.items()}
            banks = [
                fs.MorletBank(n, *layer).to_sparse().toarray().astype("f4")
                for layer in zip(*settings.values())
            ]
            sparse = fs.FourierScattering(**settings, **PAPER).fit(x)
            times = race(
                partial(sparse.transform, x),
                partial(dense_cascade, x[0], banks),
                rounds=2,
                seconds=0.05,
            )
            row.append(
                (
                    spectra[depth].nnz,
                    100 - 100 * spectra[depth].nnz / (spectra[depth].shape[0] * n),
                    *times,
                )
            )
        rows.append(row)
    counts, sparsity, ours, dense = np.array(rows).T
    for layer, ax in enumerate(time_axes):
        count_ax.loglog(sizes, counts[layer], "o-", label=f"layer {layer + 1}")
        sparsity_ax.semilogx(sizes, sparsity[layer], "o-", label=f"layer {layer + 1}")
        ax.loglog(sizes, dense[layer], "s-", label="dense FFT cascade")
        ax.loglog(sizes, ours[layer], "o-", label="sparse")
        ax.set(title=f"Figure 5: {layer + 1} layer{'s' * layer}", ylabel="Seconds")
    count_ax.set(title="Figure 4, left", ylabel="Non-zero coefficients")
    sparsity_ax.set(title="Figure 4, right", ylabel="Zeros (%)")
    for ax in count_ax, sparsity_ax, *time_axes:
        ax.set_xlabel("N")
        ax.legend()
    save_figure(figure, RESULTS / "paper.png")
    table(
        [
            "N",
            "Non-zeros per sample, layer 1",
            "Layer 2",
            "Dense over sparse, one layer",
            "Two layers",
        ],
        [
            (f"2^{e}", *counts[:, i] / sizes[i], *dense[:, i] / ours[:, i])
            for i, e in enumerate(EXPONENTS)
            if e % 2 == 0
        ],
    )
    print(f"Figure 2's sparsity is {bank.sparsity:.3f}. See benchmarks/results/paper.png.")


if __name__ == "__main__":
    run_parts(__doc__, tables, figures)
