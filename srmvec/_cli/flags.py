"""The command line's commands and flags. The flags of the method follow from `Params`."""

import argparse
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._params import SPECS, options_of
from .._utils import Option, Row

TABLE_FLAGS = ("decimal", "encoding", "max_bytes", "missing")
VIEW_FLAGS = ("ids", "labels", "ignore", "objects_in", "header", "column_groups", "use_rep")
# Quotes do not stop a spreadsheet from running these. Leading apostrophes count as part of the
# pattern, so that two IDs never come out alike.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]|'*[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_FLAG_NAMES = {"random_state": "seed", "spatial_file": "spatial"}
_FOLDER = "the folder for the tables, the report, the chart and the result"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation would stop working as soon as a flag that begins alike was added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"srmvec: error: {' '.join(message.split())} (see {self.prog} --help)\n")


class Arguments(argparse.Namespace):
    """What was typed. A flag is None if it was not given, or if the command has no such flag."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # argparse's own
            raise AttributeError(name)
        return None

    def given(self, *names: str) -> dict[str, Any]:
        """Return the values of those of the named flags that were given."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def make_parser() -> argparse.ArgumentParser:
    """Describe the commands."""
    parser = _Parser(prog="srmvec", description="Evidential clustering of multi-view data.")
    parser.add_argument("--version", action="version", version=f"srmvec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")

    demo = command("demo", "cluster three views of the wines that come with scikit-learn")
    cluster = command("cluster", "cluster the objects in files, or a saved result again")
    edit = command("edit", "name, merge and divide the clusters of a saved result")
    update = command("update", "add new objects to a saved result, and keep its clusters")
    predict = command("predict", "place new objects among the clusters of a saved result")

    purpose = "where to save the chart (%(default)s); the report goes beside it, as .html"
    demo.add_argument(
        "-o", "--output", type=Path, metavar="PNG", help=purpose, default="srmvec-demo.png"
    )
    for each in edit, update, predict:
        each.add_argument("result", type=Path, metavar="RESULT", help="a .srmvec file")
    for each in cluster, edit, update, predict:
        add = each.add_argument
        kind, purpose = ("CSV", "the assignments' file") if each is predict else ("DIR", _FOLDER)
        add("-o", "--output", type=Path, metavar=kind, help=purpose, required=True)
        add("--metadata", type=Path, metavar="FILE", help="a table of IDs and other columns")
        add("--threads", type=int, metavar="N", help="by default, all cores")
        _add_table_flags(each.add_argument_group("reading files").add_argument)
    for each, files in (
        (cluster, "views in any format that srmvec reads; or one .srmvec file"),
        (update, "the views, with the old objects and the new ones"),
        (predict, "the new objects' views; some may be left out"),
    ):
        each.add_argument("files", nargs="+", type=Path, metavar="FILE", help=files)
        _add_columns(each.add_argument, "--batch", "of batches to remove")
        _add_columns(each.add_argument, "--covariates", "of numbers whose effect to remove")
        _add_view_flags(each.add_argument_group("reading views (an error says which is needed)"))
    for each in cluster, update:
        purpose = "the columns of coordinates in a tissue, or a file of IDs and coordinates"
        each.add_argument("--spatial", type=_names, metavar="X,Y|FILE", help=purpose)
        purpose = "a table with two IDs in each row, and perhaps a weight"
        each.add_argument("--links", type=Path, metavar="FILE", help=purpose)
    for each in update, predict:
        purpose = "the fitted views that the files hold, in order"
        each.add_argument("--views", nargs="+", metavar="NAME", help=purpose)
    for each in cluster, edit, update:
        _add_analyses(each.add_argument_group("describing the clusters").add_argument)
    _add_centers(cluster.add_argument_group("choosing the centres").add_argument)
    _add_options(cluster.add_argument_group("the method").add_argument)
    title = "edits (made in the order given; a cluster is a name or a number)"
    _add_edits(edit.add_argument_group(title).add_argument)
    return parser


def flag(option: str) -> str:
    """Spell an option's name as its flag."""
    return "--" + _FLAG_NAMES.get(option, option).replace("_", "-")


def as_typed(part: Option | Row) -> str:
    """Spell what a message names as it is typed here, so ``ids=False`` reads ``--no-ids``."""
    if isinstance(part, Row):
        return str(part.number if part.ids is None else part.ids[part.number])
    if part.value is False or part.value == ():
        return flag(f"no_{part.name}")
    if part.value is None or part.value is True:
        return flag(part.name)
    return f"{flag(part.name)} {shlex.quote(str(part.value))}"


