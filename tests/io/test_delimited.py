"""Decoding, and the parser of delimited text against Python's own."""

import csv
import io

import numpy as np
import pytest

import fourierscat as fs
from fourierscat.io.delimited import split
from fourierscat.io.text import as_inert_text, as_typed, read_text
from tests.io.habits import saved

CELLS = ["", "", "1.5", "wren", " x ", "a,b", "a;b", 'say "hi"', "two\nlines", "Grünfink"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_ragged_and_quoted_rows_split_as_the_csv_module_splits_them(delimiter, rng):
    for _ in range(150):
        rows = [rng.choice(CELLS, rng.integers(5)).tolist() for _ in range(rng.integers(1, 7))]
        csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
        reader = csv.reader(io.StringIO(text.getvalue()), delimiter=delimiter)
        expected, lines = [], [1]
        for row in reader:
            expected.append("\0".join(map(str.strip, row)).rstrip("\0"))
            lines.append(reader.line_num + 1)
        grid = split("t.csv", text.getvalue(), delimiter)
        assert ["\0".join(row) for row in grid.texts(np.arange(len(rows)))] == expected
        assert grid.lines.tolist() == lines[:-1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Zaunkönig", "°C", "€", "été", "ÄÖÜ", "Fauvette_à_tête_noire"])
def test_even_a_tiny_table_keeps_its_accents(word, encoding, tmp_path):
    for text in f"0.62\t1\t{word}\n", f"file,label\n0.87\t1\t{word}\n":
        assert read_text(saved(tmp_path / "a.txt", text.encode(encoding))) == text


def test_one_very_wide_row_is_refused_before_the_rest_are_padded():
    with pytest.raises(fs.InputError, match="far more than the others"):
        split("t.csv", "," * 50_000 + "\n" + "1\n" * 50_000, ",")


@pytest.mark.parametrize("text", ["=A1", "+x", "-2+3", "@x", "'=A1", "-1", "'tis", "007"])
def test_inert_text_reads_back_as_typed(text):
    assert as_inert_text(text)[0] not in "=+@"
    assert as_typed(as_inert_text(text)) == text
