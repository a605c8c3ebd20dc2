"""Cluster an AnnData or a MuData in place, as scanpy's tools do."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse as sp

from . import __version__, _api
from ._describe import cluster_titles
from ._input import (
    Table,
    Views,
    check_views,
    choose_entries,
    entry_table,
    find_entry,
    in_memory,
    is_counted,
    is_instance,
    is_joint,
    is_mudata,
    match_rows,
)
from ._result import Clustering, provenance_of
from ._utils import Message, Option, check_type, require, warn
from .io._saved.archive import from_bytes, to_bytes

__all__ = ["cluster", "result"]

_CONSTRAINTS = ("known", "must_link", "cannot_link")

_MOST_DENSE_MASSES = 1 << 27  # a gibibyte


def cluster(
    data: Any,
    *,
    use_rep: str | list[str] | Mapping[str, str] | None = None,
    layer: str | Mapping[str, str] | None = None,
    batch_key: str | list[str] | None = None,
    result: Clustering | None = None,
    key_added: str = "srmvec",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the observations, and annotate `data` with the result.

    With the default key, it writes:

    - ``obs["srmvec"]``, categorical labels; and the doubt, as ``srmvec_answer``,
      ``srmvec_probability``, ``srmvec_mass``, ``srmvec_ignorance``, ``srmvec_margin`` and
      ``srmvec_novelty``;
    - ``obsm["X_srmvec"]``, the embedding, and ``obsm["srmvec_masses"]``, sparse beyond 1 GiB;
    - ``obsp["srmvec_connectivities"]`` and ``obsp["srmvec_distances"]``;
    - ``uns["srmvec"]``, the settings, evidence, levels, centres, view weights and focal sets;
      and the whole result, which `result` reads.

    Parameters
    ----------
    data : AnnData or MuData
        Each modality of a MuData is a view, and a cell may lack some. Sample tags, and
        modalities without X, are left out unless `use_rep` names them.
    use_rep : str, list or dict, optional
        The `obsm` entry, or "raw", to use in place of X. For an AnnData, a list makes a view of
        each entry, and may hold "X". For a MuData, give one name for every modality that has it,
        or a dict; a name that no modality has is looked up in the MuData's own `obsm`.
    layer : str or dict, optional
        The layer to use in place of X, named likewise.
    batch_key : str or list, optional
        The column or columns of `obs` with the batches that are to be removed, such as "donor",
        or one of a modality as in "rna:donor".
    result : Clustering, optional
        A result of these cells, such as an edited one, to write in place of a new fit.
    key_added : str
        The key of what is written. Pass it to scanpy as `groupby`.
    copy : bool
        Whether to annotate and return a copy.
    **options
        Any option of `srmvec.cluster`. `known` may also name a column of `obs`, or one of a
        modality as in "rna:kind".

    Returns
    -------
    AnnData, MuData or None
        The copy, if one was asked for.
    """
    _check_annotated(data)
    check_type("key_added", key_added, str)
    if not key_added or "/" in key_added:
        template = "{} could not be written to a file: it must be a name without a slash"
        raise ValueError(Message(template, Option("key_added", key_added)))
    if options.get("precomputed") is not None:
        raise ValueError(Message("{} is only for srmvec.cluster", Option("precomputed")))
    if options.pop("batch", None) is not None:
        raise TypeError("name the batches' column of obs with batch_key, in place of batch")
    given = {"use_rep": use_rep, "layer": layer}
    if batch_key is not None:
        given["batch_key"] = batch_key
    given |= {k: v for k, v in options.items() if k not in _CONSTRAINTS or isinstance(v, str)}
    if result is not None:
        check_type("result", result, Clustering)
        if idle := [name for name, value in (given | options).items() if value is not None]:
            template = "{} has no effect on a result that is given: leave it out"
            raise ValueError(Message(template, Option(idle[0])))
    if copy:
        data = _copy_in_memory(data)
    elif data.isbacked and data.is_view:
        template = "a part of a file on disk cannot be annotated: pass {} for a copy in memory"
        raise ValueError(Message(template, Option("copy", True)))

    if result is None:
        views = (_modalities if is_mudata(data) else _representations)(data, use_rep, layer)
        options["known"] = _cell_values(data, options.get("known"), "known")
        if batch_key is not None:
            options["batch"] = _batch_columns(data, batch_key)
        result = _api.cluster(replace(views, ids=_cell_ids(data)), **options)
    else:
        given = {"edits": list(result.edits)}
    _annotate(data, result, key_added, given)
    return data if copy else None


