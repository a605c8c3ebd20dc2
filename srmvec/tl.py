"""Cluster an AnnData or a MuData in place, as scanpy's tools do."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from . import __version__, _api
from ._describe import cluster_titles, has_data
from ._input import Views, check_views, is_counted, is_mudata
from ._result import Clustering, fitted_state
from ._runtime import Message, Option, check_type, require

__all__ = ["cluster"]

_KNOWLEDGE = ("known", "must_link", "cannot_link")

_MOST_DENSE_MASSES = 1 << 27  # a gibibyte


def cluster(
    data: Any,
    *,
    use_rep: str | list[str] | Mapping[str, str] | None = None,
    layer: str | Mapping[str, str] | None = None,
    key_added: str = "srmvec",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the observations, and annotate `data` with the result.

    With the default key, it writes:

    - ``obs["srmvec"]``, categorical labels; and the doubt, as ``srmvec_answer``, ``srmvec_mass``,
      ``srmvec_ignorance`` and ``srmvec_margin``;
    - ``obsm["X_srmvec"]``, the embedding, and ``obsm["srmvec_masses"]``, sparse beyond 1 GiB;
    - ``obsp["srmvec_connectivities"]`` and ``obsp["srmvec_distances"]``;
    - ``uns["srmvec"]``, the settings, levels, centres, view weights and focal sets.

    Parameters
    ----------
    data : AnnData or MuData
        Each modality of a MuData is a view, and a cell may lack some.
    use_rep : str, list or dict, optional
        The `obsm` entry to use in place of X. For an AnnData, a list makes a view of each entry,
        and may hold "X". For a MuData, give one name for every modality that has it, or a dict.
    layer : str or dict, optional
        The layer to use in place of X, named likewise.
    key_added : str
        The key of what is written. Pass it to scanpy as `groupby` or `neighbors_key`.
    copy : bool
        Whether to annotate and return a copy.
    **options
        Any option of `srmvec.cluster`. `known` may also name a column of `obs`.

    Returns
    -------
    AnnData, MuData or None
        The copy, if one was asked for.
    """
    if not (is_mudata(data) or isinstance(data, require("anndata", "anndata").AnnData)):
        raise TypeError(
            f"data must be an AnnData or a MuData, not {type(data).__name__}: "
            "srmvec.cluster takes other views"
        )
    check_type("key_added", key_added, str)
    if not key_added or "/" in key_added:
        template = "{} could not be written to a file: it must be a name without a slash"
        raise ValueError(Message(template, Option("key_added", key_added)))
    if options.get("precomputed") is not None:
        raise ValueError(Message("{} is only for srmvec.cluster", Option("precomputed")))
    given = {"use_rep": use_rep, "layer": layer}
    given |= {k: v for k, v in options.items() if k not in _KNOWLEDGE or isinstance(v, str)}
    if isinstance(column := options.get("known"), str):
        options["known"] = _entry(data.obs, column, "known", "obs").tolist()

    views = (_modalities if is_mudata(data) else _representations)(data, use_rep, layer)
    names = data.obs_names
    ids = names.to_numpy(object) if names.is_unique and not is_counted(names) else None
    known: Any = options.get("known")
    if ids is None and hasattr(known, "reindex") and known.index.equals(names):
        options["known"] = known.tolist()  # its index would be taken for row numbers
    result = _api.cluster(replace(views, ids=ids), **options)
    if copy:
        data = data.to_memory(copy=True) if data.isbacked and not is_mudata(data) else data.copy()
    _annotate(data, result, key_added, given)
    return data if copy else None


def _entry(holder: Any, key: Any, option: str, where: str) -> Any:
    if not isinstance(key, str) or key not in holder:
        template = "{} is not in {}, which has {}"
        raise ValueError(Message(template, Option(option, key), where, list(holder.keys())))
    return holder[key]


def _matrix(adata: Any, rep: str | None, layer: str | None, where: str) -> Any:
    if rep not in (None, "X"):
        return _entry(adata.obsm, rep, "use_rep", f"the obsm of {where}")
    if layer is not None:
        return _entry(adata.layers, layer, "layer", f"the layers of {where}")
    if adata.X is None:
        template = "{} has no X: pass {} or {}"
        raise ValueError(Message(template, where, Option("use_rep"), Option("layer")))
    return adata.X


def _refuse_both(where: str) -> None:
    template = "{} and {} both replace the X of {}: give only one"
    raise ValueError(Message(template, Option("use_rep"), Option("layer"), where))


def _representations(adata: Any, use_rep: Any, layer: Any) -> Views:
    if isinstance(use_rep, Mapping) or isinstance(layer, Mapping):
        raise TypeError("a dict names the modalities of a MuData: for an AnnData, give a name")
    reps = list(use_rep) if isinstance(use_rep, list | tuple) else [use_rep or "X"]
    if layer is not None and "X" not in reps:
        _refuse_both("the data")
    matrices = {rep: _matrix(adata, rep, layer, "the data") for rep in reps}
    return check_views({rep: _unindexed(matrix) for rep, matrix in matrices.items()})


def _unindexed(matrix: Any) -> Any:
    """Rows are matched by position, since AnnData lets their names repeat."""
    return matrix.reset_index(drop=True) if hasattr(matrix, "reset_index") else matrix


