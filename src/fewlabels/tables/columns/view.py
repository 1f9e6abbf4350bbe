"""One view of every kind of X: frames, arrays, lists and sparse matrices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.errors import InputError
from fewlabels.tables.columns.words import as_text, shown
from fewlabels.tables.names import name_key, not_found

MAX_CELL_LENGTH = 100_000
DENSE_WIDTH, DENSE_CELLS = 256, 10**8
"""A sparse matrix within both is an ordinary table. A larger one is reduced."""

_FEW_ROWS = 64


@dataclass(frozen=True)
class Cells:
    """A column as its distinct values, so that each is parsed once.

    Attributes
    ----------
    rows : (n,) each row's position in `texts`.
    texts : the distinct cells. The last is blank and stands for every missing value.
    typed : by position, the cells that were fractions already, so their spelling is not in doubt.
    """

    rows: IntArray
    texts: list[str]
    typed: dict[int, float]

    @cached_property
    def counts(self) -> IntArray:
        """Rows for each of `texts`."""
        return np.bincount(self.rows, minlength=len(self.texts))

    def sample(self, size: int) -> list[str]:
        """About `size` of `texts`, evenly spread."""
        return self.texts[:: max(1, len(self.texts) // size)]


class TableView:
    """The columns of X, by position. `named` is false if their names are made up."""

    def __init__(self, X: Any) -> None:
        if not isinstance(X, pd.DataFrame | np.ndarray):
            X = _as_frame_or_array(X)
        if X.ndim != 2:
            raise InputError(
                f"Expected a table of rows and columns, not shape {X.shape}. Reshape your data: "
                "X.reshape(-1, 1) if it is one column, X.reshape(1, -1) if it is one row."
            )
        self.n_rows, self.n_columns = map(int, X.shape)
        for count, what in ((self.n_rows, "sample"), (self.n_columns, "feature")):
            if not count:
                raise InputError(
                    f"The table has 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required."
                )
        self.labels: list[Any] | None = None
        self._data: Any
        if isinstance(X, pd.DataFrame):
            self.labels = X.columns.tolist()
            self._data = X
        elif X.dtype.kind == "c":
            raise _complex_error()
        elif sparse.issparse(X):
            small = self.n_columns <= DENSE_WIDTH and self.n_rows * self.n_columns <= DENSE_CELLS
            self._data = X.toarray() if small else sparse.csr_array(X)
        else:
            self._data = np.asarray(X)
        self.is_sparse: bool = sparse.issparse(self._data)
        self.named = any(isinstance(label, str) for label in self.labels or ())

    @cached_property
    def names(self) -> tuple[str, ...]:
        if self.labels is None:
            return tuple(f"x{position}" for position in range(self.n_columns))
        return tuple(map(str, self.labels))

    def position(self, name: object) -> int:
        """Where a column is. Case and spacing count only if they tell two columns apart."""
        if self.labels is None and isinstance(name, int | np.integer):
            if not -self.n_columns <= name < self.n_columns:
                raise InputError(f"X has no column {name}. Count from 0 to {self.n_columns - 1}.")
            return int(name) % self.n_columns
        name = str(name)
        found = self._exact.get(name) or self._loose.get(name_key(name), [])
        if len(found) == 1:
            return found[0]
        if found:
            raise _duplicate_error(name)
        raise not_found(name, self.names, "The table has no column")

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where these columns are. One column never stands in for two."""
        found = [self.position(name) for name in names]
        if len(set(found)) < len(found):
            for name, position in zip(names, found, strict=True):
                if name not in self._exact and found.count(position) > 1:
                    raise not_found(name, self.names, "The table has no column")
        return found

    def check_names(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                raise _duplicate_error(name)

    def head(self, n_rows: int) -> "TableView":
        return self if n_rows >= self.n_rows else TableView(self._data[:n_rows])

    def as_sparse(self) -> Any:
        """All of X as a CSR matrix."""
        try:
            return sparse.csr_array(self._data, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError("This model was fitted on a sparse matrix: give it numbers.") from None

    def number_block(self, positions: Sequence[int]) -> FloatArray | None:
        """(n, len(positions)) at one stroke, if all of X is held as numbers."""
        data = self._data
        if self.labels is not None:
            if not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in data.dtypes.tolist()):
                return None
            data = data.to_numpy(np.float64)
        if data.dtype.kind not in "biuf":
            return None
        if list(positions) != list(range(self.n_columns)):
            data = data[:, positions]
        block: FloatArray = data.toarray() if self.is_sparse else data
        return block if block.dtype.kind == "f" else block.astype(np.float64)

    def numbers(self, position: int) -> FloatArray | None:
        """(n,) with NaN for missing cells, if the column is held as numbers."""
        column = self._column(position)
        if column.dtype.kind not in "biuf":
            return None
        if isinstance(column, np.ndarray):
            return np.ascontiguousarray(column, dtype=np.float64)
        numbers: FloatArray = column.to_numpy(np.float64, na_value=np.nan)
        return numbers

    def objects(self, position: int) -> NDArray[np.object_]:
        """(n,) the cells as they are held."""
        return np.fromiter(self._column(position), object, self.n_rows)

    def is_categorical(self, position: int) -> bool:
        return isinstance(self._column(position).dtype, pd.CategoricalDtype)

    def cells(self, position: int) -> Cells:
        """Any column as text."""
        column = self._column(position)
        if column.dtype.kind == "M" and isinstance(column, np.ndarray):
            at, stamps = pd.factorize(column)
            texts = np.datetime_as_string(stamps, unit="s").tolist()
            texts = [text.replace("T", " ").removesuffix(" 00:00:00") for text in texts]
            return Cells(np.where(at < 0, len(texts), at), [*texts, ""], {})
        if column.dtype.kind == "m":
            column = pd.array(column)  # NumPy would hand out nanoseconds as integers.
        rows, values = _factorize(column)
        typed = {}
        if set(map(type, values)) - {str}:
            fractional = (float, Decimal, np.floating)
            typed = {i: float(v) for i, v in enumerate(values) if isinstance(v, fractional)}
            values = [as_text(value) for value in values]
        values.append("")
        if len(longest := max(values, key=len)) > MAX_CELL_LENGTH:
            raise InputError(
                f"Column {shown(self.names[position])} has a cell of {len(longest):,} characters; "
                f"the limit is {MAX_CELL_LENGTH:,}. Shorten it, or ignore the column."
            )
        return Cells(np.where(rows < 0, len(values) - 1, rows), values, typed)

    def _column(self, position: int) -> Any:
        if self.labels is not None:
            column = self._frame_columns[position]
        elif self.is_sparse:
            column = self._data[:, [position]].toarray()[:, 0]
        else:
            column = self._data[:, position]
        if column.dtype.kind == "c":
            raise _complex_error()
        return column

    @cached_property
    def _frame_columns(self) -> list[Any]:
        columns = (series for _, series in self._data.items())
        return [c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for c in columns]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.names)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _positions(map(name_key, self.names))


