"""Repeat the paper's ablations on the paper's preset, and print Markdown tables.

Each variant calls the package's own steps, and replaces one of them. It keeps the alpha and the
beta that the preset chose for that set.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from paper_table import MOST_WITH_PAIRS
from sklearn.cluster import KMeans, SpectralClustering, kmeans_plusplus
from sklearn.metrics.pairwise import euclidean_distances
from suite import commands, datasets
from suite.commands import figures, is_near, nmi_acc, print_table

import srmvec
from srmvec._masses import Table
from srmvec._paper import embedding
from srmvec._paper.chart import evidence_of_all, peaks_of, read_counts
from srmvec._paper.pipeline import rows_for_masses
from srmvec._paper.stress import Distances, Stress, initial_masses, minimise, possibilities
from srmvec._utils import single_blas

BASELINE = "paper preset"
MOST_WITH_POWER_SET = 10
STARTS = 10
AFFINITIES: dict[str, dict[str, Any]] = {
    "no ℓ1 penalty": {"alpha": 0},
    "no dimension term": {"beta": 0},
    "half the dimensions": {"dimension_fraction": 0.5},
    "equal view weights": {"view_weights": "equal"},
}
WRONG_COUNTS = {"u / 2": (0.5, 0), "u − 1": (1, -1), "u": (1, 0), "u + 1": (1, 1), "2u": (2, 0)}

Results = dict[str, dict[str, Any]]  # by set, and then by variant
Measures = Iterator[tuple[str, Any]]


class FixedRho(Stress):
    """Matches conflicts to distances as they are."""

    def line(self, conflict: float, variance: float, covariance: float) -> tuple[float, float]:
        """Return a slope of 1 and no intercept."""
        return 1.0, 0.0


class Study:
    """One data set, and the affinity that every variant is compared with."""

    def __init__(self, data: datasets.Labelled) -> None:
        self.views, self.truth = data
        self.u = int(self.truth.max()) + 1
        self.affinity = srmvec.learn_affinity(self.views, preset="paper", max_landmarks=None)
        self.learned = self.affinity._ensemble.learned
        self.charted = embedding(self.affinity._ensemble, 1)
        self.rows = cache(partial(rows_for_masses, self.affinity._ensemble, n_threads=1))
        told = srmvec.decision_chart(self.affinity, n_clusters=self.u)
        self.centers = self.learned.order.positions[told.centers]
        self.baseline = self.scores(self.labels(self.centers))

    def labels(self, centers: np.ndarray, kind: str = "", **changes: Any) -> np.ndarray:
        """Fit masses around landmarks. `changes` replace the rows, stress, start or held ones."""
        u = len(centers)
        z = changes["z"] if "z" in changes else self.rows(u)
        focal = srmvec.focal_sets(u, kind or affordable_sets(u))
        stress = changes.get("stress", Stress)(Distances.of_rows(z), focal, 1)
        start = initial_masses(possibilities(-z @ z[centers].T), focal)
        if changes.get("at_random"):
            start = np.random.default_rng(0).dirichlet(np.ones(len(focal)), len(start))
        held = changes.get("held", centers)
        masses = minimise(stress, start, held, self.learned.params, False).masses
        return Table(masses, focal, by_plausibility=True).labels

    def scores(self, labels: np.ndarray) -> tuple[float, float]:
        """Return NMI and ACC for labels of the landmarks."""
        return nmi_acc(self.truth, labels[self.learned.order.positions])

    def charts(self) -> Measures:
        """Vary the affinity and Pos. Yield NMI, ACC, the count found and the true count."""
        yield BASELINE, (*self.baseline, len(srmvec.decision_chart(self.affinity).centers), self.u)
        chosen = {"alpha": self.learned.params.alpha, "beta": self.learned.params.beta}
        for name, options in AFFINITIES.items():
            affinity = srmvec.learn_affinity(self.views, preset="paper", **(chosen | options))
            told = srmvec.cluster(affinity, n_clusters=self.u, focal_sets=affordable_sets(self.u))
            found = len(srmvec.decision_chart(affinity).centers)
            yield name, (*nmi_acc(self.truth, told.labels), found, self.u)

        z = self.charted
        n = len(z)
        giver, taker = self.learned.graph.transitions.nonzero()
        evidence = np.einsum("ij,ij->i", z[giver], z[taker]).clip(1e-6).astype(float) ** 4
        masses = -np.expm1(-evidence * n / evidence.sum())
        has_support = np.bincount(taker, minlength=n) > 0
        rules = {
            "all the objects": -np.expm1(-evidence_of_all(z, None, 1)),
            "a sum": np.bincount(taker, masses, n),
            "a product": np.exp(np.bincount(taker, np.log(masses), n)) * has_support,
        }
        for name, pos in rules.items():
            peaks = peaks_of(-np.log1p(-0.99 * pos / pos.max()), z, 1)
            least = self.learned.params.min_cluster_size
            found = read_counts(peaks, z, self.learned.rows_per_landmark, least).levels[0]
            scores = self.scores(self.labels(peaks.ranking[: self.u]))
            yield f"Pos from {name}", (*scores, found, self.u)

    def partitions(self) -> Measures:
        """Vary how the same distances become a partition. Yield NMI and ACC."""
        yield BASELINE, self.baseline
        variants: dict[str, dict[str, Any]] = {
            "random initial masses": {"at_random": True},
            "random initial masses, centres not held": {
                "at_random": True,
                "held": self.centers[:0],
            },
            "the chart's distance": {"z": self.charted},
            "fixed ρ": {"stress": FixedRho},
        }
        for name, changes in variants.items():
            yield name, self.scores(self.labels(self.centers, **changes))
        z = self.rows(self.u).astype(float)
        spectral = SpectralClustering(self.u, affinity="precomputed", random_state=0)
        yield "spectral clustering", self.scores(spectral.fit_predict(np.maximum(z @ z.T, 0)))
        # The feature space of the kernel 1 - d is z itself.
        k_means = KMeans(self.u, n_init=STARTS, random_state=0)
        yield "kernel k-means", self.scores(k_means.fit_predict(z))
        starts = (fuzzy_c_means(z, self.u, seed) for seed in range(STARTS))
        yield "kernel fuzzy c-means", self.scores(min(starts, key=lambda found: found[0])[1])

    def power_set(self) -> Measures:
        """Compare SRMsim with the full power set. Yield NMI, ACC and the solver's CPU time."""
        for kind in ("pairs", "full") if self.u <= MOST_WITH_POWER_SET else ():
            start = time.process_time()
            labels = self.labels(self.centers, kind)
            yield kind, (*self.scores(labels), time.process_time() - start)

    def wrong_count(self) -> Measures:
        """Ask for too few and too many clusters. Yield the NMI at each count."""
        asked = [max(2, int(times * self.u) + plus) for times, plus in WRONG_COUNTS.values()]
        ranking = self.learned.order.positions[srmvec.decision_chart(self.affinity).ranking]
        found = {u: self.scores(self.labels(ranking[:u])) for u in set(asked) - {self.u}}
        yield BASELINE, [found.get(u, self.baseline)[0] for u in asked]


