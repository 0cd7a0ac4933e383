"""A command replaces only its own earlier output, unedited."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import fourierscat as fs
from fourierscat.io.outputs import Output
from fourierscat.io.receipts import receipt_path
from fourierscat.jobs.extract import extract
from tests.series import make_series
from tests.sounds import whistle, write_wav

STORED = Path(__file__).parents[1] / "stored"
SMALL = "--J 3 --Q 2"
COMMANDS = {
    "t.csv": f"extract a.wav {SMALL} -o",
    "t.parquet": f"extract a.wav {SMALL} -o",
    "t.npz": f"extract a.wav {SMALL} -o",
    "p.csv": "predict birds.fsm a.wav -o",
    "p.parquet": "predict birds.fsm a.wav -o",
    "d.csv": "predict birds.fsm a.wav --window -o",
    "d.selections.txt": "predict birds.fsm a.wav --window -o",
    "d.txt": "predict birds.fsm a.wav --window --format audacity -o",
    "m.fsm": "train x.npz --n-features 5 -o",
    "s.json": "evaluate x.npz --n-features 5 --folds 2 --json",
    "r.html": "evaluate x.npz --n-features 5 --folds 2 --report",
    "p.png": f"plot {SMALL} --panels bank -o",
    "p.svg": f"plot {SMALL} --panels bank -o",
    "p.pdf": f"plot {SMALL} --panels bank -o",
}


@pytest.fixture(autouse=True)
def inputs(bird_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(Path("a.wav"), whistle(1200, 3))
    shutil.copy(bird_model, "birds.fsm")
    X, y = make_series(9, 1)
    np.savez("x.npz", X=X, y=y)


@pytest.mark.parametrize("name", COMMANDS)
def test_only_a_commands_own_unedited_output_is_replaced(name, cli):
    command, output = [*COMMANDS[name].split(), name], Path(name)
    output.write_text("1.000000\t2.000000\twren\n")
    assert "--overwrite" in cli(*command, code=2)
    assert output.read_text() == "1.000000\t2.000000\twren\n"
    assert not list(Path().glob("*.resume"))
    cli(*command, "--overwrite")
    cli(*command)
    receipt_path(output).unlink()  # as an earlier release left it
    cli(*command)
    edited = output.read_bytes() + b"\n"
    output.write_bytes(edited)
    assert "has changed since" in cli(*command, code=2)
    assert output.read_bytes() == edited


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        ("table-v1.csv", "t.csv"),
        ("table-v1.npz", "t.npz"),
        ("table-v1.parquet", "t.parquet"),
        ("model-v1-ridge.fsm", "m.fsm"),
    ],
)
def test_a_released_output_is_replaced_and_kept_in_case_it_was_edited(stored, name, cli):
    shutil.copy(STORED / stored, name)
    assert f"kept as {name}.bak" in cli(*COMMANDS[name].split(), name)
    assert Path(f"{name}.bak").read_bytes() == (STORED / stored).read_bytes()


def test_what_only_resembles_an_output_is_refused(cli):
    Path("p.csv").write_text("file,label,probability\na.wav,owl,0.9\n")  # as Excel saves ours
    Figure().savefig("p.png")
    shutil.copy(STORED / "table-v1.parquet", "p.parquet")
    Path("t.csv.json").write_text('{"site": "north"}')
    Path("t.npz.problems.csv").write_text("what,why\n")
    for name in "p.csv", "p.png", "p.parquet", "t.csv", "t.npz":
        assert "will not replace" in cli(*COMMANDS[name].split(), name, code=2)


def test_one_command_does_not_replace_anothers_output_but_an_empty_file_is_free(cli):
    Path("t.csv").touch()
    extract(["a.wav"], "t.csv")
    assert "`extract` wrote it" in cli(*COMMANDS["p.csv"].split(), "t.csv", code=2)


def test_an_edit_made_while_the_job_runs_is_not_lost():
    output = Output("notes.csv", "extract")
    Path("notes.csv").write_text("typed meanwhile")
    with pytest.raises(fs.InputError, match="will not replace"), output.replacing():
        Path("notes.csv").write_text("results")
    assert Path("notes.csv").read_text() == "typed meanwhile"


def test_predictions_inside_a_folder_of_series_are_not_read_as_series(cli):
    Path("runs").mkdir()
    shutil.copy("x.npz", "runs")
    cli(*COMMANDS["m.fsm"].split(), "m.fsm")
    for name in "p.csv", "p.csv", "q.csv":
        assert "1 file," in cli("predict", "m.fsm", "runs", "-o", f"runs/{name}")
