"""From a model's scores to probabilities and intervals for a population."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, require
from fewlabels.core.credal import project
from fewlabels.core.mechanism import Mechanism
from fewlabels.core.shift import odds_doubt, shift, shift_intervals
from fewlabels.core.venn_abers import ClassIntervals, fit_class_intervals

PLAUSIBLE = 0.5
"""Intervals take the union over this central share of the plausible class weights."""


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

    def intervals(self, scores: FloatArray, tilt: FloatArray | float = 1.0) -> FloatArray:
        """(n, K, 2) from (n, K) scores. `tilt` weighs the classes for another population."""
        unshifted = self.class_intervals.predict(scores)
        return shift_intervals(unshifted, self.class_weights * tilt, self.doubt)

    def proba(self, scores: FloatArray, tilt: FloatArray | float = 1.0) -> FloatArray:
        """The shifted scores, projected into their intervals."""
        return self.predict(scores, tilt)[0]

    def predict(
        self, scores: FloatArray, tilt: FloatArray | float = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        """`proba` and `intervals` together."""
        intervals = self.intervals(scores, tilt)
        return project(shift(scores, self.class_weights * tilt), intervals), intervals


def fit_calibration(scores: FloatArray, codes: IntArray, mechanism: Mechanism) -> Calibration:
    """Calibrate on the labelled rows among `codes`, whose scores must be held-out ones."""
    labeled = np.flatnonzero(codes != UNLABELED)
    weights, draws = mechanism.class_weights, mechanism.class_weight_draws
    return Calibration(
        fit_class_intervals(scores[labeled], codes[labeled]),
        weights,
        odds_doubt(weights, draws, mechanism.labeled_shares, PLAUSIBLE),
    )
