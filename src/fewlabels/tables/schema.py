"""The column schema: learned from all rows at fit, and reapplied by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewlabels.core.arrays import BoolArray, FloatArray, IntArray, require
from fewlabels.errors import InputError
from fewlabels.tables.columns.categories import CategoryColumn
from fewlabels.tables.columns.dates import DateColumn
from fewlabels.tables.columns.embedded import Embed, EmbeddedColumn, Embedding
from fewlabels.tables.columns.habits import Habits
from fewlabels.tables.columns.kinds import ColumnKind, read_override
from fewlabels.tables.columns.learning import LARGEST, ColumnLearner, check_finite
from fewlabels.tables.columns.left_out import IGNORED, NOT_READ, LeftOut
from fewlabels.tables.columns.numbers import NumberColumn
from fewlabels.tables.columns.projection import SparseColumns, learn_sparse
from fewlabels.tables.columns.text import TextColumn
from fewlabels.tables.columns.view import TableView
from fewlabels.tables.columns.words import shown

MAX_COLUMNS = 10_000
"""Of a frame or an array. A sparse matrix may have any number."""

_MANY_STRAYS = 5

Column = NumberColumn | DateColumn | CategoryColumn | TextColumn | EmbeddedColumn | SparseColumns


class UnreadableCell(NamedTuple):
    """A cell that was taken as missing. `row` counts from 0."""

    column: str
    row: int
    text: str


@dataclass(frozen=True)
class Rows:
    """A table that has been parsed but not yet spread out into features, so it is still small.

    Attributes
    ----------
    measures : (n, numbers and dates), NaN where missing.
    others : for each column that is not a number, what its `expand` takes.
    """

    measures: FloatArray
    others: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.measures)

    def __getitem__(self, rows: slice | IntArray) -> "Rows":
        return Rows(self.measures[rows], tuple(other[rows] for other in self.others))


@dataclass(frozen=True)
class Schema:
    """How the columns of a table become features.

    The features are the numbers and dates, then the flags of their missing cells, then each
    column's indicators, cycles or components.

    Attributes
    ----------
    used, left_out : the columns, in the table's order.
    positions : where each used column stood, for tables whose columns have no names.
    n_columns : the width of the table at fit.
    named : its columns had names.
    """

    used: tuple[Column, ...]
    left_out: tuple[LeftOut, ...]
    positions: tuple[int, ...]
    n_columns: int
    named: bool

    def __post_init__(self) -> None:
        require(len(self.positions) == len(self.used), "schema")
        require(all(0 <= position < self.n_columns for position in self.positions), "schema")

    @cached_property
    def feature_columns(self) -> tuple[str, ...]:
        """The source column of each feature."""
        return (
            *(column.name for column in self._measured),
            *(column.name for column in self._measured if column.flags_missing),
            *(column.name for column in self._expanded for _ in range(column.width)),
        )

    @property
    def numeric(self) -> BoolArray:
        """The features that are still to be put on one scale. They come first."""
        return np.arange(len(self.feature_columns)) < len(self._measured)

    @cached_property
    def image_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.used if column.kind == ColumnKind.IMAGE)

    def encode(self, X: Any) -> FloatArray:
        """(n, features), all finite."""
        rows = self.read(TableView(X))
        features = np.zeros((len(rows), len(self.feature_columns)))
        features[:, : len(self._measured)] = self.imputed(rows)
        self.expand(rows, features)
        return features

    def unreadable_cells(self, X: Any) -> list[UnreadableCell]:
        """The cells of numbers and dates that hold something else, column by column."""
        if not self.used:
            return []
        table = TableView(X)
        habits, found = Habits(table), []
        for column, position in zip(self.used, self._locate(table), strict=True):
            if isinstance(column, DateColumn) or (
                isinstance(column, NumberColumn) and table.numbers(position) is None
            ):
                cells = table.cells(position)
                _, strays = column.read(cells, habits)
                for row in np.flatnonzero(np.isin(cells.rows, strays)).tolist():
                    found.append(UnreadableCell(column.name, row, cells.texts[cells.rows[row]]))
        return found

    def read(self, table: TableView, embed: Embed | None = None) -> Rows:
        """Parse the whole table at once, since one cell can show how the others are meant."""
        positions = self._locate(table)
        block = None if self._expanded else table.number_block(positions)
        if block is not None:
            rows = Rows(block, ())
        else:
            habits = Habits(table)
            columns = zip(self.used, positions, strict=True)
            rows = self.gather(
                [_read(*pair, table, habits, embed) for pair in columns], table.n_rows
            )
        # Neither reduction makes a copy, and both pass over missing cells.
        extremes = [f.reduce(rows.measures, axis=None, initial=0) for f in (np.fmin, np.fmax)]
        if max(-float(extremes[0]), float(extremes[1])) > LARGEST:
            for column, values in zip(self._measured, rows.measures.T, strict=True):
                check_finite(column.name, values)
        return rows

    def gather(self, parsed: Sequence[Any], n_rows: int) -> Rows:
        """`parsed` holds the rows of each used column."""
        pairs = list(zip(self.used, parsed, strict=True))
        measures = [rows for column, rows in pairs if isinstance(column, NumberColumn | DateColumn)]
        others = tuple(rows for column, rows in pairs if not isinstance(column, NumberColumn))
        return Rows(np.array(measures).reshape(-1, n_rows).T, others)

    def imputed(self, rows: Rows) -> FloatArray:
        """The numeric features."""
        return np.where(np.isnan(rows.measures), self._fills, rows.measures)

    def expand(self, rows: Rows, out: FloatArray) -> None:
        """Write all but the numeric features to `out`, which is (n, features) and zero."""
        start = len(self._measured) + len(self._flagged)
        out[:, len(self._measured) : start] = np.isnan(rows.measures[:, self._flagged])
        for column, parsed in zip(self._expanded, rows.others, strict=True):
            column.expand(parsed, out[:, start : start + column.width])
            start += column.width
        if self.image_columns and len(self.used) == 1:
            out[~out.any(axis=1)] = np.nan  # Without its image, nothing is known of the row.

    def matches_by_name(self, table: TableView) -> bool:
        return self.named and table.named

    def _locate(self, table: TableView) -> Sequence[int]:
        if self.matches_by_name(table):
            return table.positions([column.name for column in self.used])
        if table.n_columns != self.n_columns:
            raise width_error(table.n_columns, "the model", self.n_columns)
        return self.positions

    @cached_property
    def _measured(self) -> list[NumberColumn | DateColumn]:
        return [column for column in self.used if isinstance(column, NumberColumn | DateColumn)]

    @cached_property
    def _expanded(
        self,
    ) -> list[DateColumn | CategoryColumn | TextColumn | EmbeddedColumn | SparseColumns]:
        return [column for column in self.used if not isinstance(column, NumberColumn)]

    @cached_property
    def _fills(self) -> FloatArray:
        return np.array([column.fill for column in self._measured])

    @cached_property
    def _flagged(self) -> IntArray:
        return np.flatnonzero([column.flags_missing for column in self._measured])


def width_error(found: int, model: str, expected: int) -> InputError:
    """In scikit-learn's words."""
    return InputError(
        f"X has {found} features, but {model} is expecting {expected} features as input. "
        "Give it the columns that it was fitted on, in their order."
    )


