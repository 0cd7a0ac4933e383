import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import fourierscat as fs
from tests.series import make_series

STORED = Path(__file__).parents[1] / "stored"
SCATTERING = fs.FourierScattering((3, 3), (2, 1), dtype=np.float64)


@pytest.mark.parametrize(
    "model",
    [
        *map(fs.preset, ["sensors", "paper-lightwaves", "birds", "audio", "paper-birds"]),
        fs.SignalClassifier([SCATTERING, fs.LightWaveS()], classifier=LogisticRegression(C=3)),
    ],
    ids=lambda model: "",
)
def test_a_loaded_model_predicts_exactly_as_the_saved_one(model, tmp_path):
    X, y = make_series(12, 1, length=1500 if model.selector is None else 40)
    fs.save(model.fit(X, y), tmp_path / "model")
    loaded = fs.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X[::-1] * 1.1), model.predict_proba(X[::-1] * 1.1))
    assert_array_equal(loaded.get_feature_names_out(), model.get_feature_names_out())
    assert loaded.fit(X, y).n_features == model.n_features


def test_a_pruned_transformer_can_be_saved_alone(tmp_path):
    X, _ = make_series()
    fs.save(pruned := SCATTERING.fit(X).keep([40, 3]), tmp_path / "features")
    assert_array_equal(fs.load(tmp_path / "features").transform(X), pruned.transform(X))


@pytest.mark.parametrize("path", sorted(STORED.glob("model-v*.fsm")), ids=lambda path: path.name)
def test_files_of_every_format_version_still_predict_the_same(path, tmp_path):
    fs.save(fs.load(path), tmp_path / "again.fsm")
    with np.load(path.with_suffix(".npz")) as then:
        X = [fs.Clip(x, then["rate"].item()) for x in then["X"]] if "rate" in then else then["X"]
        for file in path, tmp_path / "again.fsm":
            if "values" in then:
                assert_allclose(fs.load(file).predict(X), then["values"], atol=0.02)
            else:
                assert_allclose(fs.load(file).predict_proba(X), then["probabilities"], atol=2e-3)


def test_what_cannot_be_stored_is_refused_by_name_and_the_old_file_stays(tmp_path):
    (X, y), path = make_series(9, 1), tmp_path / "model"
    path.write_text("precious")
    for model, name in [
        (fs.SignalClassifier(n_features=5, classifier=SVC()), "SVC"),
        (fs.SignalClassifier(fs.FourierScattering(3, 1, invariants=(np.median,))), "median"),
    ]:
        with pytest.raises(ValueError, match=name):
            fs.save(model.fit(X, y), path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model", "precious")]


def members(name):
    with zipfile.ZipFile(STORED / name) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def rewritten(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_newer_foreign_and_pickled_files_get_clear_errors(tmp_path):
    good = members("model-v1-forest.fsm")
    newer = json.dumps(json.loads(good["model.json"]) | {"format_version": 99})
    for changes, message in [
        ({"model.json": newer}, "version 99.*upgrade"),
        ({"model.json": good["model.json"].replace(b'"SignalClassifier"', b'"Popen"')}, "damaged"),
        ({"0.npy": as_npy(np.array([print], object))}, "damaged"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            fs.load(rewritten(tmp_path / "model", good | changes))
    with pytest.raises(fs.InputError, match="not a fourierscat model"):
        fs.load(__file__)


@pytest.mark.parametrize("name", ["model-v1-forest.fsm", "model-v1-ridge.fsm"])
def test_no_tampered_array_reaches_a_kernel(name, tmp_path):
    good, X = members(name), np.load((STORED / name).with_suffix(".npz"))["X"][:2]
    n_refused = 0
    for member in sorted(good.keys() - {"model.json"}):
        array = np.load(io.BytesIO(good[member]))
        changes = [array[:-1], array[:0], array[None], array.astype(str)]
        if array.dtype.kind == "i":
            changes += [array + 10**9, -array - 5, array * 0, array + 0.5]
        for changed in changes:
            try:
                model = fs.load(rewritten(tmp_path / "model", good | {member: as_npy(changed)}))
            except fs.InputError:
                n_refused += 1
            else:
                assert np.isfinite(model.predict_proba(X)).all()
    assert n_refused > 3 * len(good)
