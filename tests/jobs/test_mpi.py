"""Real `mpiexec` runs on this machine."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.series import make_series

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)
pytestmark = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="needs mpi4py and the mpich wheel"
)


def launch(n_ranks, *arguments):
    command = [MPIEXEC, "-n", n_ranks, sys.executable, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240)


def fourierscat(n_ranks, *arguments):
    done = launch(n_ranks, "-m", "fourierscat", *arguments, "--mpi")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_extract_writes_one_table_and_resumes_under_any_number_of_ranks(songs, tmp_path, cli):
    few = songs / "audio" / "class0"
    cli("extract", songs, "-o", tmp_path / "alone.csv")
    assert fourierscat(8, "extract", few, "-o", tmp_path / "t.csv").count("Wrote") == 1
    assert "5 were already done" in fourierscat(3, "extract", songs, "-o", tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()


def test_predict_and_detect_give_the_same_tables(songs, bird_model, tmp_path):
    for options in [], ["--window"]:
        for n_ranks in 1, 2:
            fourierscat(
                n_ranks, "predict", bird_model, songs, "-o", tmp_path / f"{n_ranks}.csv", *options
            )
        assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()


@pytest.mark.parametrize(
    ("preset", "n_channels", "ranks"),
    [("paper-lightwaves", 6, [1, 3, 8]), ("sensors", 150, [1, 2, 3])],
)
def test_training_gives_the_same_model(preset, n_channels, ranks, tmp_path):
    X, y = make_series(n_channels=n_channels)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    for n in ranks:
        fourierscat(
            n,
            "train",
            tmp_path / "data.npz",
            "-o",
            tmp_path / f"{n}.fsm",
            "--preset",
            preset,
            "--jobs",
            1,
        )
    assert len({(tmp_path / f"{n}.fsm").read_bytes() for n in ranks}) == 1


FAILING_RANK = """
import sys
from mpi4py import MPI
import fourierscat as fs
from fourierscat.cli import main
from fourierscat.fourier.extractor import Extractor

def fail(*_):
    raise fs.InputError("only here") if sys.argv[1] == "train" else RuntimeError("only here")

if MPI.COMM_WORLD.rank == 1:
    fs.LightWaveS.compute = Extractor.__init__ = fail
main.run()
"""


def test_a_failure_on_one_rank_ends_the_job_with_its_message(songs, tmp_path):
    X, y = make_series(n_channels=12)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    for job in ("train", tmp_path / "data.npz", "--preset", "paper-lightwaves"), ("extract", songs):
        done = launch(2, "-c", FAILING_RANK, *job, "-o", tmp_path / "out.csv", "--mpi")
        assert done.returncode != 0
        assert "only here" in done.stderr
        assert not (tmp_path / "out.csv").exists()


def test_copies_without_the_flag_write_nothing(songs, tmp_path):
    done = launch(2, "-m", "fourierscat", "extract", songs, "-o", tmp_path / "t.csv")
    assert "add --mpi" in done.stderr
    assert list(tmp_path.iterdir()) == []


SMALL_MESSAGES = """
import pickle
from mpi4py import MPI
from fourierscat.core import mpi

mpi._MESSAGE_BYTES = 3000

def check(content):
    assert len(pickle.dumps(content)) < 3200, "a message is too large"
    return content

class Narrow(MPI.Intracomm):
    def Dup(self):
        return Narrow(super().Dup())

    def allgather(self, content):
        return check(super().allgather(content))

    def send(self, content, rank):
        super().send(check(content), rank)

    def Send(self, buffer, rank):
        super().Send(check(bytes(buffer)), rank)

ranks = mpi.MpiRanks(Narrow(MPI.COMM_WORLD))
items = [bytes(range(n)) * n for n in range(0, 200, 20)]
assert ranks.map(lambda item: item[::-1], items) == [item[::-1] for item in items]
parts = []
ranks.farm_out(lambda item: [item, item * 2], items * 5, parts.append, 2)
assert ranks.rank or sorted(parts) == sorted([item * n for item in items for n in (1, 2)] * 5)
"""


def test_results_of_any_size_travel_in_messages_of_a_limited_size():
    done = launch(3, "-m", "mpi4py", "-c", SMALL_MESSAGES)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a parent's environment")
def test_a_command_that_each_rank_runs_for_itself_is_one_copy():
    count = "from fourierscat.core.launchers import launched_copies as n; print(n(), end='')"
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {count!r}])"
    assert launch(2, "-c", count).stdout == "22"
    assert launch(2, "-c", script).stdout == "11"


def test_a_detector_and_a_search_are_the_same_under_any_number_of_ranks(songs, tmp_path):
    for n in 1, 2:
        fourierscat(n, "train", songs, "-o", tmp_path / f"{n}.fsm", "--preset", "birds", "-j", 1)
        fourierscat(n, "search", songs / "audio/class0/0.wav", songs, "-o", tmp_path / f"{n}.csv")
    for suffix in "fsm", "csv":
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"2.{suffix}").read_bytes()


def test_a_regressor_with_a_budget_is_the_same_under_any_number_of_ranks(tmp_path):
    X, y = make_series(n_channels=150)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    for n in 1, 3:
        options = "--regression", "--max-channels", 3, "--n-features", 50, "-j", 1
        fourierscat(n, "train", tmp_path / "data.npz", "-o", tmp_path / f"{n}.fsm", *options)
    assert (tmp_path / "1.fsm").read_bytes() == (tmp_path / "3.fsm").read_bytes()
