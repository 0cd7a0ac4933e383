import errno
import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from fourierscat.io.audio import AudioFile
from fourierscat.jobs.extract import extract
from fourierscat.jobs.runner.journal import open_journal
from tests.jobs.conftest import read_rows
from tests.sounds import whistle, write_wav

SMALL = "--J", "4", "8", "--Q", "2,1"
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "NPZ"])
def test_each_format_holds_the_transformers_rows_and_its_parameters(suffix, songs, tmp_path, cli):
    said = cli("extract", *SMALL, songs, "-o", tmp_path / f"t.{suffix}", "--normalize", "none")
    table, files = (
        fs.read_features(tmp_path / f"t.{suffix}"),
        sorted(map(str, songs.rglob("*.wav"))),
    )
    again = fs.FourierScattering(**table.metadata["parameters"]).fit(files)
    assert (again.J, again.normalize, "48000 Hz" in said) == ([4, 8], None, True)
    assert table.facts["file"].tolist() == files
    assert (table.facts["duration"][1], table.facts["rate"][1]) == (2.5, 22050)
    assert table.names == again.get_feature_names_out().tolist()
    assert_array_equal(table.features.astype(np.float32), again.transform(files))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
@pytest.mark.parametrize("version", [1, 2])
def test_tables_of_every_format_version_still_open(version, suffix):
    table = fs.read_features(Path(__file__).parents[1] / "stored" / f"table-v{version}.{suffix}")
    assert table.facts["file"].tolist() == ["=tone.wav"]
    assert table.metadata["format_version"] == version
    assert table.features[0, table.names.index("logV0")] == pytest.approx(np.log(0.125), abs=1e-4)


def test_windows_are_rows_and_a_stream_gives_the_same(tmp_path, cli, rng):
    path = write_wav(tmp_path / "a.wav", sound := whistle(900, 20.4).astype(np.float32))
    cli(
        "extract",
        path,
        "-o",
        tmp_path / "t.npz",
        "--window",
        2,
        "--hop",
        1.5,
        "--sample-rate",
        16000,
        *SMALL,
    )
    table = fs.read_features(tmp_path / "t.npz")
    assert_allclose(table.facts["start"], [*np.arange(0, 18.1, 1.5), 18.4])
    assert_allclose(table.facts["end"] - table.facts["start"], 2)
    transformer = fs.FourierScattering((4, 8), (2, 1), 16000).fit([sound])
    assert_array_equal(table.features[11], transformer.transform([sound[264000:296000]])[0])
    stream, rows, buffer = fs.Stream(transformer, window=2, hop=1.5), [], np.empty_like(sound)
    for block in np.split(sound, np.sort(rng.integers(len(sound), size=60))):
        buffer[: len(block)] = block  # a sound card reuses its buffer
        rows += stream.push(buffer[: len(block)])
    assert_array_equal([row.features for row in rows + stream.finish()], table.features)


def test_windows_with_gaps_between_them_and_local_averaging(tmp_path, cli):
    path = write_wav(tmp_path / "a.wav", np.stack([whistle(900, 40), whistle(3000, 40)]))
    cli(
        "extract",
        path,
        "-o",
        tmp_path / "t.npz",
        "--window",
        1,
        "--hop",
        17,
        "--averaging",
        20000,
        "--separate-channels",
        *SMALL,
    )
    table = fs.read_features(tmp_path / "t.npz")
    assert table.facts["start"].tolist() == [0, 17, 34]
    assert "c1_logS0_t3" in table.names


