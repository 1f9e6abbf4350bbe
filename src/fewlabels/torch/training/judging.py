"""Judging checkpoints on held-out labels, reweighted to the population.

The held-out labels are as biased as the others. Unweighted, they would favour the network that
corrects least. The weights come from the guarded estimate, whatever the method believes.
"""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, normalize, safe_log
from fewlabels.core.guarded import guarded_mechanism
from fewlabels.core.mechanism import Mechanism
from fewlabels.torch.methods.base import Review
from fewlabels.torch.training.rows import Rows

MOST_UNLABELED = 2000
"""The mechanism is estimated from this many unlabelled rows; the held-out ones limit it anyway."""


@dataclass(frozen=True)
class Judge:
    """The held-out rows' codes, and the share of the population that each stands for."""

    codes: IntArray
    weights: FloatArray

    @classmethod
    def under(cls, mechanism: Mechanism, codes: IntArray) -> "Judge":
        per_label = mechanism.class_shares / mechanism.counts
        return cls(codes, normalize(per_label[codes] * mechanism.row_weights))

    def log_loss(self, proba: FloatArray) -> float:
        return float(-self.weights @ safe_log(proba[np.arange(len(proba)), self.codes]))

    def accuracy(self, proba: FloatArray) -> float:
        return float(self.weights @ (proba.argmax(axis=1) == self.codes))


def rows_to_score(rows: Rows, everything: bool, seed: int) -> IntArray:
    """The held-out rows, then all the unlabelled ones or a fixed sample of them."""
    unlabeled = rows.unlabeled
    if not everything and len(unlabeled) > MOST_UNLABELED:
        unlabeled = np.random.default_rng(seed).choice(unlabeled, MOST_UNLABELED, replace=False)
    return np.concatenate([rows.held_out, unlabeled])


def review_scores(scores: FloatArray, rows: Rows, seed: int) -> Review:
    """`scores` is p(k | x, labelled) for `rows_to_score`."""
    held_out = rows.codes[rows.held_out]
    count = len(held_out)
    codes = np.concatenate([held_out, np.full(len(scores) - count, UNLABELED)])
    # The held-out labels stand for all the labels, so they need a population to scale.
    n_rows = count + int(np.ceil(count * len(rows.unlabeled) / rows.counts.sum()))
    mechanism = guarded_mechanism(scores, codes, np.random.default_rng(seed), n_rows=n_rows)
    return Review(scores[:count], held_out, scores[count:], mechanism)