def _modalities(mdata: Any, use_rep: Any, layer: Any) -> Views:
    reps = _by_modality(mdata, "use_rep", use_rep, "obsm")
    layers = _by_modality(mdata, "layer", layer, "layers")
    views = {}
    for name, adata in mdata.mod.items():
        if reps.get(name, "X") != "X" and name in layers:
            _refuse_both(repr(name))
        if adata.n_obs:
            matrix = _matrix(adata, reps.get(name), layers.get(name), repr(name))
            views[name] = _indexed(matrix, adata.obs_names)
    joined, index = check_views(views), require("pandas", "anndata").Index
    ids = index(np.arange(len(joined.present)).astype(str) if joined.ids is None else joined.ids)
    rows = ids.get_indexer(mdata.obs_names)
    if len(rows) != len(ids) or (rows < 0).any():
        raise ValueError("the MuData's cells are not those of its modalities: call its update()")
    matrices = tuple(matrix[rows] for matrix in joined.matrices)
    return replace(joined, matrices=matrices, present=joined.present[rows])


def _indexed(matrix: Any, names: Any) -> Any:
    if hasattr(matrix, "reset_index"):  # a DataFrame in obsm has them already
        return matrix
    obs = require("pandas", "anndata").DataFrame(index=names)
    in_memory = matrix.to_memory() if hasattr(type(matrix), "to_memory") else matrix
    return require("anndata", "anndata").AnnData(in_memory, obs=obs)


def _by_modality(mdata: Any, option: str, given: Any, slot: str) -> dict[str, str]:
    if isinstance(given, str):
        having = [m for m, adata in mdata.mod.items() if given in getattr(adata, slot)]
        if not having and given != "X":
            raise ValueError(Message("{} is in no modality's {}", Option(option, given), slot))
        return dict.fromkeys(having, given)
    if not isinstance(given, Mapping | None):
        template = "for a MuData, {} must be a name or a dict by modality"
        raise TypeError(Message(template, Option(option)))
    if unknown := [name for name in given or () if name not in mdata.mod]:
        template = "{!r} in {} is none of the modalities {}"
        raise ValueError(Message(template, unknown[0], Option(option), list(mdata.mod)))
    return {name: key for name, key in (given or {}).items() if key is not None}


def _annotate(data: Any, result: Clustering, key: str, given: dict[str, Any]) -> None:
    categorical, frame = require("pandas", "anndata").Categorical, result.to_frame()
    titles, affinity = cluster_titles(result), result.affinity
    data.obs[key] = categorical.from_codes(np.where(has_data(result), result.labels, -1), titles)
    data.obs[f"{key}_answer"] = categorical(frame["answer"])
    for name in ("mass", "ignorance", "margin"):
        data.obs[f"{key}_{name}"] = frame[name].to_numpy()
    data.obsm[f"X_{key}"] = result.embedding
    masses = sp.csr_matrix(result.partition.sparse_masses)
    is_small = masses.shape[0] * masses.shape[1] <= _MOST_DENSE_MASSES
    data.obsm[f"{key}_masses"] = masses.toarray() if is_small else masses
    data.obsp[f"{key}_connectivities"], data.obsp[f"{key}_distances"] = _neighbor_graphs(result)

    settings = fitted_state(result).learned.settings
    for stale in (f"{key}_colors", f"{key}_answer_colors", f"dendrogram_{key}"):
        data.uns.pop(stale, None)  # scanpy made these for the clusters of an earlier run
    data.uns[key] = {
        # scanpy reads these three through neighbors_key.
        "connectivities_key": f"{key}_connectivities",
        "distances_key": f"{key}_distances",
        "params": {
            "method": "srmvec",
            "metric": "euclidean",
            "use_rep": f"X_{key}",
            "n_neighbors": settings.n_neighbors,
            "random_state": settings.random_state,
            "preset": settings.preset,
        },
        # As text, since a file cannot hold None, sets or ragged lists.
        "options": json.dumps(given, default=lambda x: x.tolist() if np.ndim(x) else str(x)),
        "version": __version__,
        "levels": np.array(result.levels),
        "centers": data.obs_names[result.centers].to_numpy(object),
        "focal_sets": result.partition.focal_sets,
        "view_names": np.array(affinity.view_names, object),
        "view_weights": affinity.view_weights,
        "scalings": np.array(affinity.scalings, object),
    }


def _neighbor_graphs(result: Clustering) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """Return W in UMAP's form, symmetric and from 0 to 1, and the lengths of its links."""
    links, z = sp.csr_matrix(result.affinity.graph, dtype=np.float32), result.embedding
    links.eliminate_zeros()
    rows = np.repeat(np.arange(len(z)), np.diff(links.indptr))
    links.data /= links.max(axis=1).toarray().ravel()[rows]
    distances = links.copy()
    for part in np.array_split(np.arange(links.nnz), 1 + links.nnz // 2**16):
        distances.data[part] = np.linalg.norm(z[rows[part]] - z[links.indices[part]], axis=1)
    return sp.csr_matrix(links + links.T - links.multiply(links.T)), distances
