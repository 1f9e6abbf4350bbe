"""What `score` returns."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray
from fewlabels.errors import InputError


def labeled_accuracy(proba: FloatArray, codes: IntArray, sample_weight: ArrayLike | None) -> float:
    """Plain accuracy of (n, K) probabilities, over the rows with a label and a prediction."""
    check_consistent_length(proba, codes, sample_weight)
    labeled = (codes != UNLABELED) & ~np.isnan(proba[:, 0])
    if not labeled.any():
        raise InputError("y holds no labels to score against. Give some labelled rows.")
    weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
    return float(np.average((proba.argmax(axis=1) == codes)[labeled], weights=weights))
