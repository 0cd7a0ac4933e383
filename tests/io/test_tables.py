"""Series, labels and annotations, as people save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fourierscat as fs
from fourierscat.io import columns
from fourierscat.io.annotations import (
    Annotation,
    Selection,
    read_annotations,
    write_audacity,
    write_raven,
)
from fourierscat.io.labels import read_labels
from fourierscat.io.text import as_inert_text, as_typed

LONG = "case,time,x,y,label\na,0,1.5,2,007\na,1,-2.25,3,007\nb,0,4,5,NA\nb,1,6,7.5,NA\n"
CASES = [[[1.5, -2.25], [2, 3]], [[4, 6], [5, 7.5]]]
HABITS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "a title": lambda text: "Survey of May, 2026\n\n" + text,
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
}


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.fixture(autouse=True, params=["row by row", "with Arrow"])
def either_splitter(request, monkeypatch):
    if request.param == "with Arrow":
        monkeypatch.setattr(columns, "_SMALLEST_FOR_ARROW", 1)


@pytest.mark.parametrize("habit", HABITS)
def test_long_tables(habit, tmp_path):
    X, y = fs.read_series(saved(tmp_path / "a.csv", HABITS[habit](LONG)))
    assert (X.tolist(), y.tolist()) == (CASES, ["007", "NA"])


@pytest.mark.parametrize("header", ["time,x,y\n", ""])
@pytest.mark.parametrize("habit", HABITS)
def test_folders_of_one_table_per_case(habit, header, tmp_path):
    for name, case in zip(["ball/6g/1.csv", "normal/2.CSV"], CASES):
        rows = [[t, *step][not header :] for t, step in enumerate(zip(*case))]
        saved(
            tmp_path / name,
            HABITS[habit](header + "".join(",".join(map(str, r)) + "\n" for r in rows)),
        )
    X, y = fs.read_series(tmp_path)
    assert (X.tolist(), y.tolist()) == (CASES, ["ball", "normal"])


@pytest.mark.parametrize("habit", HABITS)
def test_label_tables(habit, tmp_path):
    for name in "a.wav", "b.wav", "c.wav":
        saved(tmp_path / "audio" / name, "")
    text = "file,label,split\naudio/a.wav,007,train\naudio\\b.wav,NA,Test\n"
    text += "C:\\Users\\me\\Audio\\C.WAV,Grünfink,train\n"
    rows = read_labels(saved(tmp_path / "labels.csv", HABITS[habit](text)))
    assert [(row.file.name.lower(), row.label, row.split) for row in rows] == [
        ("a.wav", "007", "train"), ("b.wav", "NA", "test"), ("c.wav", "Grünfink", "train"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,x\nb.wav,y", "line 3: there is no file b.wav"),
        ("a.wav,x\n\n./a.wav,y", "line 4: .*'y' here and 'x' on line 2"),
        ("a.wav,", "line 2: the label is missing"),
        ("a.wav,Robin, European", "line 2: 3 values under 2 headings"),
        ("a.wav,Robin\nc.wav,robin", "line 3: .*only in case"),
        ('a.wav,"Robin\nc.wav,Wren\n', "line 2: a quotation mark"),
    ],
)
def test_faults_in_label_tables_are_reported_with_the_row(rows, message, tmp_path):
    saved(tmp_path / "a.wav", ""), saved(tmp_path / "c.wav", "")
    with pytest.raises(fs.InputError, match=message):
        read_labels(saved(tmp_path / "labels.csv", "file,label\n" + rows))


def test_ts_files_with_comments_capitals_and_unequal_lengths(tmp_path):
    text = "# a note\n@PROBLEMNAME x\n@ClassLabel TRUE Up down\n@DATA\n"
    text += "1,2,3:4,5,6:Up\n\n# more\n7,?,?:8,NaN,?:down\n"
    X, y = fs.read_series(saved(tmp_path / "a.TS", text))
    assert ([case.tolist() for case in X], y.tolist()) == (
        [[[1, 2, 3], [4, 5, 6]], [[7], [8]]],
        ["Up", "down"],
    )


def test_ucr_and_npz_files_with_padding(tmp_path):
    np.savez(tmp_path / "a.npz", X=[[1, 2, 3], [4, 5, np.nan]], y=["1", "-1"])
    for path in saved(tmp_path / "a.tsv", "1\t1\t2\t3\n-1\t4\t5\tNaN\n"), tmp_path / "a.npz":
        X, y = fs.read_series(path)
        assert ([case.tolist() for case in X], y.tolist()) == ([[[1, 2, 3]], [[4, 5]]], ["1", "-1"])


def test_pandas_own_header_and_index_are_not_values(tmp_path):
    for text in ",0,1\n0,1.5,2\n1,-2.25,3\n", "0,1\n1.5,2\n-2.25,3\n":
        assert fs.read_series(saved(tmp_path / "a.csv", text))[0].tolist() == CASES[:1]


def test_rows_may_come_in_any_order_of_time(tmp_path):
    text = "case,time,x\na,2026-01-02 10:00,2\nb,2026-01-01,5\na,2026-01-02 09:00,1\n"
    X, y = fs.read_series(saved(tmp_path / "a.csv", text))
    assert ([case.tolist() for case in X], y) == ([[[1, 2]], [[5]]], None)


def test_a_gap_is_an_error_unless_interpolation_is_asked_for(tmp_path):
    path = saved(tmp_path / "a.csv", "case,time,x,y\nk,0,1,1\nk,1,1,\nk,2,1,5\n")
    with pytest.raises(fs.InputError, match="case k, channel y has a gap at step 1"):
        fs.read_series(path)
    assert_array_equal(fs.read_series(path, interpolate=True)[0][0, 1], [1, 3, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('case,time,x\na,0,"1,234"\n', "line 2: .*thousands or decimals"),
        ("case;time;x\na;0;1.234\na;1;5,5\n", "line 3: .*comma.*point"),
        ("case,time,x\na,0,1\na,0,2\n", "line 3: case a has time 0 twice"),
        ("case,time,x,label\na,0,1,u\na,1,2,v\n", "line 3: .*both 'u' and 'v'"),
        ("case,time,x\na,01/02/2026,1\n", "line 2: the time"),
        ("case,time,x\na,0,12 kg\n", "line 2: '12 kg' .*column x"),
        ("x,y\n(2.0),1\n3,4\n", r"line 2: '\(2.0\)'"),  # a bad first row is not a title
        ("x\n1,5\n2,5\n", "one number or two"),
    ],
)
def test_ambiguous_series_tables_name_the_cause(text, message, tmp_path):
    with pytest.raises(fs.InputError, match=message):
        fs.read_series(saved(tmp_path / "a.csv", text))


def test_raven_counts_a_selection_once_and_audacity_skips_frequencies(tmp_path):
    audio = saved(tmp_path / "dawn.wav", "")
    raven = (
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
        "1\tWaveform 1\t1\t0.5\t2\t\n1\tSpectrogram 1\t1\t0.5\t2\tWren\n"
    )
    expected = [Annotation(audio, 0.5, 2, "Wren")]
    assert read_annotations(saved(tmp_path / "dawn.Table.1.selections.txt", raven)) == expected
    assert (
        read_annotations(saved(tmp_path / "dawn.txt", "0,5\t2\tWren\n\\\t100\t900\n")) == expected
    )


def test_written_annotations_read_back_and_keep_hostile_labels_in_their_cell(tmp_path):
    first, second = saved(tmp_path / "a.wav", ""), saved(tmp_path / "b.wav", "")
    found = [Annotation(first, 1, 2, "=1+1"), Annotation(second, 0.5, 3, "x\ty\nz")]
    write_raven(
        tmp_path / "r.txt", [Selection(a, 10 * i, (1, 2), 0.9) for i, a in enumerate(found)], True
    )
    header, _, last = (line.split("\t") for line in (tmp_path / "r.txt").read_text().splitlines())
    assert dict(zip(header, last))["Begin Time (s)"] == "10.500000"
    assert read_annotations(tmp_path / "r.txt") == [found[0], Annotation(second, 0.5, 3, "x y z")]
    write_audacity(tmp_path / "a.txt", found[:1])
    assert (tmp_path / "a.txt").read_text() == "1.000000\t2.000000\t'=1+1\n"


@pytest.mark.parametrize("text", ["=A1", "+x", "-2+3", "@x", "'=A1", "-1", "'tis", "007"])
def test_inert_text_reads_back_as_typed(text):
    assert as_inert_text(text)[0] not in "=+@"
    assert as_typed(as_inert_text(text)) == text
