"""The manual's code runs, its claims hold, its links lead somewhere, and it omits no name."""

import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import srmvec

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_python_blocks(page, folder):
    """Run a page's blocks in order, and return the names that they define."""
    text, names = page.read_text(encoding="utf-8"), {}
    plt.switch_backend("agg")
    with chdir(folder):
        for block in FENCED.finditer(text):
            if block[1] == "python":
                padding = "\n" * text.count("\n", 0, block.start(2))  # for true line numbers
                exec(compile(padding + block[2], str(page), "exec"), names)
    plt.close("all")
    return names


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    return SimpleNamespace(**run_python_blocks(ROOT / "docs/tutorial.md", folder), folder=folder)


def test_readme_runs(tmp_path):
    names = run_python_blocks(ROOT / "README.md", tmp_path)
    assert names["result"].n_clusters == 3


def test_tutorial_joins_tables_that_lack_wines(tutorial):
    assert sorted(tutorial.table.index) == sorted(tutorial.known.index)
    lacking = np.isnan(tutorial.result.view_support())
    assert lacking.mean(axis=0) == pytest.approx([0, 0.1, 0.1], abs=0.01)
    ignorance, incomplete = tutorial.result.partition.ignorance, lacking.any(axis=1)
    assert ignorance[incomplete].mean() > ignorance[~incomplete].mean() + 0.05


def test_tutorial_finds_the_cultivars_in_the_corner(tutorial):
    assert abs(tutorial.suggested.n_clusters - 3) <= 1
    assert sorted(tutorial.cultivar_of_cluster) == [0, 1, 2]
    assert tutorial.wrong.mean() < 0.1


def test_tutorial_mistakes_gather_among_the_ambiguous(tutorial):
    ambiguous, wrong = tutorial.ambiguous.to_numpy(), tutorial.wrong
    assert 0.03 < ambiguous.mean() < 0.35
    assert wrong[ambiguous].mean() > 3 * wrong[~ambiguous].mean()
    support = tutorial.result.view_support()
    assert np.nanmean(support[ambiguous]) < np.nanmean(support[~ambiguous]) - 0.1


def test_tutorial_places_new_wines_from_the_saved_result(tutorial):
    placed, held_back = tutorial.placed, tutorial.held_back
    assert np.array_equal(tutorial.loaded.partition.masses, tutorial.result.partition.masses)
    assert list(placed.ids) == list(held_back.index)
    assert (tutorial.cultivar_of_cluster[placed.labels] == held_back["target"]).mean() > 0.7
    assert (placed.ignorance > 0).all()


def test_tutorial_draws_the_pictures_that_it_shows(tutorial):
    shown = re.findall(r"\(images/(.+?)\)", prose(ROOT / "docs/tutorial.md"))
    drawn = list(tutorial.folder.glob("*.png"))
    assert drawn and {path.name for path in drawn} == set(shown)
    for path in drawn:
        assert np.ptp(plt.imread(path)[..., :3], axis=2).max() > 0.5, f"{path.name} has no colour"


def test_docstring_examples():
    modules = pkgutil.walk_packages(srmvec.__path__, "srmvec.")
    names = [module.name for module in modules if module.name != "srmvec.__main__"]
    outcomes = {name: doctest.testmod(importlib.import_module(name)) for name in names}
    assert [name for name, outcome in outcomes.items() if outcome.failed] == []
    assert any(outcome.attempted for outcome in outcomes.values())


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert links and broken == []


def test_reference_mentions_every_public_name():
    modules = srmvec, srmvec.distributed, srmvec.io, srmvec.metrics, srmvec.plot
    public = [(name, getattr(module, name)) for module in modules for name in module.__all__]
    wanted = set()
    for name, value in [*public, ("SRMVEC", srmvec.SRMVEC)]:
        wanted.add(name)
        if dataclasses.is_dataclass(value):
            wanted |= {*vars(value), *(field.name for field in dataclasses.fields(value))}
        elif value is not srmvec.ConvergenceWarning and name not in srmvec.plot.__all__:
            parameters = inspect.signature(value).parameters.values()
            wanted |= {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    code = " ".join(re.findall(r"`([^`]+)`", prose(ROOT / "docs/api.md")))
    mentioned = set(re.findall(r"\w+", code))
    assert {name for name in wanted if not name.startswith("_")} - mentioned == set()
