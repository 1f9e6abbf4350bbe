"""The two estimates of the mechanism in the poster by Sportisse and others (2023).

Both need the population's p(k | x). Given p(k | x, labelled), that depends on the propensities
sought, so each estimate is a fixed point: shift by the propensities, estimate them, and repeat.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, class_counts, normalize
from fewlabels.core.likeliest import likeliest_shares
from fewlabels.core.mechanism import N_DRAWS, TAILS, Mechanism, MechanismKind, mechanism_from_shares
from fewlabels.core.randomness import randomness_p_value, thin_unlabeled
from fewlabels.core.shift import shift

WIDE = 0.5
"""An interval this wide for a share of the unlabelled rows means that it is not identified."""


def poster_mechanism(
    scores: FloatArray,
    codes: IntArray,
    method: Literal["moments", "likelihood"],
    rng: np.random.Generator,
) -> Mechanism:
    """Labelling by class alone, from (n, K) p(k | x, labelled), held out on the labelled rows.

    "moments": a class's share is the mean of p(k | x) over all rows.
    "likelihood": its labels, plus the sum of p(k | x, unlabelled) over the unlabelled rows.
    """
    counts, n_rows = class_counts(codes, scores.shape[1]), len(codes)
    prior, n_unlabeled = counts / counts.sum(), n_rows - counts.sum()
    if not n_unlabeled:
        return mechanism_from_shares(counts, n_rows, prior, None, MechanismKind.RANDOM, 1.0)
    if method == "likelihood":
        unlabeled_shares = likeliest_shares(scores, codes == UNLABELED, prior)
    else:
        # No class has fewer rows than labels, or its propensity would exceed 1.
        totals = n_rows * likeliest_shares(scores, np.ones(n_rows, np.bool_), prior)
        unlabeled_shares = normalize(totals - counts)

    rows = thin_unlabeled(codes, rng)
    scores, codes = scores[rows], codes[rows]
    draws = _plausible_shares(scores, codes, unlabeled_shares, prior, rng)
    mechanism = mechanism_from_shares(
        counts,
        n_rows,
        normalize(counts + n_unlabeled * unlabeled_shares),
        normalize(counts + n_unlabeled * draws),
        p_value=randomness_p_value(scores, codes, rng),
    )
    widest = np.ptp(np.quantile(draws, TAILS, axis=0), axis=0).max()
    return replace(mechanism, identified=bool(widest < WIDE))


def _plausible_shares(
    scores: FloatArray,
    codes: IntArray,
    estimate: FloatArray,
    prior: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """(S, K) shares of the unlabelled rows.

    The likelihood's own curvature would treat the scores as exact, though their error is nearly
    all of the doubt. What holds for any scores, calibrated or not, is that the unlabelled rows'
    mean is a mixture of the classes' means. These draws solve that under its sampling error,
    with a prior vague enough to matter only where the classes' means coincide.
    """
    n_classes = len(prior)
    values = shift(scores, (estimate + prior) / prior)
    unlabeled = values[codes == UNLABELED]
    means, class_errors = np.empty((n_classes, n_classes)), []
    for k in range(n_classes):
        own = values[codes == k]
        means[:, k] = own.mean(axis=0)
        # One imaginary row that could be anywhere keeps a small or uniform class in doubt.
        class_errors.append(
            ((own - means[:, k]) / np.sqrt(max(len(own) - 1, 1) * len(own)), 0.5 / len(own))
        )
    gap = unlabeled.mean(axis=0) - means @ estimate
    zero_sum = np.eye(n_classes) - 1 / n_classes
    vague = zero_sum * 2 / n_classes

    center = estimate
    for _ in range(2):  # the error depends on the shares, so solve once more with better ones
        noise = np.cov(unlabeled.T, bias=True) / len(unlabeled) + 1e-12 * np.eye(n_classes)
        for share, (deviations, stray) in zip(
            np.maximum(center, (center + prior) / 2), class_errors, strict=True
        ):
            noise += share**2 * (deviations.T @ deviations + stray**2 * vague)
        gain = np.linalg.solve(means @ vague @ means.T + noise, means @ vague).T
        solution = estimate + gain @ gap
        center = _nearest_shares(solution[None])[0]
    variances, axes = np.linalg.eigh(vague - gain @ means @ vague)
    errors = rng.standard_normal((N_DRAWS, n_classes)) * np.sqrt(variances.clip(0)) @ axes.T
    return _nearest_shares(center + errors)


def _nearest_shares(points: FloatArray) -> FloatArray:
    """Each row's Euclidean projection on to the non-negative rows that sum to 1."""
    descending = -np.sort(-points, axis=1)
    excess = (descending.cumsum(axis=1) - 1) / np.arange(1, points.shape[1] + 1)
    nearest: FloatArray = np.maximum(points - excess.max(axis=1, keepdims=True), 0)
    return nearest
