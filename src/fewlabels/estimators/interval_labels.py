"""Labels that the user gives as classes, sets of possible classes or probability intervals."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray
from fewlabels.core.credal import make_reachable
from fewlabels.errors import InputError
from fewlabels.tables.labels import Label, read_labels

ROUNDING = 1e-6


def read_interval_labels(
    y: Any, classes: ArrayLike | None, unlabeled: Any
) -> tuple[NDArray[Any], FloatArray, tuple[Label, ...]]:
    """The sorted classes, (n, K, 2) intervals whose bounds can all be reached, and the values
    that were read as "unlabelled".

    `classes` names the classes of intervals, in their order. For other labels it may add some.
    """
    named = None if classes is None else np.asarray(classes)
    if named is not None and (named.ndim != 1 or len(np.unique(named)) != len(named)):
        raise InputError("classes must be a list of distinct class names.")
    try:
        cells = np.asarray(y)
    except ValueError:
        raise InputError(
            "The rows of y differ in length. Give possible classes as sets, such as {'a', 'b'}."
        ) from None
    if cells.ndim > 2 or (cells.ndim == 2 and cells.shape[1] > 1):
        intervals = _check_intervals(cells)
        named = np.arange(intervals.shape[1]) if named is None else named
        if len(named) != intervals.shape[1]:
            raise InputError(
                f"classes has {len(named)} names, but y has intervals for {intervals.shape[1]}."
            )
        return np.sort(named), make_reachable(intervals[:, np.argsort(named)]), ()

    rows, members = _set_members(cells)
    labels = read_labels(y if rows is None else members, unlabeled)
    rows = np.arange(len(labels.codes)) if rows is None else rows
    known = labels.codes != UNLABELED
    named = labels.classes if named is None else np.sort(named)
    positions = {name: position for position, name in enumerate(named.tolist())}
    for name in labels.classes.tolist():
        if name not in positions:
            raise InputError(f"y holds the class {name!r}, which is not among classes.")
    columns = np.array([positions[name] for name in labels.classes.tolist()])
    intervals = np.zeros((len(cells), len(named), 2))
    intervals[rows[known], columns[labels.codes[known]], 1] = 1
    intervals[rows[~known], :, 1] = 1
    return named, make_reachable(intervals), labels.markers


def _set_members(cells: NDArray[Any]) -> tuple[IntArray | None, list[Any]]:
    """The row and the value of each possible class; no rows if no label is a set."""
    containers = (Set, list, tuple)
    if (
        cells.dtype != object
        or cells.ndim != 1
        or not any(isinstance(cell, containers) for cell in cells)
    ):
        return None, []
    sets = [cell if isinstance(cell, containers) else [cell] for cell in cells]
    sizes = [len(each) for each in sets]
    if 0 in sizes:
        raise InputError(
            f"Row {sizes.index(0)} of y is an empty set, which no distribution satisfies. "
            "Use None for a row that could have any class."
        )
    return np.repeat(np.arange(len(sets)), sizes), [member for each in sets for member in each]


def _check_intervals(cells: NDArray[Any]) -> FloatArray:
    if cells.dtype.kind not in "fiu" or cells.ndim > 3 or cells.shape[-1] != 2:
        raise InputError(
            f"y has shape {cells.shape} and type {cells.dtype}. Intervals are numbers of shape "
            "(rows, classes, 2), or (rows, 2) for the second of two classes. Possible classes "
            "are sets, such as {'a', 'b'}."
        )
    intervals = cells.astype(np.float64)
    if intervals.ndim == 2:
        intervals = np.stack([1 - intervals[:, ::-1], intervals], axis=1)
    if intervals.shape[1] < 2:
        raise InputError("y has intervals for one class only; give them for every class.")
    lower, upper = intervals[..., 0], intervals[..., 1]
    in_range = np.abs(intervals - 0.5) <= 0.5 + ROUNDING
    impossible = "has bounds that no distribution satisfies"
    faults = {
        "has a bound that is missing or outside [0, 1]": ~in_range.all(axis=(1, 2)),
        "has an interval with lower above upper": (lower > upper + ROUNDING).any(axis=1),
        f"{impossible}: the lower ones sum to more than 1": lower.sum(axis=1) > 1 + ROUNDING,
        f"{impossible}: the upper ones sum to less than 1": upper.sum(axis=1) < 1 - ROUNDING,
    }
    for fault, faulty in faults.items():
        if faulty.any():
            raise InputError(f"Row {faulty.argmax()} of y {fault}.")
    return intervals.clip(0, 1)