def as_cell(name: Any) -> str:
    """Return a name as text, with an apostrophe in front if it would be taken for a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def method_options(*steps: str) -> list[str]:
    """List the options of some steps that are flags as they are. The readers share `missing`."""
    return [name for name in options_of(*steps) if name not in ("precomputed", "missing")]


def _add_options(add: Callable[..., object]) -> None:
    for name in method_options():
        spec = SPECS[name]
        how: dict[str, Any]
        if spec.choices:
            how = {"choices": spec.choices}
        elif spec.kind is str:  # text without fixed choices may differ from view to view
            how = {"action": _ByName, "const": _number_or_text, "metavar": "[VIEW=]VALUE"}
        else:
            how = {"type": spec.kind, "metavar": "N" if spec.kind is int else "X"}
        add(flag(name), dest=name, help=spec.help, **how)


def _add_centers(add: Callable[..., object]) -> None:
    add("--level", type=int, metavar="N", help="take the Nth of the summary's levels, from 1")
    purpose = "which to take: IDs, or rows counted from 0 if the objects have no IDs"
    add("--centers", nargs="+", action="extend", metavar="ID", help=purpose)
    add("--min-pos", type=float, metavar="X", help="take those of at least this Pos on the chart")
    add("--min-sep", type=float, metavar="X", help="take those of at least this Sep on the chart")
    add("--known", type=Path, metavar="FILE", help="a table of IDs and labels, which may be blank")


def _add_analyses(add: Callable[..., object]) -> None:
    purpose = "the columns of follow-up times and of events, to test and draw"
    add("--survival", type=_two_names, metavar="TIME,EVENT", help=purpose)
    add("--reference", metavar="CLUSTER", help="the cluster that hazards are compared with")
    add("--sample", metavar="COLUMN", help="the column of donors or samples: the units of tests")
    add("--condition", metavar="COLUMN", help="the column of conditions, to compare abundance in")
    _add_columns(add, "--adjust-for", "to hold constant in abundance and in hazard ratios")
    add("--min-fraction", type=float, metavar="X", help="of the objects that must have a marker")
    add("--no-report", action="store_true", help="do not write report.html")


def _add_edits(add: Callable[..., object]) -> None:
    for name, value, purpose in (
        ("--rename", "CLUSTER=NAME", "name a cluster"),
        ("--merge", "A,B,...", "make one cluster of several; later numbers close the gap"),
        ("--subdivide", "CLUSTER[=N]", "divide a cluster into N parts, or as many as are found"),
    ):
        with_flag = partial(lambda *pair: pair, name)  # so that one list keeps their order
        add(name, dest="edits", action="append", type=with_flag, metavar=value, help=purpose)


def _add_columns(add: Callable[..., object], name: str, what: str) -> None:
    purpose = f"columns {what}, in --metadata or in the views' own files"
    add(name, type=_names, action="extend", metavar="COLUMN,...", help=purpose)


def _add_view_flags(group: Any) -> None:
    for name, what in ("ids", "IDs"), ("labels", "known classes"):
        add = group.add_mutually_exclusive_group().add_argument
        add(f"--{name}", metavar="NAME", help=f"the column or variable of {what}")
        add(f"--no-{name}", dest=name, action="store_const", const=False, help=f"has no {what}")
    add = group.add_argument
    add("--ignore", action="append", metavar="NAME", help="leave out a column, sheet, view or file")
    add("--objects-in", choices=("rows", "columns"), help="how the views lie")
    add("--header", action=argparse.BooleanOptionalAction, help="whether columns have names")
    purpose = "make a view of some columns, as in size=height,weight or rna='gene_*' or lab=a:z"
    add("--column-groups", action=_ByName, const=_names, metavar="VIEW=COLUMNS", help=purpose)
    purpose = "the layer or obsm entry to read from .h5ad and .h5mu files, in place of X"
    add("--use-rep", action=_ByName, const=str, metavar="[MODALITY=]NAME", help=purpose)


def _add_table_flags(add: Callable[..., object]) -> None:
    add("--missing", action="append", metavar="CODE", help="a code for a missing value")
    purpose = "take every number as real"
    add("--no-missing", dest="missing", action="store_const", const=[], help=purpose)
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' (the default) or ','")
    add("--encoding", metavar="NAME", help="of text files; UTF-8 by default")
    add("--max-bytes", type=int, metavar="N", help="the most to decompress; 4 GiB by default")


class _ByName(argparse.Action):
    """Gather repeated NAME=VALUE into a dict, reading each value with the function `const`.

    Where the usage has the name in brackets, one bare value may stand for all the names.
    """

    def __call__(self, parser: Any, args: Any, text: Any, flag: Any = None) -> None:
        name, equals, value = text.partition("=")
        earlier = getattr(args, self.dest) or {}
        if not (equals or earlier) and "[" in str(self.metavar):
            setattr(args, self.dest, text)
        elif not (name and value) or isinstance(earlier, str) or name in earlier:
            raise argparse.ArgumentError(self, f"takes {self.metavar}, once for each: not {text!r}")
        else:
            setattr(args, self.dest, earlier | {name: self.const(value)})


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _two_names(text: str) -> tuple[str, ...]:
    names = _names(text)
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise argparse.ArgumentTypeError(f"takes two columns, as in os_days,os_event: not {text!r}")
    return tuple(names)
