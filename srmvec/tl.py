"""Cluster an AnnData or a MuData in place, as scanpy's tools do.

All that is written of a cell goes into `obs`, `obsm` or `obsp`, so that it moves and leaves with
that cell. No values are copied: `uns` only says which of the data's matrices were the views.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from . import __version__, _api
from ._constraints import check_constraints
from ._describe import labelled, sum_known
from ._input import (
    Table,
    Views,
    check_views,
    choose_entries,
    entries,
    entry_table,
    find_entry,
    in_memory,
    is_counted,
    is_instance,
    is_joint,
    is_mudata,
    keys_of,
    match_rows,
)
from ._links import check_links
from ._masses import Table as Masses
from ._masses import coarsen
from ._params import options_of
from ._result import Clustering, is_fitted
from ._utils import check_type, require, row_shares, shared_slices, warn
from .io._saved.archive import from_bytes

__all__ = ["cluster", "result"]

# Where a view is: its modality, or None for the data itself; and an entry such as "obsm/X_pca".
Source = tuple[str | None, str]

_MOST_DENSE_MASSES = 1 << 27  # a gibibyte


def cluster(
    data: Any,
    *,
    use_rep: str | list[str] | Mapping[str, str] | None = None,
    layer: str | Mapping[str, str] | None = None,
    batch_key: str | list[str] | None = None,
    spatial_key: str | None = None,
    result: Clustering | None = None,
    key_added: str = "srmvec",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the observations, and annotate `data` with the result.

    With the default key, it writes:

    - ``obs["srmvec"]``, categorical labels; and the doubt, as ``srmvec_answer``,
      ``srmvec_probability``, ``srmvec_mass``, ``srmvec_ignorance``, ``srmvec_margin`` and
      ``srmvec_novelty``; and ``srmvec_is_center``;
    - ``obsm["X_srmvec"]``, the embedding, and ``obsm["srmvec_masses"]``, sparse beyond 1 GiB;
    - ``obsp["srmvec_connectivities"]`` and ``obsp["srmvec_distances"]``;
    - ``uns["srmvec"]``, the options, evidence, levels, view weights and focal sets;
    - for `result`, ``obsm["srmvec_state"]``; any pairs, links or places; and any batches or
      covariates that `obs` does not already hold; all under names that begin with ``srmvec_``.

    Cells without any data are labelled "no data".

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
    spatial_key : str, optional
        The `obsm` entry with the cells' places, such as "spatial", to find the regions of a tissue.
    result : Clustering, optional
        A result of these cells, such as an edited one, to write in place of a new fit.
    key_added : str
        The key of what is written. Pass it to scanpy as `groupby`.
    copy : bool
        Whether to annotate and return a copy.
    **options
        Any option of `srmvec.cluster`. `known` may also name a column of `obs`, and `covariates`
        one or several; or those of a modality, as in "rna:kind". `links` may name an entry of
        `obsp`, such as squidpy's "spatial_connectivities".

    Returns
    -------
    AnnData, MuData or None
        The copy, if one was asked for.
    """
    _check_annotated(data)
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ValueError(f"key_added must be a name without a slash, unlike {key_added!r}")
    if options.get("precomputed") is not None:
        raise ValueError("precomputed= is only for srmvec.cluster")
    if options.pop("batch", None) is not None:
        raise TypeError("name the batches' column of obs with batch_key, in place of batch")
    chosen = {
        "use_rep": use_rep,
        "layer": layer,
        "batch_key": batch_key,
        "spatial_key": spatial_key,
    }
    if result is not None:
        check_type("result", result, Clustering)
        if idle := [name for name, value in (chosen | options).items() if value is not None]:
            raise ValueError(f"{idle[0]}= has no effect on a result that is given: leave it out")
    if copy:
        data = _copy_in_memory(data)
    elif data.isbacked and data.is_view:
        raise ValueError("a part of a file on disk cannot be annotated: pass copy=True")

    if result is None:
        sources = _chosen_sources(data, use_rep, layer)
        views: Any = _views(data, sources, options.get("missing"))
        options = _looked_up(data, batch_key, spatial_key, options)
        result = _api.cluster(views, **options)
        rows = np.arange(data.n_obs)
        # A result does not keep its links, so one that is given relies on those of an earlier call.
        if links := check_links(options.get("links"), None, None, views):
            data.obsp[f"{key_added}_links"] = sp.csr_matrix(links.weights)
    else:
        rows = _rows_in(result, data)
        sources = _fitted_sources(data, result, rows)
        views = sources and _views(data, sources, result._params.missing)
    _annotate(data, key_added, result, rows, sources, views)
    return data if copy else None


