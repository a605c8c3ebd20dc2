"""Score srmvec and its peers on a folder of labelled data sets, and print Markdown tables."""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix, roc_auc_score
from suite import commands, datasets, peers
from suite.commands import counts, figures, is_near, nmi_acc, print_table

import srmvec
from srmvec._views import Views, check_views
from srmvec.metrics import nmi

SEEDS = (0, 1, 2)
NOISE_WIDTHS = (3, 200)
MISSING = 0.3
SIX_SETS = ("3Sources", "BBCSport", "WebKB", "Wikipedia-test", "MSRC-v5", "UCI")

Measures = Iterator[tuple[str, Any]]
Headlines = list[tuple[str, str]]


class Board:
    """Each measure's values, by set and shuffle."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.runs: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))

    def means(self, measure: str) -> np.ndarray:
        """Average over the shuffles, with a row for each set that has the measure."""
        runs = np.ma.masked_invalid(list(self.runs[measure].values()))
        return runs.mean(axis=1).filled(np.nan) if runs.size else np.empty(0)


def score_ours(data: datasets.Labelled, seed: int, parts: list[str]) -> Measures:
    """Measure srmvec on one shuffle."""
    views, truth = data
    u, affinity = int(truth.max()) + 1, srmvec.learn_affinity(views)
    told = srmvec.cluster(affinity, n_clusters=u)
    if "told" in parts:
        yield "srmvec", nmi_acc(truth, told.labels)
    if "paper" in parts and seed == SEEDS[0]:  # its power sets take minutes at 10 clusters
        focal = "singletons" if u > commands.MOST_WITH_PAIRS else None
        paper = srmvec.cluster(views, n_clusters=u, preset="paper", focal_sets=focal)
        yield "paper preset", nmi_acc(truth, paper.labels)
    if "untold" in parts:
        untold = srmvec.cluster(affinity)
        yield "srmvec, untold", (*nmi_acc(truth, untold.labels), untold.n_clusters)
    if "doubt" in parts:
        yield "doubt", doubt(told.partition, truth)
        if seed == SEEDS[0]:
            yield "moved", mass_moved(told)
    if "robustness" in parts:
        rng, intact = np.random.default_rng([seed, 1]), nmi(truth, told.labels)

        def lost(damaged: Any) -> float:
            return intact - nmi(truth, srmvec.cluster(damaged, n_clusters=u).labels)

        yield "noise", [lost([*views, rng.normal(size=(len(truth), d))]) for d in NOISE_WIDTHS]
        if len(views) > 1:
            gapped = with_gaps(views, rng)
            yield "missing", (lost(gapped), 1 - gapped.present.mean())


def score_peers(
    data: datasets.Labelled, seed: int, parts: list[str], known: dict[str, Any]
) -> Measures:
    """Measure the peers on one shuffle. Scores in `known` are reused, and new ones are added."""
    (views, truth), scaled = data, None
    for part, methods, told in (
        ("told", peers.TOLD, [int(truth.max()) + 1]),
        ("untold", peers.UNTOLD, []),
    ):
        for name, method in methods.items() if part in parts else ():
            if name not in known:
                scaled = scaled or peers.scaled_views(views)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Graph is not fully connected")
                    labels = method(scaled, *told, seed)
                known[name] = [*nmi_acc(truth, labels), peers.count_found(labels)]
            yield name, known[name]


def doubt(partition: srmvec.CredalPartition, truth: np.ndarray) -> list[float]:
    """Return the margin's AUROC, the accuracy, and each set decision's coverage and mean size."""
    labels = partition.labels
    own = linear_sum_assignment(confusion_matrix(truth, labels), maximize=True)[1][truth]
    right = labels == own
    scores = [np.nan if right.all() else roc_auc_score(right, partition.margin), right.mean()]
    for sets in (partition.best_sets, partition.nondominated):
        scores += [sets[np.arange(len(own)), own].mean(), sets.sum(axis=1).mean()]
    return scores


def mass_moved(result: srmvec.Clustering) -> float:
    """Return the most mass that any object moves between 100 and 2,000 iterations."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", srmvec.ConvergenceWarning)  # tol=0 is never met
        early, late = (
            srmvec.credal_partition(result.affinity, result.centers, max_iter=limit, tol=0).masses
            for limit in (100, 2000)
        )
    return np.abs(late - early).sum(axis=1).max() / 2


