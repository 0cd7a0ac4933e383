"""What a model says of itself: when and from what it was trained, and how well it held up."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip
from fourierscat.core.signals import Signals
from fourierscat.core.version import __version__

_BYTES_SAMPLED = 2**16  # from the middle of a file, where no editor rewrites tags


@dataclass(frozen=True, eq=False)
class Card:
    date: str
    version: str
    source: str
    n_cases: int
    counts: list[int]  # for each class: its cases, or its marks
    held_out: dict[str, float]  # scores on cases or windows that a part of the training left out
    fingerprints: Array  # of the recordings

    @classmethod
    def of(cls, cases: Signals, counts: Array, held_out: dict[str, float]) -> "Card":
        today = date.today().isoformat()
        return cls(
            today, __version__, "", len(cases), counts.tolist(), held_out, fingerprints_of(cases)
        )

    def was_trained_on(self, cases: Iterable[Any]) -> Array:
        # NumPy 2.0's default method overflows on numbers past 2^63.
        return np.isin(fingerprints_of(cases), self.fingerprints, kind="sort")

    def check(self, n_classes: int) -> None:
        texts = self.date, self.version, self.source, *self.held_out
        numbers = self.n_cases, *self.counts, *self.held_out.values()
        is_typed = all(type(each) is str for each in texts) and all(
            type(each) in (int, float) for each in numbers
        )
        if not (
            is_typed and len(self.counts) == n_classes and self.fingerprints.dtype == np.uint64
        ):
            raise InputError("what it says of its training makes no sense")


@dataclass(frozen=True)
class ChannelGains:
    """Channels, the most useful first, with a quick model's held-out score up to each.

    A score is an accuracy or, for a regression, R².
    """

    channels: list[int]
    scores: list[float]

    def check(self, n_channels: int) -> None:
        is_typed = all(type(each) is int and 0 <= each < n_channels for each in self.channels)
        if not (is_typed and np.array(self.scores, float).shape == (len(self.channels),)):
            raise InputError("what it says of its channels makes no sense")


def fingerprints_of(cases: Iterable[Any]) -> Array:
    """Return a number for each file or `Clip`, by which a copy is known. Series have none."""
    if isinstance(cases, np.ndarray):
        return np.zeros(0, np.uint64)
    return np.array(
        [_fingerprint(case) for case in cases if isinstance(case, Path | Clip)], np.uint64
    )


def _fingerprint(case: Path | Clip) -> int:
    if isinstance(case, Clip):
        size = case.samples.shape[1]
        sample = case.samples[:, size // 2 :][:, :_BYTES_SAMPLED].tobytes()
    else:
        with open(case, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(size // 2)
            sample = file.read(_BYTES_SAMPLED)
    return int.from_bytes(hashlib.sha256(b"%d " % size + sample).digest()[:8])
