"""The names that the manual shows exist, and one that a release showed goes only with notice.

`released-surface.json` lists those of the last release, and is replaced at each release.
"""

import dataclasses
import inspect
import io
import json
import re
from contextlib import redirect_stdout, suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import srmvec
from srmvec._cli import main

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(
    page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if page.stem not in ("contributing", "benchmarks", "paper-experiments")
)
RELEASED = json.loads((Path(__file__).parent / "data/released-surface.json").read_text())


def arguments(function):
    """Describe each argument by how it can be passed, and by its default."""
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        if each.name != "self" and not each.name.startswith("_"):
            yield f"{each.name}{where}" + (
                "" if each.default is each.empty else f"={each.default!r}"
            )


def surface():
    found = {}
    for module in (srmvec, srmvec.distributed, srmvec.io, srmvec.metrics, srmvec.plot, srmvec.tl):
        names = found[module.__name__] = [*module.__all__, *["SRMVEC"] * (module is srmvec)]
        for name in names:
            value, where = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value) or name == "SRMVEC":
                found[f"{where}()"] = list(arguments(value))
            if inspect.isclass(value):
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                own = {*vars(value), *(field.name for field in fields)}
                found[where] = sorted(each for each in own if not each.startswith("_"))
                for method in found[where]:
                    if inspect.isfunction(vars(value).get(method)):
                        found[f"{where}.{method}()"] = list(arguments(vars(value)[method]))

    model = srmvec.SRMVEC(2).fit(np.random.default_rng(0).normal(size=(30, 2)))
    found["fitted estimator"] = sorted(name for name in vars(model) if name.endswith("_"))
    for name, source in (("result", model.result_), ("partition", model.result_.partition)):
        frame = source.to_frame()
        found[f"{name} frame"] = [f"index {frame.index.name}", *frame.columns]
    found["evclust keys"] = list(srmvec.io.to_evclust(model.result_))
    for command in (where for where in RELEASED if where.startswith("command")):
        with redirect_stdout(io.StringIO()) as text, suppress(SystemExit):
            main([*command.split()[1:], "--help"])
        found[command] = re.findall(r"--[a-z-]+", text.getvalue())
    return found


@pytest.fixture(scope="module")
def today():
    return surface()


def test_what_was_released_is_kept_or_has_an_upgrade_step(today):
    upgrading = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split("### Upgrading")[1]
    # An argument that had no default may gain one.
    kept = {
        where: {*own, *(each.partition("=")[0] for each in own)} for where, own in today.items()
    }
    lost = [(where, name) for where in RELEASED for name in set(RELEASED[where]) - kept[where]]
    named = re.findall(r"`([\w-]+)", upgrading)
    assert [
        (where, name) for where, name in lost if re.match(r"[\w-]+", name)[0] not in named
    ] == []


def test_the_manual_shows_only_names_that_exist(today):
    dotted = set(re.findall(r"(?<![\w/.-])srmvec\.([A-Za-z][\w.]*\w)", MANUAL)) - {"json"}
    assert "plot.chart" in dotted
    for name in dotted:
        reduce(getattr, name.split("."), srmvec)

    members = set(re.findall(r"\bresult\.(\w+)", MANUAL)) - {"srmvec"}
    assert "labels" in members and members - set(today["srmvec.Clustering"]) == set()

    prose = re.sub(r"```.*?```", "", MANUAL, flags=re.DOTALL)
    arguments = {
        re.match(r"\w+", each)[0]
        for where in today
        if where.endswith("()")
        for each in today[where]
    }
    options = set(re.findall(r"`([a-z_]+)=(?!level`)", prose))
    of_scanpy = {"axis", "groupby", "neighbors_key", "use"}
    assert "known" in options and options - arguments - of_scanpy == set()

    flags = {flag for where in today if where.startswith("command") for flag in today[where]}
    shown = set(re.findall(r"`(--[a-z-]+)", prose))
    assert "--n-clusters" in shown and shown - flags == set()


@pytest.mark.parametrize("where", [where for where in RELEASED if where.endswith("()")])
def test_new_arguments_have_defaults(today, where):
    assert [each for each in today[where] if each not in RELEASED[where] and "=" not in each] == []