def with_gaps(views: list[Any], rng: np.random.Generator) -> Views:
    """Drop (object, view) pairs at random. An object that would lose every view keeps one.

    The gaps are made after validation, where a sparse view needs no rows of NaN to mark them.
    """
    given = check_views(views)
    kept = rng.random(given.present.shape) >= MISSING
    emptied = np.flatnonzero(~kept.any(axis=1))
    kept[emptied, rng.integers(len(views), size=len(emptied))] = True
    matrices = [
        sp.diags_array(rows * 1.0) @ view
        if sp.issparse(view)
        else np.where(rows[:, None], view, np.nan)
        for view, rows in zip(given.matrices, kept.T, strict=True)
    ]
    for matrix in filter(sp.issparse, matrices):
        matrix.eliminate_zeros()
        matrix.sort_indices()
    return replace(given, matrices=tuple(matrices), present=given.present & kept)


def report_told(board: Board) -> Headlines:
    """Print the scores of the methods that are told the count."""
    methods, names = ["srmvec", "paper preset", *peers.TOLD], list(board.sizes)
    board.runs.setdefault("paper preset", {name: [(np.nan, np.nan)] for name in names})
    scores = np.stack([board.means(method)[:, :2] for method in methods], axis=1)
    deficits, means = scores[:, 2:, 0].max(axis=1) - scores[:, 0, 0], scores.mean(axis=0)
    rows = [
        [name, board.sizes[name], *map(figures, own), figures(deficit)]
        for name, own, deficit in zip(names, scores, deficits, strict=True)
    ]
    print_table(
        "Told the number of clusters",
        f"NMI / ACC, the mean of {len(SEEDS)} shuffles. The deficit is the best peer's NMI less "
        "srmvec's. The paper preset is run on the first shuffle only, and above "
        f'{commands.MOST_WITH_PAIRS} clusters with `focal_sets="singletons"`.',
        ["set", "u", *methods, "deficit"],
        [*rows, ["**mean**", "", *map(figures, means), figures(deficits.mean())]],
    )
    best, worst = 2 + means[2:, 0].argmax(), deficits.argmax()
    return [
        ("told: mean NMI / ACC", figures(means[0])),
        ("told: the same, paper preset", figures(means[1])),
        ("told: the same, best peer", f"{figures(means[best])} ({methods[best]})"),
        (
            "told: worst NMI deficit to the best peer",
            f"{figures(deficits[worst])} ({names[worst]})",
        ),
    ]


def report_untold(board: Board) -> Headlines:
    """Print the counts and scores of the methods that find the count."""
    methods, names = ["srmvec, untold", *peers.UNTOLD], list(board.sizes)
    runs = np.array([list(board.runs[method].values()) for method in methods])
    found, scores = runs[..., 2], runs[..., :2].mean(axis=2)
    near = is_near(found, np.array(list(board.sizes.values()))[:, None]).mean(axis=2).sum(axis=1)
    tallies = [f"{tally:.3g} of {len(names)}" for tally in near]
    rows = [
        [
            name,
            u,
            *(x for m in range(len(methods)) for x in (counts(found[m, s]), figures(scores[m, s]))),
        ]
        for s, (name, u) in enumerate(board.sizes.items())
    ]
    means = [figures(mean) for mean in scores.mean(axis=1)]
    last = [cell for pair in zip(tallies, means, strict=True) for cell in pair]
    print_table(
        "Not told the number of clusters",
        "Counts are listed by shuffle where they differ. A count is found if it is within 1, or "
        "10%. HDBSCAN's noise is scored as one cluster, but is not counted.",
        ["set", "u", *(x for m in ("srmvec", *peers.UNTOLD) for x in (f"{m}: count", "NMI / ACC"))],
        [*rows, ["**found, mean**", "", *last]],
    )
    return [("untold: count within max(1, 10%)", tallies[0]), ("untold: mean NMI / ACC", means[0])]


