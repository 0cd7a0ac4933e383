"""A whole small study that needs no download: synthetic songs, features, a forest, a picture."""

import os

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.io.outputs import Output
from fourierscat.jobs.evaluate import cross_validate
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.labelled import Labelled
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.plots.figures import check_picture_path, new_figure, save_figure
from fourierscat.plots.scattering import plot_scalogram, plot_second_order

RATE = 22_050
#: Notes per second, the share of the time that they fill, and the octaves that each one sweeps.
SONGS = {
    "whistle": (1.5, 0.8, 0.1),
    "chip": (4, 0.15, -0.5),
    "trill": (14, 0.6, -0.6),
    "buzz": (70, 0.6, 0.0),
}


def synthesize(song: str, rng: np.random.Generator) -> Array:
    """Return two seconds of a song in noise. All share one range of pitch, so rhythm must tell."""
    notes, filled, sweep = SONGS[song]
    t = np.arange(2 * RATE) / RATE
    progress = (t * notes * rng.uniform(0.75, 1.3) + rng.random()) % 1 / filled
    hertz = rng.uniform(2000, 4500) * 2 ** (sweep * progress.clip(max=1))
    phrase = np.exp(-(((t - rng.uniform(0.7, 1.3)) / 0.6) ** 6))
    sound = np.sin(np.pi * progress.clip(max=1)) ** 2 * np.sin(2 * np.pi * np.cumsum(hertz) / RATE)
    return phrase * sound + rng.uniform(0.05, 0.6) * rng.normal(size=len(t))


def demo(
    picture: str | os.PathLike, n_jobs: int | None = None, overwrite: bool = False
) -> Evaluation:
    check_picture_path(picture)
    output = Output(picture, "demo", overwrite)
    rng = np.random.default_rng(0)
    labels = np.repeat(list(SONGS), 40)
    clips = np.array([synthesize(song, rng) for song in labels])
    data = Labelled.of(clips, labels, is_test=np.arange(len(labels)) % 4 == 0)
    scattering = FourierScattering(J=(4, 12), sample_rate=RATE, scaling="relative")
    model = SignalClassifier(scattering, selector=None, classifier="forest", n_jobs=n_jobs)
    result = cross_validate(data, model)

    figure = new_figure(12, 5)
    for song, (above, below) in zip(SONGS, figure.subplots(2, len(SONGS), sharey="row").T):
        examples = clips[labels == song]
        layers = scattering.layers(examples[examples.std(axis=1).argmin()])
        plot_scalogram(layers, ax=above).set_clim(-35, 0)
        plot_second_order(layers, ax=below).set_clim(-18, 0)
        above.set_title(song)
        below.set_title("")
        if above is not figure.axes[0]:
            above.set_ylabel("")
            below.set_ylabel("")
    figure.suptitle("Four synthetic songs: the first layer over time, and second-order S")
    with output.replacing():
        save_figure(figure, picture)
    return result
