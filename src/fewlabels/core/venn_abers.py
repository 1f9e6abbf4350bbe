"""Exact Venn-Abers intervals in O(m log m), after Vovk, Petej and Fedorova (2015)."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import BoolArray, FloatArray, IntArray, normalize, require
from fewlabels.core.credal import make_coherent
from fewlabels.core.venn_abers_kernels import look_up, near_minorant, pool_ties, upper_steps


@dataclass(frozen=True)
class IntervalTable:
    """The interval as a step function of the score.

    Attributes
    ----------
    breaks : (s,) increasing scores at which a new step starts.
    intervals : (s + 1, 2) lower and upper end on each step: the paper's g0 and g1.
    """

    breaks: FloatArray
    intervals: FloatArray

    def __post_init__(self) -> None:
        require(self.breaks.ndim == 1, "interval table")
        require(self.intervals.shape == (len(self.breaks) + 1, 2), "interval table")

    def predict(self, scores: FloatArray) -> FloatArray:
        """(n, 2) intervals for the positive class."""
        return self._look_up(self.intervals, scores)

    def predict_merged(self, scores: FloatArray) -> FloatArray:
        """(n, 2) probabilities of the negative and the positive class, by `merge_ends`."""
        return self._look_up(merge_ends(_both_classes(self.intervals)), scores)

    def _look_up(self, steps: FloatArray, scores: FloatArray) -> FloatArray:
        found = np.empty((len(scores), 2))
        look_up(self.breaks, steps, np.ascontiguousarray(scores, np.float64), found)
        return found


def merge_ends(intervals: FloatArray) -> FloatArray:
    """(n, K) from (n, K, 2): upper / (1 - lower + upper), which is minimax for log loss."""
    lower, upper = intervals[..., 0], intervals[..., 1]
    return normalize(upper / (1 - lower + upper))


def _both_classes(positive: FloatArray) -> FloatArray:
    return np.stack([1 - positive[:, ::-1], positive], axis=1)


def fit_interval_table(
    scores: FloatArray, positive: BoolArray, weights: FloatArray | None = None
) -> IntervalTable:
    """Calibrate on finite scores. With weights, the hypothetical new point weighs 1."""
    scores = np.asarray(scores, np.float64)
    # Sorting values class by class and merging is several times faster than one argsort.
    negatives = _sorted_class(scores, ~positive, weights)
    positives = _sorted_class(scores, positive, weights)
    distinct = np.empty(len(scores))
    totals, hits = np.zeros(len(scores) + 1), np.zeros(len(scores) + 1)
    count = pool_ties(*negatives, *positives, distinct, totals, hits)
    points = near_minorant(totals[: count + 1], hits[: count + 1])
    totals, hits = totals[points], hits[points]

    starts, upper = upper_steps(totals, hits)
    upper_breaks = np.nextafter(distinct[points[starts[1:]] - 1], np.inf)
    # The lower end is the upper end of the mirror image: scores reversed, labels swapped.
    starts, mirrored = upper_steps(-totals[::-1], (hits - totals)[::-1].copy())
    lower_breaks = distinct[points[::-1][starts[1:]]][::-1]
    lower = 1 - mirrored[::-1]

    breaks = np.union1d(lower_breaks, upper_breaks)
    lowest = np.concatenate([[-np.inf], breaks])
    ends = [
        lower[np.searchsorted(lower_breaks, lowest, side="right")],
        upper[np.searchsorted(upper_breaks, lowest, side="right")],
    ]
    return IntervalTable(breaks, np.column_stack(ends).clip(0, 1))


def _sorted_class(
    scores: FloatArray, members: BoolArray, weights: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """The members' scores in order, and their weights (empty when all weigh 1)."""
    if weights is None:
        values = scores.compress(members)
        values.sort()
        return values, np.empty(0)
    rows = np.flatnonzero(members & (weights > 0))
    rows = rows[np.argsort(scores[rows])]
    return scores[rows], weights[rows].astype(np.float64)


@dataclass(frozen=True)
class ClassIntervals:
    """Venn-Abers for K classes: a table for each class against the rest, or one if K is 2."""

    tables: tuple[IntervalTable, ...]

    def __post_init__(self) -> None:
        require(len(self.tables) not in (0, 2), "number of interval tables")

    @property
    def n_classes(self) -> int:
        return max(len(self.tables), 2)

    def predict(self, scores: FloatArray) -> FloatArray:
        """(n, K, 2) intervals from (n, K) scores. Each row admits a distribution."""
        if self.n_classes == 2:
            return _both_classes(self.tables[0].predict(scores[:, 1]))
        separate = [table.predict(scores[:, k]) for k, table in enumerate(self.tables)]
        return make_coherent(np.stack(separate, axis=1))


def fit_class_intervals(
    scores: FloatArray, codes: IntArray, weights: FloatArray | None = None
) -> ClassIntervals:
    """Calibrate on (m, K) held-out scores and their class codes."""
    classes = [1] if scores.shape[1] == 2 else range(scores.shape[1])
    return ClassIntervals(
        tuple(fit_interval_table(scores[:, k], codes == k, weights) for k in classes)
    )