def report_doubt(board: Board) -> Headlines:
    """Print how well the credal partition knows its own errors."""
    scores = np.column_stack([board.means("doubt"), board.means("moved")])
    means, most_moved = np.nanmean(scores, axis=0), scores[:, -1].max()
    print_table(
        "Doubt",
        "Told the count, with clusters matched to classes one to one. AUROC is that of `margin` "
        "for telling right labels from wrong. Coverage is how often a set decision holds the true "
        "class. Moved is the most mass that any object moves between 100 and 2,000 iterations, "
        "with `tol=0`, on the first shuffle.",
        [
            "set",
            "AUROC",
            "ACC",
            "`best_sets`: coverage / size",
            "`nondominated`: coverage / size",
            "moved",
        ],
        [
            [name, *map(figures, np.split(row, [1, 2, 4, 6]))]
            for name, row in zip([*board.sizes, "**mean**"], [*scores, means], strict=True)
        ],
    )
    return [
        ("doubt: mean AUROC for its own errors", figures(means[0])),
        ("doubt: `best_sets`, coverage / size", figures(means[2:4])),
        ("doubt: `nondominated`, coverage / size", figures(means[4:6])),
        ("doubt: most mass moved after 100 iterations", figures(most_moved)),
    ]


def report_robustness(board: Board) -> Headlines:
    """Print what a noise view and missing views cost."""
    noise, names = board.means("noise"), list(board.sizes)
    missing = dict(zip(board.runs["missing"], board.means("missing"), strict=True))
    rows = [
        [name, *map(figures, [*own, *missing.get(name, (np.nan, np.nan))])]
        for name, own in zip(names, noise, strict=True)
    ]
    worst = noise.max(axis=1).argmax()
    headlines = [
        ("NMI lost to a noise view, worst set", f"{figures(noise.max())} ({names[worst]})")
    ]
    rows.append(["**mean**", *map(figures, noise.mean(axis=0)), "", ""])
    six = [name for name in SIX_SETS if name in missing]
    for label, chosen in (("all multi-view sets", list(missing)), (", ".join(six), six)):
        if chosen:
            lost, share = np.mean([missing[name] for name in chosen], axis=0)
            rows.append([f"**mean** of {label}", "", "", figures(lost), figures(share)])
            cell = f"{figures(lost)} ({share:.0%} missing)"
            headlines.append((f"NMI lost to missing views, mean of {label}", cell))
    print_table(
        "Robustness",
        "NMI lost, told the count, to an added view of Gaussian noise, and to dropping each "
        f"(object, view) pair with probability {MISSING}. An object that would lose every view "
        "keeps one. The last column is the share of pairs that were really missing.",
        ["set", *(f"noise, {d} columns" for d in NOISE_WIDTHS), "missing views", "share missing"],
        rows,
    )
    return headlines


REPORTS = {
    "told": report_told,
    "untold": report_untold,
    "doubt": report_doubt,
    "robustness": report_robustness,
}


def main() -> None:
    """Run the command."""
    parser = commands.make_parser(__doc__, list(REPORTS))
    parser.add_argument(
        "--cache",
        type=Path,
        metavar="FILE",
        help="keep the peers' scores in this JSON file; delete it if the data or scaling change",
    )
    parser.add_argument("--skip-paper", action="store_true", help="leave out the slow paper preset")
    arguments = parser.parse_args()
    parts, cache, board = list(arguments.only), arguments.cache, Board()
    if "told" in parts and not arguments.skip_paper:
        parts.append("paper")
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name, path in commands.data_sets(arguments):
        for seed in SEEDS:
            data = datasets.load(path, seed)
            board.sizes[name] = int(data[1].max()) + 1
            theirs = list(score_peers(data, seed, parts, known.setdefault(f"{name}/{seed}", {})))
            if cache:
                cache.write_text(json.dumps(known, indent=1))
            for measure, value in (*theirs, *score_ours(data, seed, parts)):
                board.runs[measure][name].append(value)
    headlines = [line for part in REPORTS if part in parts for line in REPORTS[part](board)]
    note = f"Over {len(board.sizes)} sets, with the default settings unless stated."
    print_table("Headline figures", note, ["measure", "value"], headlines)


if __name__ == "__main__":
    main()
