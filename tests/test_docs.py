"""The examples in the manual and in docstrings run, and its links lead somewhere."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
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


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["file,label"]
    for take in range(6):
        name = ["wren", "robin"][take % 2]
        rows.append(f"recordings/{name}/{take}.wav,{name}")
        write_wav(
            Path(f"recordings/{name}/{take}.wav"), whistle(2000 + 2000 * (take % 2), seed=take)
        )
    Path("labels.csv").write_text("\n".join(rows))
    timed = [row.replace(",", ",0,1,") for row in rows[1:]]
    Path("events.csv").write_text("\n".join(["file,start,end,label", *timed]))
    write_wav(Path("dawn.wav"), np.concatenate([whistle(0, 3), whistle(2000, 2)]))
    make_log([("ok", 30), ("worn", 20)], start=0).to_csv("log.csv", index=False)
    make_log([("ok", 30), ("worn", 20)], 1, 0).drop(columns="label").to_csv(
        "today.csv", index=False
    )
    engines = (f"{e},{t},{t * t / 99 + e % 3},{40 - t}" for e in range(6) for t in range(41))
    Path("engines.csv").write_text("\n".join(["engine,cycle,heat,life", *engines]))
    for seed, half in enumerate(["TRAIN", "TEST"]):
        cases = [
            ":".join([*(",".join(map(str, row)) for row in case), str(label)])
            for case, label in zip(*make_series(18, 2, seed=seed))
        ]
        Path(f"pumps_{half}.ts").write_text("\n".join(["@classLabel true 0 1 2", "@data", *cases]))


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