def test_bad_files_cost_only_their_own_rows(tmp_path, cli):
    write_wav(tmp_path / "in" / "good.wav", whistle(900))
    cut = write_wav(tmp_path / "in" / "cut.wav", whistle(900))
    cut.write_bytes(cut.read_bytes()[:-400])
    (tmp_path / "in" / "empty.flac").touch()
    said = cli("extract", tmp_path / "in", tmp_path / "gone.wav", "-o", tmp_path / "t.csv", code=1)
    assert "empty.flac: the file is empty" in said
    assert [Path(row["file"]).name for row in read_rows(tmp_path / "t.csv")] == [
        "cut.wav",
        "good.wav",
    ]
    problems = {
        Path(row["file"]).name: row["status"] for row in read_rows(tmp_path / "t.csv.problems.csv")
    }
    assert problems == {"gone.wav": "failed", "empty.flac": "failed", "cut.wav": "damaged"}
    before = (tmp_path / "t.csv").read_bytes()
    cli("extract", tmp_path / "in" / "empty.flac", "-o", tmp_path / "t.csv", code=2)
    assert (tmp_path / "t.csv").read_bytes() == before


def test_no_exception_from_one_file_ends_the_job_and_other_files_are_named(
    tmp_path, cli, monkeypatch
):
    for name in "good", "odd":
        write_wav(tmp_path / "in" / f"{name}.wav", whistle(900))
    (tmp_path / "in" / "calls.zc").touch()
    chunks = AudioFile.chunks
    monkeypatch.setattr(
        AudioFile, "chunks", lambda f, **how: {}[0] if f.path.stem == "odd" else chunks(f, **how)
    )
    said = cli("extract", tmp_path / "in", "-o", tmp_path / "t.csv", code=1)
    assert "odd.wav: it could not be processed (KeyError" in said
    assert "calls.zc" in said
    assert len(read_rows(tmp_path / "t.csv")) == 1


def test_a_damaged_sidecar_is_named(songs, tmp_path):
    extract([songs / "audio/class0/0.wav"], tmp_path / "t.csv")
    for damage in b'{"format_version": 1, "para', b"\xff\x00", b"7":
        (tmp_path / "t.csv.json").write_bytes(damage)
        with pytest.raises(fs.InputError, match=r"t\.csv\.json are damaged"):
            fs.read_features(tmp_path / "t.csv")


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_damage_anywhere_in_the_journal_never_changes_the_table(songs, tmp_path, rng):
    output, journal = tmp_path / "t.csv", tmp_path / "t.csv.resume"
    scattering = fs.FourierScattering((4, 8), (4, 1))
    extract([songs / "audio/class0"], output, scattering, window=0.5)
    expected, whole = output.read_bytes(), journal.read_bytes()
    n_redone = 0
    for at in rng.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)[:-64]), 25):
        journal.write_bytes(whole[:at] + bytes(64) + whole[at + 64 :])
        try:
            n_redone += (
                extract([songs / "audio/class0"], output, scattering, window=0.5).n_resumed < 5
            )
        except fs.InputError as error:
            assert "t.csv.resume is damaged" in str(error)
        assert output.read_bytes() == expected
    assert n_redone > 5


@posix_only
def test_without_locks_the_journal_can_go_elsewhere(songs, tmp_path, cli, monkeypatch):
    import fcntl

    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    job = "extract", songs / "audio/class0", "-o", tmp_path / "t.csv"
    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "lockf", no_locks)
        assert re.search("has no locks.*--journal", cli(*job, code=2))
    (tmp_path / "local").mkdir()
    cli(*job, "--journal", tmp_path / "local")
    assert "5 were already done" in cli(*job, "--journal", tmp_path / "local")
    assert not list(tmp_path.glob("*.resume"))


def test_mistakes_are_refused_before_any_work(tmp_path, cli, monkeypatch):
    disguised, output = write_wav(tmp_path / "a.csv", whistle(900)), tmp_path / "t.csv"
    for arguments, message in [
        ((disguised, "-o", disguised), "one of the inputs"),
        ((disguised, "-o", tmp_path / "t.xlsx"), "must end in"),
        ((disguised, "-o", tmp_path / "no" / "t.csv"), "no folder"),
        ((disguised, "-o", output, "--J", "0,1"), "J must be"),
        ((disguised, "-o", output, "--hop", 1), "needs a window"),
        ((tmp_path, "-o", output), "no recordings"),
        ((disguised, "-o", output, "--jobs", 10_000), "past the limit"),
        ((disguised, "-o", output, "--averaging", 1e-9), "at least 1"),
        ((disguised, "-o", output, "--window", 1e-9), "must hold a sample"),
        ((disguised, "-o", output, "--journal", tmp_path / "no"), "no such folder"),
    ]:
        assert message in cli("extract", *arguments, code=2)
    monkeypatch.setenv("PMI_SIZE", "4")
    monkeypatch.setenv("PMI_RANK", "0")
    assert "paths" in cli("describe")
    assert "add --mpi" in cli("extract", disguised, "-o", output, code=2)
    assert list(tmp_path.iterdir()) == [disguised]


