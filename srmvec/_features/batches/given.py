"""Check the batches that a user gives, and number them."""

from typing import Any, NamedTuple

import numpy as np

from ..._input import match_columns
from ..._utils import Message, Option, warn
from . import tuning

_MOST_NAMED = 5  # batches in a message


class Batches(NamedTuple):
    """For each column, its title and its batches' names; and each object's numbers among those."""

    titles: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    codes: np.ndarray

    def among(self, objects: np.ndarray) -> "Batches":
        """Return the batches of some objects, without the names that none of them has."""
        codes = self.codes[objects]
        used = tuple(
            tuple(names[k] for k in np.unique(batch[batch >= 0]))
            for names, batch in zip(self.names, codes.T, strict=True)
        )
        return Batches(self.titles, used, self._replace(codes=codes).numbered_as(used))

    def numbered_as(self, names: tuple[tuple[str, ...], ...]) -> np.ndarray:
        """Return the codes by other lists of names, with -1 for a batch that they lack."""
        codes = np.empty_like(self.codes)
        for column, (own, wanted) in enumerate(zip(self.names, names, strict=True)):
            codes[:, column] = _numbers([*own, None], wanted)[self.codes[:, column]]
        return codes


def check_batches(batch: Any, ids: np.ndarray | None, n: int) -> Batches | None:
    """Match `batch` to the objects that are to be fitted. Return None if nothing differs."""
    if batch is None:
        return None
    batches = _matched(batch, ids, n)
    for title, names, codes in zip(batches.titles, batches.names, batches.codes.T, strict=True):
        if len(names) < 2:
            warn(f"{title!r} has fewer than two batches, so there is nothing to remove for it")
        elif len(names) == np.count_nonzero(codes >= 0):
            raise ValueError(
                f"{title!r} puts every object in a batch of its own, so removing the batches would "
                "leave nothing: give groups, such as donors or runs"
            )
        else:
            _warn_of_doubts(title, names, codes, ())
    return batches if max(map(len, batches.names)) > 1 else None


def check_new_batches(
    batch: Any, ids: np.ndarray | None, n: int, fitted: Batches | None
) -> Batches | None:
    """Match `batch` to new objects, in the fitted columns. Return None if the fit had none."""
    if fitted is None:
        if batch is not None:
            template = "the result has no batches: leave {} out, or cluster with it too"
            raise ValueError(Message(template, Option("batch")))
        return None
    if batch is None:
        template = (
            "the result was fitted with batches, but {} is not given: each new object is "
            "corrected as the fitted one that is most like it"
        )
        warn(Message(template, Option("batch")))
        return fitted._replace(codes=np.full((n, len(fitted.titles)), -1))
    given = _in_columns_of(_matched(batch, ids, n), fitted.titles)
    for column, title in enumerate(given.titles):
        if len(fitted.names[column]) > 1:
            codes = given.codes[:, column]
            _warn_of_doubts(title, given.names[column], codes, fitted.names[column])
    return given


def warn_if_confounded(titles: tuple[str, ...], codes: np.ndarray, classes: np.ndarray) -> None:
    """Warn of a column in which no batch holds two of the labelled objects' classes."""
    for title, batch in zip(titles, codes.T, strict=True):
        labelled = np.column_stack([batch, classes])[batch >= 0]
        pairs = np.unique(labelled, axis=0)
        n_batches = len(np.unique(pairs[:, 0]))
        n_classes = len(np.unique(pairs[:, 1]))
        is_telling = n_classes > 1 and len(labelled) >= tuning.LEAST_LABELS * n_classes
        if is_telling and len(pairs) == n_batches:
            warn(
                f"the known labels are confounded with {title!r}: no batch holds two of the "
                "classes, so what tells them apart may have been removed with the batches"
            )


def _matched(batch: Any, ids: np.ndarray | None, n: int) -> Batches:
    columns = match_columns(batch, ids, n, "batch")
    if not columns:
        raise ValueError(Message("{} has no columns", Option("batch")))
    names = []
    codes = []
    for values in columns.values():
        words = list(map(_as_text, values))
        names.append(tuple(sorted({word for word in words if word is not None})))
        codes.append(_numbers(words, names[-1]))
    return Batches(tuple(map(str, columns)), tuple(names), np.column_stack(codes))


def _as_text(value: Any) -> str | None:
    """Name a batch. One blank turns a column of integers into floats, so 1.0 is the batch "1"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value)


def _numbers(words: list[str | None], names: tuple[str, ...]) -> np.ndarray:
    number_of: dict[str | None, int] = {name: k for k, name in enumerate(names)}
    return np.array([number_of.get(word, -1) for word in words], np.intp)


def _in_columns_of(given: Batches, titles: tuple[str, ...]) -> Batches:
    """Match several columns by their titles. A single one may have any title."""
    if len(given.titles) == len(titles) == 1:
        return given
    if sorted(given.titles) != sorted(titles):
        template = "{} has the columns {}, but the result was fitted with {}"
        raise ValueError(Message(template, Option("batch"), list(given.titles), list(titles)))
    columns = [given.titles.index(title) for title in titles]
    return Batches(titles, tuple(given.names[c] for c in columns), given.codes[:, columns])


def _warn_of_doubts(
    title: str, names: tuple[str, ...], batch: np.ndarray, fitted: tuple[str, ...]
) -> None:
    """Warn of objects without a batch, and of tiny batches that are not yet fitted."""
    if missing := np.count_nonzero(batch < 0):
        warn(
            f"{missing} object(s) have no batch in {title!r}: each is corrected as the object with "
            "a batch that is most like it"
        )
    sizes = np.bincount(batch[batch >= 0])
    if tiny := sorted({names[k] for k in np.flatnonzero(sizes < tuning.TINY)} - set(fitted)):
        warn(
            f"{len(tiny)} batch(es) of {title!r} have fewer than {tuning.TINY} objects, such as "
            f"{tiny[:_MOST_NAMED]}: each is laid on the objects most like it, so a kind of its own "
            "would go unseen"
        )