def result(data: Any, key: str = "srmvec") -> Clustering:
    """Return the `Clustering` that `cluster` wrote, also after `data` was saved and read.

    It is of the cells that were clustered, in their order then. Changes that were since made to
    the column of labels are not in it: `srmvec.markers` and `srmvec.compare` take that column.

    Parameters
    ----------
    data : AnnData or MuData
    key : str
        The `key_added` that it was written under.

    Returns
    -------
    Clustering
    """
    _check_annotated(data)
    check_type("key", key, str)
    if not _holds_result(data.uns.get(key)):
        others = [name for name, entry in data.uns.items() if _holds_result(entry)]
        advice = f"the keys that do are {others}" if others else "run srmvec.tl.cluster first"
        raise ValueError(f"uns[{key!r}] holds no result: {advice}")
    found = from_bytes(np.asarray(data.uns[key]["result"]), f"uns[{key!r}]")
    if not _is_in_order(data, found):
        warn(
            f"the result is of the {len(found.labels)} cells that were clustered, which are not "
            f"these {data.n_obs} in this order: its rows are not those of obs"
        )
    return found


def _check_annotated(data: Any) -> None:
    if not (is_mudata(data) or isinstance(data, require("anndata", "anndata").AnnData)):
        raise TypeError(
            f"data must be an AnnData or a MuData, not {type(data).__name__}: "
            "srmvec.cluster takes other views"
        )


