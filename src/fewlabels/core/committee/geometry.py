"""Distances, axes and class moments that several members share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, qr

from fewlabels.core.arrays import FloatArray, row_sums

MAX_AXES = 128


def squared_distances(rows: FloatArray, centers: FloatArray) -> FloatArray:
    """(n, m) between two sets of points."""
    distances: FloatArray = rows @ (-2 * centers.T)
    distances += row_sums(centers * centers).T
    distances += row_sums(rows * rows)
    return distances


def tempered_log(shares: FloatArray) -> FloatArray:
    """Logits from (n, K) vote shares. The floor keeps a unanimous vote from being a veto."""
    logits: FloatArray = np.log(np.maximum(shares, 0) + 0.05 / shares.shape[1] ** 0.5)
    return logits


def principal_axes(features: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(d, p) orthonormal directions of most variance first; at most `MAX_AXES`, at least one."""
    centered = features - features.mean(axis=0)
    span = np.eye(features.shape[1], dtype=np.float32)
    if features.shape[1] > 4 * MAX_AXES:  # A randomised range finder keeps the cost linear in d.
        span = rng.standard_normal((features.shape[1], 2 * MAX_AXES), np.float32)
        for _ in range(2):
            span = qr(centered.T @ (centered @ span), mode="economic")[0]
        centered = centered @ span
    variances, axes = eigh((centered.T @ centered).astype(np.float64))
    n_axes = np.clip(np.sum(variances > 1e-6 * variances[-1]), 1, MAX_AXES)
    principal: FloatArray = span @ axes[:, : -n_axes - 1 : -1].astype(np.float32)
    return principal


@dataclass(frozen=True)
class ClassMoments:
    """Class shares (K,), class means (K, p), and the covariance (p, p) within classes."""

    shares: FloatArray
    means: FloatArray
    within: FloatArray

    def shrunk(self, shrinkage: float) -> FloatArray:
        """The covariance, moved this far towards a sphere of the same volume."""
        spread = shrinkage * np.trace(self.within) / len(self.within) + 1e-4
        shrunk: FloatArray = (1 - shrinkage) * self.within + spread * np.eye(len(self.within))
        return shrunk

    def whitening(self, shrinkage: float) -> FloatArray:
        """(p, p) map after which the classes are round."""
        variances, axes = eigh(self.shrunk(shrinkage))
        whitening: FloatArray = axes / np.sqrt(np.maximum(variances, 1e-4))
        return whitening


def class_moments(
    points: FloatArray, targets: FloatArray, scatter: FloatArray | None = None
) -> ClassMoments:
    """From (n, p) points and (n, K) soft labels. `scatter` is `points.T @ points`, if at hand."""
    counts = targets.sum(axis=0, dtype=np.float64)
    means = (targets.T.astype(points.dtype) @ points) / (counts[:, None] + 1e-6)
    scatter = points.T @ points if scatter is None else scatter
    within = (scatter - (means.T * counts) @ means) / len(points)
    return ClassMoments((counts + 0.5) / (counts + 0.5).sum(), means, within)
