"""data/fetch.py, against a server on this machine."""

import gzip
import runpy
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from fourierscat.jobs.labelled import load_labelled
from tests.sounds import whistle, write_wav

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "data" / "fetch.py"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Return a served folder, and a function that fetches from it into `tmp_path / "data"`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(SCRIPT["main"].__globals__, "PAUSE_SECONDS", 0)
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield (
            folder,
            lambda path, *names: SCRIPT["main"](
                [*names, "--to", str(tmp_path / "data"), "--source", address + path]
            ),
        )
        server.shutdown()


def zipped(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path.read_bytes()


def test_public_sets_land_where_the_benchmarks_look(site, tmp_path):
    folder, fetch = site
    zipped(
        folder / "d.zip",
        {"x/recordings/0_theo_4.wav": "a", "../../1_theo_5.wav": "b", "x/README": ""},
    )
    fetch("/d.zip", "digits")
    assert load_labelled(tmp_path / "data" / "digits").is_test.tolist() == [True, False]
    zipped(
        folder / "t.zip", {"set/inner.zip": zipped(folder / "inner.zip", {"RUL_FD001.txt": "7"})}
    )
    fetch("/t.zip", "turbofan")
    assert gzip.decompress((tmp_path / "data/turbofan/RUL_FD001.txt.gz").read_bytes()) == b"7"
    for name in SCRIPT["UEA_SETS"]:
        zipped(
            folder / f"{name}.zip",
            {
                f"{name}_{half}.ts": f"@classLabel true a\n@data\n{len(half)}:a"
                for half in ("TRAIN", "TEST")
            },
        )
    fetch("/{}.zip", "uea")
    assert len(load_labelled(tmp_path / "data/uea/Libras").labels) == 2


def test_a_missing_recording_costs_only_itself(site, tmp_path):
    folder, fetch = site
    write_wav(folder / "11", whistle(500)), write_wav(folder / "12", whistle(900))
    (tmp_path / "list.csv").write_text("xc_id,label,group\nXC11,../Wren,a\n404,Tit,b\n12,Tit,b\n")
    with pytest.raises(SystemExit, match="XC404"):
        fetch("/{}", "xeno-canto", str(tmp_path / "list.csv"))
    data = load_labelled(tmp_path / "data" / "birds")
    assert data.labels.tolist() == ["../Wren", "Tit"]
    assert data.cases[0] == tmp_path / "data/birds/audio/___Wren/XC11.wav"
