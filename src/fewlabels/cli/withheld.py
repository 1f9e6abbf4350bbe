"""Columns of a file that a fit is never shown, since they would give the labels away."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fewlabels.core.arrays import UNLABELED, IntArray
from fewlabels.tables.labels import Labels, code_labels
from fewlabels.tables.predictions import earlier_predictions
from fewlabels.tables.table import Table

NOT_IN_EVERY_FILE = "not in every file"
EARLIER_RUN = "from an earlier run; --kind keeps such a column"
COPY_OF_TARGET = "equal to the label in every labelled row; --kind keeps such a column"

_ENOUGH_LABELS, _ENOUGH_OTHERS = 30, 5
"""With fewer labels, or fewer outside the commonest class, an honest column may match them all."""


def withheld_columns(
    table: Table, usable: Collection[str], target: str, labels: Labels, stated: Collection[str]
) -> dict[str, str]:
    """The reason for each, in the table's order. `stated` columns were given a kind."""
    names = [name for name in table.names if name != target]
    earlier = earlier_predictions(table, [str(name) for name in labels.classes])
    reasons = dict.fromkeys(_copies(table, names, labels), COPY_OF_TARGET)
    reasons |= dict.fromkeys(earlier, EARLIER_RUN)
    reasons = {name: reason for name, reason in reasons.items() if name not in stated}
    reasons |= dict.fromkeys(set(names) - set(usable), NOT_IN_EVERY_FILE)
    return {name: reasons[name] for name in names if name in reasons}


def _copies(table: Table, names: Sequence[str], labels: Labels) -> Sequence[str]:
    """As when labels were blanked in a copy of a column, and the whole column stayed."""
    rows = np.flatnonzero(labels.codes != UNLABELED)
    n_others = len(rows) - np.bincount(labels.codes[rows]).max()
    if len(rows) < _ENOUGH_LABELS or n_others < _ENOUGH_OTHERS:
        return []
    # A few rows rule out most columns.
    names = _matching(table, names, labels, rows[:: len(rows) // _ENOUGH_LABELS])
    return _matching(table, names, labels, rows)


def _matching(table: Table, names: Sequence[str], labels: Labels, rows: IntArray) -> list[str]:
    part = replace(table, cells=table.cells.select(names).take(rows)) if names else table
    return [
        name
        for name in names
        if np.array_equal(code_labels(part.text(name), labels.classes, ()), labels.codes[rows])
    ]
