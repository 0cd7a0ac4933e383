"""Every file in a folder is used, named as left out, or the cause of an error."""

import os

import pytest

import fourierscat as fs
from fourierscat.jobs.labelled import load_labelled
from tests.io.habits import saved
from tests.io.test_labels import BIRDNET, clock, heard, raven, said

pytestmark = pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DataWarning")

CLASSES = ["owl", "owl", "wren", "wren"]


def record(folder, *names):
    for number, name in enumerate(names):
        clock(folder / name, 10 * number)
    return folder


@pytest.fixture
def classes(tmp_path):
    return record(tmp_path, "owl/o1.wav", "owl/o2.wav", "wren/w1.wav", "wren/w2.wav")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wren/w1.BirdNET.selection.table.txt", raven("1,0,3,Dunnock,d,.2,w1.wav,0", more=BIRDNET)),
        (
            "wren/w1.BirdNET.selection.table.txt",
            raven("1,0,3,Dunnock,d,.2,gone.wav,0", more=BIRDNET),
        ),
        ("wren/w1.txt", "0.0\t3.0\tDunnock\t0.2\n"),
        ("wren/w1.txt", "Recorded at 5 in the morning.\n"),
        ("wren/w1.txt", ""),
        ("wren/w9.txt", "1\t2\twren\n"),
        ("calls.csv", "file,start,end,label,probability\nwren/w1.wav,0,3,owl,0.9\n"),
        ("labels.csv", "file,label,probability\nwren/w1.wav,owl,0.9\n"),
        ("metadata.csv", "file,species\nwren/w1.wav,Troglodytes\nowl/o1.wav,Strix\n"),
        ("labels.xlsx", ""),
        ("wren/w3.zc", ""),
        ("wren/.w4.wav", ""),
    ],
)
def test_class_folders_stand_and_the_stray_file_is_named(name, text, classes):
    saved(classes / name, text)
    with pytest.warns(fs.DataWarning, match=f"Left out.*{os.path.basename(name)}"):
        assert load_labelled(classes).labels.tolist() == CLASSES


@pytest.mark.parametrize(
    ("name", "text", "layout", "labels"),
    [
        ("wren/w1.txt", "1\t2\tsong\n3\t4\tcall\n", "annotations", ["song", "call"]),
        (
            "sheet.csv",
            "file,label\nwren/w1.wav,song\nwren/w2.wav,call\n",
            "table",
            ["song", "call"],
        ),
    ],
)
def test_two_readings_are_both_named_and_either_can_be_chosen(name, text, layout, labels, classes):
    saved(classes / name, text)
    with pytest.raises(fs.InputError, match=f"--layout {layout}: .*song.*\n.*--layout folders"):
        load_labelled(classes)
    assert load_labelled(classes, layout="folders").labels.tolist() == CLASSES
    data = load_labelled(classes, layout=layout)
    assert data.labels.tolist() == labels
    assert "no table labels: owl/o1.wav, owl/o2.wav" in said(data).replace(os.sep, "/")


def test_a_label_table_and_annotations_do_not_displace_each_other(tmp_path):
    saved(record(tmp_path, "a.wav", "b.wav") / "labels.csv", "file,label\na.wav,x\nb.wav,y\n")
    saved(tmp_path / "a.txt", "1\t2\twren\n")
    with pytest.raises(fs.InputError, match=r"--layout table.*\n.*--layout annotations"):
        load_labelled(tmp_path)
    assert "a.txt" in said(load_labelled(tmp_path, layout="table"))


@pytest.mark.parametrize("header", ["file,bird", "clip,label", "clip,bird"])
def test_a_labels_csv_with_an_unknown_heading_is_an_error(header, classes):
    saved(classes / "labels.csv", f"{header}\nowl/o1.wav,x\nwren/w1.wav,y\n")
    with pytest.raises(fs.InputError, match=r"labels.csv .*" + header.replace(",", ", ?")):
        load_labelled(classes)


def test_a_table_of_every_recording_makes_the_folders_sites(tmp_path):
    record(tmp_path, "site1/a.wav", "site2/a.wav")
    rows = "1,1,2,wren,site1/a.wav,1", "1,7,8,owl,D:\\may\\site2\\a.wav,1"
    saved(tmp_path / "tables/season.txt", raven(*rows, more="Species,Begin Path,File Offset (s)"))
    data = load_labelled(tmp_path)
    assert heard(data) == [("wren", 1, 1), ("owl", 11, 1)]
    assert "not taken as classes (--layout folders would): site1, site2" in said(data)


