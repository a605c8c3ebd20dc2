"""Check the default settings on data other than the whole suite sets, and print Markdown tables."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets as bundled
from suite import commands, datasets
from suite.commands import counts, figures, is_near, print_table
from suite.datasets import Labelled

import srmvec
from srmvec.metrics import nmi

SEEDS = (100, 101, 102)

Source = Callable[..., Labelled]  # takes the keyword `seed`


def unbalanced(seed: int) -> Labelled:
    """Draw five blobs, each half the size of the last."""
    views, labels = datasets.synthetic(4000, 5, seed)
    rows = [np.flatnonzero(labels == k)[: 800 >> k] for k in range(5)]
    return datasets.take((views, labels), np.sort(np.concatenate(rows)))


def curves(make: Callable, seed: int) -> Labelled:
    """Draw two noisy curves in the plane, as one view."""
    points, labels = make(600, noise=0.05, random_state=seed)
    return [points], labels


def most_of(load: Callable, seed: int) -> Labelled:
    """Draw nine tenths of a bundled set, since a shuffle alone would repeat the result."""
    points, labels = load(return_X_y=True)
    rows = np.random.default_rng(seed).permutation(len(labels))
    return datasets.take(([points], labels), rows[: 9 * len(rows) // 10])


def half_of_objects(path: Path, seed: int) -> Labelled:
    """Keep a random half of a set's objects."""
    data = datasets.load(path, seed)
    return datasets.take(data, np.arange(len(data[1]) // 2))


def half_of_classes(path: Path, seed: int) -> Labelled:
    """Keep a random half of a set's classes, and at least two."""
    views, labels = datasets.load(path, seed)
    u = labels.max() + 1
    chosen = np.random.default_rng(seed).choice(u, max(2, u // 2), replace=False)
    return datasets.take((views, labels), np.flatnonzero(np.isin(labels, chosen)))


SYNTHETIC: dict[str, Source] = {
    "one Gaussian": partial(datasets.synthetic, 1000, 1),
    "2 blobs": partial(datasets.synthetic, 1000, 2),
    "10 blobs": partial(datasets.synthetic, 1000, 10),
    "100 blobs": partial(datasets.synthetic, 2000, 100),
    "unbalanced blobs": unbalanced,
    "two moons": partial(curves, bundled.make_moons),
    "circles": partial(curves, partial(bundled.make_circles, factor=0.5)),
    "text-like": partial(datasets.text_like, 1000, 2, 5000, 8),
}
BUNDLED: dict[str, Source] = {
    "iris": partial(most_of, bundled.load_iris),
    "wine": partial(most_of, bundled.load_wine),
    "breast cancer": partial(most_of, bundled.load_breast_cancer),
    "digits": partial(most_of, bundled.load_digits),
}


def measure(data: Labelled) -> tuple[int, float, int]:
    """Return the true count, the NMI when told it, and the count found when not."""
    views, truth = data
    u, affinity = len(np.unique(truth)), srmvec.learn_affinity(views)
    told = nmi(truth, srmvec.cluster(affinity, n_clusters=u).labels) if u > 1 else np.nan
    return u, told, len(srmvec.decision_chart(affinity).centers)


def report(title: str, note: str, sources: Iterable[tuple[str, Source]]) -> None:
    """Measure each source at every seed, and print the table."""
    rows, scores, hits = [], [], []
    for name, source in sources:
        u, told, found = np.transpose([measure(source(seed=seed)) for seed in SEEDS])
        near = np.where(u > 1, is_near(found, u), found == 1)
        rows.append([name, counts(u), figures(told.mean()), counts(found), tally(near)])
        scores.extend(told)
        hits.extend(near)
    print_table(
        title,
        f"{note} A count is found if it is within 1, or 10%; a count of 1 must be exact.",
        ["data", "u", "NMI, told", "count, untold", "found"],
        [*rows, ["**all**", "", figures(np.nanmean(scores)), "", tally(hits)]],
    )


def tally(hits: list[bool] | np.ndarray) -> str:
    """Format how many runs found the count."""
    return f"{sum(hits)} of {len(hits)}"


def main() -> None:
    """Run the command."""
    arguments = commands.make_parser(
        __doc__, ["synthetic", "bundled", "halves", "classes"]
    ).parse_args()
    draws = f"{len(SEEDS)} draws"

    def parts_of_sets(part: Callable) -> Iterable[tuple[str, Source]]:
        return ((name, partial(part, path)) for name, path in commands.data_sets(arguments))

    studies = {
        "synthetic": ("Synthetic families", f"{draws} of each.", SYNTHETIC.items()),
        "bundled": ("scikit-learn's sets", f"{draws} of 90% of the objects.", BUNDLED.items()),
        "halves": (
            "Half of the objects",
            f"{draws} from each set.",
            parts_of_sets(half_of_objects),
        ),
        "classes": (
            "Half of the classes",
            f"{draws} from each set, of at least two classes.",
            parts_of_sets(half_of_classes),
        ),
    }
    for part in arguments.only:
        report(*studies[part])


if __name__ == "__main__":
    main()
