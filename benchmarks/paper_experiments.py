"""Repeat the paper's experiments on the paper preset, and print Markdown tables."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import paper_variants as variants
from suite import commands, datasets
from suite.commands import figures, is_near, nmi_acc, print_table

import srmvec
from srmvec.metrics import nmi

BASELINE = "paper preset"
MOST_WITH_POWER_SET = 10
AFFINITIES: dict[str, dict[str, Any]] = {
    "no ℓ1 penalty": {"alpha": 0},
    "no dimension term": {"beta": 0},
    "half the dimensions": {"dimension_fraction": 0.5},
    "equal view weights": {"view_weights": "equal"},
}
RULES = {
    BASELINE: nullcontext,
    "sum for Dempster's rule": variants.sum_pos,
    "product for Dempster's rule": variants.product_pos,
}
PARTITIONS = {
    "random initial masses": variants.random_masses,
    "random initial masses, centres not held": variants.unguided_masses,
    "fixed ρ": variants.fixed_rho,
}
ON_DISTANCES = {
    "spectral clustering": variants.spectral,
    "kernel k-means": variants.kernel_kmeans,
    "kernel fuzzy c-means": variants.kernel_fuzzy_cmeans,
}
WRONG_COUNTS = {"u / 2": (0.5, 0), "u − 1": (1, -1), "u": (1, 0), "u + 1": (1, 1), "2u": (2, 0)}
FOCAL_NOTE = f"Focal sets are pairs, or singletons above {commands.MOST_WITH_PAIRS} clusters."

Results = dict[str, dict[str, Any]]  # by set, and then by variant
Measures = Iterator[tuple[str, Any]]


class Study:
    """One data set, and the fit that every variant is compared with."""

    def __init__(self, data: datasets.Labelled) -> None:
        self.views, self.truth = data
        self.u = int(self.truth.max()) + 1
        self.affinity = srmvec.learn_affinity(self.views, preset="paper")
        self.baseline = fit(self.affinity, self.u)

    def charts(self) -> Measures:
        """Vary the affinity and Pos. Yield NMI, ACC, the count found and the true count."""

        def measure(affinity: srmvec.Affinity, told: srmvec.Clustering) -> tuple:
            found = len(srmvec.decision_chart(affinity).centers)
            return *nmi_acc(self.truth, told.labels), found, self.u

        for name, rule in RULES.items():
            with rule():
                affinity = replace(self.affinity)  # a copy has not yet drawn its chart
                scores = measure(affinity, fit(affinity, self.u))
            yield name, scores
        for name, options in AFFINITIES.items():
            affinity = srmvec.learn_affinity(self.views, preset="paper", **options)
            yield name, measure(affinity, fit(affinity, self.u))

    def partitions(self) -> Measures:
        """Vary how the same distances become a partition. Yield NMI and ACC."""
        yield BASELINE, nmi_acc(self.truth, self.baseline.labels)
        for name, change in PARTITIONS.items():
            with change():
                labels = self.partition(focal_kind(self.u)).labels
            yield name, nmi_acc(self.truth, labels)
        z = variants.embedding(self.baseline)
        for name, method in ON_DISTANCES.items():
            yield name, nmi_acc(self.truth, method(z, self.u))

    def power_set(self) -> Measures:
        """Compare SRMsim with the full power set. Yield NMI, ACC and the partition's time."""
        for kind in ("pairs", "full") if self.u <= MOST_WITH_POWER_SET else ():
            start = time.perf_counter()
            partition = self.partition(kind)
            seconds = time.perf_counter() - start
            yield kind, (*nmi_acc(self.truth, partition.labels), seconds)

    def wrong_count(self) -> Measures:
        """Ask both presets for too few and too many clusters. Yield the NMI at each count."""
        asked = [max(2, int(times * self.u) + plus) for times, plus in WRONG_COUNTS.values()]
        paper = {u: fit(self.affinity, u) for u in set(asked) - {self.u}} | {self.u: self.baseline}
        affinity = srmvec.learn_affinity(self.views)
        default = {u: srmvec.cluster(affinity, n_clusters=u) for u in set(asked)}
        for name, fits in ((BASELINE, paper), ("default preset", default)):
            yield name, [nmi(self.truth, fits[u].labels) for u in asked]

    def partition(self, kind: str) -> srmvec.CredalPartition:
        """Fit the masses again, from the baseline's centres."""
        return srmvec.credal_partition(self.affinity, self.baseline.centers, focal_sets=kind)