def _read(
    column: Column, position: int, table: TableView, habits: Habits, embed: Embed | None
) -> Any:
    if isinstance(column, EmbeddedColumn):
        return column.read(table, position, embed)
    if isinstance(column, SparseColumns):
        return column.read(table.as_sparse())
    if isinstance(column, NumberColumn) and (numbers := table.numbers(position)) is not None:
        return numbers
    cells = table.cells(position)
    if isinstance(column, NumberColumn | DateColumn):
        values, strays = column.read(cells, habits)
        if len(strays) >= _MANY_STRAYS and np.isnan(values).all():
            raise InputError(
                f"Column {shown(column.name)} was a {column.kind} at fit, but no cell of it is "
                f"now: one is {shown(cells.texts[strays[0]])}. Check that it is the same column."
            )
        return values[cells.rows]
    return column.read(cells)


def learn_schema(
    X: Any, labeled: BoolArray, ignore: Iterable[Any] = (), kinds: Mapping[Any, str] | None = None
) -> Schema:
    """Decide each column's kind, and learn how to encode it.

    Parameters
    ----------
    X : (n, columns) a pandas or polars frame, an array, a list of rows or a sparse matrix.
    labeled : (n,) the rows that have a label.
    ignore : columns to leave out, by name, or by position if X has no names.
    kinds : the kind of any column that should not be guessed.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"price": ["1,5", "n/a", "2,5"], "shop": ["A", "b", " a"], "year": 2024})
    >>> schema = learn_schema(X, np.ones(3, dtype=bool))
    >>> schema.encode(X).tolist()
    [[1.5, 1.0, 0.0], [2.0, 0.0, 1.0], [2.5, 1.0, 0.0]]
    >>> schema.left_out
    (LeftOut(name='year', reason='the same in every row'),)
    """
    return learn_and_read(TableView(X), labeled, ignore, kinds)[0]