def result(data: Any, key: str = "srmvec") -> Clustering:
    """Return the `Clustering` that `cluster` wrote, also after `data` was saved and read.

    It is of the cells that `data` has now, in their order, with the masses that were written.
    Changes that were since made to the column of labels are not in it: `srmvec.markers` and
    `srmvec.compare` take that column.

    The graph is learned again from the matrices that were clustered, wherever `data` now keeps
    them, so this takes as long as the fit did.

    Parameters
    ----------
    data : AnnData or MuData
    key : str
        The `key_added` that it was written under.

    Returns
    -------
    Clustering

    Warns
    -----
    UserWarning
        If those matrices have been changed or removed. The embedding then stands in for them, so
        the result can still be edited and described, but `srmvec.predict` refuses new cells.
    """
    _check_annotated(data)
    keys = [
        name for name, own in data.uns.items() if isinstance(own, Mapping) and "focal_sets" in own
    ]
    if key not in keys:
        advice = f"the keys that do are {keys}" if keys else "run srmvec.tl.cluster first"
        raise ValueError(f"uns[{key!r}] holds no result: {advice}")
    stored = data.uns[key]
    masses = sp.csr_array(in_memory(_held(data, "obsm", "key", f"{key}_masses")))
    if "result" in stored:  # version 0.3 kept a saved result here
        saved = from_bytes(np.asarray(stored["result"]), f"uns[{key!r}]")
        if saved.partition._has_masses(masses):
            return saved
        return result(cluster(data, result=saved, key_added=key, copy=True), key)

    record = json.loads(stored["record"])
    labels, is_known, claims, *checksums = np.asarray(_held(data, "obsm", "key", f"{key}_state")).T
    labels = labels.astype(int)
    names = np.array(record["names"], dtype=object)
    options = json.loads(stored["options"])
    known = {row: names[labels[row]] for row in np.flatnonzero(is_known)}
    must, cannot = (
        np.transpose(sp.find(in_memory(data.obsp.get(f"{key}_{kind}", [[0]])))[:2])
        for kind in ("must", "cannot")
    )
    options["known"] = check_constraints(known, must, cannot, data.n_obs, None)

    # A cluster whose cells are all gone is dropped, and a centre that is gone has a successor.
    kept = np.unique(labels[labels >= 0])
    if "n_clusters" in options:
        options["n_clusters"] = len(kept)
    centers = np.array([np.where(labels == k, claims, -1).argmax() for k in kept])
    fitted = _fit_again(data, key, record, checksums, options)
    table = fitted._grouping.table._replace(masses=masses, focal=stored["focal_sets"])
    if len(kept) < len(names):
        table = _among_clusters(table, kept)
    edits = tuple(record["edits"])
    return fitted._regrouped(
        fitted._grouping._replace(table=table, centers=centers, names=names[kept], edits=edits)
    )


def _among_clusters(table: Masses, kept: np.ndarray) -> Masses:
    """Drop the other clusters, and keep the ratios between the probabilities of these."""
    focal = table.focal
    left = np.append(1, focal[1:, kept].sum(axis=1) / focal[1:].sum(axis=1))  # the first is empty
    masses = row_shares(table.masses @ sp.diags_array(left, format="csr"))
    return coarsen(table._replace(masses=masses, focal=focal[:, kept]), np.arange(len(kept)))


def _fit_again(
    data: Any, key: str, record: dict[str, Any], checksums: list[Any], options: dict[str, Any]
) -> Clustering:
    """Cluster the views that have these checksums; or the embedding, if they are gone."""
    missing = options.get("missing")

    def has(wanted: np.ndarray, source: Source) -> bool:
        return np.allclose(sum_known(*_views(data, {"view": source}, missing).matrices), wanted)

    try:
        sources = {
            name: _find(data, source, partial(has, own))
            for (name, source), own in zip(record["sources"].items(), checksums, strict=True)
        }
        given = _looked_up(data, None, record.get("spatial"), {"links": record.get("links")})
        for option, own in record["columns"].items():
            given[option] = {title: _cell_values(data, own[title], option) for title in own}
        views = _views(data, sources, missing)
    except ValueError:  # one of them has been removed, or was never there
        warn(
            f"not all that was clustered is still in the data, so "
            f"obsm['X_{key}'] stands in for the views: to predict, keep the values in a layer"
        )
        views = _views(data, {f"X_{key}": (None, _entry(data, f"X_{key}", None))}, None)
        given = {}
        options = {name: options[name] for name in options.keys() - options_of("graph")}
    with warnings.catch_warnings(action="ignore"):  # the first fit has given them
        return _api.cluster(views, **given | options)


