"""The command line's commands and flags."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._features import SCALINGS
from .._utils import Option, Row

READING: tuple[str, ...] = (
    "ids",
    "labels",
    "ignore",
    "objects_in",
    "header",
    "decimal",
    "encoding",
    "max_bytes",
)
READING += ("column_groups", "use_rep", "missing")
LEARNING = ("preset", "scaling", "view_weights", "random_state")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation would stop working as soon as a flag that begins alike was added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"srmvec: error: {' '.join(message.split())} (see {self.prog} --help)\n")


def make_parser() -> argparse.ArgumentParser:
    """Describe the commands. A flag that is not given is None."""
    parser = _Parser(prog="srmvec", description="Evidential clustering of multi-view data.")
    parser.add_argument("--version", action="version", version=f"srmvec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")

    demo = command("demo", "cluster three views of the wines that come with scikit-learn")
    purpose = "where to save the chart (%(default)s); the report goes beside it, as .html"
    _add_output(demo, "PNG", purpose, default="srmvec-demo.png")

    cluster = command("cluster", "cluster the objects in files, or a saved result again")
    _add_files(
        cluster,
        "views in text, .gct, .xlsx, .parquet, .mat, .npz, .npy, .mtx, .h5ad, .h5mu or 10x files;"
        " or one .srmvec file",
    )
    _add_output(cluster, "DIR", "the folder for the assignments, markers, report, chart and result")
    _add_method(cluster)

    edit = command("edit", "name, merge and divide the clusters of a saved result")
    edit.add_argument("result", type=Path, metavar="RESULT", help="a .srmvec file")
    _add_output(edit, "DIR", "the folder for the assignments, report, chart and result")
    _add_edits(edit)

    update = command("update", "add new objects to a saved result, and keep its clusters")
    update.add_argument("result", type=Path, metavar="RESULT", help="a .srmvec file")
    _add_files(update, "the views, with the old objects and the new ones")
    _add_output(update, "DIR", "the folder for the assignments, markers, report, chart and result")

    for each in (cluster, edit, update):
        _add_report(each)

    predict = command("predict", "place new objects among the clusters of a saved result")
    predict.add_argument("result", type=Path, metavar="RESULT", help="a .srmvec file")
    _add_files(predict, "the new objects' views; some may be left out")
    _add_output(predict, "CSV", "the file for the assignments")
    predict.add_argument("--metadata", type=Path, metavar="FILE", help="a table of IDs and batches")

    for each in (predict, update):
        purpose = "the fitted views that the files hold, in order"
        each.add_argument("--views", nargs="+", metavar="NAME", help=purpose)
    for each in (cluster, predict, update):
        each.add_argument(
            "--batch",
            action="append",
            metavar="COLUMN",
            help="a column of batches to remove, in --metadata or in the views' own files; repeat "
            "it, or use commas, for several",
        )
        each.add_argument("--threads", type=_count, metavar="N", help="by default, all cores")
        _add_reading(each)
    return parser


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return the values of those of the named flags that were given."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def flag(option: str) -> str:
    """Spell an option's name as its flag."""
    return "--seed" if option == "random_state" else "--" + option.replace("_", "-")


def as_typed(part: Option | Row) -> str:
    """Spell what a message names as it is typed here, so ``ids=False`` reads ``--no-ids``."""
    if isinstance(part, Row):
        return str(part.number if part.ids is None else part.ids[part.number])
    if part.value is None or isinstance(part.value, bool):
        return flag(f"no_{part.name}" if part.value is False else part.name)
    return f"{flag(part.name)} {shlex.quote(str(part.value))}"


def _add_files(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=purpose)


def _add_output(
    parser: argparse.ArgumentParser, kind: str, purpose: str, default: str | None = None
) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar=kind,
        help=purpose,
        default=default,
        required=not default,
    )


def _add_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--metadata", type=Path, metavar="FILE", help="a table of IDs and columns to compare with")
    add(
        "--survival",
        type=_two_names,
        metavar="TIME,EVENT",
        help="the columns of follow-up times and of events (1) or censoring (0), to test and draw",
    )
    add("--no-report", action="store_true", default=None, help="do not write report.html")


def _add_edits(parser: argparse.ArgumentParser) -> None:
    title = "edits (made in the order given; a cluster is a number or a name)"
    add = parser.add_argument_group(title).add_argument
    for name, value, purpose in (
        ("--rename", "CLUSTER=NAME", "name a cluster"),
        ("--merge", "A,B,...", "make one cluster of several; later numbers close the gap"),
        ("--subdivide", "CLUSTER[=N]", "divide a cluster into N parts, or as many as are found"),
    ):
        add(name, dest="edits", action=_InOrder, metavar=value, help=purpose)
    parser.add_argument("--threads", type=_count, metavar="N", help="by default, all cores")
    add = parser.add_argument_group("reading files").add_argument
    _add_reading_of_tables(add)
    parser.set_defaults(batch=None)


