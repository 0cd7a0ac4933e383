"""Series, as people save them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from fourierscat.io.choices import Choices
from fourierscat.io.series.reading import load_series
from fourierscat.jobs.labelled import load_labelled
from tests.io.habits import HABITS, saved

pytestmark = pytest.mark.filterwarnings("ignore::fourierscat.core.errors.DataWarning")

LONG = "case,time,x,y,label\na,0,1.5,2,007\na,1,-2.25,3,007\nb,0,4,5,NA\nb,1,6,7.5,NA\n"
CASES = [[[1.5, -2.25], [2, 3]], [[4, 6], [5, 7.5]]]


def load(folder, text, name="a.csv", **choices):
    return load_series(saved(folder / name, text), Choices.of(**choices))


def said(series):
    return "\n".join(series.notes.lines(in_full=True))


def noise_table(**columns):
    """Return six cases of noise in x, with more columns, each a function of case and step."""
    noise = np.random.default_rng(0).normal(size=(6, 10)).round(3)
    rows = [["case", "time", "x", "label", *columns]]
    for (case, step), x in np.ndenumerate(noise):
        more = [column(case, step) for column in columns.values()]
        rows.append([case, step, x, ["ok", "bad"][case // 3], *more])
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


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
        ("time,x\n0,1,5\n1,2,5\n", "line 2: 3 values under 2 headings"),
        ("rpm\tload\n987\t1\n1,012\t2\n", "line 3: .*thousands or decimals"),
        ("rpm;load\n987;1\n1,012;2\n", "line 3: .*thousands or decimals"),
        ("rpm;load\n2.100;1,5\n1.012;2,5\n", "line 2: .*thousands or decimals"),
        ("x,y\n1.5,1\n,\n3.5,3\n4.5,4\n", "channel x has a gap at step 1"),
        ("x\n1.5\n\n3.5\n4.5\n", "channel x has a gap at step 1"),
        ("time,x\n0,1\n1,2\nTotal,3\n", "line 4: the row 'Total'"),
        ("run,time,x\n1,0,1\n1,1,2\n2,0,3\n2,1,4\n", "line 4: the time starts again"),
        ("case,time,x,group\na,0,1,u\nb,0,2,v\nc,0,2,w\nc,0,1,w\n", "time 0 twice"),
        ("22,343\n22,043\n", "decimal commas"),
        ("101,102\n1.5,2.5\n0.5,1.5\n2.5,1.0\n", "line 1: .*headings or values"),
        ("x,y,notes\n1,2,\n3,4,\n4,6,Total\n", "line 4: the row 'Total'"),
        ("case,x\n1,5\n2,3\n1,4\n", "line 4: case 1 comes again"),
        ("case,time,x,label\na,0,1,OK\nb,0,2,ok\n", "line 3: .*only in case"),
    ],
)
def test_ambiguous_series_tables_name_the_cause(text, message, tmp_path):
    with pytest.raises(fs.InputError, match=message):
        fs.read_series(saved(tmp_path / "a.csv", text))


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("case,cycle,T,P\na,1,22.5,1\na,2,19,2\na,3,21,3\n", ["T", "P"], [22.5, 19, 21]),
        ("T,P\n20,7\n21,5\n22,6\n", ["T", "P"], [20, 21, 22]),
        ("time,t\n0,3\n1,1\n2,2\n", ["t"], [3, 1, 2]),
        ("t,x\n0,3\n0.1,1\n0.2,2\n", ["x"], [3, 1, 2]),
        ("time,id,iq\n0,0.5,1\n1,0.5,2\n2,0.7,2\n", ["id", "iq"], [0.5, 0.5, 0.7]),
        ("id,Time [s],x\n7,0,3\n8,1,1\n9,2,2\n", ["x"], [3, 1, 2]),
        ("time,x\n2,3.0\n1,2.0\n0,1.0\n", ["x"], [1, 2, 3]),
        ("when,x\n02/01/2026 10:01,2\n02/01/2026 10:00,1\n", ["x"], [1, 2]),
        ("date,time,x\n14.01.2026,00:00:00,2\n13.01.2026,23:59:59,1\n", ["x"], [1, 2]),
        ("time,x\n23:59:58,1\n23:59:59,2\n00:00:00,3\n", ["x"], [1, 2, 3]),
        ("time,x\n0,3\n0,1\n1,2\n", ["x"], [3, 1, 2]),
        ("time,x\nMon 1,3\nTue 1,1\n", ["x"], [3, 1]),
        ("time,x\n0,3\n1,1\n0,2\n1,2\n0,2\n", ["x"], [3, 1, 2, 2, 2]),
        ("Sample Index,x\n2,3\n0,1\n1,2\n", ["x"], [3, 1, 2]),
        ("minutes,seconds,x\n0,59,3\n1,0,1\n1,1,2\n", ["x"], [3, 1, 2]),
        ("Aika [s],x\n0.2,3\n0.1,2\n0,1\n", ["x"], [1, 2, 3]),
        ("case,time,x\na,1700000000000000100,2\na,1700000000000000000,1\n", ["x"], [1, 2]),
        ("case,time,x\na,01-Feb-2024 00:00:00,2\na,25-Jan-2024 00:00:00,1\n", ["x"], [1, 2]),
        ("case,time,x\na,1 days 00:00:00,2\na,0 days 00:00:01.5,1\n", ["x"], [1, 2]),
        ('"y" "x"\n"1" 2.5 7\n"2" 3.5 6\n', ["y", "x"], [2.5, 3.5]),
        ("x,y\nbar,rpm\n2.5,2\n3.5,3\n", ["x", "y"], [2.5, 3.5]),
        ("time,x\nticks,whatsits\n0,2.5\n1,3.5\n", ["x"], [2.5, 3.5]),
        ("case,time,x\n,s,m/s2\na,0,2.5\na,1,3.5\n", ["x"], [2.5, 3.5]),
        ("Pump,north\nx,y\n2.5,2\n3.5,3\n", ["x", "y"], [2.5, 3.5]),
        ("Rate,100\nGain,2\n\nx,y\n2.5,2\n3.5,3\n", ["x", "y"], [2.5, 3.5]),
        ("x,y\n1.5,1\n\n3.5,3\n4.5,4\n", ["x", "y"], [1.5, 3.5, 4.5]),
        ("p\tq\n1,012\t0,5\n1,013\t2\n", ["p", "q"], [1.012, 1.013]),
        ("p;q\n1,012;1\n1,013;2\n", ["p", "q"], [1.012, 1.013]),
        ("x   y\n 1.5   2\n-3.5   4\n", ["x", "y"], [1.5, -3.5]),
        ("time,Temp (°C)\n0,1.5\n1,2.5\n".encode("cp1252"), ["Temp (°C)"], [1.5, 2.5]),
    ],
)
def test_a_case_has_the_channels_that_were_meant_in_order_of_time(text, names, values, tmp_path):
    series = load(tmp_path, text)
    assert series.channel_names == names
    assert_allclose(series.cases[0][0], values)


BOOKKEEPING = {
    "Unnamed: 0": lambda case, step: 10 * case + step,
    "k": lambda case, step: 10 * case + step,
    "shuffled": lambda case, step: (10 * case + step) * 7 % 60,
    "logged": lambda case, step: 1.7e9 + 3600 * case + 0.01 * step,
    "timestamp": lambda case, step: f"2026-01-0{case + 1} 10:00:0{step}",
    "jittery": lambda case, step: 100 * (case % 3) + 10 * step + 4 * (step % 2),
    "coarse": lambda case, step: 100 * (case % 3) + step // 3,
    "wrapping": lambda case, step: (50 * case + step) % 256,
    "engine": lambda case, step: "" if (case, step) == (2, 4) else case + ((case, step) == (1, 1)),
    "target": lambda case, step: case // 3,
    "fault_code": lambda case, step: case // 3,
    "operator": lambda case, step: "Ann",
}


@pytest.mark.parametrize("name", BOOKKEEPING)
def test_what_is_no_sensor_is_named_and_never_a_channel(name, tmp_path):
    path = saved(tmp_path / "a.csv", noise_table(**{name: BOOKKEEPING[name]}))
    with pytest.warns(fs.DataWarning, match=f"Left out.*: {name}"):
        assert fs.read_series(path)[0].shape == (6, 1, 10)


def test_a_dead_sensor_and_a_rising_one_stay_channels(tmp_path):
    text = noise_table(
        dead=lambda *_: 5,
        wear=lambda case, step: (case + 1) * step**2,
        valve=lambda case, step: int(step > case),
        alarm=lambda case, step: int((case, step) == (5, 5)),
    )
    assert load(tmp_path, text).channel_names == ["x", "dead", "wear", "valve", "alarm"]


def test_channels_and_labels_can_be_picked(tmp_path):
    path = saved(tmp_path / "a.csv", noise_table(load=lambda case, _: case % 2))
    X, y = fs.read_series(path, channels=["LOAD", "x"])
    assert X[:, 0, 0].tolist() == [0, 1] * 3
    X, y = fs.read_series(path, label_column="load")
    assert (X.shape, y.tolist()) == ((6, 1, 10), ["0", "1"] * 3)
    with pytest.raises(fs.InputError, match="no channel 'z'; it has case, time, x"):
        fs.read_series(path, channels=["z"])
    np.savez(tmp_path / "a.npz", X=np.arange(12).reshape(2, 3, 2))
    assert fs.read_series(tmp_path / "a.npz", channels=[2, 0])[0][0].tolist() == [[4, 5], [0, 1]]


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_groups_folds_and_splits_work_as_they_do_for_audio(suffix, tmp_path):
    def data(group_column=None, **facts):
        path = tmp_path / f"a.{suffix}"
        if suffix == "csv":
            saved(path, noise_table(**{n: lambda c, _, v=v: v[c] for n, v in facts.items()}))
        else:
            np.savez(path, X=np.arange(60).reshape(6, 10), y=[0, 0, 0, 1, 1, 1], **facts)
        return load_labelled(path, group_column=group_column)

    machines = [7, 7, 8, 8, 9, 9]
    assert data(group=machines).groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert data("Machine", machine=machines).groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert data(fold=[1, 2, 3] * 2).folds.tolist() == [0, 1, 2] * 2
    assert data(split=["Train", "val", "test"] * 2).is_test.tolist() == [0, 0, 1] * 2
    assert "machine" in data(machine=machines).summary()[-1]
    with pytest.raises(fs.InputError, match="'site' for --group-column"):
        data("site", machine=machines)


def test_uneven_time_steps_are_reported(tmp_path):
    text = "case,time,x\na,0,1\na,1,1\na,2,3\nb,0,1\nb,1,2\nb,7,5\n"
    assert "case b (6 after step 1, where most are 1)" in said(load(tmp_path, text))
    assert not said(load(tmp_path, "time,x\n0,1\n8,5\n16,2\n23,4\n31,1\n"))


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("a.txt", "@problemName p\n@classLabel false\n@data\n1,2\n3,4\n", None),
        ("a.ts", "@targetlabel false\n@data\n1,2:\n3,4:\n", None),
        (
            "a.ts",
            "@classLabel true ok worn seal\n@data\n1,2:worn seal\n3,4:ok",
            ["worn seal", "ok"],
        ),
        ("a.ts", "@targetLabel true\n@data\n1,2:0.5\n3,4:7\n", [0.5, 7]),
        (
            "a.ts",
            "@timeStamps true\n@classLabel true a\n@data\n(1,2),(0,1):a\n(0,3),(1,4):a",
            ["a", "a"],
        ),
        (
            "a.ts",
            "@timeStamps true\n@data\n(2026-01-01 10:00:00,1),(2026-01-01 10:00:01,2)\n(0,3),(1,4)",
            None,
        ),
        ("a_TRAIN.txt", "  1.0000000e+00  1e0  2e0\n  2.0000000e+00  3e0  4e0\n", ["1", "2"]),
    ],
)
def test_the_archives_formats(name, text, labels, tmp_path):
    X, y = fs.read_series(saved(tmp_path / name, text))
    assert X.tolist() == [[[1, 2]], [[3, 4]]]
    assert (None if y is None else y.tolist()) == labels


def test_a_headerless_tsv_is_one_case_where_the_ucr_layout_makes_no_sense(tmp_path, rng):
    for width in 1, 2, 4:
        np.savetxt(tmp_path / "a.tsv", rng.normal(size=(30, width)), "%.3f", "\t")
        assert fs.read_series(tmp_path / "a.tsv")[0].shape == (1, width, 30)
    text = "label\t0\t1\na\t1.5\t2\nb\t3\t4\n"
    assert fs.read_series(saved(tmp_path / "a.tsv", text))[1].tolist() == ["a", "b"]


def test_groups_inside_files_count_when_a_table_gives_the_labels(tmp_path):
    for number in range(4):
        saved(tmp_path / f"{number}.csv", f"x,group\n{number},m{number // 2}\n9,m{number // 2}\n")
    saved(tmp_path / "labels.csv", "file,label\n0.csv,a\n1.csv,b\n2.csv,a\n3.csv,b\n")
    assert load_labelled(tmp_path).groups.tolist() == [0, 0, 1, 1]


def test_a_note_with_numbers_in_it_is_no_case(tmp_path):
    saved(tmp_path / "ok/1.csv", "1.5,2\n3,4\n"), saved(tmp_path / "bad/2.csv", "5.5,2\n3,4\n")
    saved(tmp_path / "ok/settings.txt", "Logger settings\nrate gain\n1000 2\n")
    data = load_labelled(tmp_path)
    assert (len(data.cases), "settings.txt" in "".join(data.summary())) == (2, True)


def test_a_tsv_with_a_header_is_not_taken_for_the_ucr_layout(tmp_path):
    series = load(tmp_path, "time\tx\ty\n0\t1.5\t2\n1\t-2.25\t3\n", "a.tsv")
    assert (series.cases.tolist(), series.labels) == (CASES[:1], None)


def test_every_file_of_a_folder_of_series_is_used_or_named(tmp_path):
    saved(tmp_path / "train/ok/1.csv", "y,x\n2,1.5\n3,-2.25\n")
    saved(tmp_path / "test/bad/2.txt", "x\ty\n4\t5\n6\t7.5\n")
    saved(tmp_path / "test/bad/notes.txt", "The bearing was changed.\n")
    saved(tmp_path / "test/bad/3.xlsx", "")
    data = load_labelled(tmp_path)
    assert (data.cases.tolist(), data.is_test.tolist()) == (CASES[::-1], [True, False])
    assert all(name in "\n".join(data.summary()) for name in ("notes.txt", "3.xlsx"))


def test_folders_and_the_labels_inside_files_do_not_displace_each_other(tmp_path):
    for number, (machine, label) in enumerate([("m1", "ok"), ("m1", "bad"), ("m2", "ok")]):
        saved(tmp_path / machine / f"{number}.csv", f"x,label\n{number},{label}\n5,{label}\n")
    with pytest.raises(fs.InputError, match=r"--layout folders.*--layout table"):
        load_labelled(tmp_path)
    assert load_labelled(tmp_path, layout="folders").labels.tolist() == ["m1", "m1", "m2"]
    assert load_labelled(tmp_path, layout="table").labels.tolist() == ["ok", "bad", "ok"]
    saved(tmp_path / "labels.csv", "file,label\nm1/0.csv,u\nm2/2.csv,v\n")
    data = load_labelled(tmp_path)
    assert (data.labels.tolist(), data.cases[:, 0, 0].tolist()) == (["u", "v"], [0, 2])
    assert "m1/1.csv" in "\n".join(data.summary())
