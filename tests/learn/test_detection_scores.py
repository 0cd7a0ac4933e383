import numpy as np
import pytest

from fourierscat.learn.detection_scores import RIGHT, UNJUDGED, WRONG, DetectionScores, judge
from fourierscat.timeline.events import EVENT
from fourierscat.timeline.marks import Marks

CLASSES = ["owl", "wren"]


def judged(marks, *events, recording=0):
    rows = np.array([(*event, 1000, 2000) for event in events], EVENT)
    return judge(rows, Marks.of(marks, ""), CLASSES, recording)


def test_each_mark_makes_one_detection_right():
    found = judged([(1, 3, "owl")], (1, 2, 0, 0.9), (2, 3, 0, 0.8), (1, 2, 1, 0.7), (5, 6, 0, 0.6))
    assert found["verdict"].tolist() == [RIGHT, WRONG, WRONG, WRONG]


def test_unknown_sounds_and_labels_with_no_time_make_none_wrong():
    found = judged([(1, 2, None), "owl"], (5, 6, 0, 0.9), (7, 8, 0, 0.8), (1, 2, 1, 0.7))
    assert found["verdict"].tolist() == [RIGHT, UNJUDGED, UNJUDGED]


def test_a_point_just_before_a_call_marks_it():
    found = judged([(10, 10, "owl"), (20, 20, "owl")], (10.04, 10.4, 0, 0.9), (20.5, 21, 0, 0.8))
    assert found["verdict"].tolist() == [RIGHT, WRONG]


def scores(marks, found, best):
    names = list(map(str, range(len(marks))))
    marks = [Marks.of(each, "") for each in marks]
    seconds = np.full(len(marks), 900.0)
    return DetectionScores(CLASSES, names, names, marks, seconds, np.array(best), found)


def test_figures_of_a_small_survey():
    marks = [[(1, 2, "owl"), (4, 5, "owl"), (7, 8, "owl")], []]
    own = judged(marks[0], (1, 2, 0, 0.9), (4, 5, 0, 0.3))
    found = np.concatenate([own, judged([], (1, 2, 0, 0.6), recording=1)])
    owl = scores(marks, found, [[0.9, 0], [0.6, 0]]).per_class["owl"]
    assert (owl["precision"], owl["recall"]) == pytest.approx((1 / 2, 1 / 3))
    assert (owl["false_per_hour"], owl["suggested_threshold"]) == (2, 0.3)


def test_a_figure_that_could_not_have_been_otherwise_is_not_given():
    result = scores([["owl"]], judged(["owl"], (1, 2, 0, 0.9)), [[0.9, 0]])
    owl = result.per_class["owl"]
    assert (owl["recall"], owl["precision"], owl["false_per_hour"]) == (1, None, None)
    assert result.scores["cmap"] is None