def learn_and_read(
    table: TableView,
    labeled: BoolArray,
    ignore: Iterable[Any],
    kinds: Mapping[Any, str] | None,
    *,
    lenient: bool = False,
    embedding: Embedding | None = None,
    codes: IntArray | None = None,
) -> tuple[Schema, Rows]:
    """`learn_schema` and `Schema.read` in one pass.

    If `lenient`, free text and columns that cannot be read are left out, and none need remain.
    With the (n,) class `codes`, so are columns that were worked out from the labels.
    """
    names = [ignore] if isinstance(ignore, str | int) else () if ignore is None else ignore
    ignored = {table.position(name) for name in names}
    if table.is_sparse:
        if kinds:
            raise InputError("A wide sparse matrix is read as numbers. Leave out column_kinds.")
        block = learn_sparse(table.as_sparse(), sorted(ignored))
        dropped = tuple(LeftOut(f"x{position}", IGNORED) for position in sorted(ignored))
        schema = Schema((block,), dropped, (0,), table.n_columns, named=False)
        return schema, schema.read(table)
    if table.n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {table.n_columns:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Select some of them, or pass a sparse matrix."
        )
    if not lenient:
        table.check_names()
    stated = {table.position(n): read_override(str(n), kind) for n, kind in (kinds or {}).items()}

    habits = Habits(table)
    used, left_out, parsed = {}, [], []
    for position, name in enumerate(table.names):
        if position in ignored:
            left_out.append(LeftOut(name, IGNORED))
            continue
        kind, spelling = stated.get(position, (None, ""))
        learner = ColumnLearner(
            table, position, labeled, habits, kind, spelling, not lenient, embedding, codes
        )
        try:
            column, rows = learner.learn()
        except InputError:
            if not lenient:
                raise
            column = LeftOut(name, NOT_READ)
        if isinstance(column, LeftOut):
            left_out.append(column)
        else:
            used[position] = column
            parsed.append(rows)
    if not used and not lenient:
        reasons = "; ".join(f"{shown(column.name)}: {column.reason}" for column in left_out[:3])
        raise InputError(
            f"No column is left to learn from ({reasons}{'; ...' * (len(left_out) > 3)}). "
            "Add one, or keep one by stating its kind with --kind (in Python, column_kinds=)."
        )
    schema = Schema(
        tuple(used.values()), tuple(left_out), tuple(used), table.n_columns, table.named
    )
    return schema, schema.gather(parsed, table.n_rows)
