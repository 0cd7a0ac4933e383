"""Exported C, compiled strictly and with sanitizers, against Python."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from fourierscat.cli.main import main
from fourierscat.jobs.export import export
from tests.series import make_series

FLAGS = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion"]
FLAGS += ["-Wdouble-promotion", "-Werror", "-fsanitize=address,undefined"]
FLAGS += ["-fno-sanitize-recover=all"]
#: Reads cases, each after its length. Prints the names, and then a line for each case.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "pump.h"

int main(void) {
    int n;
    for (int i = 0; i < PUMP_N_OUTPUTS; i++) printf("%s%c", pump_output_names[i], 0);
    while (fread(&n, sizeof n, 1, stdin)) {
        size_t size = (size_t)(n * PUMP_N_CHANNELS);
        float *x = malloc(size * sizeof *x), out[PUMP_N_OUTPUTS] = {0};
        if (fread(x, sizeof *x, size, stdin) != size) return 1;
        printf("%d", pump_predict(x, n, out));
        for (int i = 0; i < PUMP_N_OUTPUTS; i++) printf(" %.9g", (double)out[i]);
        puts("");
        free(x);
    }
    return 0;
}
"""


def run_in_c(model, cases, folder):
    """Return the names of the outputs, what each call returned, and the outputs."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    export(model, folder / "pump.c")
    (folder / "main.c").write_text(DRIVER)
    subprocess.run(["cc", *FLAGS, "main.c", "pump.c", "-lm"], cwd=folder, check=True)
    given = b"".join(
        np.int32(case.shape[1]).tobytes() + np.float32(case[model.channels_]).tobytes()
        for case in cases
    )
    env = {
        "ASAN_OPTIONS": "detect_leaks=0"
    }  # it allocates nothing, and containers forbid the check
    printed = subprocess.check_output([folder / "a.out"], input=given, env=env)
    *names, rows = printed.decode().split("\0")
    rows = np.loadtxt(rows.splitlines(), ndmin=2)
    return names, rows[:, 0].astype(int), rows[:, 1:]


def faint_series(n_cases, seed):
    """Cases of odd and even lengths, on a large offset, with classes that are easy to confuse."""
    X, y = make_series(n_cases, length=60, seed=seed)
    X += 4 * np.random.default_rng(seed + 9).normal(size=X.shape) + 10_000
    return [np.float32(case[:, : 60 - index % 7]) for index, case in enumerate(X)], y


@pytest.mark.parametrize(
    ("preset", "classifier"),
    [("sensors", "ridge"), ("paper-lightwaves", "ridge"), ("sensors", "logistic")],
)
def test_c_gives_pythons_classes_and_probabilities(preset, classifier, tmp_path):
    model = fs.preset(preset).set_params(classifier=classifier, n_features=200)
    model.fit(*faint_series(60, 0))
    cases, _ = faint_series(300, 1)
    cases += [0 * cases[0] + 10_000, 3 * cases[0] - 20_000]  # flat, and far out
    _, best, probabilities = run_in_c(model, cases, tmp_path)
    assert_array_equal(best, model.predict(cases))
    assert_allclose(probabilities, model.predict_proba(cases), atol=1e-4)
    assert np.mean(probabilities.max(axis=1) < 0.9) > 0.05  # sure answers would hide an error


def test_c_gives_a_regressors_numbers(tmp_path):
    X, y = faint_series(60, 0)
    model = fs.SignalRegressor(n_features=200, max_channels=2).fit(X, 50 * y + 7)
    cases, _ = faint_series(100, 1)
    _, codes, values = run_in_c(model, cases, tmp_path)
    assert not codes.any()
    assert_allclose(values[:, 0], model.predict(cases), atol=1e-3)


def test_bad_input_is_refused_by_code_and_names_stay_text(tmp_path):
    X, y = make_series()
    labels = np.array(['*/ "x" \\', "??/ ${name}\n#error", "überhitzt 1"])
    model = fs.preset("sensors").set_params(n_features=20).fit(X, labels[y])
    cases = [np.zeros((4, 41)), np.zeros((4, 5)), np.full((4, 40), np.nan)]
    names, codes, outputs = run_in_c(model, cases, tmp_path)
    assert names == model.classes_.tolist()
    assert codes.tolist() == [-1, -2, -3]
    assert not outputs.any()


def test_other_models_and_edited_code_are_refused_by_name(tmp_path, capsys):
    X, y = make_series()

    def refusal(model, name="pump.c", *options):
        fs.save(model.fit(X, y), tmp_path / "m.fsm")
        assert main(["export", str(tmp_path / "m.fsm"), "-o", str(tmp_path / name), *options]) == 2
        return capsys.readouterr().err

    plain = fs.SignalClassifier(n_features=9)
    assert "a forest" in refusal(fs.SignalClassifier(n_features=9, classifier="forest"))
    assert "has FourierScattering" in refusal(fs.SignalClassifier(fs.FourierScattering(3, 1)))
    assert "cannot name a C function" in refusal(plain, "pump-1.c")
    assert "32 to 50 steps" in refusal(plain, "pump.c", "--max-steps", "400")
    (tmp_path / "pump.h").write_text("/* mine */")
    assert "will not replace" in refusal(plain)
    assert not (tmp_path / "pump.c").exists()
