"""Choosing how to read a folder. Every file in it is used, named as left out, or an error."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from fourierscat.core.errors import InputError
from fourierscat.core.wording import counted, listed
from fourierscat.io.choices import Choices
from fourierscat.io.facts import HEADINGS, split_in_folders, split_in_name
from fourierscat.io.files import (
    AUDIO_SUFFIXES,
    OTHER_KINDS,
    SPREADSHEET_SUFFIXES,
    TEXT_SUFFIXES,
    suffix_of,
)
from fourierscat.io.folders import Folders, same_classes
from fourierscat.io.labels.annotation import Annotation, Labels
from fourierscat.io.labels.recordings import Recordings
from fourierscat.io.labels.sheets import FOURIERSCAT, MACHINE, PERSON, UNTIMED, Sheet, identify
from fourierscat.io.labels.tables import ORPHANS, read_sheets
from fourierscat.io.notes import Notes
from fourierscat.io.text import as_key, read_text

_MAIN_TABLE = "labels.csv"
_NO_LABELS = "as text that is no table of labels, and is in none"


@dataclass(eq=False)
class Survey:
    """A folder's files, sorted by what they could say of labels."""

    folder: Path
    files: list[str]
    choices: Choices
    tables: list[Sheet] = field(default_factory=list)
    annotations: list[Sheet] = field(default_factory=list)
    others_detections: list[Sheet] = field(default_factory=list)
    own_detections: list[Sheet] = field(default_factory=list)
    #: Why a file is left out, unless the layout that is chosen uses it.
    reasons: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.audio = [file for file in self.files if suffix_of(file) in AUDIO_SUFFIXES]
        self.folders = Folders.of(self.folder, self.audio)
        self._recordings = Recordings(self.folder, self.audio)
        self._by_absolute_path = {os.path.abspath(file): file for file in self.files}
        self._has_main_table = False
        for file in self.files:
            self._classify(file)

    def _classify(self, file: str) -> None:
        path = Path(file)
        suffix = suffix_of(file)
        if suffix in SPREADSHEET_SUFFIXES:
            self.reasons[file] = 'as spreadsheets (save one as "CSV UTF-8" to use it)'
        if suffix not in TEXT_SUFFIXES:
            return
        is_main = path.parent == self.folder and path.name.casefold() == _MAIN_TABLE
        is_main = is_main and self.choices.layout in (None, "table")
        try:
            sheet = identify(path, self.choices)
        except InputError:
            if is_main:
                raise
            self.reasons[file] = "as unreadable"
            return
        if sheet is None and is_main:
            raise InputError(
                f"{file} needs columns named file and label, or --label-column; it begins "
                f"{_first_line(path)!r}. To leave it out, use --layout folders"
            )
        if sheet is None or (sheet.may_be_series and not self.audio):
            self.reasons[file] = _NO_LABELS
        elif sheet.kind == UNTIMED and not (sheet.has_label_column or is_main):
            self.reasons[file] = "as tables with no label column (--label-column names one)"
        elif sheet.maker == FOURIERSCAT:
            self.own_detections.append(sheet)
            self.reasons[file] = "as fourierscat's own output (give one as DATA to train on it)"
        elif is_main:
            self._has_main_table = True
            self.tables.insert(0, sheet)
        elif sheet.kind == UNTIMED:
            self.tables.append(sheet)
            self.reasons[file] = "as label tables (give one as DATA to use it)"
        elif sheet.maker == MACHINE:
            self.others_detections.append(sheet)
            self.reasons[file] = "as machine-made detections (--layout detections uses them)"
        else:
            assert sheet.maker == PERSON
            self.annotations.append(sheet)
            self.reasons[file] = "as annotations (--layout annotations uses them)"

    def labels(self) -> Labels | None:
        """Return the labels under the one layout that fits, or None if the folder holds series."""
        if self.choices.layout is not None:
            return self._read(self.choices.layout)
        readings = self._readings()
        if len(readings) > 1:
            ways = [
                f"--layout {name}: {self._describe(labels)}" for name, labels in readings.items()
            ]
            raise InputError("\n  ".join([f"{self.folder} can be read in these ways:", *ways]))
        return next(iter(readings.values())) if readings else self._read("folders")

    def _describe(self, labels: Labels | None) -> str:
        if labels is None:
            return "series, one to a CSV file"
        tables = f" ({listed(labels.tables, most=2)})" if labels.tables else ""
        recordings = counted(len(labels.recordings), "recording")
        return f"{labels.layout}{tables}, with {recordings} of {listed(labels.classes, most=4)}"

    def _read(self, layout: str) -> Labels | None:
        if layout == "series" or (layout == "folders" and not self.audio):
            return None
        if layout == "folders":
            return self._from_folders()
        detections = [s for s in self.own_detections if s.kind != UNTIMED] + self.others_detections
        sheets = {
            "table": self.tables[:1] if self._has_main_table else self.tables,
            "annotations": self.annotations or self.others_detections,
            "detections": self.annotations + detections,
        }[layout]
        if not sheets and not self.audio:
            return None
        if not sheets:
            raise InputError(f"{self.folder} holds nothing to read with --layout {layout}")
        return self._from_sheets(sheets)

    def _readings(self) -> dict[str, Labels | None]:
        """Return each layout that would give a model of its own."""
        wants_columns = bool(self.choices.label_column or self.choices.group_column)
        has_classes = self.folders.has_classes and not wants_columns
        readings: dict[str, Labels | None] = {}
        annotated = self._labels_if_any(self.annotations)
        if annotated is not None:
            readings["annotations"] = annotated
        if self._has_main_table:
            return {"table": self._read("table")} | readings
        if (table := self._other_tables(has_classes)) is not None:
            readings["table"] = table
        # A detector's tables beside some recordings are no reason to doubt their folders.
        if not readings:
            detected = self._labels_if_any(self.others_detections, is_optional=has_classes)
            if detected is not None and (not has_classes or self._covers_all(detected)):
                readings["annotations"] = detected
        # Annotations of every recording leave the folders to be sites or days.
        is_complete = annotated and self._covers_all(annotated) and len(annotated.classes) > 1
        if has_classes and not is_complete:
            readings["folders"] = self._from_folders(is_only_reading=not readings)
        if self._holds_series():
            readings["series"] = None
        return readings

    def _labels_if_any(self, sheets: list[Sheet], is_optional: bool = False) -> Labels | None:
        """Return what these tables say, if they label anything."""
        try:
            labels = self._from_sheets(sheets)
        except InputError as error:
            if is_optional:
                self.reasons |= {
                    os.fspath(s.path): f"as tables with a fault ({error})" for s in sheets
                }
                return None
            if self.folders.has_classes:
                raise InputError(
                    f"{error}. To leave out the tables, use --layout folders"
                ) from None
            raise
        if sheets and not labels.tables and not self.audio:
            raise InputError(f"{sheets[0].path} names no recording, and none near it has its name")
        if labels.classes:
            return labels
        for sheet in sheets:
            self.reasons[os.fspath(sheet.path)] = "as tables that label no recording here"
        return None

    def _other_tables(self, has_classes: bool) -> Labels | None:
        """Return what tables not named labels.csv say, unless the folders say the same."""
        is_optional = has_classes or bool(self.annotations)
        labels = self._labels_if_any(self.tables, is_optional)
        if labels is None or not has_classes:
            return labels
        if any(each.group or each.fold or each.split for each in labels.annotations):
            return labels
        by_folder = [self.folders.classes.get(self._as_listed(a.file)) for a in labels.annotations]
        return None if same_classes([a.label for a in labels.annotations], by_folder) else labels

    def _holds_series(self) -> bool:
        """Whether the classes' folders hold more tables of something else than recordings."""
        unknown = [
            f for f, why in self.reasons.items() if why == _NO_LABELS and suffix_of(f) == ".csv"
        ]
        return len(unknown) > len(self.audio) > 0 and Folders.of(self.folder, unknown).has_classes

    def _covers_all(self, labels: Labels) -> bool:
        covered = {os.path.splitext(self._as_listed(file))[0] for file in labels.recordings}
        return covered.issuperset(os.path.splitext(file)[0] for file in self.audio)

    def _as_listed(self, file: Path) -> str:
        return self._by_absolute_path.get(os.path.abspath(file), os.fspath(file))

    def _from_folders(self, is_only_reading: bool = True) -> Labels:
        if not self.folders.classes:
            notes = Notes()
            self.note_unused(Labels(annotations=[Annotation(Path(f)) for f in self.audio]), notes)
            raise InputError(
                f"{self.folder} needs one subfolder per class, a labels.csv, or annotations"
                + "".join(f"\n{line}" for line in notes.lines())
            )
        for fact in HEADINGS:
            if self.choices.chosen(fact) is not None:
                raise InputError(f"--{fact}-column needs a table; {self.folder} has class folders")
        folders = self.folders
        if not is_only_reading:  # a recording outside them need not hide the choice
            folders = replace(folders, files=list(folders.classes))
        labels = Labels(folders.layout)
        files, facts = folders.facts(labels.notes)
        for index, file in enumerate(files):
            values: dict = {fact: facts[fact][index] for fact in facts}
            labels.annotations.append(Annotation(Path(file), **values, where=file))
        return labels

    def _from_sheets(self, sheets: list[Sheet]) -> Labels:
        labels = read_sheets(sheets, self._recordings, self.choices)
        for orphan in {sheet.path for sheet in sheets}.difference(labels.tables):
            self.reasons[os.fspath(orphan)] = ORPHANS
        is_main = self._has_main_table and sheets == self.tables[:1]
        if not is_main and all(each.split is None for each in labels.annotations):
            found = self._with_splits([*labels.annotations, *labels.empty], sheets)
            n_annotations = len(labels.annotations)
            labels.annotations = found[:n_annotations]
            labels.empty = found[n_annotations:]
        return labels

    def _with_splits(self, annotations: list[Annotation], sheets: list[Sheet]) -> list[Annotation]:
        """Take splits from the recordings' folders, or from tables like train.csv and test.csv."""
        by_table = {str(sheet.path): split_in_name(sheet.path) for sheet in sheets}
        splits = [
            split_in_folders(os.path.relpath(each.file, self.folder))
            or by_table[each.where.rpartition(", line ")[0]]
            for each in annotations
        ]
        if set(splits) != {"train", "test"}:
            return annotations
        return [replace(each, split=split) for each, split in zip(annotations, splits)]

    def note_unused(self, labels: Labels, notes: Notes) -> None:
        """Name every file that the chosen layout does not use, and folders that it overrules."""
        used = {self._as_listed(file) for file in [*labels.recordings, *labels.tables]}
        used.update(name for names in labels.notes.remarks.values() for name in names)
        for file in self.files:
            if file not in used:
                is_audio = suffix_of(file) in AUDIO_SUFFIXES
                usual = "as recordings that no table labels" if is_audio else OTHER_KINDS
                notes.leave_out(self.reasons.get(file, usual), file)
        by_folder = [self.folders.classes.get(self._as_listed(a.file)) for a in labels.annotations]
        pairs = set(zip(by_folder, (each.label for each in labels.annotations)))
        differs = any(as_key(folder or "") != as_key(label) for folder, label in pairs)
        if labels.tables and self.folders.has_classes and differs:
            remark = "These folders are not taken as classes (--layout folders would)"
            notes.add(remark, *self.folders.classes.values())


def _first_line(path: Path) -> str:
    return read_text(path).strip().partition("\n")[0][:200]
