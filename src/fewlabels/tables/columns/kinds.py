"""The kinds of column, and the overrides that state one."""

import shlex
from enum import StrEnum

from fewlabels.errors import InputError
from fewlabels.tables.columns.words import fold, shown


class ColumnKind(StrEnum):
    """How a column is turned into features."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    IMAGE = "image"
    SPARSE = "sparse"


DECIMAL_POINT, DECIMAL_COMMA = "decimal-point", "decimal-comma"
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_OVERRIDES = {kind.value: kind for kind in ColumnKind if kind != ColumnKind.SPARSE} | {
    DECIMAL_POINT: ColumnKind.NUMBER,
    DECIMAL_COMMA: ColumnKind.NUMBER,
    DAY_FIRST: ColumnKind.DATE,
    MONTH_FIRST: ColumnKind.DATE,
}


def read_override(name: str, override: object) -> tuple[ColumnKind, str]:
    """The kind that an override states, and the spelling if it states that too."""
    word = fold(str(override)).replace("_", "-")
    if word not in _OVERRIDES:
        raise InputError(
            f"{shown(str(override))} is not a kind for column {shown(name)}. "
            f"Choose from {', '.join(_OVERRIDES)}."
        )
    return _OVERRIDES[word], "" if word == _OVERRIDES[word] else word


def ambiguity_error(name: str, text: str, readings: dict[str, str], rewrite: str) -> InputError:
    """`readings` maps each override to what it makes of `text`.

    A fitted model takes no overrides, so there the fix is to `rewrite` the cells.
    """
    cause = f"In column {shown(name)}, {shown(text)} could be {' or '.join(readings.values())}."
    if rewrite:
        return InputError(f"{cause} Write the column {rewrite}.")
    options = " or ".join(f"--kind {shlex.quote(f'{name}={kind}')}" for kind in readings)
    example = {name: next(iter(readings))}
    return InputError(f"{cause} Say which: {options} (in Python, column_kinds={example}).")
