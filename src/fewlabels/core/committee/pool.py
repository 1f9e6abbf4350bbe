"""Joining the members: a weighted sum of their logits, with weights from held-out labels."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from fewlabels.core.arrays import FloatArray, IntArray, one_hot, require, softmax
from fewlabels.core.committee.members import Member

STIFFNESS = 10.0
"""How strongly the weights of the calibrated members are drawn towards equal."""

TOTAL_WEIGHT = 1.1


@dataclass(frozen=True)
class Committee:
    """`softmax(bias + sum of weight * member.logits(features))`."""

    members: tuple[Member, ...]
    weights: FloatArray
    bias: FloatArray
    n_features: int

    def __post_init__(self) -> None:
        require(self.weights.shape == (len(self.members),) and self.bias.ndim == 1, "committee")
        shape = (self.n_features, self.n_classes)
        require(all((m.n_features, m.n_classes) == shape for m in self.members), "committee")

    @property
    def n_classes(self) -> int:
        return len(self.bias)

    def predict_proba(self, features: FloatArray) -> FloatArray:
        """(n, K) p(k | x, labelled) from (n, d) float32 features."""
        logits = np.tile(self.bias, (len(features), 1))
        for weight, member in zip(self.weights, self.members, strict=True):
            logits += weight * member.logits(features)
        return softmax(logits)


class Pool:
    """Fits weights on (members, labelled rows, K) held-out logits."""

    def __init__(self, logits: FloatArray, codes: IntArray) -> None:
        n_rows, n_classes = logits.shape[1:]
        centered = logits - logits.mean(axis=2, keepdims=True, dtype=np.float64)
        # Half a pseudo-label spread over all rows keeps the weights finite without any error.
        doubt = 0.5 / n_rows
        self._targets = (1 - doubt) * one_hot(codes, n_classes) + doubt / n_classes
        self._scales = np.array([_temperature(member, self._targets) for member in centered])
        self._calibrated = centered * self._scales[:, None, None]

    def fit(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """The members' weights and the (K,) bias, from these labelled rows."""
        n_members = len(self._scales)
        equal = np.full(n_members, TOTAL_WEIGHT / n_members)
        weights = fit_weights(self._calibrated[:, rows], self._targets[rows], equal, STIFFNESS)
        return weights * self._scales, np.zeros(self._targets.shape[1])


def _temperature(logits: FloatArray, targets: FloatArray) -> float:
    """The factor that calibrates one member. With very few labels it stays moderate."""
    spread = logits.std() + 1e-9
    return float(fit_weights(logits[None] / spread, targets, np.ones(1), 0.2)[0] / spread)


def fit_weights(
    logits: FloatArray, targets: FloatArray, prior: FloatArray, stiffness: float
) -> FloatArray:
    """Non-negative weights with the least cross-entropy plus `stiffness / 2 * |w - prior|^2`.

    Newton's method; each step solves its quadratic model under the constraint.
    """
    flat = logits.reshape(len(logits), -1)

    def evaluate(weights: FloatArray) -> tuple[float, FloatArray]:
        proba = softmax((weights @ flat).reshape(targets.shape))
        penalty = stiffness / 2 * np.square(weights - prior).sum()
        return float(penalty - np.vdot(targets, np.log(proba))), proba

    weights = prior
    loss, proba = evaluate(weights)
    for _ in range(30):
        gradient = flat @ (proba - targets).ravel() + stiffness * (weights - prior)
        expected = np.einsum("mnk,nk->mn", logits, proba)
        hessian = (flat * proba.ravel()) @ flat.T - expected @ expected.T
        root = np.linalg.cholesky(hessian + stiffness * np.eye(len(prior)))
        step = nnls(root.T, root.T @ weights - np.linalg.solve(root, gradient))[0] - weights
        if -gradient @ step < 1e-3:
            break
        while (trial := evaluate(weights + step))[0] > loss:
            step /= 2
        weights, (loss, proba) = weights + step, trial
    return weights
