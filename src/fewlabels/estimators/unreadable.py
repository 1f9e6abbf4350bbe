"""Rows whose image cannot be read: they keep their place, and get no prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabels.core.arrays import BoolArray, FloatArray, IntArray, class_counts
from fewlabels.errors import InputError
from fewlabels.tables.columns.embedded import image_name
from fewlabels.tables.columns.view import TableView
from fewlabels.tables.columns.words import shown
from fewlabels.tables.labels import Labels
from fewlabels.tables.schema import Schema


def readable_codes(labels: Labels, kept: BoolArray) -> IntArray:
    """The class codes of the `kept` rows, among which every class must still have a label."""
    codes = labels.codes[kept]
    counts = class_counts(codes, len(labels.classes))
    if not counts.all():
        raise InputError(
            f"No image labelled {shown(str(labels.classes[counts.argmin()]))} can be read. "
            "Mend those files or paths, or remove those rows."
        )
    return codes


def fill_gaps(values: FloatArray, kept: BoolArray) -> FloatArray:
    """`values` at the `kept` rows, and NaN at the others."""
    filled = np.full((len(kept), *values.shape[1:]), np.nan)
    filled[kept] = values
    return filled


def decide(proba: FloatArray, classes: NDArray[Any]) -> NDArray[Any]:
    """(n,) the likeliest class of each row, and None where there are no probabilities."""
    likeliest: NDArray[Any] = classes[proba.argmax(axis=1)]
    if (blank := np.isnan(proba[:, 0])).any():
        likeliest = likeliest.astype(object)
        likeliest[blank] = None
    return likeliest


def unpredicted_images(schema: Schema, X: Any, proba: FloatArray) -> list[tuple[int, str]]:
    """The position of each row of X that has no prediction, and a name for its images."""
    rows = np.flatnonzero(np.isnan(proba[:, 0])).tolist()
    if not rows:
        return []
    table = TableView(X)
    positions = table.positions(schema.image_columns)
    columns = [table.objects(position) for position in positions]
    return [(row, " or ".join(image_name(cells[row]) for cells in columns)) for row in rows]