def _check_annotated(data: Any) -> None:
    if not (is_mudata(data) or isinstance(data, require("anndata", "anndata").AnnData)):
        raise TypeError(
            f"data must be an AnnData or a MuData, not {type(data).__name__}: "
            "srmvec.cluster takes other views"
        )


def _rows_in(result: Clustering, data: Any) -> np.ndarray:
    """Return each cell's row in a result, which must have them all."""
    keys = keys_of(data.obs_names) if data.obs_names.is_unique else None
    objects = match_rows(keys, data.n_obs, result.ids, len(result.labels), "data")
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


def _looked_up(data: Any, batch_key: Any, spatial_key: Any, options: Any) -> dict[str, Any]:
    """Return the arguments of `srmvec.cluster`, with the data's entries in place of their names."""
    options = options | {"known": _cell_values(data, options.get("known"), "known")}
    for option, given in ("batch", batch_key), ("covariates", options.get("covariates")):
        names = given if isinstance(given, list | tuple) else [given]
        if names and all(isinstance(name, str) for name in names):
            spelled = option.replace("batch", "batch_key")
            options[option] = {name: _cell_values(data, name, spelled) for name in names}
        elif option == "batch" and given is not None:
            raise TypeError(
                "batch_key must be the name of a column of obs, or a list of such names"
            )
    if spatial_key is not None:
        options["spatial"] = np.asarray(_held(data, "obsm", "spatial_key", spatial_key))
    if isinstance(options.get("links"), str):
        options["links"] = in_memory(_held(data, "obsp", "links", options["links"]))
    return options


def _held(data: Any, slot: str, option: str, name: Any, where: str = "the data") -> Any:
    """Return the entry that an option names."""
    held = getattr(data, slot)
    if name not in held:
        raise ValueError(f"{option}={name!r} is not in the {slot} of {where}, which has {[*held]}")
    return held[name]


def _cell_values(data: Any, column: Any, option: str) -> Any:
    """Look up a column of obs that is given by name; in a MuData, perhaps as "rna:kind"."""
    if isinstance(column, str):
        modality, _, name = column.partition(":")
        if column in data.obs.columns or modality not in getattr(data, "mod", ()):
            _held(data, "obs", option, column)
            return in_memory(data.obs[[column]])[column]
        column = _held(data.mod[modality], "obs", option, name, repr(modality))
    names = data.obs_names
    is_labelled = is_instance(column, "pandas", "Series") and column.index.isin(names).any()
    if is_labelled and not (names.is_unique or names.equals(column.index)):
        raise ValueError(f"the cells' names repeat, so {option} must list them all in their order")
    return column


def _chosen_sources(data: Any, use_rep: Any, layer: Any) -> dict[str, Source]:
    """Return the views that the two options choose."""
    if is_mudata(data) and not is_joint(data, use_rep):
        reps = _by_modality(data, "use_rep", use_rep)
        layers = _by_modality(data, "layer", layer)
        wanted = {
            name: _entry(data.mod[name], reps.get(name, "X"), layers.get(name), repr(name))
            for name in reps | layers
        }
        chosen = choose_entries(data, wanted)
        return {name: (name, entry) for name, entry in chosen.items() if data.mod[name].n_obs}
    if isinstance(use_rep, Mapping) or isinstance(layer, Mapping):
        raise TypeError("a dict names the modalities of a MuData: for an AnnData, give a name")
    listed = use_rep if isinstance(use_rep, list | tuple) else [use_rep or "X"]
    return {
        rep: (None, _entry(data, rep, layer if rep == "X" or "X" not in listed else None))
        for rep in listed
    }


