from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def real_data():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED


@pytest.fixture
def tensors_only(monkeypatch):
    """Make PyTorch on the processor take the steps that it would on a GPU."""
    monkeypatch.setattr("fourierscat.fourier.execution.pytorch.executor.can_summarise", _never)


def _never(*_):
    return False


@pytest.fixture(params=[None, "cpu", "tensors", "cuda"])
def device(request):
    """Every executor: numba, and PyTorch on each device that is at hand."""
    if request.param and not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    if request.param == "tensors":
        request.getfixturevalue("tensors_only")
        return "cpu"
    if request.param == "cuda":
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no CUDA device")
    return request.param