def affordable_sets(u: int) -> str:
    """Choose focal sets that are cheap enough for every variant to share."""
    return "pairs" if u <= MOST_WITH_PAIRS else "singletons"


def fuzzy_c_means(z: np.ndarray, u: int, seed: int) -> tuple[float, np.ndarray]:
    """Run fuzzy c-means with the exponent 2. Return its cost and its labels."""
    prototypes = kmeans_plusplus(z, u, random_state=seed)[0]
    cost = np.inf
    for _ in range(100):
        closeness = 1 / np.maximum(euclidean_distances(z, prototypes, squared=True), 1e-12)
        weights = (closeness / closeness.sum(axis=1, keepdims=True)) ** 2
        prototypes = weights.T @ z / weights.sum(axis=0)[:, None]
        before, cost = cost, (weights / closeness).sum()
        if before - cost < 1e-5 * cost:
            break
    return cost, closeness.argmax(axis=1)


def by_variant(results: Results) -> dict[str, np.ndarray]:
    """Stack each variant's scores, with a row for each set."""
    names = next(iter(results.values()))
    return {name: np.array([scores[name] for scores in results.values()]) for name in names}


def report_variants(title: str, results: Results) -> None:
    """Print each variant's mean scores, and the counts that it finds, beside the baseline's."""
    scores = by_variant(results)
    rows = []
    for name, own in scores.items():
        gain = own[:, 0] - scores[BASELINE][:, 0]
        tally = "" if name == BASELINE else f"{sum(gain > 0.01)} / {sum(gain < -0.01)}"
        near = [sum(is_near(own[:, 2], own[:, 3]))] if own.shape[1] > 2 else []
        rows.append([name, figures(own[:, :2].mean(axis=0)), tally, *near])
    print_table(
        title,
        f"Means over {len(results)} sets, told the count, and the sets on which NMI is better or "
        "worse by over 0.01. A count is near if it is within one, or within a tenth.",
        ["variant", "NMI / ACC", "better / worse", "count near"][: len(rows[0])],
        rows,
    )


def report_power_set(title: str, results: Results) -> None:
    """Print SRMsim beside the full power set."""
    scores = by_variant(results)
    ratios = scores["full"][:, 2] / scores["pairs"][:, 2]
    print_table(
        title,
        f"Means over the {len(results)} sets of up to {MOST_WITH_POWER_SET} classes. The power set "
        f"takes from {ratios.min():.1f} to {ratios.max():.0f} times the solver's CPU time.",
        ["focal sets", "NMI / ACC"],
        [[name, figures(own[:, :2].mean(axis=0))] for name, own in scores.items()],
    )


def report_wrong_count(title: str, results: Results) -> None:
    """Print NMI against the count that was asked for."""
    print_table(
        title,
        f"Mean NMI over {len(results)} sets. The count asked for is never below 2.",
        list(WRONG_COUNTS),
        [map(figures, by_variant(results)[BASELINE].mean(axis=0))],
    )


EXPERIMENTS: dict[str, tuple[str, Callable[[Study], Measures], Callable[..., None]]] = {
    "charts": ("The affinity and Pos", Study.charts, report_variants),
    "partitions": ("The partition", Study.partitions, report_variants),
    "power-set": ("SRMsim and the full power set", Study.power_set, report_power_set),
    "wrong-count": ("A wrong number of clusters", Study.wrong_count, report_wrong_count),
}


@single_blas()
def main() -> None:
    """Run the command."""
    arguments = commands.make_parser(__doc__, list(EXPERIMENTS)).parse_args()
    studies = {name: Study(datasets.load(path, 0)) for name, path in commands.data_sets(arguments)}
    for part in arguments.only:
        title, run, report = EXPERIMENTS[part]
        results = {name: scores for name, study in studies.items() if (scores := dict(run(study)))}
        if results:
            report(title, results)


if __name__ == "__main__":
    main()