def focal_kind(u: int) -> str:
    """Choose focal sets that are cheap enough for every variant to share."""
    return "pairs" if u <= commands.MOST_WITH_PAIRS else "singletons"


def fit(affinity: srmvec.Affinity, u: int) -> srmvec.Clustering:
    """Cluster with those focal sets."""
    return srmvec.cluster(affinity, n_clusters=u, focal_sets=focal_kind(u))


def by_variant(results: Results) -> dict[str, np.ndarray]:
    """Stack each variant's scores, with a row for each set."""
    names = next(iter(results.values()))
    return {name: np.array([scores[name] for scores in results.values()]) for name in names}


def compared(scores: np.ndarray, baseline: np.ndarray) -> list[str]:
    """Format the mean NMI / ACC, and on how many sets NMI is above and below the baseline's."""
    gain = scores[:, 0] - baseline[:, 0]
    tally = "" if scores is baseline else f"{sum(gain > 0.01)} / {sum(gain < -0.01)}"
    return [figures(scores[:, :2].mean(axis=0)), tally]


def report_charts(results: Results) -> None:
    """Print the variants of the affinity and of Pos."""
    scores = by_variant(results)
    print_table(
        "The affinity and Pos",
        f"Means over {len(results)} sets, told the count; the sets on which NMI is better or worse "
        "by over 0.01; and the sets whose count is found untold, exactly or within max(1, 10%). "
        + FOCAL_NOTE,
        ["variant", "NMI / ACC", "better / worse", "count exact", "count near"],
        [
            [
                name,
                *compared(own, scores[BASELINE]),
                sum(own[:, 2] == own[:, 3]),
                sum(is_near(own[:, 2], own[:, 3])),
            ]
            for name, own in scores.items()
        ],
    )


def report_partitions(results: Results) -> None:
    """Print the variants of the partition."""
    scores = by_variant(results)
    print_table(
        "The partition",
        f"Means over {len(results)} sets, all on the same distances, and the sets on which NMI is "
        f"better or worse by over 0.01. {FOCAL_NOTE}",
        ["variant", "NMI / ACC", "better / worse"],
        [[name, *compared(own, scores[BASELINE])] for name, own in scores.items()],
    )


def report_power_set(results: Results) -> None:
    """Print SRMsim beside the full power set."""
    rows = [
        [
            name,
            figures(own["pairs"][:2]),
            figures(own["full"][:2]),
            figures(own["full"][2] / own["pairs"][2], 1),
        ]
        for name, own in results.items()
    ]
    means = [figures(own[:, :2].mean(axis=0)) for own in by_variant(results).values()]
    print_table(
        "SRMsim and the full power set",
        f"NMI / ACC on the sets of up to {MOST_WITH_POWER_SET} classes. The times are of the "
        "credal partition alone.",
        ["set", "SRMsim", "full", "time, full / SRMsim"],
        [*rows, ["**mean**", *means, ""]],
    )


def report_wrong_count(results: Results) -> None:
    """Print NMI against the count that was asked for."""
    print_table(
        "A wrong number of clusters",
        f"Mean NMI over {len(results)} sets. The count asked for is never below 2. For the paper "
        f"preset, {FOCAL_NOTE.lower()}",
        ["preset", *WRONG_COUNTS],
        [[name, *map(figures, own.mean(axis=0))] for name, own in by_variant(results).items()],
    )


EXPERIMENTS = {
    "charts": (Study.charts, report_charts),
    "partitions": (Study.partitions, report_partitions),
    "power-set": (Study.power_set, report_power_set),
    "wrong-count": (Study.wrong_count, report_wrong_count),
}


def main() -> None:
    """Run the command."""
    arguments = commands.make_parser(__doc__, list(EXPERIMENTS)).parse_args()
    studies = {name: Study(datasets.load(path, 0)) for name, path in commands.data_sets(arguments)}
    for part in arguments.only:
        run, report = EXPERIMENTS[part]
        results = {name: scores for name, study in studies.items() if (scores := dict(run(study)))}
        if results:
            report(results)


if __name__ == "__main__":
    main()
