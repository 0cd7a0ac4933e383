"""Series that are unlike those that a model learned from get no confident answer."""

import numpy as np
import pytest

from fourierscat.cli.main import main
from fourierscat.timeline.logs import Pace
from tests.jobs.conftest import read_rows
from tests.series import make_log

FEW = "--n-features", 40


def saved(table, path, units=None):
    header, body = table.to_csv(index=False).split("\n", 1)
    path.write_text("\n".join(filter(None, [header, units, body])))
    return path


def trained(table, folder, *options, units=None):
    log = saved(table, folder / "log.csv", units)
    assert main(list(map(str, ["train", log, "-o", folder / "m.fsm", *options, *FEW]))) == 0
    return folder / "m.fsm"


def in_cases(log):
    return log.assign(case=np.arange(len(log)) // 100)


@pytest.fixture(scope="module")
def pump(tmp_path_factory):
    log = make_log([("ok", 40), ("worn", 30)])
    return trained(log, tmp_path_factory.mktemp("pump"), "--window", 2, units="s,mm/s,A,")


@pytest.fixture
def today():
    return make_log([("ok", 30), ("worn", 20)], seed=1).drop(columns="label")


@pytest.mark.parametrize(
    ("rows", "value", "cause"),
    [(2000, -9999, "shake is far outside"), (slice(1900, 2100), 0.5, "shake is stuck")],
)
def test_a_failed_sensor_leaves_its_windows_unanswered(
    rows, value, cause, pump, today, tmp_path, cli
):
    today.loc[rows, "shake"] = value
    log = saved(today, tmp_path / "new.csv")
    assert cause in cli("predict", pump, log, "-o", tmp_path / "s.csv", "--window")
    states = read_rows(tmp_path / "s.csv")
    (blank,) = (row for row in states if cause in row["warning"])
    assert (blank["label"], blank["probability"]) == ("", "nan")
    assert float(blank["start"]) < 140 < float(blank["end"])
    assert (states[0]["label"], states[-1]["label"]) == ("ok", "worn")


def test_cases_are_held_to_the_rate_and_range_of_training(today, tmp_path, cli):
    model = trained(in_cases(make_log([("ok", 20), ("worn", 20)])), tmp_path)
    output = "-o", tmp_path / "p.csv"
    cli("predict", model, saved(in_cases(today), tmp_path / "new.csv"), *output)
    assert "warning" not in read_rows(tmp_path / "p.csv")[0]

    slow = saved(in_cases(today[::2]).assign(label="ok"), tmp_path / "slow.csv")
    assert "every 0.04 s" in cli("predict", model, slow, *output, code=2)
    assert "every 0.04 s" in cli("evaluate", slow, "--model", model, code=2)
    numbered = saved(in_cases(today).assign(time=range(len(today))), tmp_path / "rows.csv")
    assert "taken to be training's" in cli("predict", model, numbered, *output)

    stretched = today.assign(time=np.cumsum(np.where(today.index // 100 == 2, 0.06, 0.02)))
    cli("predict", model, saved(in_cases(stretched), tmp_path / "new.csv"), *output)
    assert [row["label"] for row in read_rows(tmp_path / "p.csv")[:3]] == ["ok", "ok", ""]

    today.loc[150, "shake"] = 32767
    cli("predict", model, saved(in_cases(today), tmp_path / "new.csv"), *output)
    assert [row["label"] for row in read_rows(tmp_path / "p.csv")[:3]] == ["ok", "", "ok"]


def test_other_units_are_refused(pump, today, tmp_path, cli):
    output = "-o", tmp_path / "s.csv", "--window"
    cli("predict", pump, saved(today, tmp_path / "same.csv", "s,[mm/s],(A)"), *output)
    cli("predict", pump, saved(today, tmp_path / "same.csv", "# pump 3, north, hall"), *output)
    for rows in "s,g,A", "s,g,A\n# calibrated", "\ns,g,A":
        other = saved(today, tmp_path / "other.csv", rows)
        assert "shake is in 'g'" in cli("predict", pump, other, *output, code=2)

    (folder := tmp_path / "logs").mkdir()
    for name, units in ("a.csv", "s,mm/s,A,"), ("b.csv", "s,in/s,A,"):
        saved(make_log([("ok", 9), ("worn", 9)]), folder / name, units)
    assert "'in/s'" in cli("train", folder, "-o", tmp_path / "m", "--window", 2, code=2)


def test_a_channel_that_is_there_twice_is_refused(pump, today, tmp_path, cli):
    today.insert(0, "shake", 1.0, allow_duplicates=True)
    log = saved(today, tmp_path / "new.csv")
    said = cli("predict", pump, log, "-o", tmp_path / "s.csv", "--window", code=2)
    assert "more than one column 'shake'" in said


def test_a_count_of_cycles_has_a_rate_too(today, tmp_path, cli):
    def by_cycle(log):
        return log.drop(columns="time").assign(cycle=range(len(log)))

    model = trained(by_cycle(make_log([("ok", 20), ("worn", 20)])), tmp_path, "--window", 100)
    log = by_cycle(today)
    for rows in log[::3], log.loc[log.index.repeat(2)], log.loc[log.index.repeat(2)][::-1]:
        path = saved(rows, tmp_path / "new.csv")
        said = cli("predict", model, path, "-o", tmp_path / "s.csv", "--window", code=2)
        assert "of its count" in said


def test_training_names_wild_values_and_repeated_rows(tmp_path, cli):
    log = make_log([("ok", 20), ("worn", 20)])
    log.loc[700, "shake"] = -9999
    path = saved(log.loc[sorted([*log.index, 900])], tmp_path / "log.csv")
    said = cli("train", path, "-o", tmp_path / "m.fsm", "--window", 2, *FEW)
    assert "shake (-9999 at step 700" in said
    assert "time and all: 1 row" in said


def test_a_stretch_at_another_rate_does_not_move_a_logs_pace():
    steps = np.repeat([1, 0.5, 1], [600, 200, 1100])
    assert Pace.of([np.cumsum(steps)]).step == pytest.approx(1, rel=0.005)
    assert Pace.of([np.arange(100_000) // 60]).step == pytest.approx(1 / 60, rel=0.001)
