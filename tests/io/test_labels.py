"""Label tables and annotations, as people and programs save them."""

import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from fourierscat.io.detections import Selection, write_audacity, write_raven
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.labels.excerpts import _with_surroundings
from fourierscat.jobs.labelled import load_labelled
from tests.io.habits import HABITS, saved
from tests.sounds import write_wav

pytestmark = pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DataWarning")

RATE = 100


def clock(path, first=0):
    """Write six seconds in which each sample is `first` plus its own time."""
    return write_wav(path, first + np.arange(6 * RATE) / RATE, RATE)


def raven(*rows, more="Species"):
    header = f"Selection,View,Channel,Begin Time (s),End Time (s),{more}"
    lines = [header, *(f"{number},Spectrogram 1,{row}" for number, row in enumerate(rows, 1))]
    return "".join(line.replace(",", "\t") + "\r\n" for line in lines)


def heard(data):
    """Return each excerpt's label, first sample and duration."""
    return [
        (label, round(float(clip.samples[0, 0]), 2), clip.samples.shape[1] / RATE)
        for label, clip in zip(data.labels, data.cases)
    ]


def said(data):
    return "\n".join(data.summary(in_full=True))


@pytest.fixture
def folder(tmp_path):
    clock(tmp_path / "a.wav"), clock(tmp_path / "b.wav", 10)
    return tmp_path


@pytest.mark.parametrize("habit", HABITS)
def test_label_tables(habit, tmp_path):
    for name in "a.wav", "b.wav", "c.wav":
        saved(tmp_path / "audio" / name, name)
    text = "file,label,split\naudio/a.wav,007,train\naudio\\b.wav,NA,Test\n"
    text += "C:\\Users\\me\\Audio\\C.WAV,Grünfink,train\n"
    data = load_labelled(saved(tmp_path / "labels.csv", HABITS[habit](text)))
    assert [case.name.lower() for case in data.cases] == ["a.wav", "b.wav", "c.wav"]
    assert data.labels.tolist() == ["007", "NA", "Grünfink"]
    assert data.is_test.tolist() == [False, True, False]


@pytest.mark.parametrize("habit", HABITS)
def test_timed_labels(habit, folder):
    text = "file,start,end,label,fold\na.wav,0.5,1.25,Grünfink,1\na.wav,3,4.5,owl,1\nb.wav,,,,2\n"
    data = load_labelled(saved(folder / "events.csv", HABITS[habit](text)))
    assert heard(data) == [("Grünfink", 0.5, 0.75), ("owl", 3, 1.5)]
    assert "with nothing in them: " + str(folder / "b.wav") in said(data)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,x\nc.wav,y", "line 3: there is no file c.wav"),
        ("site2/a.wav,x", "line 2: there is no file site2/a.wav"),
        ("C:\\north\\a.wav,x\nC:\\south\\a.wav,x", "line 3: .*would both be"),
        ("a.wav,", "line 2: the label is missing"),
        ("a.wav,Robin, European", "line 2: 3 values under 2 headings"),
        ('a.wav,"Robin\nb.wav,Wren\n', "line 2: a quotation mark"),
        ('a.wav,"tsee tsee\nb.wav,12" dish\n', "line 2: a quotation mark"),
        ('a.wav,"\nb.wav,"\n', "line 2: a quotation mark"),
    ],
)
def test_faults_in_label_tables_are_reported_with_the_row(rows, message, folder):
    with pytest.raises(fs.InputError, match=message):
        load_labelled(saved(folder / "labels.csv", "file,label\n" + rows))


