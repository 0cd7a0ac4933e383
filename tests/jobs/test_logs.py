"""From continuous logs to models, scores and states."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from fourierscat.cli.main import main
from fourierscat.io.series import formats
from fourierscat.jobs.labelled import load_labelled
from fourierscat.jobs.splits import make_folds
from tests.jobs.conftest import read_rows
from tests.series import make_log, make_series

FEW = "--n-features", 40


def saved(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    return path


def in_paris(seconds):
    return pd.Timestamp("2024-03-01 23:59:45+01:00") + pd.to_timedelta(seconds, "s").round("ms")


def states_in(path):
    return [(row["label"], float(row["start"]), float(row["end"])) for row in read_rows(path)]


def assert_states(path, expected, within=0.6):
    found = states_in(path)
    assert [label for label, *_ in found] == [label for label, *_ in expected]
    assert_allclose([times for _, *times in found], [times for _, *times in expected], atol=within)


def load(path, **options):
    with warnings.catch_warnings(action="ignore"):
        return load_labelled(path, **options)


@pytest.fixture(scope="module")
def pump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    log = saved(make_log([("ok", 40), ("worn", 30), ("ok", 20)]), folder / "log.csv")
    assert main(list(map(str, ["train", log, "-o", folder / "m.fsm", "--window", 2, *FEW]))) == 0
    return folder / "m.fsm"


@pytest.fixture
def today():
    return make_log([("ok", 30), ("worn", 20)], seed=1).drop(columns="label")


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_a_log_that_is_partly_faulty_has_two_states(name, pump, today, tmp_path, cli):
    log = saved(today, tmp_path / name)
    cli("predict", pump, log, "-o", tmp_path / "s.csv", "--window")
    assert_states(tmp_path / "s.csv", [("ok", 100, 130), ("worn", 130, 150)])
    said = cli("predict", pump, log, "-o", tmp_path / "p.csv")
    assert "much longer than what the model was trained on" in said
    assert name in said


def test_no_state_spans_a_gap_or_a_missing_value(pump, today, tmp_path, cli):
    today.loc[500:, "time"] += 3600
    today.loc[2000, "shake"] = np.nan
    today.loc[2030, "shake"] = np.nan
    predict = (
        "predict",
        pump,
        saved(today, tmp_path / "new.csv"),
        "-o",
        tmp_path / "s.csv",
        "--window",
    )
    said = cli(*predict)
    first = [("ok", 100, 110), ("ok", 3710, 3730)]
    assert_states(tmp_path / "s.csv", [*first, ("worn", 3730, 3740), ("worn", 3740.6, 3750)])
    assert "3 gaps, the first after 109.98" in said
    assert "31 rows of" in said
    cli(*predict, "--interpolate")
    assert_states(tmp_path / "s.csv", [*first, ("worn", 3730, 3750)])


@pytest.mark.parametrize("form", ["csv", "parquet", "utf-16"])
def test_a_log_read_in_parts_gives_the_same_windows(form, pump, today, tmp_path, cli, monkeypatch):
    log = saved(today, tmp_path / ("new.parquet" if form == "parquet" else "new.csv"))
    if form == "utf-16":
        today.to_csv(log, index=False, sep=";", decimal=",", encoding=form, lineterminator="\r\n")
    cli("predict", pump, log, "-o", tmp_path / "whole.csv", "--window", "--no-merge")
    monkeypatch.setattr(formats, "_PART", 7001)
    cli("predict", pump, log, "-o", tmp_path / "parts.csv", "--window", "--no-merge")
    assert read_rows(tmp_path / "parts.csv") == read_rows(tmp_path / "whole.csv")
    assert len(read_rows(tmp_path / "whole.csv")) == 49


@pytest.mark.parametrize(
    ("heading", "written", "start", "end"),
    [
        ("Time (ms)", lambda s: (1000 * s).round(), "100000", "150000"),
        ("timestamp", lambda s: 1.7e12 + (1000 * s).round(), "1.7000001e+12", "1.70000015e+12"),
        (
            "time",
            lambda s: pd.to_datetime(s, unit="s").round("ms"),
            "1970-01-01T00:01:40",
            "1970-01-01T00:02:30",
        ),
        (
            "time",
            lambda s: pd.to_datetime(s, unit="s", utc=True).round("ms").tz_convert("Etc/GMT-2"),
            "1970-01-01T02:01:40+02:00",
            "1970-01-01T02:02:30+02:00",
        ),
    ],
)
def test_states_are_in_the_logs_own_time(heading, written, start, end, pump, today, tmp_path, cli):
    today[heading] = written(today.pop("time").to_numpy())
    cli("predict", pump, saved(today, tmp_path / "new.csv"), "-o", tmp_path / "s.csv", "--window")
    ok, worn = read_rows(tmp_path / "s.csv")
    as_time = pd.Timestamp if heading == "time" else float
    assert (as_time(ok["start"]), as_time(worn["end"])) == (as_time(start), as_time(end))
    assert ok["start"][19:] == start[19:]


def test_another_rate_or_window_is_refused(pump, today, tmp_path, cli):
    output = "-o", tmp_path / "s.csv", "--window"
    slow = saved(today[::2], tmp_path / "slow.csv")
    assert "every 0.04 s, and those" in cli("predict", pump, slow, *output, code=2)
    log = saved(today, tmp_path / "new.csv")
    assert "learned from 100" in cli("predict", pump, log, *output, 10, code=2)
    assert "is for recordings" in cli("predict", pump, log, *output, "--steady", code=2)
    assert "--window cuts a log" in cli(
        "train", pump.with_name("log.csv"), "-o", tmp_path / "m", code=2
    )


def test_a_stream_labels_as_predict_does(pump, today, tmp_path, cli):
    log = saved(today, tmp_path / "new.csv")
    cli("predict", pump, log, "-o", tmp_path / "s.csv", "--window", "--no-merge")
    stream = fs.Stream(fs.load(pump))
    chunks = np.array_split(today[["shake", "current"]].to_numpy().T, 37, axis=1)
    rows = [row for chunk in chunks for row in stream.push(chunk)]
    assert_states(tmp_path / "s.csv", [(r.label, 100 + r.start, 100 + r.end) for r in rows], 1e-6)
    expected = [float(row["probability"]) for row in read_rows(tmp_path / "s.csv")]
    assert_allclose([row.probability for row in rows], expected, atol=1e-6)
    with pytest.raises(fs.InputError, match="rate of 100"):
        fs.Stream(fs.load(pump), rate=100)


def test_one_log_is_scored_on_stretches_with_a_gap(pump):
    data = load(pump.with_name("log.csv"), window=2, hop=0.2)
    starts = np.array([float(name.rpartition(" ")[2]) for name in data.names])
    folds = make_folds(data)
    assert sorted(np.concatenate([test for _, test in folds.splits])) == list(range(len(starts)))
    for train, test in folds.splits:
        assert np.abs(starts[train, None] - starts[test]).min() > 4 - 1e-6
        assert set(data.labels[test]) == {"ok", "worn"}


def test_labels_that_only_follow_the_log_score_at_chance(tmp_path, cli, rng):
    for number in range(12):
        log = make_log([("ab"[number % 2], 12)], number)
        log[["shake", "current"]] *= np.exp(rng.normal(size=2))
        saved(log, tmp_path / f"logs/{number}.csv")
    cli("evaluate", tmp_path / "logs", "--window", 2, *FEW, "--json", tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["accuracy"] < 0.72


def test_timed_labels_are_the_same_as_a_column(tmp_path):
    log = make_log([("background", 10), ("worn", 8), ("background", 6)])
    log["time"] = pd.to_datetime(1.7e9 + log["time"], unit="s").dt.round("ms")
    by_column = load(saved(log, tmp_path / "column.csv"), window=2)
    saved(log.drop(columns="label"), tmp_path / "logs/a.csv")
    events = tmp_path / "logs/events.csv"
    events.write_text(f"file,start,end,label\na.csv,{log.time[500]},{log.time[900]},worn")
    for data in events, events.parent:
        assert load(data, window=2).labels.tolist() == by_column.labels.tolist()
    events.write_text("file,start,end,label\na.csv,10,18,worn")
    with pytest.raises(fs.InputError, match=r"line 2: write times as .* starts at 2023"):
        load(events, window=2)


@pytest.mark.parametrize(
    ("heading", "clock", "columns", "times"),
    [
        ("time", lambda s: s, "start,end", "0:10,0:18"),
        ("time", lambda s: s, "start_ms,end_ms", "10000,18000"),
        ("time_ms", lambda s: 1000 * s, "start_s,duration_s", "10,8"),
        ("time_ms", lambda s: 1000 * s, "start,end", "10000,18000"),
        ("time", in_paris, "start,end", "2024-03-01 23:59:55,2024-03-02 00:00:03"),
        ("time", in_paris, "start,end", "2024-03-01T22:59:55Z,2024-03-01T23:00:03Z"),
        ("time", in_paris, "start,end", "23:59:55,00:00:03"),
    ],
)
def test_timed_labels_may_be_in_any_unit_that_they_name(heading, clock, columns, times, tmp_path):
    log = make_log([("", 24)], start=0).drop(columns="label")
    log[heading] = clock(log.pop("time").to_numpy())
    saved(log, tmp_path / "a.csv")
    (tmp_path / "events.csv").write_text(f"file,{columns},label\na.csv,{times},worn")
    labels = load(tmp_path / "events.csv", window=2, hop=2).labels
    assert np.flatnonzero(labels == "worn").tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("clock", ["time", "cycle"])
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_machines_in_one_file_are_told_apart(clock, is_interleaved, tmp_path):
    logs = pd.concat(make_log([("ab"[n % 2], 4)], n).assign(machine=n) for n in range(4))
    if clock == "cycle":
        logs["cycle"] = (50 * logs.pop("time")).round()
    logs = logs.sort_values(clock, kind="stable") if is_interleaved else logs
    data = load(saved(logs, tmp_path / "a.csv"), window=2 if clock == "time" else 100)
    assert (data.channel_names, data.cases.shape) == (["shake", "current"], (12, 2, 100))


def test_a_row_of_units_or_a_duration_gives_the_clocks_unit(tmp_path):
    log = make_log([("a", 4), ("b", 4)], start=0)
    header, rows = log.assign(time=1000 * log.time).to_csv(index=False).split("\n", 1)
    (tmp_path / "a.csv").write_text(f"{header}\nms,g,A,\n{rows}")
    saved(log.assign(time=pd.to_timedelta(log.time, "s")), tmp_path / "a.parquet")
    for name in "a.csv", "a.parquet":
        assert load(tmp_path / name, window=2).cutting.length == 100


def test_a_long_hole_and_a_change_of_rate_get_no_state(pump, tmp_path, cli):
    log = make_log([("ok", 200)])
    log.loc[1000:1200, "shake"] = np.nan
    log["time"] = 100 + np.cumsum(np.where(log.index // 300 == 20, 0.005, 0.02))
    predict = "predict", pump, saved(log, tmp_path / "a.csv"), "-o", tmp_path / "s.csv", "--window"
    assert "come at another rate" in cli(*predict, "--interpolate")
    assert_states(
        tmp_path / "s.csv", [("ok", 100, 120), ("ok", 124, 220), ("ok", 221.5, 295.5)], 1.1
    )


def test_remaining_life_from_a_table_of_engines(tmp_path, cli, rng):
    tables = []
    for engine in range(10):
        life = np.arange(80 + 5 * engine)[::-1]
        heat = 500 + np.exp(-life / 40) + 0.02 * rng.normal(size=len(life))
        cycles = np.arange(1, len(life) + 1)
        tables.append(pd.DataFrame({"engine": engine, "cycle": cycles, "heat": heat, "life": life}))
    log = saved(pd.concat(tables), tmp_path / "engines.csv")
    options = log, "--window", 20, "--hop", 3, "--label-column", "life", "--group-column", "engine"
    assert "pass --regression" in cli("evaluate", *options, code=2)
    options += "--regression", *FEW
    outputs = "--json", tmp_path / "s.json", "--report", tmp_path / "r.html"
    assert "RMSE" in cli("evaluate", *options, *outputs)
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["mae"] < scores["rmse"] < 5
    assert scores["r2"] > 0.95
    cli("train", *options, "-o", tmp_path / "m.fsm")
    assert "from 0 to 105" in cli("describe", tmp_path / "m.fsm")
    said = cli("evaluate", log, "--model", tmp_path / "m.fsm")
    assert "Groups: 10" in said
    assert "which flatters" in said
    cli("predict", tmp_path / "m.fsm", log, "-o", tmp_path / "p.csv", "--window")
    last = {row["case"]: row for row in read_rows(tmp_path / "p.csv")}
    assert [float(row["end"]) for row in last.values()] == [81 + 5 * n for n in range(10)]
    assert max(float(row["value"]) for row in last.values()) < 5


def test_a_regression_ts_file_needs_no_option(tmp_path, cli):
    X, y = make_series()
    rows = [":".join([*(",".join(map(str, row)) for row in x), f"{n}.5"]) for x, n in zip(X, y)]
    (tmp_path / "a.ts").write_text("\n".join(["@targetLabel true", "@data", *rows]))
    cli("train", tmp_path / "a.ts", "-o", tmp_path / "m.fsm", "--max-channels", 1, *FEW)
    assert "R² up to it" in cli("describe", tmp_path / "m.fsm")
    cli("predict", tmp_path / "m.fsm", tmp_path / "a.ts", "-o", tmp_path / "p.csv")
    assert_allclose(
        [float(row["value"]) for row in read_rows(tmp_path / "p.csv")], y + 0.5, atol=0.2
    )


def test_recordings_can_have_numbers(songs, tmp_path, cli):
    files = sorted(songs.glob("audio/*/*.wav"))
    hertz = np.repeat([1200, 4000, 2200], 5)
    (tmp_path / "t.csv").write_text("\n".join(["file,label", *map("{},{}".format, files, hertz)]))
    cli("train", tmp_path / "t.csv", "-o", tmp_path / "m.fsm", "--regression")
    cli("predict", tmp_path / "m.fsm", songs / "audio", "-o", tmp_path / "p.csv")
    assert_allclose([float(row["value"]) for row in read_rows(tmp_path / "p.csv")], hertz, rtol=0.1)