def _as_frame_or_array(X: Any) -> Any:
    if sparse.issparse(X):
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.to_pandas()
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if X and all(isinstance(row, dict) for row in X):
        return pd.DataFrame(X)
    # As objects first, since NumPy would pad all text to the longest cell.
    cells = np.array(X, dtype=object)
    numeric = pd.api.types.infer_dtype(cells.ravel()) in ("integer", "floating")
    return cells.astype(np.float64) if numeric and cells.ndim == 2 else cells


def _factorize(column: Any) -> tuple[IntArray, list[Any]]:
    if len(column) <= _FEW_ROWS:
        # Several times quicker than pandas, when one row is predicted.
        cells = column.tolist()
        if set(map(type, cells)) == {str}:
            seen = {text: position for position, text in enumerate(dict.fromkeys(cells))}
            return np.array([seen[text] for text in cells]), list(seen)
    try:
        rows, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and dictionaries have no hash.
        texts = pd.Series(list(column), dtype=object).map(as_text, na_action="ignore")
        rows, distinct = pd.factorize(texts)
    return rows, np.asarray(distinct, dtype=object).tolist()


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        found.setdefault(name, []).append(position)
    return found


def _duplicate_error(name: str) -> InputError:
    return InputError(f"More than one column is named {shown(name)}. Rename or remove one.")


def _complex_error() -> InputError:
    return InputError("Complex data not supported: make the real and imaginary parts two columns.")
