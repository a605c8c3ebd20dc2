"""Set aside a table's columns of free text, which describe the objects and are not clustered."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from .frames import MOST_LEVELS
from .libraries import is_columnar, is_instance

_CELLS_JUDGED = 1000
# Chinese and Japanese put no spaces between words, so two of their characters count as one.
UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_]\S*")


def is_prose(cells: Iterable[str | None], least_words: int = 2) -> bool:
    """Whether most of the filled cells hold several words, as "S12" and "12 kg" do not."""
    filled = list(islice(filter(None, cells), _CELLS_JUDGED))
    n_wordy = sum(len(_WORD.findall(cell[:200])) >= least_words for cell in filled)
    return 2 * n_wordy > len(filled)


def split_texts(view: Any, fitting: bool, beside_vectors: bool) -> tuple[Any, Any]:
    """Return a table without its free text, and that text. Either is None if it has no columns."""
    columns = _text_columns(view)
    names = [name for name, cells in columns.items() if _is_free(cells, fitting)]
    if not fitting and beside_vectors and columns and len(columns) == view.shape[1]:
        # A few new rows cannot show what repeats, and sentences would make a view of their own.
        names = [name for name in columns if name in names or _are_sentences(columns[name])]
    if not names:
        return view, None
    if is_columnar(view):
        import narwhals as nw

        frame = nw.from_native(view, eager_only=True)
        rest = frame.drop(names).to_native()
        texts = frame.select(names).to_native()
    else:
        rest = view.drop(columns=names)
        texts = view[names]
    return rest if rest.shape[1] else None, texts


def _text_columns(view: Any) -> dict[Any, list[str | None]]:
    """Return the columns of strings. Those of a categorical type are features."""
    if is_columnar(view):
        import narwhals as nw

        frame = nw.from_native(view, eager_only=True)
        names = [name for name, dtype in frame.schema.items() if dtype == nw.String]
        return {name: frame[name].to_list() for name in names}
    if not is_instance(view, "pandas", "DataFrame"):
        return {}
    import pandas as pd

    columns = {}
    for j, dtype in enumerate(view.dtypes):
        if dtype.kind in "OU" and pd.api.types.infer_dtype(view.iloc[:, j].dropna()) == "string":
            columns[view.columns[j]] = view.iloc[:, j].dropna().tolist()
    return columns


def _is_free(cells: list[str | None], fitting: bool) -> bool:
    """Whether the cells are prose that repeats too little to be categories."""
    are_many = len(set(filter(None, cells))) > MOST_LEVELS
    are_varied = _hardly_repeat(cells) and len(set(filter(None, cells))) > 1
    is_no_category = (are_many or are_varied) if fitting else (are_many and are_varied)
    return is_no_category and is_prose(cells)


def _are_sentences(cells: list[str | None]) -> bool:
    return _hardly_repeat(cells) and is_prose(cells, least_words=3)


def _hardly_repeat(cells: list[str | None]) -> bool:
    filled = list(filter(None, cells))
    return 2 * len(set(filled)) > len(filled)
