"""Choose the matrices of an AnnData or a MuData that are views."""

import re
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from .._utils import Message, Option, warn
from .libraries import in_memory, is_counted
from .table import Table

# Tags say which pooled sample a cell came from. They part cells more sharply than any gene does.
SAMPLE_TAGS = "Multiplexing Capture"
_TAG_MODALITY = re.compile(rf"htos?|cmos?|hash(ing|tags?)|{SAMPLE_TAGS}", re.IGNORECASE)


def entries(adata: Any) -> dict[str, str]:
    """Map each name that `use_rep` may give to its entry, such as "X_pca" to "obsm/X_pca"."""
    found = {
        name: f"{slot}/{name}"
        for slot in ("obsm", "layers")
        for name in getattr(adata, slot)
        if name not in (None, "X")
    }
    if adata.raw is not None:
        found.setdefault("raw", "raw/X")
    if _has_x(adata):
        found["X"] = "X"
    in_full = [f"{slot}/{name}" for slot in ("obsm", "layers") for name in getattr(adata, slot)]
    return found | {entry: entry for entry in [*found.values(), *in_full]}


def entry_table(adata: Any, entry: str) -> Any:
    """Return an entry's values with the names of its cells and features, without sample tags."""
    slot, _, name = entry.partition("/")
    holder = adata.raw if slot == "raw" else adata
    values = in_memory(holder.X if slot in ("X", "raw") else getattr(adata, slot)[name])
    if hasattr(values, "iloc"):  # a frame in obsm has its own names
        return values
    table = Table(values, adata.obs_names, counted=is_counted(adata.obs_names))
    if slot == "obsm":
        return table
    names = None if is_counted(holder.var_names) else holder.var_names
    tags = _are_tags(holder)
    if tags is None or tags.all() or not tags.any():
        return table._replace(columns=names)
    warn(f"{tags.sum()} features are sample tags ({SAMPLE_TAGS}), and are left out")
    return table._replace(values=values[:, ~tags], columns=None if names is None else names[~tags])


def choose_entries(
    mdata: Any, wanted: Mapping[str, str], ignored: Container[str] = ()
) -> dict[str, str]:
    """Return the entry of each modality that is a view: the one that is `wanted`, or else X.

    Sample tags, and modalities without X, are left out unless they are wanted.
    """
    if mdata.axis == 1:
        raise ValueError(
            "a MuData with axis=1 holds different cells in each member, so its members are not "
            "views: join them into one AnnData with anndata.concat"
        )
    chosen = {}
    for name, adata in mdata.mod.items():
        if name in ignored:
            continue
        if name in wanted:
            chosen[name] = find_entry(adata, wanted[name], repr(name))
        elif not _has_x(adata) or not adata.n_vars:
            warn(
                Message("modality {!r} has no X, and is left out (see {})", name, Option("use_rep"))
            )
        elif _holds_only_tags(name, adata):
            template = "modality {!r} holds sample tags, and is left out unless {} names it"
            warn(Message(template, name, Option("use_rep")))
        else:
            chosen[name] = "X"
    return chosen


def is_joint(mdata: Any, use_rep: Any) -> bool:
    """Whether `use_rep` names an entry of the MuData's own obsm, which no modality has."""
    if not isinstance(use_rep, str) or use_rep in mdata.mod:  # obsm marks each modality's cells
        return False
    return use_rep in mdata.obsm and not any(use_rep in entries(x) for x in mdata.mod.values())


def find_entry(adata: Any, name: str, where: str) -> str:
    """Return the entry of this name, or say which there are."""
    found = entries(adata)
    if not isinstance(name, str) or name not in found:
        choices = [each for each in found if "/" not in each]
        template = "{} has no {}: pass {} for one of {}"
        raise ValueError(Message(template, where, name, Option("use_rep"), choices))
    return found[name]


def _has_x(adata: Any) -> bool:
    try:  # an AnnData on disk looks X up in its file
        return adata.X is not None
    except KeyError:
        return False


def _are_tags(holder: Any) -> Any:
    if "feature_types" not in holder.var.columns:
        return None
    return (holder.var["feature_types"].to_numpy() == SAMPLE_TAGS).astype(bool)


def _holds_only_tags(name: str, adata: Any) -> bool:
    tags = _are_tags(adata)
    return bool(_TAG_MODALITY.fullmatch(name) or (tags is not None and tags.all()))


def kept_features(names: Any, kinds: Any = None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Mark the features that are clustered, and say which are not."""
    if kinds is None or not (tags := np.asarray(kinds) == SAMPLE_TAGS).any() or tags.all():
        return np.ones(len(names), bool), ()
    return ~tags, (f"{tags.sum()} features are sample tags, and are left out.",)
