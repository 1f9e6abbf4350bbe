"""Scoring every row, labelled or not, by a model that never saw it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabels.core.arrays import UNLABELED, BoolArray, FloatArray, IntArray, one_hot
from fewlabels.core.credal import precise
from fewlabels.core.scaling import fit_scaling
from fewlabels.estimators.learners import fit_learner, score_all, take_rows
from fewlabels.estimators.training import Scorer
from fewlabels.tables.schema import learn_schema


def fit_on_labels(
    learner: Any,
    rows: Any,
    codes: IntArray,
    visible: BoolArray,
    n_classes: int,
    rng: np.random.Generator,
) -> Scorer:
    """A plain fit on the labelled rows among the `visible` ones."""
    used = np.flatnonzero(visible & (codes != UNLABELED))
    labels = precise(one_hot(codes[used], n_classes))
    return fit_learner(learner, take_rows(rows, used), labels, None, rng)


def score_rows(model: Scorer, rows: Any, positions: IntArray) -> FloatArray:
    """(positions, K) probabilities."""
    return score_all(model, take_rows(rows, positions))


def score_held_out(models: Sequence[Scorer], rows: Any, folds: IntArray) -> FloatArray:
    """(n, K) each row's probabilities from the model of its fold."""
    parts = [score_rows(model, rows, np.flatnonzero(folds == i)) for i, model in enumerate(models)]
    scores = np.empty((len(folds), parts[0].shape[1]))
    scores[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    return scores


def plain_features(X: Any, labeled: BoolArray) -> FloatArray:
    """(n, d) any table, encoded and scaled as the classifiers do it."""
    schema = learn_schema(X, labeled)
    matrix = schema.encode(X)
    numbers = matrix[:, schema.numeric]
    matrix[:, schema.numeric] = fit_scaling(numbers).transform(numbers)
    return matrix.astype(np.float32)
