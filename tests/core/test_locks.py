"""A process that forks while another of its threads is inside a transform."""

import multiprocessing
import os
import threading
from importlib import import_module

import numpy as np
import pytest

import fourierscat as fs
from fourierscat.core.locks import cached_property
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.wavelets import Morlet

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]


def exit_code_of_child(parent_work, child_work):
    """Fork while a thread is in `parent_work(pause)`, at the point where it calls `pause`."""
    has_paused, has_forked = threading.Event(), threading.Event()

    def pause():
        if not has_paused.is_set():
            has_paused.set()
            has_forked.wait(0.2)  # a fork that waits for this thread must get its turn

    thread = threading.Thread(target=parent_work, args=[pause])
    thread.start()
    assert has_paused.wait(120)
    child = multiprocessing.get_context("fork").Process(target=child_work)
    child.start()
    has_forked.set()
    child.join(60)
    code = child.exitcode
    child.kill()
    thread.join()
    return code


def scatter(**options):
    fs.FourierScattering(3, 1, **options).fit_transform(np.arange(777.0)[np.newaxis])


def test_a_child_forked_during_a_transform_can_transform():
    def plan_slowly(pause):
        class Slow(Morlet):
            def sample(self, *arguments):
                pause()
                super().sample(*arguments)

        scatter(wavelet=Slow())

    scatter()
    assert exit_code_of_child(plan_slowly, scatter) == 0


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("fourierscat.fourier.execution.cpu.fftw", "_planner_lock"),
        ("fourierscat.fourier.execution.pytorch.executor", "_device_lock"),
        ("numba.core.compiler_lock", "global_compiler_lock"),
    ],
)
def test_a_child_finds_each_lock_free(module, name):
    if "torch" in module:
        pytest.importorskip("torch")
    import_module("fourierscat.core.compiling")
    lock = getattr(import_module(module), name)

    def hold(then=lambda: None):
        with lock:
            then()

    assert exit_code_of_child(hold, hold) == 0


def test_a_child_can_compute_a_property_that_the_parent_was_computing():
    class Lazy:
        def __init__(self, compute):
            self.compute = compute

        @cached_property
        def value(self):
            return self.compute()

    assert exit_code_of_child(lambda pause: Lazy(pause).value, lambda: Lazy(int).value) == 0


def test_threads_that_race_for_a_property_get_one_value():
    both_computing = threading.Barrier(2)

    class Lazy:
        @cached_property
        def value(self):
            both_computing.wait(10)
            return object()

    lazy = Lazy()
    first, second = ordered_map(lambda _: lazy.value, range(2), 2)
    assert first is second
