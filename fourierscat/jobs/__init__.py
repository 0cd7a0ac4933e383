"""What the commands do, callable from Python."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

# These are here so that `--help` need not import the jobs.
DETECTION_FORMATS = ("csv", "raven", "audacity")
NETWORK_PANELS = ("bank", "littlewood-paley", "sparsity")
PANELS = ("scalogram", "invariants", "second-order", *NETWORK_PANELS)


def __getattr__(name: str) -> ModuleType:
    """Load a job on first use: most of them import scikit-learn, which `extract` must not."""
    if name.startswith("_") or find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