def _entry(adata: Any, rep: str, layer: str | None, where: str = "the data") -> str:
    if rep != "X" and layer is not None:
        raise ValueError(f"use_rep= and layer= both replace the X of {where}: give only one")
    slot, option, name = ("layers", "layer", layer) if layer else ("obsm", "use_rep", rep)
    if name in ("X", "raw") and name not in getattr(adata, slot):
        return find_entry(adata, name, where)
    _held(adata, slot, option, name, where)
    return f"{slot}/{name}"


def _by_modality(mdata: Any, option: str, given: Any) -> dict[str, str]:
    """Return the name that an option gives for each modality that it applies to."""
    if given is None or given == "X":
        return {}
    if isinstance(given, str):
        having = [name for name, adata in mdata.mod.items() if given in entries(adata)]
        return dict.fromkeys(having or mdata.mod, given)  # if none has it, `_entry` will say so
    if not isinstance(given, Mapping):
        raise TypeError(f"for a MuData, {option} must be a name or a dict by modality")
    for name in given.keys() - mdata.mod.keys():
        raise ValueError(f"{name!r} in {option}= is none of the modalities {list(mdata.mod)}")
    return {name: key for name, key in given.items() if key is not None}


def _views(data: Any, sources: Mapping[str, Source | None], missing: Any) -> Views:
    """Return the views in these places, with a row for each cell."""
    cells = data.obs_names

    def table(modality: str | None, entry: str) -> Any:
        own = entry_table(data.mod[modality] if modality else data, entry)
        if modality or cells.is_unique:  # AnnData allows them to repeat
            return own
        return own._replace(index=None) if isinstance(own, Table) else own.reset_index(drop=True)

    tables = {name: own and table(*own) for name, own in sources.items()}
    views = check_views(tables, cells=cells, missing=missing)
    if len(views.present) != len(cells) or (views.ids is not None and (views.ids != cells).any()):
        raise ValueError("the MuData's cells are not those of its modalities: call its update()")
    has_ids = cells.is_unique and not is_counted(cells)
    return replace(views, ids=cells.to_numpy(object) if has_ids else None, indexed=True)


def _find(data: Any, likeliest: Any, is_wanted: Callable[[Source], bool]) -> Source:
    """Return the first of the data's matrices that passes a test, starting with the likeliest."""
    members = data.mod if is_mudata(data) else {None: data}
    places = {(name, entry) for name, own in members.items() for entry in entries(own).values()}
    places |= {(None, f"obsm/{name}") for name in data.obsm}
    for source in sorted(places, key=lambda place: (list(place) != likeliest, str(place))):
        # Many of them are no views at all, or have other columns.
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            if is_wanted(source):
                return source
    raise ValueError("none of the data's matrices has the values of the view")


def _fitted_sources(data: Any, result: Clustering, rows: np.ndarray) -> dict[str, Source]:
    """Find all the views of a result in the data, or none."""
    names = result.affinity.view_names

    def holds(name: str, scaling: str, source: Source) -> bool:
        if scaling == "unused":  # so nothing is known of its values
            return name in (source[0], source[1].rpartition("/")[2])
        views = _views(data, dict.fromkeys(names) | {name: source}, result._params.missing)
        return is_fitted(result, views, rows)

    with suppress(ValueError):
        return {
            name: _find(data, [name, "X"], partial(holds, name, scaling))
            for name, scaling in zip(names, result.affinity.scalings, strict=True)
        }
    if not data.obs_names.is_unique:
        raise ValueError(
            "the cells' names repeat, and their values do not show that they are in the order of "
            "the result: call obs_names_make_unique() before clustering"
        )
    return {}


