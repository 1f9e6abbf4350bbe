"""Checking the probabilities that a user hands in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewlabels.core.arrays import FloatArray
from fewlabels.errors import InputError

ROUNDING = 0.02


def read_proba(
    proba: ArrayLike, n_rows: int, classes: NDArray[Any], name: str = "proba"
) -> FloatArray:
    """(n, K) floats whose rows are distributions, up to rounding."""
    try:
        values = np.asarray(proba, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold a probability for each row and class.") from None
    if values.shape != (n_rows, len(classes)):
        raise InputError(
            f"{name} must have shape {(n_rows, len(classes))}, a row for each entry of y and a "
            f"column for each of the classes {classes.tolist()}, but has shape {values.shape}."
        )
    valid = np.abs(values @ np.ones(len(classes)) - 1) <= ROUNDING
    if not (valid.all() and values.min() >= 0):
        row = int(np.argmin(valid & (values >= 0).all(axis=1)))
        raise InputError(
            f"Each row of {name} must be probabilities that sum to 1, but row {row} is "
            f"{values[row].round(4).tolist()}. Pass the output of predict_proba."
        )
    return values