def _holds_result(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "result" in entry and "connectivities_key" in entry


def _cell_ids(data: Any) -> np.ndarray | None:
    names = data.obs_names
    return names.to_numpy(object) if names.is_unique and not is_counted(names) else None


def _is_in_order(data: Any, result: Clustering) -> bool:
    """Say whether the cells are a result's objects, as far as their names can tell."""
    names = data.obs_names
    if len(names) != len(result.labels):
        return False
    if result.ids is not None:
        return np.array_equal(result.ids, names)
    return is_counted(names) or not (names.is_unique and names.astype(str).str.isdecimal().all())


def _objects_of_cells(data: Any, result: Clustering) -> np.ndarray:
    """Return each cell's row in a result, which must have them all."""
    n = len(result.labels)
    keys = _cell_ids(data)
    counted = range(data.n_obs) if is_counted(data.obs_names) else None
    objects = match_rows(counted if keys is None else keys, data.n_obs, result.ids, n, "data")
    if (objects < 0).any():
        raise ValueError(
            f"the result lacks {(objects < 0).sum()} of the cells, such as "
            f"{data.obs_names[objects.argmin()]!r}: srmvec.update adds cells to a result"
        )
    return objects


def _copy_in_memory(data: Any) -> Any:
    if not data.isbacked:
        return data.copy()
    if not is_mudata(data):
        return data.to_memory(copy=True)
    # A MuData on disk can only copy itself to another file.
    modalities = {name: adata.to_memory(copy=True) for name, adata in data.mod.items()}
    slots = "obsm", "varm", "obsp", "varp", "obsmap", "varmap", "uns"
    parts = {slot: deepcopy(dict(getattr(data, slot))) for slot in slots}
    return type(data)(modalities, obs=data.obs.copy(), var=data.var.copy(), axis=data.axis, **parts)


def _cell_values(data: Any, column: Any, option: str) -> Any:
    """Look up a column that is given by name. Cells whose names repeat go by position."""
    if isinstance(column, str):
        column = _obs_column(data, column, option)
    if data.obs_names.is_unique or not is_instance(column, "pandas", "Series"):
        return column
    if column.index.equals(data.obs_names):
        return column.tolist()
    if column.index.isin(data.obs_names).any():
        template = "the cells' names repeat, so {} must list all of them in their order"
        raise ValueError(Message(template, Option(option)))
    return column


def _batch_columns(data: Any, batch_key: Any) -> dict[str, Any]:
    keys = batch_key if isinstance(batch_key, list | tuple) else [batch_key]
    if not keys or not all(isinstance(key, str) for key in keys):
        raise TypeError("batch_key must be the name of a column of obs, or a list of such names")
    return {key: _cell_values(data, key, "batch_key") for key in keys}


def _obs_column(data: Any, name: str, option: str) -> Any:
    """Return a column of obs. In a MuData, "rna:kind" may be the column "kind" of one modality."""
    if name in data.obs.columns:
        return in_memory(data.obs[[name]])[name]
    modality, _, column = name.partition(":")
    if is_mudata(data) and modality in data.mod and column in data.mod[modality].obs.columns:
        return data.mod[modality].obs[column]
    template = "{} is not in obs, which has {}"
    raise ValueError(Message(template, Option(option, name), list(data.obs.columns)))


def _entry(adata: Any, rep: str | None, layer: str | None, where: str) -> str:
    """Return the entry that the two options choose, such as "obsm/X_pca"."""
    if rep in (None, "X") and layer is None:
        return find_entry(adata, "X", where)
    if layer is None:
        option, name, slot = "use_rep", rep, "obsm"
    elif rep in (None, "X"):
        option, name, slot = "layer", layer, "layers"
    else:
        _refuse_both(where)
    if name == "raw" and adata.raw is not None and name not in getattr(adata, slot):
        return "raw/X"
    if not isinstance(name, str) or name not in getattr(adata, slot):
        template = "{} is not in the {} of {}, which has {}"
        held = list(getattr(adata, slot))
        raise ValueError(Message(template, Option(option, name), slot, where, held))
    return f"{slot}/{name}"


def _refuse_both(where: str) -> NoReturn:
    template = "{} and {} both replace the X of {}: give only one"
    raise ValueError(Message(template, Option("use_rep"), Option("layer"), where))


def _representations(adata: Any, use_rep: Any, layer: Any) -> Views:
    if isinstance(use_rep, Mapping) or isinstance(layer, Mapping):
        raise TypeError("a dict names the modalities of a MuData: for an AnnData, give a name")
    reps = list(use_rep) if isinstance(use_rep, list | tuple) else [use_rep or "X"]
    if layer is not None and "X" not in reps:
        _refuse_both("the data")
    chosen = {rep: _entry(adata, rep, layer if rep == "X" else None, "the data") for rep in reps}
    return check_views({rep: _by_position(adata, entry) for rep, entry in chosen.items()})


def _by_position(data: Any, entry: str) -> Any:
    """Return an entry without the cells' names, which AnnData lets repeat."""
    table = entry_table(data, entry)
    return table._replace(index=None) if isinstance(table, Table) else table.reset_index(drop=True)


def _modalities(mdata: Any, use_rep: Any, layer: Any) -> Views:
    if is_joint(mdata, use_rep):
        if layer is not None:
            _refuse_both("the data")
        return check_views({use_rep: _by_position(mdata, f"obsm/{use_rep}")})
    reps = _by_modality(mdata, "use_rep", use_rep, "obsm")
    layers = _by_modality(mdata, "layer", layer, "layers")
    wanted = {
        name: _entry(mdata.mod[name], reps.get(name), layers.get(name), repr(name))
        for name in reps | layers
    }
    tables = {
        name: entry_table(mdata.mod[name], entry)
        for name, entry in choose_entries(mdata, wanted).items()
        if mdata.mod[name].n_obs
    }
    views = check_views(tables, cells=mdata.obs_names)
    names = np.arange(len(views.present)).astype(str) if views.ids is None else views.ids
    if not np.array_equal(names, mdata.obs_names):
        raise ValueError("the MuData's cells are not those of its modalities: call its update()")
    return views


def _by_modality(mdata: Any, option: str, given: Any, slot: str) -> dict[str, str]:
    if given == "X" and option == "use_rep":
        return {}
    if isinstance(given, str):
        having = [
            name
            for name, adata in mdata.mod.items()
            if given in getattr(adata, slot) or (given == "raw" and adata.raw is not None)
        ]
        if not having:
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
    categorical = require("pandas", "anndata").Categorical
    objects = _objects_of_cells(data, result)
    stored = to_bytes(result)  # which may refuse, so nothing is written before it
    frame = result.to_frame().iloc[objects]
    titles, affinity = cluster_titles(result), result.affinity
    # Even a cell without data has its label: scanpy's paga crashes on a missing one, and
    # rank_genes_groups refuses a group of one cell.
    data.obs[key] = categorical.from_codes(result.labels[objects], titles)
    data.obs[f"{key}_answer"] = categorical(frame["answer"])
    for name in ("probability", "mass", "ignorance", "margin", "novelty"):
        data.obs[f"{key}_{name}"] = frame[name].to_numpy()
    data.obsm[f"X_{key}"] = result.embedding[objects]
    masses = sp.csr_matrix(result.partition.sparse_masses[objects])
    is_small = masses.shape[0] * masses.shape[1] <= _MOST_DENSE_MASSES
    data.obsm[f"{key}_masses"] = masses.toarray() if is_small else masses
    for name, graph in zip(("connectivities", "distances"), _neighbor_graphs(result), strict=True):
        data.obsp[f"{key}_{name}"] = graph[objects][:, objects]

    provenance = provenance_of(result)
    cells = np.full(len(result.labels), "", object)  # a centre that was dropped has no name
    cells[objects] = data.obs_names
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
            "n_neighbors": provenance.n_neighbors,
            "random_state": provenance.random_state,
            "preset": provenance.preset,
        },
        # As text, since a file cannot hold None, sets or ragged lists.
        "options": json.dumps(
            given, default=lambda x: np.asarray(x).tolist() if np.ndim(x) else str(x)
        ),
        "version": __version__,
        "evidence": result.evidence,
        "levels": np.array(result.levels),
        "centers": cells[result.centers],
        "focal_sets": result.partition.focal_sets,
        "view_names": np.array(affinity.view_names, object),
        "view_weights": affinity.view_weights,
        "scalings": np.array(affinity.scalings, object),
        "result": stored,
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
