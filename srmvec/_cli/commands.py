"""What each command does. It writes its files, and returns the text to print."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from .. import metrics
from .._annotations import CONSTRAINTS, OF_GRAPH
from .._api import cluster, predict, update
from .._input import missing_codes
from .._params import COUNTING, Params
from .._report import Study, write_report
from .._result import Clustering
from .._utils import listed, require, spelled
from .flags import (
    VIEW_FLAGS,
    Arguments,
    as_typed,
    flag,
    make_parser,
    method_options,
)
from .inputs import cluster_named, object_names, read_study, rows_named
from .outputs import (
    assignments,
    check_outputs,
    separator_for,
    write_chart,
    write_folder,
    write_outputs,
    write_table,
)

_WINE_VIEWS = {
    "basics": ["alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "proline"],
    "phenols": ["total_phenols", "flavanoids", "nonflavanoid_phenols", "proanthocyanins"],
    "optics": ["color_intensity", "hue", "od280/od315_of_diluted_wines"],
}


def run(argv: Sequence[str] | None) -> int:
    """Run a command, report each error and warning in one line, and return the exit status."""
    args = make_parser().parse_args(argv, Arguments())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can show every ID
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            check_outputs(args)
            print(_COMMANDS[args.command](args), flush=True)
    except BrokenPipeError:  # as after `| head`; the files are written by now
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        _complain("error", error if str(error) else type(error).__name__)
        return 1
    return 0


def _complain(kind: str, message: Exception | str) -> None:
    print(f"srmvec: {kind}:", *str(spelled(message, as_typed)).splitlines(), file=sys.stderr)


def _demo(args: Arguments) -> str:
    """Cluster the wines of Forina and others, and show the most doubtful."""
    if args.output.suffix.lower() != ".png":
        raise ValueError(f"the chart is a PNG, so its name must end in .png, unlike {args.output}")
    wines = require("sklearn.datasets", "all").load_wine(as_frame=True).frame
    wines = wines.rename(index="wine-{:03}".format).sample(frac=1, random_state=0)
    views = {kind: wines[columns] for kind, columns in _WINE_VIEWS.items()}
    cultivars = np.array(list("ABC"))[wines["target"]]

    result = cluster(views)
    labels = result.labels
    doubtful = result.to_frame().assign(cultivar=cultivars).nsmallest(5, "probability")
    report = partial(write_report, result, views, {"cultivar": cultivars}, Study(), None)
    writers = {args.output: partial(write_chart, result), args.output.with_suffix(".html"): report}
    lines = [
        result.summary(),
        "Against the three cultivars, which the clustering never saw: "
        f"ARI {metrics.ari(cultivars, labels):.3f}, NMI {metrics.nmi(cultivars, labels):.3f}",
        "Most doubtful wines:",
        doubtful[["cultivar", "answer", "probability"]].round(2).to_string(index_names=False),
        write_outputs(args, writers),
    ]
    return "\n".join(lines)


def _cluster(args: Arguments) -> str:
    _refuse_contradictions(args)
    options = args.given(*method_options())
    if any(path.suffix.lower() == ".srmvec" for path in args.files):
        if len(args.files) > 1:
            raise ValueError("give a saved result by itself, or use srmvec predict for new objects")
        for name in args.given(*method_options("graph"), *VIEW_FLAGS, *OF_GRAPH):
            raise ValueError(f"{flag(name)} cannot change a saved result: give the views' files")
        args.result = args.files.pop()
    elif args.missing is not None:  # the result remembers the codes, for new objects
        words, numbers = missing_codes(args.missing, args.decimal or ".")
        options["missing"] = [*sorted(words), *numbers]
    Params.of(**options)  # to refuse a bad value before the files are read
    study = read_study(args)
    options |= study.annotations
    result = study.saved
    if not result:
        result = cluster(study.views, **options, n_threads=args.threads)
    elif args.given("known", *method_options("chart")):
        result = result.at(options.pop("n_clusters", None), **options, n_threads=args.threads)
    elif options and result._constraints:  # given centres would drop what is known
        result = result.at(result.n_clusters, **options, n_threads=args.threads)
    elif options:
        result = _around(args, result, result.centers)
    return write_folder(args, _at_chosen_centers(args, result), study)


def _refuse_contradictions(args: Arguments) -> None:
    by_chart = bool(args.given("min_pos", "min_sep"))
    if len(args.given("n_clusters", "level", "centers")) + by_chart > 1:
        raise ValueError(
            "give only one of --n-clusters, --level, --centers, and --min-pos with --min-sep"
        )
    for name in args.given("known", *COUNTING) if by_chart or args.centers else ():
        raise ValueError(f"{flag(name)} chooses the centres: drop --centers, --min-pos, --min-sep")


def _at_chosen_centers(args: Arguments, result: Clustering) -> Clustering:
    """Take the centres that the flags read off a result: by name, by thresholds or by level."""
    if args.centers:
        rows = rows_named(args.centers, object_names(result))
        if rows.min() < 0:
            name = args.centers[rows.argmin()]
            raise ValueError(f"--centers takes IDs, or else rows: no object is {name!r}")
        return _around(args, result, rows)
    if thresholds := args.given("min_pos", "min_sep"):
        return _around(args, result, result.chart.select(**thresholds))
    if args.level is None:
        return result
    if not 1 <= args.level <= len(result.levels):
        raise ValueError(f"--level {args.level}, but the levels are {listed(result.levels, None)}")
    count = result.levels[args.level - 1]
    is_done = count == result.n_clusters and not result.edits
    return result if is_done else result.at(count, n_threads=args.threads)


def _around(args: Arguments, result: Clustering, centers: np.ndarray) -> Clustering:
    """Cluster around some centres, which replace what was known."""
    options = args.given(*method_options("masses")) | dict.fromkeys(CONSTRAINTS)
    return result.at(None, centers=centers, **options, n_threads=args.threads)


def _edit(args: Arguments) -> str:
    if not args.edits:
        raise ValueError("there is nothing to edit: give --rename, --merge or --subdivide")
    study = read_study(args)
    result = study.saved
    for edit, text in args.edits:
        name, equals, value = text.partition("=")
        if edit == "merge":
            result = result.merge([cluster_named(result, each) for each in text.split(",")])
        elif edit == "rename" and equals:
            result = result.rename({cluster_named(result, name): value.strip() or None})
        elif edit == "subdivide" and (not equals or (value.isdecimal() and int(value) > 1)):
            count = int(value) if equals else None
            result = result.subdivide(
                cluster_named(result, name), n_clusters=count, n_threads=args.threads
            )
        else:
            raise ValueError(f"write --rename 0=NAME, or --subdivide 0=N from 2 up: not {text!r}")
    return write_folder(args, result, study)


def _update(args: Arguments) -> str:
    study = read_study(args)
    result = update(study.saved, study.views, **study.annotations, n_threads=args.threads)
    return write_folder(args, result, study)


def _predict(args: Arguments) -> str:
    separator = separator_for(args.output)
    study = read_study(args)
    table = assignments(
        predict(study.saved, study.views, **study.annotations, n_threads=args.threads)
    )
    wrote = write_outputs(args, {args.output: partial(write_table, table, separator=separator)})
    return "\n".join([f"Placed {len(table)} object(s)", *study.notes, wrote])


_COMMANDS = {
    "demo": _demo,
    "cluster": _cluster,
    "edit": _edit,
    "update": _update,
    "predict": _predict,
}
