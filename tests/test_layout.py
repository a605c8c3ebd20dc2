"""Imports point up the list of stages, and go through their doors."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import srmvec

PACKAGE = Path(srmvec.__file__).parent
STAGES = [
    "_runtime",
    "_linalg",
    "_input",
    "_scaling",
    "_features",
    "_affinity",
    "_distance",
    "_chart",
    "_knowledge",
    "_partition",
    "_evidence",
]
LAYERS = [
    "_process",
    "_kernels",
    *STAGES[:2],
    "_settings",
    *STAGES[2:],
    "_workspace",
    "_request",
    "_pipeline",
    "_growth",
    "_wording",
    "_result",
    "_api",
]


def sources():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        yield parts, ast.parse(path.read_text(encoding="utf-8"))


def imports():
    """Yield each importing module and the module that it imports, as paths in the package."""
    for parts, tree in sources():
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                here = ".".join(["srmvec", *parts[:-1]])
                base = resolve_name("." * node.level + (node.module or ""), here)
                names = (
                    [f"srmvec.{each.name}" for each in node.names] if base == "srmvec" else [base]
                )
            yield from (
                (parts, name.split(".")[1:] or ["__init__"])
                for name in names
                if name.split(".")[0] == "srmvec"
            )


def test_imports_point_up_the_list():
    rank = {name: position for position, name in enumerate(LAYERS)}
    core = {(own[0], other[0]) for own, other in imports() if own[0] in rank}
    assert ("_pipeline", "_chart") in core
    upward = {pair for pair in core if rank.get(pair[1], len(rank)) > rank[pair[0]]}
    assert upward == set()


def test_stages_are_entered_by_their_doors():
    outside = [
        (own, other) for own, other in imports() if other[0] in STAGES and own[0] != other[0]
    ]
    assert outside and [pair for pair in outside if len(pair[1]) > 1] == []


def test_only_the_api_reads_the_private_fields_of_results():
    private = {"_learned", "_work", "_model"}
    readers = {
        parts[0]
        for parts, tree in sources()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in private
    }
    assert readers == {"_api", "_result"}


def test_only_saving_sees_the_fitted_state():
    readers = {
        parts[:2]
        for parts, tree in sources()
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and node.id == "fitted_state"
    }
    assert readers == {("_result", "state"), ("io", "_saved")}
