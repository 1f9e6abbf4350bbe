"""From a model's scores to probabilities and intervals for a population."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, require
from fewlabels.core.mechanism import Mechanism
from fewlabels.core.shift import odds_doubt, shift, shift_intervals
from fewlabels.core.venn_abers import ClassIntervals, fit_class_intervals


@dataclass(frozen=True)
class Calibration:
    """Venn-Abers on held-out scores, and the shift from the labelled rows to the population."""

    class_intervals: ClassIntervals
    class_weights: FloatArray
    doubt: FloatArray

    def __post_init__(self) -> None:
        n_classes = self.class_intervals.n_classes
        require(self.class_weights.shape == (n_classes,), "calibration")
        require(self.doubt.shape == (n_classes, 2), "calibration")

    def proba(self, scores: FloatArray, tilt: FloatArray | float = 1.0) -> FloatArray:
        """(n, K) from (n, K) scores. `tilt` weighs the classes for another population."""
        return shift(scores, self.class_weights * tilt)

    def intervals(self, scores: FloatArray, tilt: FloatArray | float = 1.0) -> FloatArray:
        """(n, K, 2) shifted Venn-Abers intervals."""
        unshifted = self.class_intervals.predict(scores)
        return shift_intervals(unshifted, self.class_weights * tilt, self.doubt)

    def predict(
        self, scores: FloatArray, tilt: FloatArray | float = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        """`proba`, and `intervals` stretched to hold it.

        With few labels that measures better than moving the probability into the interval.
        """
        proba, intervals = self.proba(scores, tilt), self.intervals(scores, tilt)
        np.minimum(intervals[..., 0], proba, out=intervals[..., 0])
        np.maximum(intervals[..., 1], proba, out=intervals[..., 1])
        return proba, intervals


def fit_calibration(scores: FloatArray, codes: IntArray, mechanism: Mechanism) -> Calibration:
    """Calibrate on the labelled rows among `codes`, whose scores must be held-out ones."""
    labeled = np.flatnonzero(codes != UNLABELED)
    weights, draws = mechanism.class_weights, mechanism.class_weight_draws
    return Calibration(
        fit_class_intervals(scores[labeled], codes[labeled]),
        weights,
        odds_doubt(weights, draws, mechanism.labeled_shares),
    )