def test_tables_in_a_sibling_folder_find_their_own_sites_recordings(tmp_path):
    record(tmp_path, "audio/site1/a.wav", "audio/site2/a.wav")
    saved(tmp_path / "tables/site1/a.Table.1.selections.txt", raven("1,1,2,wren"))
    saved(tmp_path / "tables/site2/a.txt", "1\t2\towl\n")
    for given in tmp_path, tmp_path / "tables":
        assert heard(load_labelled(given)) == [("wren", 1, 1), ("owl", 11, 1)]
    saved(tmp_path / "tables/a.txt", "1\t2\towl\n")
    with pytest.raises(fs.InputError, match="could mean any of"):
        load_labelled(tmp_path)


def test_another_seasons_recording_never_stands_in_for_a_missing_one(tmp_path):
    record(tmp_path, "2024/dawn.wav", "2025/dusk.wav")
    for name in "2024/dawn", "2025/dusk", "2025/dawn", "tables/2025/dawn", "2024/dawn_take2":
        saved(tmp_path / f"{name}.txt", f"1\t2\t{name}\n")
    assert load_labelled(tmp_path).labels.tolist() == ["2024/dawn", "2025/dusk"]


def test_an_absolute_path_leads_into_its_own_seasons_folder(tmp_path):
    record(tmp_path, "2024/dawn.wav", "2025/dawn.wav", "2025/dusk.wav")
    rows = "file,label\nD:\\survey\\2024\\dawn.wav,a\nD:\\survey\\2025\\dawn.wav,b\n"
    table = saved(tmp_path / "2025/labels.csv", rows)
    assert [case.parent.name for case in load_labelled(table).cases] == ["2024", "2025"]
    with pytest.raises(fs.InputError, match="line 4: there is no file"):
        load_labelled(saved(table, rows + "D:\\survey\\2024\\dusk.wav,a\n"))


def test_annotated_recordings_are_split_by_folders_at_any_depth(tmp_path):
    record(tmp_path, "audio/test/a.wav", "audio/train/b.wav")
    saved(tmp_path / "notes/a.txt", "1\t2\towl\n"), saved(tmp_path / "notes/b.txt", "1\t2\twren\n")
    assert load_labelled(tmp_path).is_test.tolist() == [True, False]


def test_a_table_that_adds_a_split_to_class_folders_is_not_passed_over(classes):
    saved(classes / "meta.csv", "file,label,split\nowl/o1.wav,owl,test\nwren/w1.wav,wren,train\n")
    with pytest.raises(fs.InputError, match="--layout table"):
        load_labelled(classes)


def test_a_table_belongs_to_the_longest_name_that_starts_its_own(tmp_path):
    record(tmp_path, "s1.wav", "s1_b.wav", "s2.wav", "s3.wav", "s4.wav")
    for name in (
        "s1_annotations",
        "S1_B.Table.1",
        "s2-selections",
        "s3 (1)",
        "s4.wav",
        "s4_2",
        "s44",
    ):
        saved(tmp_path / f"{name}.txt", f"0.2\t0.8\t{name}\n")
    more = "Species,Begin File,File Offset (s)"
    saved(tmp_path / "all.txt", raven("1,6.2,6.8,s2-selections,s2.wav,.2", more=more))
    data = load_labelled(tmp_path)
    assert [(label, first) for label, first, _ in heard(data)] == [
        ("s1_annotations", 0.2), ("S1_B.Table.1", 10.2), ("s2-selections", 20.2),
        ("s3 (1)", 30.2), ("s4.wav", 40.2),
    ]  # fmt: skip
    assert "match no recording's name: s44.txt, s4_2.txt" in said(data)


def test_train_beside_test_is_a_split_but_beside_car_a_class(tmp_path):
    names = "test/owl/1.wav", "Train/owl/2.wav", "Train/wren/3.wav", "val/wren/4.wav"
    data = load_labelled(record(tmp_path / "birds", *names))
    assert data.labels.tolist() == ["owl", "wren", "owl", "wren"]
    assert data.is_test.tolist() == [False, False, True, False]
    data = load_labelled(record(tmp_path / "traffic", "car/1.wav", "train/freight/2.wav"))
    assert (data.labels.tolist(), data.is_test) == (["car", "train"], None)


def test_tables_named_train_and_test_are_a_split(tmp_path):
    record(tmp_path, "audio/a.wav", "audio/b.wav")
    saved(tmp_path / "train.csv", "file,label\na.wav,wren\n")
    saved(tmp_path / "test.csv", "file,label\nb.wav,owl\n")
    data = load_labelled(tmp_path)
    assert dict(zip(data.labels, data.is_test)) == {"wren": False, "owl": True}


def test_folders_are_listed_once_however_many_tables_they_hold(tmp_path, monkeypatch):
    for number in range(30):
        clock(tmp_path / f"{number}.wav", number)
        saved(tmp_path / f"{number}.txt", "1\t2\twren\n")
    listings = []
    for name in "scandir", "listdir":
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real: listings.append(path) or real(path))
    assert len(load_labelled(tmp_path).labels) == 30
    assert listings.count(str(tmp_path)) + listings.count(tmp_path) == 1
