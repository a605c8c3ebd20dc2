"""Save and load how the batches were removed. A result without batches has none of these fields."""

from typing import Any

import numpy as np

from ..._features import Batches, Effects, Features, Removal, Round
from .fields import Fields, Shape, entry, expect

_COMPONENT = (-1e16, 1e16)  # its square must fit in float32


def pack_removal(removal: Removal) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return what goes into JSON, and what goes into .npy members."""
    batches = removal.batches
    record = {
        "titles": list(batches.titles),
        "names": [list(names) for names in batches.names],
        "effects": [{"column": own.column, "rounds": len(own.rounds)} for own in removal.effects],
    }
    arrays = {"batches/codes": batches.codes, "batches/axes": removal.axes}
    for e, effects in enumerate(removal.effects):
        arrays |= {
            f"batches/{e}/shifts": effects.shifts,
            f"batches/{e}/reference": effects.reference,
            f"batches/{e}/reference_batch": effects.reference_batch,
        }
        for r, fitted in enumerate(effects.rounds):
            arrays |= {
                f"batches/{e}/{r}/centers": fitted.centers,
                f"batches/{e}/{r}/softness": np.array(fitted.softness),
                f"batches/{e}/{r}/means": fitted.means,
                f"batches/{e}/{r}/offsets": fitted.offsets,
            }
    return record, arrays


def unpack_removal(record: Any, fields: Fields, measured: Features, width: int) -> Removal:
    """Undo `pack_removal`, for so many components."""
    titles = _texts(entry(record, "titles", list))
    names = tuple(map(_texts, entry(record, "names", list)))
    expect(0 < len(titles) == len(names), "the batches' titles and names do not match")
    counts = [len(own) for own in names]
    shape = len(measured.views[0].rows), len(titles)
    codes = fields.indices("batches/codes", shape, max(counts), start=-1)
    expect((codes < counts).all(), "batches/codes has values out of range")
    n_columns = sum(view.rows.width for view in measured.views)
    axes = _components(fields, "batches/axes", (n_columns, width))
    effects = tuple(
        _effects(own, fields, f"batches/{e}", counts, width)
        for e, own in enumerate(entry(record, "effects", list))
    )
    return Removal(measured, Batches(titles, names, codes), axes, effects)


def _texts(stored: Any) -> tuple[str, ...]:
    is_text = isinstance(stored, list) and all(isinstance(each, str) for each in stored)
    expect(is_text, "a batch's name is not text")
    return tuple(stored)


def _effects(record: Any, fields: Fields, name: str, counts: list[int], width: int) -> Effects:
    column = entry(record, "column", int)
    expect(0 <= column < len(counts), f"{name} is of no column")
    count = counts[column]
    shifts = _components(fields, f"{name}/shifts", (count, width))
    rounds = tuple(
        _round(fields, f"{name}/{r}", count, width) for r in range(entry(record, "rounds", int))
    )
    reference = _components(fields, f"{name}/reference", (None, width))
    reference_batch = fields.indices(f"{name}/reference_batch", (len(reference),), count)
    return Effects(column, shifts, rounds, reference, reference_batch)


def _round(fields: Fields, name: str, count: int, width: int) -> Round:
    centers = _components(fields, f"{name}/centers", (None, width))
    return Round(
        centers=centers,
        softness=float(fields.reals(f"{name}/softness", (), 1e-13, 1e32)),
        means=_components(fields, f"{name}/means", centers.shape),
        offsets=_components(fields, f"{name}/offsets", (count, *centers.shape)),
    )


def _components(fields: Fields, name: str, shape: Shape) -> np.ndarray:
    array = fields.reals(name, shape, *_COMPONENT)
    expect(array.size, f"{name} is empty")
    return array
