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
    fs.LightWaveS.compute = Extractor.transform_file = Extractor.__init__ = fail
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
