"""Fetch the public data sets that the docs use, or recordings by Xeno-canto number.

    python data/fetch.py digits turbofan uea
    python data/fetch.py xeno-canto LIST.csv

LIST.csv has the columns `xc_id` and `label`. Files that are already there are kept.
"""

import argparse
import csv
import gzip
import http.client
import io
import re
import shutil
import sys
import tempfile
import time
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from fourierscat.core.errors import InputError
from fourierscat.io.audio import AudioFile
from fourierscat.io.files import atomic_write
from fourierscat.io.table import read_table
from fourierscat.io.text import as_inert_text

SOURCES = {
    "digits": "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/heads/master.zip",
    "turbofan": "https://phm-datasets.s3.amazonaws.com/NASA/6.+Turbofan+Engine+Degradation+Simulation+Data+Set.zip",
    "uea": "https://timeseriesclassification.com/aeon-toolkit/{}.zip",
    "xeno-canto": "https://xeno-canto.org/{}/download",
}
UEA_SETS = (
    "ArticularyWordRecognition", "AtrialFibrillation", "BasicMotions", "FingerMovements",
    "Handwriting", "JapaneseVowels", "Libras", "NATOPS", "PenDigits", "StandWalkJump",
)  # fmt: skip
PAUSE_SECONDS = 1  # between recordings: Xeno-canto is run by volunteers


def cut_short(evidence):
    return OSError(f"the download is cut short or damaged ({evidence}); run the command again")


def download(url, check_if_unmeasured=None):
    """Return the answer as a file. The check is for one whose end the server does not mark."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            shutil.copyfileobj(response, file)
    except (http.client.IncompleteRead, http.client.BadStatusLine):
        raise cut_short("the connection closed early") from None
    if response.length:
        raise cut_short("the connection closed early")
    if check_if_unmeasured and response.length is None and not response.chunked:
        file.seek(0)
        check_if_unmeasured(file.read())
    file.seek(0)
    return file


def check_recording(content):
    """Refuse a recording that holds less than its header promises."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "recording"), content)
        try:
            with AudioFile(path) as recording:
                for _ in recording.chunks():
                    pass
        except InputError:
            raise cut_short("it cannot be decoded") from None
    if recording.problems:
        raise cut_short(recording.problems[0])


def members(file):
    """Yield the plain name and the bytes of each file in a zip, and in any zip inside it."""
    try:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename).name
                if name.endswith(".zip"):
                    yield from members(io.BytesIO(archive.read(member)))
                elif not member.is_dir():
                    yield name, archive.read(member)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise cut_short("it is not a whole zip file") from None


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def write_rows(path, rows):
    csv.writer(text := io.StringIO()).writerows([map(as_inert_text, row) for row in rows])
    write(path, text.getvalue().encode())


def digits(folder, source):
    if (folder / "digits" / "labels.csv").exists():
        return
    rows = []
    for name, content in members(download(source)):
        if found := re.fullmatch(r"(\d)_\w+_(\d+)\.wav", name):
            # The data set's own split: takes 0 to 4 of each speaker and digit are the test set.
            rows.append(
                (f"audio/{found[1]}/{name}", found[1], "test" if int(found[2]) < 5 else "train")
            )
            write(folder / "digits" / rows[-1][0], content)
    write_rows(folder / "digits" / "labels.csv", [("file", "label", "split"), *sorted(rows)])


def turbofan(folder, source):
    if len(list(folder.glob("turbofan/*.txt.gz"))) < 12:
        for name, content in members(download(source)):
            if re.fullmatch(r"(train|test|RUL)_FD00\d\.txt", name):
                write(folder / "turbofan" / f"{name}.gz", gzip.compress(content))


def uea(folder, source):
    for name in UEA_SETS:
        wanted = {f"{name}_{half}.ts" for half in ("TRAIN", "TEST")}
        if not all((folder / "uea" / name / file).exists() for file in wanted):
            for file, content in members(download(source.format(name))):
                if file in wanted:
                    write(folder / "uea" / name / file, content)


def xeno_canto(folder, source, listing):
    """Fetch each recording, and write a labels.csv that keeps the list's groups and folds."""
    table = read_table(listing, [["xcid"], ["label"]])
    if table is None:
        raise InputError(f"{listing} needs columns named xc_id and label")
    names = [name for name in ("label", "group", "fold", "split") if table.find([name]) is not None]
    wanted, rows, failures = [], [("file", *names)], []
    for line, cells in table.rows():
        if not (found := re.fullmatch(r"(?:XC)?(\d+)", cells[table.find(["xcid"])], re.IGNORECASE)):
            raise table.error(line, "the xc_id is not a number")
        wanted.append((found[1], [cells[table.find([name])] for name in names]))
    for number, cells in wanted:
        path = next(folder.glob(f"birds/audio/*/XC{number}.*"), None)
        try:
            if path is None:
                time.sleep(PAUSE_SECONDS)
                content = download(source.format(number), check_recording).read()
                if content.lstrip()[:1] in (b"<", b"{", b""):
                    raise OSError("the answer is a page, not a recording")
                suffix = {b"RIFF": "wav", b"fLaC": "flac"}.get(content[:4], "mp3")
                path = (
                    folder
                    / "birds"
                    / "audio"
                    / re.sub(r"\W", "_", cells[0])
                    / f"XC{number}.{suffix}"
                )
                write(path, content)
            rows.append((path.relative_to(folder / "birds").as_posix(), *cells))
        except OSError as error:
            failures.append(f"XC{number}: {error}")
    if len(rows) > 1:
        write_rows(folder / "birds" / "labels.csv", rows)
    if failures:
        raise OSError("\n".join(failures))


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--to", type=Path, default=Path(__file__).parent, metavar="FOLDER")
    parser.add_argument(
        "--source", metavar="URL", help="a mirror; {} stands for a name or a number"
    )
    options = parser.parse_args(arguments)
    names, fetchers = iter(options.names), {"digits": digits, "turbofan": turbofan, "uea": uea}
    for name in names:
        if name not in SOURCES:
            parser.error(f"{name} is not one of {', '.join(SOURCES)}")
        try:
            if name == "xeno-canto":
                listing = next(names, None) or parser.error("xeno-canto needs a LIST.csv")
                xeno_canto(options.to, options.source or SOURCES[name], listing)
            else:
                fetchers[name](options.to, options.source or SOURCES[name])
        except (OSError, InputError, http.client.HTTPException) as error:
            sys.exit(f"could not fetch {name}: {error}")
        print(f"{name} is in {options.to}")


if __name__ == "__main__":
    main()
