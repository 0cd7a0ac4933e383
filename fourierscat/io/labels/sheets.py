"""Telling the kinds of table of labels apart, and who made one, from its first lines."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from fourierscat.io.choices import Choices
from fourierscat.io.facts import FILE_KEYS, HEADINGS
from fourierscat.io.files import suffix_of
from fourierscat.io.receipts import was_written_here
from fourierscat.io.table import Header, find_header, first_lines, glance
from fourierscat.io.text import NUMBER, as_key, is_number, read_text

# The kinds of sheet.
RAVEN = "Raven table"
AUDACITY = "Audacity label track"
TIMED = "table of timed labels"
UNTIMED = "label table"
# Who made one.
PERSON = "person"
MACHINE = "machine"
FOURIERSCAT = "fourierscat"

#: What else heads a label, after the usual headings.
MORE_LABEL_KEYS = (
    "annotation", "commonname", "speciescode", "scientificname", "calltype", "eventlabel"
)  # fmt: skip
_UNIT = "(in)?(s|sec|secs|seconds|ms|min|mins|minutes|(hh?)?mm?ss)?"
START = re.compile(f"(t|time)?(start|begin|onset)(time)?{_UNIT}")
END = re.compile(f"(t|time)?(end|stop|finish)(time)?{_UNIT}")
OFFSET = re.compile(f"offset(time)?{_UNIT}")  # the end after an onset, the start before a duration
DURATION = re.compile(f"(duration|deltatime){_UNIT}")
_SPACED_LABEL = re.compile(rf"(?m)^ *({NUMBER})[ \t]+({NUMBER})(?:[ \t]+|$)")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file of labels, not yet read. Audacity's `header` is its first row."""

    path: Path
    text: str
    kind: str
    maker: str
    header: Header
    has_label_column: bool = True

    @property
    def may_be_series(self) -> bool:
        """Labels that are numbers, or blank, make a track look like any table of numbers."""
        return self.kind == AUDACITY and all(map(is_number, self.header.cells))


def time_keys(keys: Collection[str]) -> tuple[str, str] | None:
    """Return the headings of a table's starts, and of its ends or durations."""
    start, end, offset, duration = (
        next(filter(pattern.fullmatch, keys), None) for pattern in (START, END, OFFSET, DURATION)
    )
    first = start or (offset if duration else None)
    second = end or (offset if start and "onset" in start else None) or duration
    return (first, second) if first and second else None


def identify(path: Path, choices: Choices) -> Sheet | None:
    """Return None for a file that is no table of recordings, nor of times in one."""
    text = read_text(path)
    label_keys = {*HEADINGS["label"], *MORE_LABEL_KEYS, as_key(choices.label_column or "label")}

    def has_files(keys: Collection[str]) -> bool:
        return not set(keys).isdisjoint(FILE_KEYS)

    def is_header(keys: Collection[str]) -> bool:
        return bool(time_keys(keys)) or (has_files(keys) and not label_keys.isdisjoint(keys))

    header = find_header(text, is_header)
    if header is None and (track := _audacity_track(path, text)) is not None:
        return track
    header = header or find_header(text, has_files)
    if header is None:
        return None
    keys = list(map(as_key, header.cells))
    if "case" in keys and "time" in keys and not time_keys(keys) and _repeats_cases(text, header):
        return None
    if "begintimes" in keys and ("selection" in keys or not has_files(keys)):
        kind = RAVEN
    elif time_keys(keys) and not (choices.layout == "table" and has_files(keys)):
        kind = TIMED
    else:
        kind = UNTIMED
    has_label_column = not label_keys.isdisjoint(keys)
    if kind == TIMED and not has_label_column and not has_files(keys):
        return None
    return Sheet(path, text, kind, _maker(path, header, text), header, has_label_column)


def _repeats_cases(text: str, header: Header) -> bool:
    """A long table of series may say which file each case came from."""
    at = list(map(as_key, header.cells)).index("case")
    rows = [glance(line, header.delimiter) for line in first_lines(text)[header.line :]]
    cases = [row[at] for row in rows if at < len(row) and row[at]]
    return len(set(cases)) < len(cases)


def _maker(path: Path, header: Header | None = None, text: str = "") -> str:
    """A person may also note a confidence, but as a word or a grade, not as 0.8731."""
    if was_written_here(path):
        return FOURIERSCAT
    if header is not None and _has_scores(header, text):
        headings = ",".join(header.cells)
        if re.match(r"file,(case,|start,end,)?label,probability\b", headings):
            return FOURIERSCAT
        if re.search(r"High Freq \(Hz\),Species,Probability\b", headings):
            return FOURIERSCAT
        if not {"commonname", "scientificname"}.isdisjoint(map(as_key, header.cells)):
            return MACHINE
    return MACHINE if "birdnet" in path.name.casefold() else PERSON


def _has_scores(header: Header, text: str) -> bool:
    keys = list(map(as_key, header.cells))
    at = next((at for at, key in enumerate(keys) if key in ("confidence", "probability")), None)
    if at is None:
        return False
    rows = [glance(line, header.delimiter) for line in first_lines(text)[header.line :] if line]
    # A comma inside quotes moves the score to the right.
    scores = [cell for row in rows for cell in row[at : at + 1 + len(row) - len(keys)]]
    return not rows or any(re.fullmatch(r"0?[.,]\d+|1[.,]0+", cell) for cell in scores)


def _audacity_track(path: Path, text: str) -> Sheet | None:
    """Rows of start, end and label, to which BirdNET adds a confidence."""
    if suffix_of(path) != ".txt":
        return None
    # A line that starts with a backslash gives the frequencies of the label above it.
    text = re.sub(r'(?m)^"?\\.*', "", text)
    filled = [line for line in first_lines(text) if as_key(line)]
    if all(map(_SPACED_LABEL.match, filled)):  # typed, or pasted where tabs became spaces
        text = _SPACED_LABEL.sub(lambda row: "\t".join([*row[0].split(), ""]), text)
    if not filled:
        return Sheet(path, text, AUDACITY, _maker(path), Header("\t", 1, []))
    for number, line in enumerate(first_lines(text), 1):
        # Only tabs are sure enough a sign to look for them below a title.
        for delimiter in "\t;," if as_key(line) == as_key(filled[0]) else "\t":
            cells = glance(line.rstrip(delimiter + " "), delimiter)
            # A row with one time mistyped is still a row, and must not pass for a title.
            is_mistyped = delimiter == "\t" and len(cells) > 2 and any(map(is_number, cells[:2]))
            if (len(cells) >= 2 and all(map(is_number, cells[:2]))) or is_mistyped:
                if len(cells) > 4 or (len(cells) == 4 and is_number(cells[2])):
                    return None
                if as_key(line) != as_key(filled[0]) and all(map(is_number, cells)):
                    return None
                maker = _maker(path)
                is_scored = len(cells) == 4 and is_number(cells[3]) and maker == PERSON
                header = Header(delimiter, number, cells)
                return Sheet(path, text, AUDACITY, MACHINE if is_scored else maker, header)
    return None
