"""From parsed options to the arguments of jobs."""

import math
import os
from argparse import Namespace
from dataclasses import fields
from typing import Any

from fourierscat.cli.arguments import NONE
from fourierscat.core import mpi
from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.launchers import launched_copies
from fourierscat.core.threads import count_threads
from fourierscat.fourier.parameters import Parameters, as_tuple
from fourierscat.io.outputs import Output

_WHOLE_NUMBERS = {
    "seed": (0, 2**32 - 1),
    "folds": (2, math.inf),
    "n_features": (1, math.inf),
    "max_channels": (1, math.inf),
    "max_steps": (1, math.inf),
    "top": (1, math.inf),
}
_NEGATIONS = {"merge": "--no-merge", "mix_channels": "--separate-channels"}
_POSITIVE_NUMBERS = ("window", "hop", "fmax", "sample_rate")
_MODEL_OPTIONS = (
    "classifier",
    "selector",
    "n_features",
    "max_channels",
    "seed",
    "window",
    "hop",
    "fmin",
    "fmax",
    "sample_rate",
)
_READING_OPTIONS = ("layout", "label_column", "group_column", "channels", "interpolate")
_DETECTION_OPTIONS = (
    "window",
    "hop",
    "threshold",
    "background",
    "steady",
    "merge",
    "scores",
    "clips",
    "format",
)


def settle_computing(options: Namespace) -> None:
    """Set `ranks` and `jobs`, and refuse what can be refused before any data is read."""
    if getattr(options, "mpi", False):
        options.ranks = mpi.world()
    _check_copies(options)
    for name, (low, high) in _WHOLE_NUMBERS.items():
        if (value := getattr(options, name, None)) is not None:
            check_integer(_flag(name), value, low, high)
    for name in _POSITIVE_NUMBERS:
        if (value := getattr(options, name, None)) not in (None, NONE):
            check_positive(_flag(name), value)
    jobs = getattr(options, "jobs", None)
    options.jobs = options.ranks.count_cores() if jobs is None else count_threads(jobs)


def _flag(name: str) -> str:
    return _NEGATIONS.get(name, f"--{name.replace('_', '-')}")


def _check_copies(options: Namespace) -> None:
    writes = any(getattr(options, name, None) for name in ("output", "json", "report"))
    writes = writes or options.command == "compare"  # whose picture is named later
    if writes and options.ranks.size == 1 and (copies := launched_copies()) > 1:
        way_out = "add --mpi" if "mpi" in options else "start only one"
        if getattr(options, "mpi", False):
            way_out = "mpi4py was built for another MPI than this mpiexec or srun"
        raise InputError(f"{copies} copies were started, and would overwrite each other: {way_out}")


def _value(typed: Any) -> Any:
    return None if typed == NONE else typed


def scattering_arguments(options: Namespace) -> dict[str, Any]:
    given = {
        f.name: _value(getattr(options, f.name)) for f in fields(Parameters) if f.name in options
    }
    if "invariants" in given:
        given["invariants"] = as_tuple(given["invariants"])
    return given | {"n_jobs": options.jobs}


def preset_changes(options: Namespace) -> dict[str, Any]:
    """Return the options of `extract` that can change a preset, and refuse the others."""
    given = scattering_arguments(options)
    del given["device"]
    for name in given.keys() - {"fmin", "fmax", "sample_rate", "n_jobs"}:
        raise InputError(f"{_flag(name)} cannot change a preset's features")
    return given


def model_changes(options: Namespace) -> dict[str, Any]:
    """Return the parameters in which the model is to differ from its preset."""
    given = {name: getattr(options, name) for name in _MODEL_OPTIONS}
    given["random_state"] = given.pop("seed")
    changes = {name: _value(value) for name, value in given.items() if value is not None}
    return changes | {"n_jobs": options.jobs}


def refuse_model_changes(options: Namespace) -> None:
    for name in "preset", *_MODEL_OPTIONS, "channels":
        if getattr(options, name) is not None:
            raise InputError(f"{_flag(name)} cannot change a model that is trained")


def reading_arguments(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _READING_OPTIONS}


def detection_arguments(options: Namespace) -> dict[str, Any] | None:
    """Return None unless `--window` asks for detection."""
    given = {name: getattr(options, name) for name in _DETECTION_OPTIONS if name in options}
    if "threshold" in given:
        given["threshold"] = dict(given["threshold"])
    if "window" in given:
        return given
    if given and given != {"format": "csv"}:
        raise InputError(f"{_flag(next(iter(given)))} is for detection, which needs --window")
    return None


def log_arguments(detection: dict[str, Any]) -> dict[str, Any]:
    for name in sorted(detection.keys() - {"window", "hop", "merge"}):
        raise InputError(f"{_flag(name)} is for recordings, and these are logs")
    return detection


def running_arguments(options: Namespace) -> dict[str, Any]:
    return {
        "overwrite": options.overwrite,
        "journal": options.journal,
        "comm": options.ranks,
        "progress": True,
    }


def claim_outputs(options: Namespace, *names: str) -> dict[str, Output]:
    """Return the outputs that these options name, having refused any that must not be written."""
    paths = {name: getattr(options, name) for name in names if getattr(options, name)}
    if len(set(map(os.path.realpath, paths.values()))) < len(paths):
        raise InputError(f"{next(iter(paths.values()))} is given for two outputs")
    given = (getattr(options, name, None) for name in ("data", "input", "model", "leading_model"))
    inputs = list(filter(None, given))
    return {
        name: Output(path, options.command, options.overwrite, inputs)
        for name, path in paths.items()
    }
