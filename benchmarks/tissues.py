"""Score the regions of tissues beside BANKSY, and networks with and without their links."""

import argparse
import io
import json
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.io import loadmat
from suite.commands import figures, print_table

import srmvec
from srmvec.metrics import ari

_LAMBDAS = (0.2, 0.8)  # BANKSY's weights of the neighbourhood: for cell types, and for regions
_RESOLUTION = 0.5
_NETWORKS = (
    "Cora",
    "corpus/classic/ACM",
    "network/DBLP",
    "network/Wiki",
    "network/Facebook-pages",
    "network/Cornell",
    "corpus/classic/Texas",
    "corpus/classic/Wisconsin",
)
_OURS = "ARI untold / told the number of classes, without and with `{}=`, and the say of the links."


class Study(NamedTuple):
    """A shuffled set: one view, its classes (0 for unlabelled), and `spatial` or `links`."""

    view: Any
    truth: np.ndarray
    batch: np.ndarray | None
    linking: dict[str, Any]

    def score(self, labels: np.ndarray) -> float:
        """Return the ARI among the labelled objects."""
        return ari(self.truth[self.truth > 0], labels[self.truth > 0])


def load(path: Path, seed: int) -> Study:
    """Read a tissue, or a network: of its views, the first square one is the links."""
    stored = loadmat(path)
    truth = stored["y"].ravel()
    order = np.random.default_rng(seed).permutation(len(truth))
    matrices = [sp.csr_array(x) if sp.issparse(x) else x for x in stored["X"].ravel()]
    view = next(x for x in matrices if x.shape[1] != len(truth))[order]
    batch = stored["batch"].ravel()[order] if "batch" in stored else None
    if "coordinates" in stored:
        return Study(view, truth[order], batch, {"spatial": stored["coordinates"][order]})
    links = sp.csr_array(next(x for x in matrices if x.shape[1] == len(truth)))
    truth = np.unique(truth, return_inverse=True)[1] + 1
    return Study(view, truth[order], batch, {"links": links[order][:, order]})


def ours(study: Study, seed: int) -> list[float]:
    """Cluster without the links and with them, untold and told. The links' say comes last."""
    count = len(set(study.truth) - {0})
    scores = []
    for linking in ({}, study.linking):
        affinity = srmvec.learn_affinity(
            study.view, batch=study.batch, random_state=seed, **linking
        )
        for n_clusters in (None, count):
            scores.append(study.score(srmvec.cluster(affinity, n_clusters=n_clusters).labels))
    return [*scores, affinity.link_say]


def banksy(study: Study) -> list[float]:
    """Run BANKSY on logged counts of one depth. Sections are centred, and laid side by side."""
    import anndata
    from banksy.cluster_methods import run_Leiden_partition
    from banksy.embed_banksy import generate_banksy_matrix
    from banksy.initialize_banksy import initialize_banksy
    from banksy_utils.umap_pca import pca_umap

    x = sp.csr_array(study.view).toarray().astype(float)
    if x.min() >= 0:
        depths = np.maximum(x.sum(axis=1, keepdims=True), 1)
        x = np.log1p(x / depths * np.median(depths))
    places = study.linking["spatial"].astype(float)
    if study.batch is not None:
        places[:, 0] += 2 * np.ptp(places) * study.batch
        for section in np.unique(study.batch):
            x[study.batch == section] -= x[study.batch == section].mean(axis=0)
    cells = anndata.AnnData(x, obsm={"xy": places})
    cells.obs[["x", "y"]] = places
    with redirect_stdout(io.StringIO()):
        plots = ("plt_edge_hist", "plt_nbr_weights", "plt_theta")
        state = initialize_banksy(cells, ("x", "y", "xy"), **dict.fromkeys(plots, False))
        state = generate_banksy_matrix(cells, state, list(_LAMBDAS), max_m=1)[0]
        pca_umap(state, plt_remaining_var=False)
        found = run_Leiden_partition(state, [_RESOLUTION], match_labels=False)[0]
    return [study.score(labels.dense) for labels in found.sort_values("lambda_param")["labels"]]


def score_set(path: Path, seeds: list[int], cache: Path | None) -> np.ndarray:
    """Average each figure over the seeds. With a cache, add BANKSY's, which it may hold."""
    print(path.stem, file=sys.stderr)
    runs = []
    for seed in seeds:
        study = load(path, seed)
        runs.append(ours(study, seed))
        if cache:
            cached = cache / f"banksy-{path.stem}-{seed}.json"
            if not cached.exists():
                cached.write_text(json.dumps(banksy(study)))
            runs[-1] += json.loads(cached.read_text())
    return np.mean(runs, axis=0)


def _rows(paths: list[Path], seeds: list[int], cache: Path | None = None) -> list[list[str]]:
    board = {path.stem: score_set(path, seeds, cache) for path in paths}
    board[f"mean of all {len(paths)}"] = np.mean(list(board.values()), axis=0)
    return [
        [name, *(figures(part, 2) for part in np.split(scores, [2, 4, 5]) if part.size)]
        for name, scores in board.items()
    ]


def main() -> None:
    """Run the command."""
    parts = ("tissues", "networks")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="the folder that holds spatial/, network/ and the corpus")
    add("--only", nargs="+", choices=parts, default=parts, help="only these parts")
    add("--seeds", nargs="+", type=int, default=[0], help="of the shuffles and fits to average")
    add("--cache", type=Path, default=Path(".scoreboard"), help="the folder of BANKSY's scores")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header = ["set", "without", "with", "say"]

    if "tissues" in arguments.only:
        paths = sorted(arguments.folder.glob("spatial/*.mat"))
        paths = [path for path in paths if not path.stem.endswith("-types")]
        if not paths:
            sys.exit(f"{arguments.folder / 'spatial'} has no .mat files")
        arguments.cache.mkdir(parents=True, exist_ok=True)
        note = (
            f"{_OURS.format('spatial')} BANKSY (the package pybanksy) is untold, at a lambda of "
            f"{figures(_LAMBDAS, 1)}, with Leiden at {_RESOLUTION}."
        )
        rows = _rows(paths, arguments.seeds, arguments.cache)
        print_table("Regions of tissues", note, [*header, "BANKSY"], rows)
    if "networks" in arguments.only:
        paths = [arguments.folder / f"{name}.mat" for name in _NETWORKS]
        print_table("Networks", _OURS.format("links"), header, _rows(paths, arguments.seeds))


if __name__ == "__main__":
    main()
