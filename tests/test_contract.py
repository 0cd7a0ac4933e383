"""scikit-learn's own checks, and the shape of the package."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fourierscat as fs
from fourierscat.cli import arguments
from fourierscat.jobs.picture import PANELS
from fourierscat.presets import PRESETS

ANY_LENGTH = dict.fromkeys(
    [
        "check_n_features_in_after_fitting",
        "check_transformer_general",
        "check_classifiers_train",
    ],
    "it wants an error for another number of columns, which is only another length",
)
REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "the ridge is tuned by leaving cases out, and a repeated case is not left out by its twin"
    ),
    "check_sample_weight_equivalence_on_sparse_data": "scikit-learn 1.6 runs it whatever the tags",
}


@parametrize_with_checks(
    [
        fs.FourierScattering((2, 2), (2, 1)),
        fs.JointScattering(fmin=4000, Q=4),
        fs.LightWaveS(levels=(1,)),
        fs.SignalClassifier(fs.LightWaveS(levels=(1,)), "anova-mrmr", 10),
    ],
    expected_failed_checks=lambda _: ANY_LENGTH | REPEATS,
)
def test_estimator_checks(estimator, check):
    check(estimator)


#: Each part may import only from those on earlier lines.
LAYERS = [
    {"core"},
    {"io"},
    {"sound"},
    {"timeline"},
    {"fourier", "lightwaves"},
    {"learn", "torch"},
    {"presets"},
    {"plots"},
    {"jobs"},
    {"cli"},
    {"__main__", "__init__"},
]


def imports():
    root = Path(fs.__file__).parent
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fourierscat."):
                yield path.relative_to(root).with_suffix("").parts, node.module.split(".")[1]


def test_imports_run_one_way():
    level = {name: index for index, names in enumerate(LAYERS) for name in names}
    assert [
        (path, to) for path, to in imports() if to != path[0] and level[to] >= level[path[0]]
    ] == []


def test_learning_knows_the_transforms_only_to_name_them():
    knowing = {
        path[1] for path, to in imports() if path[0] == "learn" and to in ("fourier", "lightwaves")
    }
    assert knowing == {"model_file"}


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import fourierscat.cli.main", {"numpy"}),
        (
            "import fourierscat.cli.commands, fourierscat.jobs.extract",
            {"sklearn", "matplotlib", "pandas"},
        ),
        ("from fourierscat import *", {"torch", "mpi4py"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(statement, absent):
    code = f"{statement}; import sys; print(*sys.modules)"
    assert absent.isdisjoint(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_the_command_line_offers_every_preset_and_panel():
    assert set(arguments._PRESETS) == set(PRESETS)
    assert arguments._LISTS["--panels"].split("|") == list(PANELS)
