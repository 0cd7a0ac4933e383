"""Reading tables of labels: plain ones, timed ones, Raven's and Audacity's."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.wording import counted, listed
from fourierscat.io.choices import Choices, note_fact_columns
from fourierscat.io.delimited import split
from fourierscat.io.facts import FILE_KEYS, HEADINGS
from fourierscat.io.files import SERIES_SUFFIXES, suffix_of
from fourierscat.io.labels.annotation import Annotation, Labels
from fourierscat.io.labels.recordings import Recordings, is_plain_match
from fourierscat.io.labels.sheets import (
    AUDACITY,
    DURATION,
    MACHINE,
    MORE_LABEL_KEYS,
    PERSON,
    RAVEN,
    TIMED,
    UNTIMED,
    Sheet,
    time_keys,
)
from fourierscat.io.notes import QUOTED_CHARACTERS, Notes
from fourierscat.io.series.log_labels import spans_in_logs
from fourierscat.io.table import Table, first_lines, table_under
from fourierscat.io.text import as_key

ORPHANS = "as tables that match no recording's name"
_RAVEN_FILE_KEYS = ("beginpath", "beginfile")
_MINUTES = r"\d+(:[0-5]\d){1,2}([.,]\d+)?"  # 1:23.5, or with hours
#: As BirdNET writes it, before the common one.
_SCIENTIFIC_NAME = re.compile(r"^[A-Z][a-z]+ [a-z-]+(, |_)(?=.)")
_NOTHING = "nocall"  # BirdNET's row for a recording in which it found nothing
_DECIMALS = 6  # so that a selection is the same whether its table counts from one file or many
_SHORTEST_SOUND = 1e-3  # seconds
_OFFSET_SLACK = 0.5  # seconds; in one file, begin times and offsets differ only by rounding


class NoRecording(InputError):
    """A table names no recording, and none has its name."""


def read_sheets(sheets: Sequence[Sheet], recordings: Recordings, choices: Choices) -> Labels:
    """Read tables as one. Among several, one whose recording is not there is left out."""
    labels = Labels(is_timed=any(sheet.kind != UNTIMED for sheet in sheets))
    readers = []
    for sheet in sheets:
        try:
            readers.append(_Reader(sheet, recordings, choices))
        except NoRecording:
            labels.notes.leave_out(ORPHANS, sheet.path)
    filled = {key for reader in readers for key in reader.table.filled_keys()}
    for reader in readers:
        labels.annotations += reader.annotations(filled)
        labels.empty += reader.empty
        labels.tables.append(reader.sheet.path)
        labels.notes.extend(reader.notes)
    kinds = Counter(reader.sheet.kind for reader in readers)
    labels.layout = " and ".join(
        counted(number, kind) if kind != TIMED else f"{counted(number, 'table')} of timed labels"
        for kind, number in kinds.items()
    )
    return labels


def _open(sheet: Sheet, notes: Notes) -> Table:
    header = sheet.header
    titles = filter(as_key, first_lines(sheet.text)[: header.line - 1])
    notes.leave_out("as titles", *(repr(title[:QUOTED_CHARACTERS]) for title in titles))
    # Neither editor quotes, so a quotation mark in their tab-separated files is only a character.
    quoting = sheet.kind not in (RAVEN, AUDACITY) or header.delimiter != "\t"
    if sheet.kind != AUDACITY:
        return table_under(sheet.path, sheet.text, header, quoting)
    body = sheet.text.split("\n", header.line - 1)[-1]
    padding = header.delimiter * 2 + "\n"  # so that there is a column of labels, if a blank one
    grid = split(
        sheet.path, padding + body, header.delimiter, quoting=quoting, first_line=header.line - 1
    )
    names = ["start", "end", "label", "the fourth"][: max(len(header.cells), 3)]
    return Table.of(sheet.path, header.delimiter, names, grid, 0)


def _seconds_in_unit(key: str) -> float:
    if re.search("min(s|utes)?$", key):
        return 60
    return 1e-3 if key.endswith("ms") else 1


class _Reader:
    """One table. Each column that it reads is marked, so that the others can be named."""

    def __init__(self, sheet: Sheet, recordings: Recordings, choices: Choices) -> None:
        self.sheet = sheet
        self.notes = Notes()
        self.empty: list[Annotation] = []
        self.table = _open(sheet, self.notes)
        self._recordings = recordings
        self._choices = replace(choices, label_column=None) if sheet.kind == AUDACITY else choices
        self._used: set[int] = set()
        self._time_form = ""
        self._located: dict[str, Path] = {}
        self._first_written: dict[Path, str] = {}
        self._file_at = self._column([*_RAVEN_FILE_KEYS, *FILE_KEYS])
        self._only_file = None
        if self._file_at is None or not len(self.table):
            self._only_file = recordings.named_like(sheet.path)
        if self._file_at is None and self._only_file is None:
            raise NoRecording(f"{sheet.path} names no recording, and none has the same name")
        if self._only_file is not None and self._only_file.parent != sheet.path.parent:
            self.notes.add("Tables were matched by name to recordings in", self._only_file.parent)
        if self._only_file is not None and not is_plain_match(sheet.path, self._only_file):
            match = f"{sheet.path} (to {self._only_file.name})"
            self.notes.add("Matched by the start of their names alone", match)

    def _column(self, keys: Iterable[str]) -> int | None:
        """Return the first of these columns that holds anything. The others say the same."""
        found = [at for key in keys if (at := self.table.find([key])) is not None]
        self._used.update(found)
        return next((at for at in found if not self.table.is_empty(at)), next(iter(found), None))

    def _text(self, keys: Iterable[str]) -> list[str]:
        at = self._column(keys)
        return [""] * len(self.table) if at is None else self.table.text(at)

    def annotations(self, filled: set[str]) -> list[Annotation]:
        """`filled` are the headings under which any of the tables holds anything."""
        table = self.table
        if not len(table):
            if self.sheet.kind == UNTIMED:
                raise InputError(f"{table.path} has no rows under its header")
            if self._only_file is not None:
                self.empty.append(Annotation(self._only_file, where=f"{table.path}, line 1"))
            return []
        facts = self._facts(filled)
        files = self._files()
        starts, ends = self._times()
        is_from_editor = self.sheet.kind in (RAVEN, AUDACITY)
        n_rows = Counter(files)
        found = {}
        for row, (file, start, end, values) in enumerate(zip(files, starts, ends, facts)):
            is_whole = math.isnan(start)
            # A person may also mark stretches as nocall, among others.
            is_verdict = self.sheet.maker != PERSON or n_rows[file] == 1
            is_nothing = values["label"].casefold() == _NOTHING and is_verdict
            if self.sheet.kind != UNTIMED and (is_nothing or (is_whole and not values["label"])):
                self.empty.append(Annotation(file, **values, where=table.where(row)))
                continue
            times = (0.0, math.inf) if is_whole else (start, end)
            found[row] = Annotation(
                file,
                *times,
                **values,
                is_timed_by_header=is_from_editor,
                time_form=self._time_form,
                where=table.where(row),
            )
        annotations = self._selections(found) if self.sheet.kind == RAVEN else [*found.values()]
        if self.sheet.kind == UNTIMED and self._choices.layout != "table":
            self._check_for_times(files, facts)
        unused = [name for at, name in enumerate(table.header) if name and at not in self._used]
        self.notes.leave_out("as unused columns", *unused)
        return annotations

    def _check_for_times(self, files: list[Path], facts: list[dict]) -> None:
        """A file that comes again with one label and other numbers is probably labelled by time."""
        table = self.table
        labelled = list(zip(files, (each["label"] for each in facts)))
        varying = [
            name
            for at, name in enumerate(table.header)
            if at not in self._used
            and table.has_cell(at, r"\d[\d.,:]*")
            and len(set(zip(labelled, table.text(at)))) > len(set(labelled))
        ]
        if len(varying) > 1:
            raise InputError(
                f"{table.path} lists a recording again with the same label, and other numbers "
                f"under {listed(varying)}. If two of those are times, head them start and end, in "
                "seconds; or pass --layout table to label whole recordings"
            )

    def _facts(self, filled: set[str]) -> list[dict]:
        table = self.table
        columns = self._choices.fact_columns(table, MORE_LABEL_KEYS, filled)
        note_fact_columns(table, columns, self.notes)
        self._used.update(columns.values())
        if "label" not in columns and self._column([*HEADINGS["label"], *MORE_LABEL_KEYS]) is None:
            raise InputError(
                f"{table.path} has no column of labels; {table.listing()}. "
                "Name one Label or Species, or choose one with --label-column"
            )
        texts = {"label": [""] * len(table)} | {
            fact: table.text(at) for fact, at in columns.items()
        }
        if self.sheet.kind == AUDACITY and self.sheet.maker == MACHINE:
            texts["label"] = [_SCIENTIFIC_NAME.sub("", label) for label in texts["label"]]
        return [dict(zip(texts, values)) for values in zip(*texts.values())]

    def _files(self) -> list[Path]:
        if self._only_file is not None:
            return [self._only_file] * len(self.table)
        assert self._file_at is not None
        return [self._locate(row, name) for row, name in enumerate(self.table.text(self._file_at))]

    def _locate(self, row: int, written: str) -> Path:
        if written in self._located:
            return self._located[written]
        if not written:
            raise self.table.error(row, "the file is missing")
        path = self.sheet.path
        is_timed = self.sheet.kind != UNTIMED
        file = self._recordings.at_path(path, written)
        if file is None and self.sheet.maker != PERSON and os.path.isfile(written):
            file = Path(written)  # programs write a path as it was typed
        if file is None:
            file = self._recordings.by_name(path, written, may_have_moved=is_timed)
            if file is None:
                cause = f"there is no file {written}; paths count from the table's folder"
                raise self.table.error(row, cause)
            if file.parent != path.parent:
                self.notes.add("Files that tables name were found in", file.parent)
        self._check_distinct(row, written, file)
        self._located[written] = file
        return file

    def _check_distinct(self, row: int, written: str, file: Path) -> None:
        """Two sites' recordings may share a name, with only one of them here."""
        earlier = self._first_written.setdefault(file, written)
        if earlier == written:
            return
        folders = {PureWindowsPath(name).parent.name.casefold() for name in (earlier, written)}
        if len(folders - {""}) > 1:
            raise self.table.error(row, f"{written} and {earlier} would both be {file}")

    def _times(self) -> tuple[list[float], list[float]]:
        """Return each row's start and end in its file, or NaN for the whole of it."""
        table = self.table
        if self.sheet.kind == UNTIMED:
            return [math.nan] * len(table), [math.nan] * len(table)
        keys = time_keys(table.keys)
        assert keys is not None
        is_duration = bool(DURATION.fullmatch(keys[1]))
        if self._located and all(suffix_of(f) in SERIES_SUFFIXES for f in self._located.values()):
            start_at, end_at = (self._column([key]) or 0 for key in keys)
            starts, ends, self._time_form = spans_in_logs(table, start_at, end_at, is_duration)
        else:
            starts, ends = map(self._seconds, keys)
            ends = starts + ends if is_duration else ends
            self._check_not_days(starts, ends)
        is_stretch = (starts >= 0) & (starts <= ends) & (ends < math.inf)
        is_whole = np.isnan(starts) & np.isnan(ends) & (self.sheet.kind == TIMED)
        is_valid = is_stretch | is_whole
        if not is_valid.all():
            row = is_valid.argmin()
            first, second = (self._text([key])[row] for key in keys)
            raise table.error(row, f"{first!r} to {second!r} is not a stretch of time")
        offsets = self._file_offsets(starts) if self.sheet.kind == RAVEN else starts
        ends = offsets + (ends - starts)
        return offsets.round(_DECIMALS).tolist(), ends.round(_DECIMALS).tolist()

    def _check_not_days(self, starts: Array, ends: Array) -> None:
        longest = np.nan_to_num(ends - starts).max()
        if 0 < longest < _SHORTEST_SOUND and np.nanmax(ends) < 1:
            raise InputError(
                f"no label in {self.table.path} lasts over {longest:.2g} s. A spreadsheet keeps "
                "times as fractions of a day; multiply them by 86,400, or save them as m:ss"
            )

    def _seconds(self, key: str) -> Array:
        table = self.table
        at = self._column([key])
        assert at is not None
        if not table.has_cell(at, _MINUTES):
            try:
                return table.numbers(at) * _seconds_in_unit(key)
            except InputError as error:
                is_dated = self.sheet.kind == TIMED and table.has_cell(at, r"\d+[-/]\d.*")
                way_out = "; --layout table labels whole recordings" if is_dated else ""
                raise InputError(f"{error}{way_out}") from None
        seconds = np.full(len(table), math.nan)
        for row, cell in enumerate(table.text(at)):
            if re.fullmatch(_MINUTES, cell):
                parts = reversed(cell.replace(",", ".").split(":"))
                seconds[row] = sum(float(part) * 60**place for place, part in enumerate(parts))
            elif cell:
                raise table.error(row, f"{cell!r} is not minutes and seconds, as other times are")
        return seconds

    def _file_offsets(self, starts: Array) -> Array:
        """Over a sequence of files, Raven counts its times from the first."""
        table = self.table
        key = next((key for key in ("fileoffsets", "fileoffset") if key in table.keys), None)
        if key is None:
            if len(set(self._located.values())) > 1:
                raise InputError(
                    f"{table.path} covers several files, so it needs a File Offset (s) column"
                )
            return starts
        offsets = self._seconds(key)
        is_time = (offsets >= 0) & (offsets < math.inf)
        if not is_time.all():
            row = is_time.argmin()
            raise table.error(row, f"the file offset {self._text([key])[row]!r} is not a time")
        if self._file_at is None and np.ptp(starts - offsets) > _OFFSET_SLACK:
            raise InputError(f"{table.path} covers several files, so it needs a Begin File column")
        return offsets

    def _selections(self, rows: dict[int, Annotation]) -> list[Annotation]:
        """Raven repeats a selection for each of its views and channels."""
        self._column(["view"])
        numbers = self._text(["selection"])
        channels = self._text(["channel"])
        last_files = self._text(["endpath", "endfile"])
        selections: dict[tuple, Annotation] = {}
        for row, found in rows.items():
            key = numbers[row] or row, found.file, found.start, found.end
            earlier = selections.get(key, found)
            if earlier.label and found.label not in ("", earlier.label):
                cause = f"it is the selection of {earlier.where}, but has another label"
                raise self.table.error(row, cause)
            selections[key] = replace(
                earlier if earlier.label else found,
                channels=tuple(sorted({*earlier.channels, *self._channel(row, channels[row])})),
                next_file=self._next_file(row, found.file, last_files[row]),
            )
        return list(selections.values())

    def _channel(self, row: int, cell: str) -> list[int]:
        # Detectors listen to the mix, and write 1 because Raven needs a channel.
        if not cell or self.sheet.maker != PERSON:
            return []
        number = re.fullmatch(r"([1-9]\d{0,3})([.,]0+)?", cell)
        if number is None:
            raise self.table.error(row, f"the channel {cell!r} is not a number from 1")
        return [int(number[1]) - 1]

    def _next_file(self, row: int, file: Path, written: str) -> Path | None:
        name = PureWindowsPath(written).name
        if name.casefold() in ("", file.name.casefold()):
            return None
        return self._recordings.at_path(file, name) or self._locate(row, written)
