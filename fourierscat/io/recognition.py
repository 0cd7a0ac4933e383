"""Knowing a command's output by its form, where its receipt is lost or was never written."""

import json
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from fourierscat.io.files import suffix_of

# Spreadsheets and data-frame libraries save a table again without these quotes.
_CSV_ROW = rb'"(?:[^"]|"")*+"(?:,(?:"(?:[^"]|"")*+"|[-+.\de]++|nan|-?inf|true|false))*+\n'
_CSV_HEADERS = {
    "extract": rb"file,duration,rate,.*\n",
    "predict": rb"file,(case,|start,end,)?label,probability"
    rb"(,label_\d+,probability_\d+)*(,low_hz,high_hz)?(,time)?(,warning)?\n",
    "search": rb"file,start,end,similarity\n",
    "files": rb"file,status,duration,listened,detections.*\n",
    "problems": rb"file,status,message\n",
}
_RAVEN_HEADER = rb"Selection\t.*\tSpecies\tProbability(\tBegin Path\tFile Offset \(s\))?\n"
_TIMES = rb"\d+\.\d{6}\t\d+\.\d{6}\t"
_RAVEN_ROW = (
    rb"\d+\tSpectrogram 1\t1\t" + _TIMES + rb"([^\t]+\t){3}[01]\.\d{4}(\t[^\t]+\t[\d.]+)?\n"
)
# Another program's huge file must not be read whole, only to be refused.
_LONGEST_HEADER_BYTES = 2**28
_LONGEST_JSON_BYTES = 2**26
_REPORT_HEAD_BYTES = 2**16
_POINTS_PER_INCH = 72
_FIGURE_DPI = 110
_FIGURE_WIDTHS = {"demo": [12], "plot": [6, 12], "compare": [8]}  # inches


def looks_like_output(path: Path, command: str, part: str = "") -> bool:
    """Whether `command` could have written this. `part` is what a companion's name adds."""
    try:
        if part == ".json":
            return "fourierscat_version" in _as_written_json(path)
        if part == ".files.csv":
            return _has_lines(path, _CSV_HEADERS["files"], _CSV_ROW)
        if part:
            return _has_lines(path, _CSV_HEADERS["problems"], _CSV_ROW)
        return any(test(path, command) for test in _TESTS[command])
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile):
        return False


def _has_lines(path: Path, header: bytes | None, row: bytes) -> bool:
    with open(path, "rb") as file:
        if header is not None and not re.fullmatch(header, file.readline(_LONGEST_HEADER_BYTES)):
            return False
        return all(map(re.compile(row).fullmatch, file))


def _as_written_json(path: Path) -> dict:
    """Return a JSON file's first object, if the file is laid out as we do it."""
    with open(path, "rb") as file:
        text = file.read(_LONGEST_JSON_BYTES)
    if (
        not text.startswith((b"{\n", b"[\n"))
        or json.dumps(json.loads(text), indent=1) != text.decode()
    ):
        return {}
    content = json.loads(text)
    return content[0] if isinstance(content, list) else content


def _is_table(path: Path, command: str) -> bool:
    if suffix_of(path) == ".npz":
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
        is_marked = {"file", "columns", "metadata", "features"} <= names
    elif suffix_of(path) == ".parquet":
        import pyarrow.parquet

        schema = pyarrow.parquet.read_schema(path)
        names = set(schema.names)
        is_marked = b"fourierscat" in (schema.metadata or {})
    else:
        return _has_lines(path, _CSV_HEADERS[command], _CSV_ROW)
    return (
        is_marked
        and ("label" in names) == (command == "predict")
        and ("similarity" in names) == (command == "search")
    )


def _is_detections(path: Path, _: str) -> bool:
    # A person's labels from Audacity look just like ours, but have no journal.
    has_journal = os.path.exists(f"{path}.resume")
    return _has_lines(path, _RAVEN_HEADER, _RAVEN_ROW) or (
        has_journal and _has_lines(path, None, _TIMES + rb"[^\t\r]+\n")
    )


def _is_model(path: Path, _: str) -> bool:
    with zipfile.ZipFile(path) as archive, archive.open("model.json") as document:
        return b'"format": "fourierscat"' in document.read(100)


def _is_scores(path: Path, command: str) -> bool:
    keys = set(_as_written_json(path))
    own_key = "confusion" if command == "evaluate" else "extraction_seconds"
    return {"accuracy", "top3", "intervals", own_key} <= keys or (
        command == "evaluate" and {"cmap", "auc", "detection"} <= keys
    )


def _is_report(path: Path, _: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(_REPORT_HEAD_BYTES)
    return head.startswith(b"<!doctype html>\n") and bool(
        re.search(rb"<p>MAP is the mean of 1 / rank|<p>[\d-]{10}, fourierscat ", head)
    )


def _is_figure(path: Path, command: str) -> bool:
    if suffix_of(path) in (".svg", ".pdf"):
        content = path.read_bytes()
        size = re.search(rb'<svg [^>]*?width="([\d.]+)pt|/MediaBox \[ 0 0 ([\d.]+)', content)
        points = float(size[1] or size[2]) if size and b"Matplotlib" in content else 0
        return points / _POINTS_PER_INCH in _FIGURE_WIDTHS[command]
    if suffix_of(path) not in (".png", ".jpg", ".jpeg"):
        return False
    from PIL import Image  # matplotlib writes these through it

    with Image.open(path) as image:
        has_our_dpi = round(image.info["dpi"][0]) == _FIGURE_DPI
        return has_our_dpi and image.width / _FIGURE_DPI in _FIGURE_WIDTHS[command]


_TESTS: dict[str, list[Callable[[Path, str], bool]]] = {
    "extract": [_is_table],
    "predict": [_is_table, _is_detections],
    "export": [],  # only a receipt can show that nobody edited the code
    "search": [_is_table],
    "train": [_is_model],
    "evaluate": [_is_report, _is_scores],
    "compare": [_is_figure, _is_scores],
    "plot": [_is_figure],
    "demo": [_is_figure],
}
