"""The columns that a prediction adds to a table, and how to know them again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabels.core.arrays import FloatArray
from fewlabels.tables.columns.words import fold
from fewlabels.tables.table import TEXT, Table, column_text

DECIMALS = 8
_PARTS = ("p", "lower", "upper")
_RUN = r"(?:_\d+)?"
_PROBABILITY = r"^\s*(?:|0(?:[.,]\d+)?|1(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]-\d+|[\d.,]+ ?%)\s*$"


def with_predictions(
    table: Table, classes: Sequence[str], proba: FloatArray, intervals: FloatArray
) -> Table:
    """Add `prediction`, then `p_CLASS`, `lower_CLASS` and `upper_CLASS` for each class.

    If the table has any of these names, all the new ones end in `_2`, or `_3`, and so on.

    Parameters
    ----------
    proba : (n, K). A row of NaN gets blank cells.
    intervals : (n, K, 2).
    """
    values = np.dstack([proba, intervals]).reshape(len(proba), -1).T.round(DECIMALS) + 0.0
    blank = np.isnan(proba[:, 0])
    likeliest = pa.array(classes, TEXT).take(pa.array(proba.argmax(axis=1), mask=blank))
    added = [likeliest, *(pa.array(column, mask=blank) for column in values)]
    plain = ["prediction", *(f"{part}_{name}" for name in classes for part in _PARTS)]
    taken = set(map(fold, table.names))
    attempts = ([name + f"_{run}" * (run > 1) for name in plain] for run in count(1))
    names = next(names for names in attempts if taken.isdisjoint(map(fold, names)))
    cells = pa.table([*table.cells.columns, *added], [*table.names, *names])
    note = f"The table has columns of that name already, so the new ones are {names[0]} and so on."
    notes = table.notes if names == plain else (*table.notes, note)
    return replace(table, cells=cells, header=(*table.header, *names), notes=notes)


def earlier_predictions(table: Table, classes: Sequence[str]) -> list[str]:
    """The columns that an earlier run added. They carry the labels that it saw.

    Some of them may have been deleted since, and the classes may have been renamed.
    """
    names = {fold(name): name for name in table.names}
    known = {fold(name) for name in classes}
    found = []
    for key, name in names.items():
        part, _, rest = key.partition("_")
        if part not in _PARTS:
            continue
        whole_set = all(f"{other}_{rest}" in names for other in _PARTS)
        of_a_class = not known.isdisjoint([rest, re.sub(r"_\d+$", "", rest)])
        if (whole_set or of_a_class) and _holds_probabilities(table.cells[name]):
            found.append(name)
    decisions = [
        name
        for key, name in names.items()
        if re.fullmatch("prediction" + _RUN, key)
        and (found or {fold(value) for value in table.text(name).unique()} <= known | {""})
    ]
    return decisions + found


def _holds_probabilities(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(column_text(column), _PROBABILITY)).as_py())