def test_two_jobs_cannot_share_an_output(songs, tmp_path, cli):
    with open_journal(tmp_path / "t.csv"):
        assert "another job" in cli("extract", songs, "-o", tmp_path / "t.csv", code=2)


def test_only_changed_and_added_files_are_redone(tmp_path):
    folder, output = tmp_path / "in", tmp_path / "t.npz"
    for name in "abc":
        write_wav(folder / f"{name}.wav", whistle(900))
    extract([folder], output)
    (folder / "a.wav").unlink()
    write_wav(folder / "b.wav", whistle(2000)), write_wav(folder / "d.wav", whistle(500))
    assert extract([folder], output).n_resumed == 1
    files = sorted(folder.iterdir())
    assert_array_equal(
        fs.read_features(output).features, fs.FourierScattering().fit_transform(files)
    )
    assert extract([folder], output, fs.FourierScattering(normalize=None)).n_resumed == 0


def test_memory_does_not_grow_with_a_files_length(tmp_path, rng):
    def peak(seconds):
        path = write_wav(tmp_path / "a.wav", rng.standard_normal(8000 * seconds, np.float32), 8000)
        scattering = fs.FourierScattering((3, 6), (1, 1), 8000)
        extract([path], tmp_path / "warm.npz", scattering)
        tracemalloc.start()
        extract([path], tmp_path / f"{seconds}.npz", scattering)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(1500) < 1.5 * peak(150)


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("season")
    for index in range(40):
        write_wav(folder / f"{index}.wav", whistle(500 + 50 * index, 6, 48000, seed=index), 48000)
    extract([folder], expected := tmp_path_factory.mktemp("expected") / "t.csv", window=1, hop=0.5)
    return folder, expected.read_bytes()


def start(folder, output, **options):
    command = [
        sys.executable,
        "-m",
        "fourierscat",
        "extract",
        folder,
        "-o",
        output,
        "--window",
        "1",
        "--hop",
        "0.5",
    ]
    return subprocess.Popen([*command, "--jobs", "1"], stderr=subprocess.PIPE, text=True, **options)


@posix_only
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_job_goes_on_to_the_same_table(stop, season, tmp_path):
    (folder, expected), output, log = season, tmp_path / "t.csv", tmp_path / "t.csv.resume-wal"
    extract([folder / "0.wav"], output)
    earlier = output.read_bytes()
    job = start(folder, output, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while job.poll() is None and not (log.exists() and log.stat().st_size > 400_000):
        time.sleep(0.005)
    job.send_signal(getattr(signal, stop))
    assert "Traceback" not in job.communicate()[1]
    assert output.read_bytes() == earlier
    assert 0 < extract([folder], output, window=1, hop=0.5).n_resumed < 40
    assert output.read_bytes() == expected


@posix_only
@pytest.mark.parametrize("room", [500_000, 2_500_000], ids=["for the journal", "for the table"])
def test_a_full_disk_loses_nothing(room, season, tmp_path):
    import resource

    (folder, expected), output = season, tmp_path / "t.csv"
    job = start(
        folder, output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    said = job.communicate()[1]
    assert (job.returncode, "t.csv" in said, "Traceback" in said, output.exists()) == (
        2,
        True,
        False,
        False,
    )
    assert extract([folder], output, window=1, hop=0.5).n_resumed > 0
    assert output.read_bytes() == expected
    assert not list(tmp_path.glob(".*.partial"))
