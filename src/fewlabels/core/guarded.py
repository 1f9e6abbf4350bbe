"""The guarded estimate of the mechanism."""

from collections.abc import Sequence

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, class_counts, normalize
from fewlabels.core.mechanism import N_DRAWS, Mechanism, MechanismKind, mechanism_from_shares


def guarded_mechanism(
    scores: FloatArray,
    codes: IntArray,
    rng: np.random.Generator,
    features: FloatArray | None = None,
    columns: Sequence[str] = (),
    n_rows: int | None = None,
) -> Mechanism:
    """`scores` is (n, K) p(k | x, labelled), out of fold on the labelled rows."""
    n_rows = n_rows or len(codes)
    n_classes = scores.shape[1]
    counts = class_counts(codes, n_classes)
    unlabeled = codes == UNLABELED
    if not unlabeled.any():
        shares = normalize(counts.astype(float))
        return mechanism_from_shares(counts, n_rows, shares, None, MechanismKind.RANDOM, 1.0)
    if n_classes > 3:
        pool = rng.dirichlet(counts + 0.5, N_DRAWS)
        draws = normalize(counts + (n_rows - counts.sum()) * pool)
        shares = draws.mean(axis=0)
        return mechanism_from_shares(counts, n_rows, shares, draws, MechanismKind.RANDOM, 1.0)
    spread = rng.random(4000) > 0.7
    tilt = np.exp(1.5 * spread[:, None] * rng.standard_normal((4000, n_classes)))
    pool = normalize(rng.dirichlet(counts + 0.5, 4000) * tilt)
    means = np.array([scores[codes == k].mean(axis=0) for k in range(n_classes)])
    noise = np.array([scores[codes == k].var(axis=0) + 0.01 for k in range(n_classes)])
    variance = pool**2 @ (noise / counts[:, None])
    gaps = (pool @ means - scores[unlabeled].mean(axis=0)) ** 2
    weights = normalize(np.exp(-0.5 * (gaps / variance + np.log(variance))[:, 1:].sum(axis=1)))
    draws = normalize(counts + (n_rows - counts.sum()) * pool[rng.choice(4000, N_DRAWS, p=weights)])
    kind = MechanismKind.CLASS if weights[spread].sum() > 0.5 else MechanismKind.RANDOM
    return mechanism_from_shares(counts, n_rows, draws.mean(axis=0), draws, kind)