def _add_method(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("centres (found if none of these is given)").add_argument
    add("--n-clusters", type=_count, metavar="N", help="how many to take")
    add("--min-cluster-size", type=_count, metavar="N", help="the fewest objects in one (3)")
    add("--level", type=_count, metavar="N", help="take the Nth of the summary's levels, from 1")
    add(
        "--centers",
        nargs="+",
        action="extend",
        metavar="ID",
        help="which to take: IDs, or rows counted from 0 if the objects have no IDs",
    )
    add("--min-pos", type=float, metavar="X", help="take those of at least this Pos on the chart")
    add("--min-sep", type=float, metavar="X", help="take those of at least this Sep on the chart")
    add = parser.add_argument_group("method").add_argument
    add("--preset", choices=("default", "paper"), help="'paper' follows the published method")
    add(
        "--focal-sets",
        choices=("auto", "full", "pairs", "singletons"),
        help="the sets of clusters that may carry mass",
    )
    add(
        "--scaling",
        action=_ByName,
        metavar="[VIEW=]NAME",
        help=f"how to scale every view, or one: auto, {', '.join(SCALINGS)}",
    )
    add(
        "--view-weights",
        action=_ByName,
        metavar="RULE|VIEW=NUMBER",
        help="agreement, learned or equal; or a view's weight, repeated for each view",
    )
    add("--seed", dest="random_state", type=_seed, metavar="N", help="of the samples; 0 by default")
    add("--known", type=Path, metavar="FILE", help="a table of IDs and labels, which may be blank")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files (an error says when one is needed)")
    for name, what in (("ids", "IDs"), ("labels", "known classes")):
        add = group.add_mutually_exclusive_group().add_argument
        add(f"--{name}", metavar="NAME", help=f"the column or variable of {what}")
        add(
            f"--no-{name}",
            dest=name,
            action="store_const",
            const=False,
            help=f"there are no {what}",
        )
    add = group.add_argument
    add("--ignore", action="append", metavar="NAME", help="leave out a column, sheet, view or file")
    add("--objects-in", choices=("rows", "columns"), help="how the views lie")
    add("--header", action=argparse.BooleanOptionalAction, help="whether columns have names")
    _add_reading_of_tables(add)
    add(
        "--column-groups",
        action=_ByName,
        metavar="VIEW=COLUMNS",
        help="make a view of some columns of a table, as in size=height,weight or rna='gene_*' "
        "or lab=first:last; repeat it for each view",
    )
    add(
        "--use-rep",
        action=_ByName,
        metavar="[MODALITY=]NAME",
        help="the layer or obsm entry to read from .h5ad and .h5mu files, in place of X",
    )


def _add_reading_of_tables(add: Callable[..., object]) -> None:
    add("--missing", action="append", metavar="CODE", help="a further code for a missing value")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' (the default) or ','")
    add("--encoding", metavar="NAME", help="of text files; UTF-8 by default")
    add("--max-bytes", type=_count, metavar="N", help="the most to decompress; 4 GiB by default")


class _InOrder(argparse.Action):
    """Gather several flags into one list of each flag and its text."""

    def __call__(self, parser: Any, args: Any, text: Any, flag: Any = None) -> None:
        setattr(args, self.dest, [*(getattr(args, self.dest) or []), (flag, text)])


class _ByName(argparse.Action):
    """Gather repeated NAME=VALUE into a dict; all but --column-groups may be one bare value."""

    def __call__(self, parser: Any, args: Any, text: Any, flag: Any = None) -> None:
        name, equals, value = text.partition("=")
        earlier, are_columns = getattr(args, self.dest) or {}, self.dest == "column_groups"
        if not (equals or earlier or are_columns):
            setattr(args, self.dest, text)
        elif not (name and value) or isinstance(earlier, str) or name in earlier:
            raise argparse.ArgumentError(self, f"takes {self.metavar}, once for each: not {text!r}")
        elif self.dest == "view_weights":
            try:
                setattr(args, self.dest, earlier | {name: float(value)})
            except ValueError:
                raise argparse.ArgumentError(self, f"{value!r} is not a number") from None
        else:
            setattr(args, self.dest, earlier | {name: value.split(",") if are_columns else value})


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(
            f"must be a whole number of at least {least}, not {text!r}"
        )
    return int(text)


def _two_names(text: str) -> tuple[str, str]:
    names = [name.strip() for name in text.split(",")]
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise argparse.ArgumentTypeError(f"takes two columns, as in os_days,os_event: not {text!r}")
    return names[0], names[1]


def _seed(text: str) -> int:
    return _count(text, 0)
