"""Every parser, on seeded random damage, gives a result or an `InputError` and nothing else."""

from pathlib import Path

import numpy as np
import pytest

import fourierscat as fs
from fourierscat.jobs.labelled import load_labelled
from tests.io.test_series import LONG
from tests.sounds import encode, whistle, write_wav

STORED = Path(__file__).parents[1] / "stored"
TEXTS = {
    "a.csv": (fs.read_series, LONG),
    "case.csv": (fs.read_series, "time,x,y\n0,1,2\n1,3.5,4\n"),
    "a.ts": (fs.read_series, "@classLabel true u v\n@data\n1,2:3,4:u\n5,?:6,?:v\n"),
    "a.tsv": (fs.read_series, "1\t1\t2\n2\t3\tNaN\n"),
    "labels.csv": (load_labelled, "file,label,group,split\nx.wav,u,g,train\nx.wav,u,g,train\n"),
    "events.csv": (load_labelled, "file,start,end,label\nx.wav,0,1.5,u\nx.wav,2,3,v\n"),
    "log.txt": (fs.read_series, "A log\ndate;time;x\n;;m\n13.01.2026;10:00:00;1,5\n"),
    "stamps.ts": (fs.read_series, "@timeStamps true\n@data\n(0,1),(1,2):(0,3),(1,4)\n"),
    "x.txt": (load_labelled, "0\t1\tu\n\\\t1\t2\n2\t3\tv\n"),
    "x.selections.txt": (
        load_labelled,
        "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tSpecies\n"
        "1\t0\t1\tx.wav\t0\tu\n",
    ),
}
PIECES = [
    b"",
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b":",
    b"\0",
    b"\xff",
    b"-",
    b"1e999",
    b"nan",
    b"\\",
    b" ",
    b"x" * 300,
]


def damaged(data, rng):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(min(len(data), 200) + 1 if rng.random() < 0.5 else len(data) + 1)
        piece = PIECES[rng.integers(len(PIECES))] if rng.random() < 0.7 else rng.bytes(3)
        skipped = rng.choice([0, 1, len(piece), 8, len(data)], p=[0.2, 0.3, 0.35, 0.1, 0.05])
        data = data[:at] + piece + data[at + skipped :]
    return data


def count_refusals(read, path, rounds):
    data, rng, n_refused = path.read_bytes(), np.random.default_rng(0), 0
    read(path)
    for _ in range(rounds):
        path.write_bytes(damaged(data, rng))
        try:
            read(path)
        except fs.InputError as error:
            assert path.name in str(error)
            n_refused += 1
    return n_refused


@pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DataWarning")
@pytest.mark.parametrize("name", TEXTS)
def test_text(name, tmp_path):
    write_wav(tmp_path / "x.wav", whistle(900, 4, 1000), 1000)
    read, text = TEXTS[name]
    (tmp_path / name).write_text(text)
    assert count_refusals(read, tmp_path / name, 400) > 0


@pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DamagedAudioWarning")
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("wav", None), ("flac", "flac"), ("mp3", "mp3"), ("m4a", "aac"), ("opus", "libopus")],
)
def test_audio(suffix, codec, tmp_path):
    path, sound = tmp_path / f"a.{suffix}", whistle(900, 0.5)
    assert (
        count_refusals(
            fs.read_audio,
            encode(path, sound, 16000, codec) if codec else write_wav(path, sound),
            200,
        )
        > 0
    )


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (fs.load, "model-v1-ridge.fsm"),
        (fs.read_series, "model-v1-ridge.npz"),
        (fs.read_features, "table-v1.npz"),
    ],
)
def test_archives(read, name, tmp_path):
    (tmp_path / name).write_bytes((STORED / name).read_bytes())
    assert count_refusals(read, tmp_path / name, 200) > 0
