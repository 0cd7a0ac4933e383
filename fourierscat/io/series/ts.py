"""The `.ts` format of the UEA archive, as aeon and sktime write it."""

import os
import re

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.facts import settle
from fourierscat.io.notes import Notes
from fourierscat.io.numbers import BadNumber
from fourierscat.io.series.cases import Series, numbered
from fourierscat.io.series.clocks import to_seconds
from fourierscat.io.text import is_missing, is_number

_HEAD_CHARACTERS = 2**20  # enough for any header, without searching all of a large table
_DATA_LINE = re.compile(r"^[ \t]*@data[ \t]*$", re.IGNORECASE | re.MULTILINE)
_STAMPED_VALUE = re.compile(r"\(\s*([^()]*?)\s*,([^(),]*)\)")
_COLON_BETWEEN_CHANNELS = re.compile(r":(?![^()]*\))")


def is_ts(text: str) -> bool:
    return _DATA_LINE.search(text, 0, _HEAD_CHARACTERS) is not None


def read_ts(path: str | os.PathLike, text: str) -> Series:
    start = _DATA_LINE.search(text)
    if start is None:
        raise InputError(f"{path} has no @data line, so it is not a .ts file")
    tags = {
        tag.lower(): words.casefold().split()
        for tag, words in re.findall(r"^\s*@(\w+)(.*)$", text[: start.start()], re.MULTILINE)
    }
    if "attribute" in tags:
        raise InputError(f"{path} is in Weka's ARFF format; the archive has a .ts of each set")
    is_on = {tag for tag, words in tags.items() if words[:1] == ["true"]}
    has_labels = bool(is_on & {"classlabel", "targetlabel"})
    declared = set(tags.get("classlabel", [])[1:])
    cases = []
    labels = []
    line_numbers = []
    times: list[Array | None] = []
    first_line = text.count("\n", 0, start.end()) + 1
    for number, line in enumerate(text[start.end() :].split("\n"), first_line):
        line = line.strip()
        if not line or line[0] in "#%":
            continue
        try:
            if has_labels:
                line, label = _without_label(line, declared)
                labels.append(label)
            case, stamps = _case(line.removesuffix(":"), "timestamps" in is_on)
        except BadNumber as bad:
            raise InputError(f"{path}, line {number}: {bad}") from None
        cases.append(case)
        times.append(stamps)
        line_numbers.append(number)

    notes = Notes()
    facts: dict[str, object] = {}
    has_numbers = "targetlabel" in is_on and all(map(is_number, labels))
    if has_numbers:
        facts["label"] = _numbers(labels)
    elif has_labels:
        facts["label"] = settle("label", labels, lambda i: f"{path}, line {line_numbers[i]}", notes)
    return Series(
        cases,
        numbered(len(cases)),
        "a .ts file",
        facts,
        times=times,
        notes=notes,
        has_numbers=has_numbers,
    )


def _without_label(line: str, declared: set[str]) -> tuple[str, str]:
    values, _, label = line.rpartition(":")
    # The declaration is split at spaces, so a label of two words is there as two.
    is_declared = not declared or declared.issuperset(label.casefold().split())
    if not values or "," in label or not is_declared:
        raise BadNumber(0, f"it ends in {label[-30:]!r}, not in a declared label")
    return values, label.strip()


def _case(line: str, is_stamped: bool) -> tuple[Array, Array | None]:
    """Return one line's `(channels, time)` values, with NaN where there is none, and its times."""
    if not is_stamped:
        channels = [_numbers(part.split(",")) for part in line.split(":")]
        case = np.full((len(channels), max(map(len, channels))), np.nan)
        for row, values in zip(case, channels):
            row[: len(values)] = values
        return case, None
    stamped = list(map(_stamped_channel, _COLON_BETWEEN_CHANNELS.split(line)))
    times = np.unique(np.concatenate([stamps for stamps, _ in stamped]))
    case = np.full((len(stamped), len(times)), np.nan)
    for row, (stamps, values) in zip(case, stamped):
        row[np.searchsorted(times, stamps)] = values
    return case, times


def _stamped_channel(text: str) -> tuple[Array, Array]:
    pairs = _STAMPED_VALUE.findall(text)
    if not pairs or _STAMPED_VALUE.sub("", text).strip(", "):
        raise BadNumber(0, f"{text[:30]!r} is not a list of (time,value) pairs")
    stamps = [stamp for stamp, _ in pairs]
    times = _numbers(stamps) if all(map(is_number, stamps)) else to_seconds(stamps)[0]
    if len(np.unique(times)) < len(times):
        raise BadNumber(0, "a channel has the same time twice")
    return times, _numbers([value for _, value in pairs])


def _numbers(cells: list[str]) -> Array:
    try:
        return np.array(cells, float)
    except ValueError:
        cells = [cell.strip() for cell in cells]
    for index, cell in enumerate(cells):
        if "," in cell or not (is_missing(cell) or is_number(cell)):
            raise BadNumber(index, f"{cell!r} is not a plain number")
    return np.array(["nan" if is_missing(c) else c.replace("−", "-") for c in cells], float)
