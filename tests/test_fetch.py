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
from tests.sounds import encode, whistle, write_wav

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "data" / "fetch.py"))


class Handler(SimpleHTTPRequestHandler):
    """Serves a file that starts with a status line as the whole answer, and then hangs up."""

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if path.is_file() and path.read_bytes().startswith(b"HTTP/"):
            self.wfile.write(path.read_bytes())
        else:
            super().do_GET()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Return a served folder, and a function that fetches from it into `tmp_path / "data"`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(SCRIPT["main"].__globals__, "PAUSE_SECONDS", 0)
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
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
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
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


OK = b"HTTP/1.1 200 OK\r\n"
CUTS = {
    "status line": lambda _: b"HTTP/1.1 2",
    "stated length": lambda zip_: OK + b"Content-Length: %d\r\n\r\n" % len(zip_) + zip_[:99],
    "chunk": lambda zip_: OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(zip_) + zip_[:99],
    "no length": lambda zip_: OK + b"\r\n" + zip_[:99],
    "deflate stream": lambda zip_: zip_[:42] + b"\xff" * 20 + zip_[62:],
}


@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_archive_is_a_plain_error(cut, site, tmp_path):
    folder, fetch = site
    whole = zipped(folder / "d.zip", {"0_theo_4.wav": whistle(500).tobytes()})
    (folder / "d.zip").write_bytes(CUTS[cut](whole))
    with pytest.raises(SystemExit, match="could not fetch digits: the download is cut short"):
        fetch("/d.zip", "digits")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(("codec", "suffix"), [("pcm_s16le", "wav"), ("flac",) * 2, ("mp3",) * 2])
def test_a_cut_recording_of_no_stated_length_is_not_kept(codec, suffix, site, tmp_path):
    folder, fetch = site
    whole = encode(tmp_path / f"a.{suffix}", whistle(500, 3), 16000, codec).read_bytes()
    (folder / "1").write_bytes(OK + b"\r\n" + whole[: len(whole) // 2])
    (folder / "2").write_bytes(CUTS["chunk"](whole))
    (folder / "3").write_bytes(OK + b"\r\n" + whole)
    (tmp_path / "list.csv").write_text("xc_id,label\n1,Wren\n2,Wren\n3,Wren\n")
    with pytest.raises(SystemExit, match=r"XC1: the download is cut.*\nXC2: the download is cut"):
        fetch("/{}", "xeno-canto", str(tmp_path / "list.csv"))
    assert [path.stem for path in tmp_path.glob("data/birds/audio/*/*")] == ["XC3"]
