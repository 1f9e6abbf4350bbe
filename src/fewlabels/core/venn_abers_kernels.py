"""Compiled loops behind `fewlabels.core.venn_abers`."""

import numpy as np

from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.core.compiled import compiled

LOCK_STEP = 32
COARSE_STRIDE = 32


@compiled
def pool_ties(
    negatives: FloatArray,
    negative_weights: FloatArray,
    positives: FloatArray,
    positive_weights: FloatArray,
    distinct: FloatArray,
    totals: FloatArray,
    hits: FloatArray,
) -> int:
    """Merge two sorted classes into the cumulative sum diagram; return the distinct count.

    `totals[i]` and `hits[i]` become the weight of all, and of the positive, rows among the
    `i` lowest distinct scores. Empty weights mean that every row weighs 1.
    """
    i = j = count = 0
    total = hit = 0.0
    while i < len(negatives) or j < len(positives):
        if j == len(positives) or (i < len(negatives) and negatives[i] < positives[j]):
            score = negatives[i]
            total += negative_weights[i] if len(negative_weights) else 1.0
            i += 1
        else:
            score = positives[j]
            weight = positive_weights[j] if len(positive_weights) else 1.0
            total += weight
            hit += weight
            j += 1
        if count == 0 or score != distinct[count - 1]:
            distinct[count] = score
            count += 1
        totals[count], hits[count] = total, hit
    return count


@compiled
def _push_corner(hull_x: FloatArray, hull_y: FloatArray, top: int, x: float, y: float) -> int:
    """Extend a lower convex hull leftwards to (x, y); return the new top of its stack."""
    while top > 0 and (hull_y[top] - y) * (hull_x[top - 1] - x) >= (hull_y[top - 1] - y) * (
        hull_x[top] - x
    ):
        top -= 1
    hull_x[top + 1], hull_y[top + 1] = x, y
    return top + 1


@compiled
def near_minorant(totals: FloatArray, hits: FloatArray) -> IntArray:
    """The few points of the diagram that can matter: those within 1 of its convex minorant.

    The minorant of a subsample lies above the true one, so measuring from it misses none.
    """
    last = len(totals) - 1
    hull_x, hull_y = np.empty(last // COARSE_STRIDE + 2), np.empty(last // COARSE_STRIDE + 2)
    hull_x[0], hull_y[0] = totals[last], hits[last]
    top = 0
    for i in range((last - 1) // COARSE_STRIDE * COARSE_STRIDE, -1, -COARSE_STRIDE):
        top = _push_corner(hull_x, hull_y, top, totals[i], hits[i])
    kept, count, i = np.empty(last + 1, np.int64), 0, 0
    for corner in range(top, 0, -1):
        x, y = hull_x[corner], hull_y[corner]
        slope = (hull_y[corner - 1] - y) / (hull_x[corner - 1] - x)
        while i <= last and totals[i] <= hull_x[corner - 1]:
            kept[count] = i
            count += hits[i] <= y + slope * (totals[i] - x) + 1.001
            i += 1
    return kept[:count]


@compiled
def upper_steps(totals: FloatArray, hits: FloatArray) -> tuple[IntArray, FloatArray]:
    """The upper end for a new positive point, swept from the lowest score to the highest.

    Returns the point of the diagram just before the new one where each step starts, and the
    value on that step. The value is the slope of the diagram's convex minorant at the new
    point; the points already passed sit one unit down and to the left, to make room for it.
    """
    count = len(totals) - 1
    hull_x, hull_y = np.empty(count + 2), np.empty(count + 2)
    hull_x[0], hull_y[0] = totals[count], hits[count]
    top = 0
    for i in range(count - 1, -1, -1):
        # A corner of the minorant needs a negative on its left and a positive on its right.
        if hits[i + 1] > hits[i]:
            top = _push_corner(hull_x, hull_y, top, totals[i], hits[i])

    starts, values = np.empty(count + 1, np.int64), np.empty(count + 1)
    steps = 0
    for i in range(count + 1):
        x, y = totals[i] - 1.0, hits[i] - 1.0
        if steps:
            if y >= hull_y[top] + values[steps - 1] * (x - hull_x[top]):
                continue
            top -= 1
        while top > 0 and hull_x[top] < totals[i]:
            top -= 1
        top = _push_corner(hull_x, hull_y, top, x, y)
        starts[steps] = i
        values[steps] = (hull_y[top - 1] - y) / (hull_x[top - 1] - x)
        steps += 1
    return starts[:steps].copy(), values[:steps].copy()


@compiled
def look_up(breaks: FloatArray, steps: FloatArray, scores: FloatArray, out: FloatArray) -> None:
    """Bisect a block of scores in lock step, without branches, so that their loads overlap."""
    found = np.empty(LOCK_STEP, np.uint64)
    for start in range(0, len(scores), LOCK_STEP):
        block = scores[start : start + LOCK_STEP]
        found[:] = 0
        remaining = len(steps)
        while remaining > 1:
            half = np.uint64(remaining // 2)
            for i in range(len(block)):
                found[i] += half * np.uint64(breaks[found[i] + half - np.uint64(1)] <= block[i])
            remaining -= remaining // 2
        for i in range(len(block)):
            out[start + i, 0] = steps[found[i], 0]
            out[start + i, 1] = steps[found[i], 1]
