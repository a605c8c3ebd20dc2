"""The manual's code runs, its claims hold, its links lead somewhere, and it omits no name."""

import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import srmvec
from srmvec._params import SPECS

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
def wines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wines")
    return SimpleNamespace(**run_python_blocks(ROOT / "docs/results.md", folder), folder=folder)


def test_readme_runs(tmp_path):
    names = run_python_blocks(ROOT / "README.md", tmp_path)
    assert names["result"].n_clusters == 3


def test_each_remedy_has_the_effect_that_is_shown(tmp_path, capsys):
    page = ROOT / "docs/options.md"
    run_python_blocks(page, tmp_path)
    blocks = FENCED.findall(page.read_text(encoding="utf-8"))
    shown = "".join(text for kind, text in blocks if kind == "text")
    rounded = re.compile(r"\d+%")  # another processor may move a share by a point
    assert rounded.sub("", capsys.readouterr().out) == rounded.sub("", shown)


def test_the_wines_fall_into_their_cultivars(wines):
    assert sorted(wines.cultivar[wines.result.centers]) == [0, 1, 2]
    assert wines.wrong.mean() < 0.1


def test_mistakes_gather_among_the_wines_that_are_not_sure(wines):
    sure = wines.sure
    assert sure.mean() > 0.5
    assert wines.wrong[~sure].mean() > 3 * wines.wrong[sure].mean()
    support = wines.result.view_support()
    assert support[~sure].mean() < support[sure].mean() - 0.1


def test_the_wines_chart_is_drawn(wines):
    picture = plt.imread(wines.folder / "wine-chart.png")
    assert np.ptp(picture[..., :3], axis=2).max() > 0.5, "it has no colour"


@pytest.mark.parametrize("name", ["results", "options", "tumours", "cells", "tissue", "topics"])
def test_worked_pages_show_their_output_and_pictures(name):
    page = ROOT / "docs" / f"{name}.md"
    blocks = FENCED.findall(page.read_text(encoding="utf-8"))
    code = "".join(text for kind, text in blocks if kind == "python")
    assert set(re.findall(r'savefig\("(.+?)"', code)) == set(
        re.findall(r"\(images/(.+?)\)", prose(page))
    )
    for (kind, text), (next_kind, _) in pairwise([*blocks, ("", "")]):
        assert (kind == "python" and "print(" in text) == (next_kind == "text"), text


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


def public_names():
    modules = srmvec, srmvec.distributed, srmvec.io, srmvec.metrics, srmvec.plot, srmvec.tl
    named = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in module.__all__
    }
    return named | {"srmvec.SRMVEC": srmvec.SRMVEC}


def undocumented(value):
    """List the arguments, fields and members of a function or class that no docstring explains."""
    if not value.__doc__:
        return ["its docstring"]
    names = []
    missing = []
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif callable(value) and value is not srmvec.ConvergenceWarning:
        parameters = inspect.signature(value).parameters.values()
        names = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    if inspect.isclass(value):
        for name, member in vars(value).items():
            if not name.startswith(("_", "set_")) and name not in names:
                missing += [f"{name}: {part}" for part in undocumented(member)]
    owners = value.__mro__ if inspect.isclass(value) else [value]
    words = {word for owner in owners for word in re.findall(r"\w+", owner.__doc__ or "")}
    if "options" in words:  # the fields of Params are explained once, in `cluster`
        words |= SPECS.keys() & set(re.findall(r"(?m)^ *(\w+) :", srmvec.cluster.__doc__))
    return missing + [name for name in names if not name.startswith("_") and name not in words]


def test_reference_has_every_public_name():
    listed = re.findall(r"^::: (\S+)", prose(ROOT / "docs/reference.md"), re.MULTILINE)
    assert sorted(listed) == sorted(public_names())


def test_docstrings_explain_every_option_and_field():
    gaps = {name: undocumented(value) for name, value in public_names().items()}
    assert {name: missing for name, missing in gaps.items() if missing} == {}
