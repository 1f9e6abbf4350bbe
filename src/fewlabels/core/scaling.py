"""Putting numeric features on one scale, with long tails drawn in."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import BoolArray, FloatArray, require

LIMIT = 8.0
"""Scaled values are clipped here, so that a wild cell cannot swamp its row."""


@dataclass(frozen=True)
class Scaling:
    """`(asinh((x - center) / width) - mean) / deviation` on the numeric features."""

    numeric: BoolArray
    center: FloatArray
    width: FloatArray
    mean: FloatArray
    deviation: FloatArray

    def __post_init__(self) -> None:
        require(self.numeric.ndim == 1, "scaling")
        parts = (self.center, self.width, self.mean, self.deviation)
        require(all(part.shape == (self.numeric.sum(),) for part in parts), "scaling")

    def transform(self, matrix: FloatArray) -> FloatArray:
        """(n, d) float32 features."""
        features = np.where(self.numeric, 0, matrix).astype(np.float32, order="C")
        tamed = np.arcsinh((matrix[:, self.numeric] - self.center) / self.width)
        features[:, self.numeric] = ((tamed - self.mean) / self.deviation).clip(-LIMIT, LIMIT)
        return features


def fit_scaling(matrix: FloatArray, numeric: BoolArray) -> Scaling:
    """Learn from all rows. Features that are not `numeric`, such as indicators, pass through."""
    values = matrix[:, numeric].astype(np.float64)
    center = np.median(values, axis=0)
    width = 2 * np.abs(values - center).mean(axis=0)
    width[width == 0] = 1
    tamed = np.arcsinh((values - center) / width)
    deviation = tamed.std(axis=0)
    return Scaling(numeric, center, width, tamed.mean(axis=0), np.where(deviation, deviation, 1))
