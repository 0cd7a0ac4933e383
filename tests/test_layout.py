"""The shape of the package: which part may import which, and what stays where."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import fourierscat as fs
from fourierscat.learn.model import SignalModel

ROOT = Path(fs.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in ROOT.rglob("*.py")
}
#: Each part may import only from those on earlier lines.
LAYERS = [
    {"core"},
    {"io"},
    {"sound"},
    {"timeline"},
    {"fourier", "lightwaves"},
    {"learn", "torch"},
    {"presets", "plots", "export"},
    {"jobs"},
    {"cli"},
    {"__main__", "__init__"},
]


def imported_by(tree):
    """Yield each module of ours that is imported anywhere, in a function or for types too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, _, name in (each.partition(".") for each in names):
            if package == "fourierscat":
                yield name if name in TREES else name.rpartition(".")[0] or "__init__"


IMPORTS = {module: set(imported_by(tree)) for module, tree in TREES.items()}


def part_of(module):
    return module.partition(".")[0]


@cache
def reached_from(module):
    return {module}.union(*map(reached_from, IMPORTS[module]))


def test_imports_run_one_way():
    level = {name: index for index, names in enumerate(LAYERS) for name in names}
    assert [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and level[part_of(other)] >= level[part_of(module)]
    ] == []


def test_no_imports_run_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(IMPORTS)


def test_learning_knows_the_transforms_only_to_name_them():
    knowing = {
        module
        for module, others in IMPORTS.items()
        if part_of(module) == "learn" and {"fourier", "lightwaves"} & set(map(part_of, others))
    }
    assert knowing == {"learn.settings", "learn.encoding"}  # the default, and what a file may name


@pytest.mark.parametrize("module", ["learn.scoring", "learn.detection"])
def test_prediction_does_not_pass_through_training(module):
    assert reached_from(module).isdisjoint({"learn.dataset", "learn.training"})


def test_memory_is_reached_by_address_only_in_two_places():
    using = {
        module.rpartition(".")[0]
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if getattr(node, "attr", None) in ("ctypes", "inttoptr")
        or getattr(node, "id", None) == "pointer_at"
    }
    assert using == {"fourier.execution.cpu", "lightwaves"}


def test_a_classifiers_public_methods_are_those_of_the_manual():
    public = {
        name
        for name, value in (vars(fs.SignalClassifier) | vars(SignalModel)).items()
        if callable(value) and name[0] != "_"
    }
    assert {name for name in public if not name.endswith("_request")} == {
        *("fit", "predict", "predict_proba", "decision_function", "score", "set_params"),
        *("get_feature_names_out", "multiply_accumulates"),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("jobs.extract.extract", "jobs.predict.predict", "jobs.train.train"),
        *("jobs.detect.detect", "jobs.detect.find_detections", "jobs.compare.compare"),
        *("jobs.labelled.load_labelled", "jobs.evaluate.cross_validate", "plots.plot_bank"),
    ],
)
def test_what_the_first_manual_showed_is_where_it_was(name):
    module, _, function = f"fourierscat.{name}".rpartition(".")
    assert callable(getattr(import_module(module), function))


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import fourierscat.cli.main", {"numpy"}),
        (
            "import fourierscat.cli.commands, fourierscat.jobs.extract",
            {"sklearn", "matplotlib", "pandas"},
        ),
        ("import fourierscat.jobs.describe", {"sklearn"}),
        ("from fourierscat import *", {"torch", "mpi4py"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(statement, absent):
    code = f"{statement}; import sys; print(*sys.modules)"
    assert absent.isdisjoint(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