def _annotate(
    data: Any,
    key: str,
    result: Clustering,
    rows: np.ndarray,
    sources: dict[str, Source],
    views: Views | None,
) -> None:
    """Write the result's objects `rows` to the cells."""
    frame = result.to_frame().iloc[rows].astype({"answer": "category"})
    labels = result.labels[rows]
    # scanpy's paga crashes on a missing label, so cells without data get a category.
    titles = labelled(result).titles + ["no data"] * int(labels.min() < 0)
    data.obs[key] = pd.Categorical.from_codes(labels % len(titles), titles)
    for name in "answer", "probability", "mass", "ignorance", "margin", "novelty", "is_center":
        data.obs[f"{key}_{name}"] = frame[name].values
    masses = sp.csr_matrix(result.partition.sparse_masses[rows])
    is_small = np.prod(masses.shape) <= _MOST_DENSE_MASSES
    data.obsm[f"{key}_masses"] = masses.toarray() if is_small else masses
    if f"X_{key}" not in sources:  # or else it has stood in for the views
        data.obsm[f"X_{key}"] = result.embedding[rows]
        for name, graph in _neighbor_graphs(result).items():
            data.obsp[f"{key}_{name}"] = graph[rows][:, rows]

    constraints = result._constraints
    checksums = map(sum_known, views.matrices if views else ())
    claims = frame.is_center + frame.probability  # to be the centre
    data.obsm[f"{key}_state"] = np.column_stack(
        [labels, np.isin(rows, constraints.rows), claims, *checksums]
    )
    for name, pairs in (f"{key}_must", constraints.must), (f"{key}_cannot", constraints.cannot):
        data.obsp.pop(name, None)
        if pairs.size:
            matrix = sp.csr_matrix((np.ones(len(pairs)), pairs.T), (len(result.labels),) * 2)
            data.obsp[name] = matrix[rows][:, rows]
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    batches = result.affinity._batches.of(rows)
    for title, codes, names in zip(batches.titles, batches.codes.T, batches.names, strict=True):
        values = pd.Categorical.from_codes(codes, names)
        columns["batch"][title] = _column_holding(data, title, values, key)
    for title, values in zip(batches.covariates, batches.values.T, strict=True):
        columns["covariates"][title] = _column_holding(data, title, values, key)
    affinity = result.affinity
    record: dict[str, Any] = {"sources": sources, "columns": columns, "edits": result.edits}
    if affinity.spatial is not None:
        record["spatial"] = f"{key}_spatial"
        data.obsm[f"{key}_spatial"] = affinity.spatial[rows]
    elif affinity.link_say:
        record["links"] = f"{key}_links"

    for stale in f"{key}_colors", f"{key}_answer_colors", f"dendrogram_{key}":
        data.uns.pop(stale, None)  # scanpy made these for the clusters of an earlier run
    options = result.options
    if not isinstance(options.get("focal_sets", ""), str):  # they are written in full
        del options["focal_sets"]
    data.uns[key] = {
        # scanpy reads these three through neighbors_key.
        "connectivities_key": f"{key}_connectivities",
        "distances_key": f"{key}_distances",
        "params": {
            "method": "srmvec",
            "metric": "euclidean",
            "use_rep": f"X_{key}",
            "n_neighbors": result._params.n_neighbors,
            "random_state": result._params.random_state,
            "preset": result._params.preset,
        },
        # These two are text, since a file cannot hold None or ragged lists.
        "options": json.dumps(options),
        "record": json.dumps(record | {"names": list(result.cluster_names)}, default=str),
        "version": __version__,
        "evidence": result.evidence,
        "levels": np.array(result.levels),
        "focal_sets": np.array(result.partition.focal_sets),
        "view_names": np.array(affinity.view_names, object),
        "view_weights": np.array(affinity.view_weights),
        "scalings": np.array(affinity.scalings, object),
    }


def _column_holding(data: Any, name: str, values: Any, key: str) -> str:
    """Return the name of the column of obs that has these values, and write it if there is none."""
    if name in data.obs.columns:
        is_known = pd.notna(values)
        kind = float if values.dtype == float else str
        with suppress(ValueError):  # it may have text in place of numbers
            own = np.asarray(_cell_values(data, name, name)[is_known], kind)
            if np.array_equal(own, np.asarray(values[is_known], kind)):
                return name
    name = f"{key}_{name.replace('/', '_')}"
    data.obs[name] = values
    return name


def _neighbor_graphs(result: Clustering) -> dict[str, sp.csr_matrix]:
    """Return W in UMAP's form, symmetric and from 0 to 1, and the lengths of its links."""
    z = result.embedding
    links = sp.csr_matrix(result.affinity.graph, dtype=np.float32)
    links.eliminate_zeros()
    rows, columns = links.nonzero()
    links.data /= links.max(axis=1).toarray()[rows, 0]
    distances = links.copy()
    for part in shared_slices(links.nnz):
        distances.data[part] = np.linalg.norm(z[rows[part]] - z[columns[part]], axis=1)
    return {"connectivities": links + links.T - links.multiply(links.T), "distances": distances}