WREN_AND_OWL = [("wren", 1, 1), ("owl", 3, 1.5)]
IN_FILE = "Species,Begin File,File Offset"
BIRDNET_CSV = "Start (s),End (s),Scientific name,Common name,Confidence\n"
BIRDNET = "Common Name,Species Code,Confidence,Begin Path,File Offset (s)"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1,0\t2\twren\n\\\t100\t900\n3\t4,5\towl\n"),
        ("a.txt", "1.0 2.0 wren\n3.0  4.5 owl\n"),
        (
            "a.BirdNET.results.txt",
            "1.0\t2.0\tTroglodytes troglodytes, wren\t0.91\n3.0\t4.5\towl\t0.5\n",
        ),
        ("a.txt", raven('1,1,2,wren,"', '1,3,4.5,owl,"', more="Species,Notes")),
        ("a.txt", raven("1,1,2,Aves,wren", "1,3,4.5,Aves,owl", more="Class,Species")),
        ("a.txt", raven("1,1,2,,wren", "1,3,4.5,,owl", more="Species,Annotation")),
        ("a.txt", raven("1,1,2,wren", "1,3,4.5,owl").encode("utf-16")),
        ("a.txt", raven("1,1,2,", "1,3,4.5,owl") + "1\tWaveform 1\t1\t1\t2\twren\n"),
        ("s.txt", raven("1,7,8,wren,a.wav,1", "1,9,10.5,owl,a.wav,3", more=IN_FILE)),
        ("s.txt", raven("1,1,2,wren,w,.9,x/a.wav,1", "1,3,4.5,owl,o,.5,x/a.wav,3", more=BIRDNET)),
        ("a.csv", BIRDNET_CSV + "1,2,T t,wren,.9\n3,4.5,S a,owl,.5"),
        ("s.csv", "filename,onset,offset,event_label\na.wav,1,2,wren\na.wav,3,4.5,owl\n"),
        ("s.csv", "file,offset,duration,label\na.wav,1,1,wren\na.wav,3,1.5,owl\n"),
        ("s.csv", "file,start_ms,end_ms,label\na.wav,1000,2000,wren\na.wav,3000,4500,owl\n"),
        ("s.csv", "file,start,end,label\na,0:01,0:02,wren\na,0:03,0:04.5,owl\n"),
    ],
)
def test_each_kind_of_annotation_gives_its_sounds(name, text, folder):
    path = saved(folder / name, text)
    assert heard(load_labelled(path)) == heard(load_labelled(folder)) == WREN_AND_OWL


def test_annotators_who_disagree_are_named(folder):
    saved(folder / "a_JS.txt", "1\t2\twren\n"), saved(folder / "a_AB.txt", "1\t2\trobin\n")
    text = said(load_labelled(folder))
    assert "under two labels: a_AB.txt, line 1, a_JS.txt, line 1" in text
    assert "a_JS.txt (to a.wav)" in text


def test_a_mistyped_first_row_of_a_track_is_no_title(folder):
    with pytest.raises(fs.InputError, match=r"line 1: 'about 1' is not a plain number"):
        load_labelled(saved(folder / "a.txt", "about 1\t2\twren\n3\t4.5\towl\n"))


def test_another_heading_is_listed_and_can_be_chosen(folder):
    path = saved(folder / "a.txt", raven("1,1,2,wren", "1,3,4.5,owl", more="Bird ID"))
    with pytest.raises(fs.InputError, match=r"End Time \(s\), Bird ID.*--label-column"):
        load_labelled(path)
    assert heard(load_labelled(path, label_column="bird id")) == WREN_AND_OWL


def test_a_selection_has_the_sound_of_its_own_channels(tmp_path):
    write_wav(tmp_path / "a.wav", np.repeat([[1], [2], [6]], 600, axis=1), RATE)
    both = "3\tSpectrogram 1\t2\t4\t5\tboth\n"
    path = saved(tmp_path / "a.txt", raven("1,1,2,low", "3,2,3,high", "1,4,5,both") + both)
    assert heard(load_labelled(path)) == [("low", 1, 1), ("high", 6, 1), ("both", 1.5, 1)]
    saved(path, raven("2,1,2,wren,high", more="Common Name,Confidence"))
    assert heard(load_labelled(path)) == [("wren", 2, 1)]
    assert "other presets only channel 2" in said(load_labelled(path))
    saved(path, raven("1,1,2,wren,w,.9,a.wav,1", more=BIRDNET))
    assert heard(load_labelled(path)) == [("wren", 3, 1)]
    with pytest.raises(fs.InputError, match=r"line 2: .*channel 4"):
        load_labelled(saved(path, raven("4,1,2,wren")))


def test_a_selection_over_two_files_has_both_parts_or_a_note(folder):
    more = "Species,Begin File,End File,File Offset (s)"
    rows = "1,5.8,7.8,wren,a.wav,b.wav,5.8", "1,9,10,owl,b.wav,b.wav,3"
    data = load_labelled(saved(folder / "s.txt", raven(*rows, more=more)))
    assert_allclose(data.cases[0].samples[0], np.r_[580:600, 1000:1180] / RATE, atol=1e-5)
    assert data.groups[0] == data.groups[1]
    data = load_labelled(saved(folder / "a.txt", "5.8\t7.8\twren\n"))
    assert "Cut short, as their recording ends first" in said(data)


