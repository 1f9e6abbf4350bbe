"""Wide sparse features, reduced to their main directions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fewlabels.core.arrays import FloatArray, IntArray, require
from fewlabels.errors import InputError
from fewlabels.tables.columns.kinds import ColumnKind

N_COMPONENTS = 64
MAX_TERMS = 20_000
"""The most words, or columns of a sparse matrix, that a projection reads."""

SAMPLE_ROWS = 50_000
"""Directions are learned from at most this many rows."""

LENGTH = 1.0
"""Of a projected row, which so weighs as much as one standardised number.

Longer rows gained nothing where the text mattered, and cost accuracy where it did not.
"""

_DECAY = 8
"""Direction j is shrunk by sqrt(1 + j / 8). With few labels, the later ones are mostly noise."""


@dataclass(frozen=True)
class Projection:
    """`components` is (terms, width), and `center` the (width,) mean of the projected rows."""

    components: FloatArray
    center: FloatArray
    length: float

    def __post_init__(self) -> None:
        require(self.components.ndim == 2 and self.components.size, "projection")
        require(self.center.shape == self.components.shape[1:], "projection")

    def apply(self, matrix: Any) -> FloatArray:
        """(n, width) rows of length `length`. A row with no known term is zero."""
        lengths = _row_lengths(matrix)[:, None]
        # The same direction as scaling the row to length 1, projecting it and centring it.
        projected: FloatArray = matrix @ self.components - lengths * self.center
        norms = np.linalg.norm(projected, axis=1, keepdims=True)
        projected *= self.length / np.maximum(norms, 1e-3 * lengths + 1e-12)
        return projected


def learn_projection(matrix: Any) -> Projection:
    """Latent semantic analysis of a CSR matrix."""
    from sklearn.utils.extmath import randomized_svd

    unit_rows = sparse.diags_array(1 / np.maximum(_row_lengths(matrix), 1e-12)) @ matrix
    width = min(N_COMPONENTS, *matrix.shape)
    _, strengths, directions = randomized_svd(unit_rows, width, n_iter=3, random_state=0)
    directions = directions[strengths > 1e-4 * strengths[0]]
    shrunk = directions.T / np.sqrt(1 + np.arange(len(directions)) / _DECAY)
    components = np.ascontiguousarray(shrunk, dtype=np.float32)
    return Projection(components, (unit_rows.mean(axis=0) @ components).astype(np.float32), LENGTH)


def _row_lengths(matrix: Any) -> FloatArray:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return np.sqrt(np.bincount(rows, matrix.data**2, matrix.shape[0])).astype(np.float32)


def sample_rows(n_rows: int, size: int) -> IntArray | slice:
    """At most `size` rows, the same ones every time."""
    if n_rows <= size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


@dataclass(frozen=True)
class SparseColumns:
    """A wide sparse matrix as one block. `positions` are its most often filled columns, sorted."""

    name: str
    positions: IntArray
    projection: Projection

    def __post_init__(self) -> None:
        require(self.positions.shape == self.projection.components.shape[:1], "sparse columns")
        require(self.positions[0] >= 0 and (np.diff(self.positions) > 0).all(), "sparse columns")

    @property
    def kind(self) -> ColumnKind:
        return ColumnKind.SPARSE

    @property
    def width(self) -> int:
        return int(self.projection.components.shape[1])

    def read(self, matrix: Any) -> Any:
        return _tamed(matrix, self.positions)

    def expand(self, matrix: Any, out: FloatArray) -> None:
        out[:] = self.projection.apply(matrix)


def learn_sparse(matrix: Any, ignored: list[int]) -> SparseColumns:
    sample = matrix[sample_rows(matrix.shape[0], SAMPLE_ROWS)]
    filled = sample.indices[(np.abs(sample.data) > 0) & ~np.isin(sample.indices, ignored)]
    positions, counts = np.unique(filled, return_counts=True)
    if not len(positions):
        raise InputError("The sparse matrix holds only zeros, so there is nothing to learn from.")
    positions = np.sort(positions[np.argsort(-counts, kind="stable")[:MAX_TERMS]])
    return SparseColumns("sparse matrix", positions, learn_projection(_tamed(sample, positions)))


def _tamed(matrix: Any, positions: IntArray) -> Any:
    """Those columns, with large values drawn in and missing ones zero."""
    if np.isinf(matrix.data).any():
        raise InputError("The sparse matrix holds an infinite value. Replace or remove it.")
    # Indexing by column would take memory for every column, filled or not.
    entries = matrix.tocoo()
    found = np.searchsorted(positions, entries.col).clip(max=len(positions) - 1)
    kept = (positions[found] == entries.col) & ~np.isnan(entries.data)
    shape = (matrix.shape[0], len(positions))
    chosen = sparse.csr_array((entries.data[kept], (entries.row[kept], found[kept])), shape)
    return chosen.arcsinh().astype(np.float32)
