"""How much each window of a recording counts."""

import numpy as np

from fourierscat.core.samples import Array, Clip
from fourierscat.core.transformer import Band
from fourierscat.sound.activity import contrast, presence, prominence

#: "activity-v1" is what models of format version 1 did: it listens outside their band too.
WEIGHTINGS = ("equal", "level", "activity", "activity-v1")
_SILENT_WEIGHT = 1e-100  # next to nothing, but a silent recording's windows still have shares


def weigh(weighting: str, clips: list[Clip], band: Band | None) -> tuple[Array, Array]:
    """Return each window's weight among those of its recording, and how far its evidence counts."""
    if weighting.startswith("activity"):
        contrasts = window_contrasts(weighting, clips, band)
        return prominence(contrasts), presence(contrasts)
    ones = np.ones(len(clips))
    if weighting == "equal":
        return ones, ones
    # A channel that the model does not use may hold NaN.
    levels = np.array([np.fmax.reduce(clip.samples.std(axis=1)) for clip in clips], float)
    return np.fmax(levels, _SILENT_WEIGHT), ones


def window_contrasts(weighting: str, clips: list[Clip], band: Band | None) -> Array:
    return np.array([contrast(c, None if weighting == "activity-v1" else band) for c in clips])
