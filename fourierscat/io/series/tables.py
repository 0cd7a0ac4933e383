"""Series in delimited text: a long table, one case to a file, or a UCR table."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fourierscat.io.choices import Choices
from fourierscat.io.delimited import split
from fourierscat.io.facts import FILE_KEYS, HEADINGS, settle
from fourierscat.io.files import suffix_of
from fourierscat.io.notes import QUOTED_CHARACTERS, Notes
from fourierscat.io.series.cases import Series, numbered
from fourierscat.io.series.headings import (
    is_clock,
    is_long_header,
)
from fourierscat.io.series.preamble import NotSeries, table_of_numbers
from fourierscat.io.series.steps import naming_the_logs, read_steps
from fourierscat.io.table import Table, find_header, first_lines, table_under
from fourierscat.io.text import as_key

_FEW_CLASSES = 10


def _lists_files(keys: Collection[str]) -> bool:
    has_label = not set(keys).isdisjoint([*HEADINGS["label"], "status"])
    return has_label and not set(keys).isdisjoint(FILE_KEYS) and not any(map(is_clock, keys))


def read_delimited(path: str | os.PathLike, text: str, choices: Choices, is_alone: bool) -> Series:
    """Read any of the three layouts. Only a file that `is_alone` is UCR's by its suffix."""
    notes = Notes()
    is_ucr_name = Path(path).stem.endswith(("_TRAIN", "_TEST"))
    may_be_ucr = is_ucr_name or (is_alone and suffix_of(path) == ".tsv")
    table = _table_of(path, text, notes, first_column=1 if may_be_ucr else 0)
    is_long = is_long_header(table.keys)
    has_times = choices.as_logs and any(map(is_clock, table.header))
    if may_be_ucr and not (is_long or has_times) and _is_ucr(table, choices):
        return _read_ucr(table, notes)
    return read_steps(table, text, choices, notes)


def read_in_parts(
    path: str | os.PathLike, texts: Iterator[str], choices: Choices
) -> Iterator[Series]:
    """Read a table of logs from consecutive parts of its text. The first has the header."""
    notes = Notes()
    text = next(texts)
    table = _table_of(path, text, notes, first_column=0)
    choices = naming_the_logs(table, choices, notes)
    line = 1
    while True:
        if len(table) or line == 1:
            yield read_steps(table, text, choices, notes, line)
        line += text.count("\n")
        if not (text := next(texts, "")):
            return
        grid = split(path, text, table.delimiter, first_line=line)
        table = Table.of(path, table.delimiter, table.header, grid, 0)


def _table_of(path: str | os.PathLike, text: str, notes: Notes, first_column: int) -> Table:
    header = find_header(text, lambda keys: is_long_header(keys) or _lists_files(keys))
    if header is None:
        return table_of_numbers(path, text, notes, first_column)
    if not is_long_header(set(map(as_key, header.cells))):
        raise NotSeries(f"{path} is a table of files, not of series")
    titles = filter(as_key, first_lines(text)[: header.line - 1])
    notes.leave_out("as titles or units", *(repr(title[:QUOTED_CHARACTERS]) for title in titles))
    return _without_units(table_under(path, text, header), notes)


def _is_ucr(table: Table, choices: Choices) -> bool:
    """Whether rows are cases of one channel, each after its label, and not the steps of one."""
    if table.grid.width <= 2 or (choices.model is not None and choices.model.count > 1):
        return False
    if table.header:
        return table.keys[0] in HEADINGS["label"]
    labels, _ = table.categories(0)
    return len(labels) <= max(_FEW_CLASSES, len(table) / 2) or not table.has_cell(
        0, r".*[.,]\d*[1-9]"
    )


def _without_units(table: Table, notes: Notes) -> Table:
    """Leave out the rows under the header that hold no value at all."""
    n_skipped = 0
    for cells in table.grid.texts(table.kept[:3])[:-1]:
        if any(re.fullmatch(r"[\W\d]*\d[\W\dTZe]*", cell) for cell in cells):
            break
        notes.leave_out("as titles or units", repr(table.delimiter.join(cells)[:QUOTED_CHARACTERS]))
        n_skipped += 1
    return replace(table, kept=table.kept[n_skipped:])


def _read_ucr(table: Table, notes: Notes) -> Series:
    """Read the UCR archive's layout: a label, and then one channel's values."""
    # The archive's older files write the label 1 as 1.0000000e+00.
    labels = [
        f"{float(cell):.15g}" if re.fullmatch(r"-?\d\.\d+e[+-]\d\d+", cell) else cell
        for cell in table.text(0)
    ]
    cases = table.matrix(first_column=1)[:, np.newaxis]
    facts = {"label": settle("label", labels, table.where, notes)}
    return Series(cases, numbered(len(cases)), "a UCR table, a row per case", facts, notes=notes)
