import csv

import pytest

from fourierscat.cli.main import main
from tests.sounds import whistle, write_wav

LABELS = {"low": 1200, "high": 4000, "=SUM(A1) <b>$x$": 2200}


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit code, and return all that it printed."""

    def run(*arguments, code=0):
        found = main(list(map(str, arguments)))
        text = "".join(capsys.readouterr())
        assert found == code, text
        return text

    return run


@pytest.fixture(scope="session")
def songs(tmp_path_factory):
    """Three classes of five recordings, at mixed rates and lengths, with a table of labels."""
    folder, rows = tmp_path_factory.mktemp("songs"), [("file", "label", "group")]
    for number, (label, hertz) in enumerate(LABELS.items()):
        for take in range(5):
            rate, name = [16000, 22050][take % 2], f"audio/class{number}/{take}.wav"
            sound = whistle(hertz * (1 + take / 50), 2 + take / 2, rate, seed=10 * number + take)
            write_wav(folder / name, sound, rate)
            rows.append((name, label, f"day{take}"))
    with open(folder / "labels.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(scope="session")
def bird_model(songs, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "birds.fsm"
    assert main(["train", str(songs), "-o", str(path), "--preset", "birds"]) == 0
    return path


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
