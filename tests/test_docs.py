"""The examples in the manual and in docstrings run, and its links lead somewhere."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fourierscat as fs
from fourierscat.cli.main import main
from tests.series import make_log, make_series
from tests.sounds import whistle, write_wav

ROOT = Path(__file__).parents[1]
PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "data/README.md")),
    *sorted((ROOT / "docs").glob("*.md")),
]


def write_recordings():
    # A given split costs one fit, where cross-validation costs one for each fold.
    labels, events = ["file,label,split"], ["file,start,end,label,split"]
    for take in range(6):
        name, hertz = [("wren", 2000), ("robin", 4000)][take % 2]
        path = write_wav(Path(f"recordings/{name}/{take}.wav"), whistle(hertz, seed=take))
        split = "train" if take < 4 else "test"
        labels.append(f"{path},{name},{split}")
        events.append(f"{path},0,1,{name},{split}")
    Path("labels.csv").write_text("\n".join(labels))
    Path("events.csv").write_text("\n".join(events))
    write_wav(Path("dawn.wav"), np.concatenate([whistle(0, 3), whistle(2000, 2)]))
    for hertz in (2000, 4000):
        write_wav(Path(f"season/{hertz}.wav"), whistle(hertz, seed=hertz))


def write_logs():
    make_log([("ok", 30), ("worn", 20)], start=0).to_csv("log.csv", index=False)
    make_log([("ok", 30), ("worn", 20)], 1, 0).drop(columns="label").to_csv(
        "today.csv", index=False
    )
    engines = (f"{e},{t},{t * t / 99 + e % 3},{32 - t}" for e in range(3) for t in range(33))
    Path("engines.csv").write_text("\n".join(["engine,cycle,heat,life", *engines]))

    rng, cycle = np.random.default_rng(0), np.tile(np.arange(70), 3)
    is_worn = cycle >= 35
    fleet = pd.DataFrame({"engine": np.repeat([1, 2, 3], 70), "cycle": cycle})
    for sensor in ("s1", "s2", "s3", "s4"):
        fleet[sensor] = rng.normal(size=len(cycle)) + 3 * is_worn
    fleet[fleet.engine == 3].to_csv("engine100.csv", index=False)
    fleet["label"] = np.where(is_worn, "worn", "ok")
    fleet[fleet.engine < 3].to_csv("fleet.csv", index=False)


def write_ts(name, X, y):
    cases = [
        ":".join([*(",".join(map(str, row)) for row in case), str(label)])
        for case, label in zip(X, y)
    ]
    classes = " ".join(map(str, np.unique(y)))
    Path(name).write_text("\n".join([f"@classLabel true {classes}", "@data", *cases]))


def write_cases():
    for seed, half in enumerate(["TRAIN", "TEST"]):
        write_ts(f"pumps_{half}.ts", *make_series(18, 2, seed=seed))
        write_ts(f"FingerMovements_{half}.ts", np.zeros((2, 28, 50)), [0, 1])
    X, y = make_series(9, 2, length=50)
    np.savez("eeg.npz", X=X, y=y, split=["train"] * 6 + ["test"] * 3)


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recordings()
    write_logs()
    write_cases()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_run_and_its_links_resolve(page, example_files):
    text, names = page.read_text(encoding="utf-8"), {}
    for target, _, anchor in re.findall(r"\]\(([^)#:]*)(#([^)]*))?\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            if "import torch" in code:
                pytest.importorskip("torch")
            exec(code, names)
        for line in re.findall(r"^fourierscat (.*)", code, re.MULTILINE):
            assert main(shlex.split(line)) == 0, line


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(fs.__all__) <= set(re.findall(r"^::: fourierscat\.(\w+)$", page, re.MULTILINE))


def test_docstring_examples():
    results = [doctest.testmod(import_module(f"fourierscat.{m}")) for m in set(fs._HOMES.values())]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10