def test_a_blank_label_is_an_unknown_sound_and_no_surrounding(folder):
    saved(folder / "a.txt", raven("1,1,2,wren,", "1,2.5,3,,", more="Species,Annotation"))
    saved(folder / "b.txt", raven("1,1,2,,unsure", more="Species,Annotation"))
    data = load_labelled(folder, window=3)
    assert heard(data) == [("wren", 0, 2.5)]
    assert "unknown sounds with no label: a.txt, line 3, b.txt, line 2" in said(data)


@pytest.mark.parametrize(
    "text", ["", raven(more="Low Freq (Hz)"), raven("1,0,3,nocall", more="Common Name")]
)
def test_an_empty_table_is_a_recording_with_nothing_in_it(text, folder):
    saved(folder / "a.txt", "1\t2\twren\n3\t4.5\towl\n"), saved(folder / "b.txt", text)
    data = load_labelled(folder)
    assert heard(data) == WREN_AND_OWL
    assert "with nothing in them: b.wav" in said(data)


def test_surroundings_stop_at_another_label_as_a_plain_search_finds(rng):
    starts = rng.uniform(0, 40, 60).round()
    ends, labels = starts + rng.uniform(0, 3, 60).round(), rng.choice(["a", "b", ""], 60)
    spans = _with_surroundings(starts, ends, labels, 5)
    for start, end, label, span in zip(starts, ends, labels, spans.T):
        other, spare = labels != label, (5 - (end - start)) / 2
        earliest = min(ends[other & (starts < start)].max(initial=0), start)
        latest = max(starts[other & (ends > end)].min(initial=np.inf), end)
        assert span.tolist() == [max(start - spare, earliest), min(end + spare, latest)]


def in_folders(folder, first, second):
    clock(folder / first / "a.wav"), clock(folder / second / "b.wav", 10)
    return load_labelled(folder).labels


def in_a_table(folder, first, second):
    text = f"file,label\na.wav,{first}\nb.wav,{second}\n"
    clock(folder / "a.wav"), clock(folder / "b.wav", 10)
    return load_labelled(saved(folder / "labels.csv", text)).labels


def in_two_tracks(folder, first, second):
    for offset, (name, label) in enumerate([("a", first), ("b", second)]):
        clock(folder / f"{name}.wav", offset), saved(folder / f"{name}.txt", f"1\t2\t{label}\n")
    return load_labelled(folder).labels


def in_series(folder, first, second):
    text = f"case,time,x,label\na,0,1,{first}\nb,0,2,{second}\n"
    return load_labelled(saved(folder / "a.csv", text)).labels


def as_groups(folder, first, second):
    np.savez(folder / "a.npz", X=[[1], [2]], y=[0, 1], group=[first, second])
    return load_labelled(folder / "a.npz").groups


@pytest.mark.parametrize("layout", [in_folders, in_a_table, in_two_tracks, in_series, as_groups])
def test_one_rule_of_spelling_holds_in_every_layout(layout, tmp_path_factory):
    def count(first, second):
        return len(set(layout(tmp_path_factory.mktemp("names"), first, second)))

    assert count("Grünfink", unicodedata.normalize("NFD", " Grünfink")) == 1
    assert count("12", "12.0") == 1
    assert count("wren", "owl") == 2
    with pytest.raises(fs.InputError, match="only in case, spacing"):
        count("Blue tit", "blue  tit")


def test_written_annotations_read_back_and_keep_hostile_labels_in_their_cell(folder):
    found = [
        Annotation(folder / "a.wav", 1, 2, "=1+1"),
        Annotation(folder / "b.wav", 0.5, 3, "x\ty\nz"),
    ]
    selections = [Selection(each, 10 * i, (1, 2), 0.9) for i, each in enumerate(found)]
    write_raven(folder / "r.txt", selections, True)
    header, _, last = (line.split("\t") for line in (folder / "r.txt").read_text().splitlines())
    assert dict(zip(header, last))["Begin Time (s)"] == "10.500000"
    assert heard(load_labelled(folder / "r.txt")) == [("=1+1", 1, 1), ("x y z", 10.5, 2.5)]
    write_audacity(folder / "a.txt", found[:1])
    assert (folder / "a.txt").read_text() == "1.000000\t2.000000\t'=1+1\n"
