"""Text as people and spreadsheets save it: its encoding, its headings and its cells."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fourierscat.core.errors import InputError

#: In order of preference. Nearly all bytes are valid in the last, and few in the others by chance.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
#: In lower case.
MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a")
NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
_FORMULA_START = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def read_text(path: str | os.PathLike) -> str:
    """Return a file's text, with plain line ends and composed accents."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    text = str(_decoded(data, path))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def _decoded(data: bytes, path: str | os.PathLike) -> Any:
    from charset_normalizer import from_bytes

    # The library's own ranking is for prose: in a small table it takes UTF-8's "°C" for "Â°C".
    readings = from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS)
    if not readings:
        raise InputError(f'{path} is not text in a known encoding; save it as "CSV UTF-8"')
    return min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))


def text_in_parts(path: str | os.PathLike, size: int) -> Iterator[str]:
    """Yield `read_text` in whole lines, about `size` characters at a time, and never a scrap."""
    if not os.path.isfile(path) or os.path.getsize(path) < 2 * size:
        yield read_text(path)
        return
    with open(path, "rb") as raw:
        start = raw.read(size // 2 * 2)
    while not start[-2:].isascii():  # which may be half of a character
        start = start[:-2]
    with open(path, encoding=_decoded(start, path).encoding, errors="replace") as file:
        held = (file.read(size) + file.readline()).removeprefix("\ufeff")
        while part := file.read(size) + file.readline():
            if len(part) >= size:
                yield unicodedata.normalize("NFC", held)
                held = ""
            held += part
    yield unicodedata.normalize("NFC", held)


def as_key(heading: str) -> str:
    """Fold a heading, so that `File Name`, `file_name` and `FILENAME` are one."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def as_inert_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `as_typed` takes it off."""
    return "'" + text if _FORMULA_START.match(text) and not is_number(text) else text


def as_typed(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell, 1) else cell
