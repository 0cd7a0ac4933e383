"""Telling copies that a launcher started from a command that only has the launcher's variables."""

import subprocess
import sys

import pytest

COUNT = [
    sys.executable,
    "-c",
    "from fourierscat.core.launchers import launched_copies; print(launched_copies())",
    "extract",
]
BATCH_SCRIPT = {"SLURM_NTASKS": "8", "SLURM_PROCID": "0"}
SRUN = BATCH_SCRIPT | {"SLURM_STEP_NUM_TASKS": "8"}


@pytest.fixture
def copies(monkeypatch):
    def count(variables, command=COUNT):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return int(subprocess.check_output(command))

    return count


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SRUN, 8),
        (BATCH_SCRIPT, 1),
        (BATCH_SCRIPT | {"SLURM_STEP_NUM_TASKS": "1"}, 1),
        ({"OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_RANK": "2"}, 3),
        ({"PMI_SIZE": "4", "PMI_RANK": "0"}, 4),
        ({"PMI_SIZE": "4"}, 1),
        ({"PMI_SIZE": "many", "PMI_RANK": "0"}, 1),
    ],
)
def test_copies_are_counted_only_where_a_launcher_started_them(variables, expected, copies):
    assert copies(variables) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a parent's environment")
def test_a_wrapper_is_part_of_the_command_and_a_script_is_not(copies):
    wrapped = ["sh", "-c", '"$@"; exit', "wrapper", *COUNT]
    assert copies(SRUN, wrapped) == 8
    for command in COUNT, wrapped:
        script = [sys.executable, "-c", f"import subprocess; subprocess.run({command!r})"]
        assert copies(SRUN, script) == 1
