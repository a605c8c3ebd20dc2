"""Measure, on families of made-up data, how often srmvec is right and what it claims."""

import argparse
import multiprocessing
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from suite import ablations, families, scores
from suite.commands import print_table

import srmvec
from srmvec.metrics import ari

_SIZES = (5, 10, 20, 30, 100)
_GAPS = (5, 6, 8, 12)


def outcome(family: Callable, without: list[str], seed: int) -> tuple[bool, bool, bool]:
    """Say whether the clusters are right, whether they are distinct, and whether any is claimed."""
    views, truth = families.draw(family, seed)
    result = srmvec.cluster(ablations.without(srmvec.learn_affinity(views), without))
    is_right = result.n_clusters == truth.max() + 1 and ari(truth, result.labels) >= 0.9
    has_valley = result.evidence in ("distinct", "partial")
    is_claimed = result.n_clusters > 1 and bool(has_valley or result.chart.clear_gap)
    return is_right, result.evidence == "distinct", is_claimed


def is_shown(size: int, gap: float, seed: int) -> bool:
    """Say whether a valley is shown between two round groups in ten columns, told the count."""
    x = families.around(np.random.default_rng(seed), np.repeat([0, 1], size), 10, gap)
    return srmvec.cluster(x, n_clusters=2).evidence == "distinct"


def calibration(seed: int) -> float:
    """Return the calibration error on one mixture, told the count."""
    task = scores.Task(*families.draw(families.mixture, seed), {})
    return dict(scores.told(task))["calibration error"]


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seeds", nargs=2, type=int, default=[0, 100], metavar=("FIRST", "HOW_MANY"))
    parts = ["families", "power", "calibration"]
    add("--only", nargs="+", choices=parts, default=parts)
    add("--without", nargs="+", choices=ablations.STEPS, default=[], help="ablations of families")
    add("--processes", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds[0], sum(arguments.seeds))
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")

    with ProcessPoolExecutor(
        arguments.processes, context, warnings.simplefilter, ["ignore"]
    ) as pool:

        def shares(measure: Callable, *given: object) -> list[str]:
            means = np.mean(list(pool.map(partial(measure, *given), seeds)), axis=0)
            return [f"{mean:.0%}" for mean in np.atleast_1d(means)]

        note = f"Shares of {len(seeds)} seeds."
        if "families" in arguments.only:
            every = (
                families.CLUSTERED + families.SHAPED + families.FEATURELESS + families.CONTINUOUS
            )
            rows = [
                [family.__name__, *shares(outcome, family, arguments.without)] for family in every
            ]
            print_table("Families", note, ["family", "right", "distinct", "claims clusters"], rows)
        if "power" in arguments.only:
            rows = [[str(size), *(shares(is_shown, size, g)[0] for g in _GAPS)] for size in _SIZES]
            print_table("Power", note, ["members", *(f"{gap} apart" for gap in _GAPS)], rows)
        if "calibration" in arguments.only:
            print(
                f"Calibration error on mixtures: {np.mean(list(pool.map(calibration, seeds))):.3f}"
            )


if __name__ == "__main__":
    main()
