"""Checking the probabilities that a user hands in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabels.core.arrays import BoolArray, FloatArray
from fewlabels.errors import InputError
from fewlabels.tables.labels import code_labels

ROUNDING = 0.02


def read_proba(
    proba: Any, needed: BoolArray, classes: NDArray[Any], name: str = "proba"
) -> FloatArray:
    """(needed rows, K) distributions, up to rounding. `proba` has those rows, or all of them.

    A data frame whose columns are named after the classes may have them in any order.
    """
    try:
        values = np.asarray(proba, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold a probability for each row and class.") from None
    n_classes = len(classes)
    if values.shape not in [(len(needed), n_classes), (np.count_nonzero(needed), n_classes)]:
        raise InputError(
            f"{name} must have shape {(len(needed), n_classes)}, a row for each entry of y and a "
            f"column for each of the classes {classes.tolist()}, but has shape {values.shape}."
        )
    if hasattr(proba, "columns"):
        named = code_labels([str(column) for column in proba.columns], classes, ())
        if sorted(named) == list(range(n_classes)):
            values = values[:, np.argsort(named)]
    if len(values) == len(needed) and not needed.all():
        values = values[needed]
    valid = np.abs(values @ np.ones(n_classes) - 1) <= ROUNDING
    if not (valid.all() and values.min() >= 0):
        row = int(np.argmin(valid & (values >= 0).all(axis=1)))
        raise InputError(
            f"Each row of {name} must be probabilities that sum to 1, but row "
            f"{np.flatnonzero(needed)[row]} of y has {values[row].round(4).tolist()}. "
            "Pass the output of predict_proba."
        )
    return values
