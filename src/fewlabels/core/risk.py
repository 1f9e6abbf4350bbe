"""The inverse-propensity risk of Sportisse and others (2023), and how to descend it.

    risk = sum(labeled_weights * cross_entropy) + sum(unlabeled_weights * unlabeled_loss)

Some of the second weights are negative. That needs two precautions: every unlabelled loss is
bounded, or the risk could fall without limit; and `surrogate_labels` restates the risk with
weights that any classifier takes.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewlabels.core.arrays import TINY, UNLABELED, FloatArray, IntArray, one_hot, row_sums, safe_log
from fewlabels.core.credal import credal_loss, project

LossName = Literal["pseudo_labels", "entropy", "credal"]

STIFFEST = 20.0
"""The most that `surrogate_labels` ties a row to its current prediction, in its own weights."""


@dataclass(frozen=True)
class RowLoss:
    """A loss that needs no label, at the current predictions h.

    Attributes
    ----------
    values : (n,) between 0 and log K.
    pull : (n, K) class weights whose cross-entropy has the same gradient in the logits,
        `sum(pull) * h - pull`. They are all 0 where the loss is flat.
    """

    values: FloatArray
    pull: FloatArray


def unlabeled_loss(
    name: LossName, proba: FloatArray, threshold: float, intervals: FloatArray | None = None
) -> RowLoss:
    """The named loss. Pseudo-labels use `threshold`; the credal loss, (n, K, 2) `intervals`."""
    n_classes = proba.shape[1]
    if name == "pseudo_labels":
        top = proba.max(axis=1)
        confident = top > threshold
        pull = one_hot(np.where(confident, proba.argmax(axis=1), UNLABELED), n_classes)
        return RowLoss(-np.log(top) * confident, pull)
    if name == "entropy":
        logs = safe_log(proba)
        entropy = -row_sums(proba * logs)
        return RowLoss(entropy[:, 0], proba * (1 + logs + entropy))
    assert intervals is not None
    values, cap = credal_loss(proba, intervals), np.log(n_classes)
    return RowLoss(np.minimum(values, cap), project(proba, intervals) * (values < cap)[:, None])


def risk_weights(
    codes: IntArray, propensity: FloatArray, unlabeled_weight: float, debiased: bool = True
) -> tuple[FloatArray, FloatArray]:
    """(n,) weights of the cross-entropy, and (n,) weights of the unlabelled loss.

    `propensity` is the poster's phi and `unlabeled_weight` its lambda. Unless `debiased`, the
    second term is the classical plain mean over the unlabelled rows.
    """
    labeled = codes != UNLABELED
    inverse = labeled / propensity[codes]
    if debiased:
        return inverse / len(codes), unlabeled_weight * (1 - inverse) / len(codes)
    return inverse / len(codes), unlabeled_weight * ~labeled / max(np.sum(~labeled), 1)


def surrogate_labels(
    proba: FloatArray, codes: IntArray, weights: tuple[FloatArray, FloatArray], loss: RowLoss
) -> FloatArray:
    """(n, K) non-negative class weights whose cross-entropy has the risk's gradient at `proba`.

    Dropping the negative weights would bring the bias back. Instead a row gains just enough of
    its own current prediction to lift them to 0: a label that adds no gradient. So a model that
    refitting on these weights leaves unchanged is a stationary point of the risk itself.
    """
    labeled_weights, unlabeled_weights = (part[:, None] for part in weights)
    net = labeled_weights * one_hot(codes, proba.shape[1]) + unlabeled_weights * loss.pull
    lift = (-net / np.maximum(proba, TINY)).max(axis=1, keepdims=True)
    lifted: FloatArray = net + lift.clip(0, STIFFEST * np.abs(unlabeled_weights)) * proba
    return lifted.clip(0)
