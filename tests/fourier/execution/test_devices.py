"""What a device is given, and how much is asked of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from fourierscat.cli.main import main
from fourierscat.core.errors import InputError
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.jobs.extract import extract
from tests.sounds import make_signal, write_wav

torch = pytest.importorskip("torch")
from fourierscat.fourier.execution.pytorch import executor, walk  # noqa: E402

SMALL = {"J": (4, 6), "Q": (2, 1)}


@pytest.fixture
def device(device):
    return device or pytest.skip("the numba executor is no device")


@pytest.fixture
def batches(monkeypatch):
    """The number of signals in each cascade. One of over `room` runs out of memory."""

    class Batches(list):
        room = np.inf

    found = Batches()

    def note(plan, interior, ends, edges, n_signals):
        if n_signals > found.room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        found.append(n_signals)
        return walk.Walk(plan, interior, ends, edges, n_signals)

    monkeypatch.setattr(executor, "Walk", note)
    return found


@pytest.fixture
def files(tmp_path):
    lengths = [19_000, 19_300, 18_800, 19_000, 19_111, 5_000]
    signals = [make_signal("bursts", n, seed) for seed, n in enumerate(lengths)]
    return [write_wav(tmp_path / f"{i}.wav", x.astype("f4"), 48_000) for i, x in enumerate(signals)]


def test_files_of_about_one_length_share_a_batch(files, batches, device):
    transformer = fs.FourierScattering(**SMALL, scaling=("log", "floor")).fit(files)
    expected = transformer.transform(files)
    assert_allclose(transformer.set_params(device=device).transform(files), expected, atol=0.01)
    assert sorted(batches) == [1, 5]


@pytest.mark.parametrize("window", [None, 0.2])
def test_extract_batches_files_and_loses_only_a_bad_one(window, files, batches, device, tmp_path):
    (tmp_path / "bad.wav").write_text("not sound")
    tables = []
    for each in None, device:
        output = tmp_path / f"{each}.npz"
        summary = extract(
            tmp_path, output, fs.FourierScattering(**SMALL, device=each), window=window
        )
        assert list(summary.failures) == [str(tmp_path / "bad.wav")]
        tables.append(fs.read_features(output))
    assert_allclose(tables[1].features, tables[0].features, atol=0.01)
    assert tables[1].facts["file"].tolist() == tables[0].facts["file"].tolist()
    assert max(batches) >= (10 if window else 5)


def test_a_batch_that_does_not_fit_is_split(batches, device, rng):
    X = rng.normal(size=(7, 2000))
    transformer = fs.FourierScattering(**SMALL, device=device).fit(X)
    expected = transformer.transform(X)
    batches.room = 2
    assert_allclose(transformer.transform(X), expected, atol=1e-4)
    batches.room = 0
    with pytest.raises(InputError, match="ran out of memory"):
        transformer.transform(X)


def test_running_out_of_memory_is_a_message(files, batches, device, tmp_path, capsys):
    batches.room = 0
    assert main(["extract", str(files[0]), "-o", str(tmp_path / "a.csv"), "--device", device]) != 0
    assert "ran out of memory" in capsys.readouterr().err


def test_a_bad_case_in_a_batch_is_named(device, rng):
    X = [rng.normal(size=n) for n in (2000, 2010, 2020)]
    transformer = fs.FourierScattering(**SMALL, device=device).fit(X)
    X[1][5] = np.nan
    with pytest.raises(InputError, match="case 1"):
        transformer.transform(X)


def test_a_minute_takes_few_copies_and_operations(monkeypatch, device, rng):
    X = rng.normal(size=(1, 60 * 48_000)).astype(np.float32)
    transformer = fs.FourierScattering(device=device).fit(X)
    transformer.transform(X)
    names = []

    class Trace(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            names.append(function.__name__)
            return function(*arguments, **keywords or {})

    with Trace():
        transformer.transform(X)
    assert 0 < names.count("lift_fresh.default") < 20  # each a tensor made from an array
    assert len(names) < 5000


def test_each_rank_on_a_computer_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch, "zeros", lambda *_, device, **__: type("On", (), {"device": device}))
    monkeypatch.setenv("MPI_LOCALRANKID", "6")
    assert executor_for("cuda", "float32").device == "cuda:2"
    assert executor_for("cuda:1", "float32").device == "cuda:1"


def test_apples_gpu_gets_the_true_reason():
    with pytest.raises(InputError, match="MPS has no float64"):
        fs.FourierScattering(device="mps").fit(np.ones((1, 10)))
