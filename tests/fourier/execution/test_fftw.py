"""FFTW's plans, in a process that also uses pyFFTW for itself."""

import ctypes
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fourierscat.core.errors import InputError
from fourierscat.fourier.execution.cpu import fftw


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_plan_is_made_and_run_without_looking_for_a_library(dtype, rng, monkeypatch):
    monkeypatch.delattr(ctypes, "CDLL")
    transform = fftw.Transform(6, dtype, columns=4, strides=(4, 8))
    source, target = (fftw.empty_aligned((6, n), np.result_type(dtype, 1j)) for n in (4, 8))
    source[:] = rng.normal(size=(6, 4))
    execute = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(transform.entry_point)
    execute(transform.handle, source.ctypes.data, target.ctypes.data)
    assert_allclose(target[:, :4], np.fft.ifft(source, axis=0, norm="forward"), atol=1e-5)


def test_a_pyfftw_with_another_layout_is_refused(monkeypatch):
    other = SimpleNamespace(from_address=lambda _: SimpleNamespace(input_array=0))
    monkeypatch.setattr(fftw, "_PlanFields", other)
    with pytest.raises(InputError, match="install pyFFTW"):
        fftw.Transform(8, "float32")


def test_dropping_a_plan_does_not_wait_for_the_planner():
    held = [fftw.Transform(8, "float32")]
    plan = held[0]._plan
    with fftw._planner_lock:
        dropping = threading.Thread(target=held.clear)
        dropping.start()
        dropping.join(10)
        assert not dropping.is_alive()
        assert plan in fftw.Transform._retired
    fftw.Transform(8, "float32")
    assert plan not in fftw.Transform._retired


TWO_PLANNERS = """
from concurrent.futures import ThreadPoolExecutor
import pyfftw
from fourierscat.fourier.execution.cpu.fftw import Transform

def plan_as_a_user():
    for n in range(100, 700):
        pyfftw.FFTW(*pyfftw.empty_aligned((2, n), "complex64"), flags=["FFTW_ESTIMATE"])

theirs = ThreadPoolExecutor().submit(plan_as_a_user)
for n in range(100, 700):
    Transform(n, "float32")
theirs.result()
"""


def test_a_user_may_plan_on_another_thread():
    subprocess.run([sys.executable, "-c", TWO_PLANNERS], check=True, timeout=120)
