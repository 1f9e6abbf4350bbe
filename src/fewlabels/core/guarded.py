"""The guarded estimate of the mechanism: three accounts, averaged by their evidence.

Labels were picked at random, by class, or by the features (some columns, or the ambiguity of a
row). Only the second calls for a shift, so a model is shifted only as far as that one is likely.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from fewlabels.core.arrays import (
    TINY,
    UNLABELED,
    FloatArray,
    IntArray,
    class_counts,
    normalize,
    softmax,
)
from fewlabels.core.mechanism import (
    N_DRAWS,
    TAILS,
    Mechanism,
    MechanismKind,
    mechanism_from_shares,
)
from fewlabels.core.mixture import ScoreMixture
from fewlabels.core.randomness import randomness_p_value, thin_unlabeled
from fewlabels.core.selection import class_evidence, select_by_ambiguity, select_by_features
from fewlabels.core.shift import shift

PRIOR = {MechanismKind.RANDOM: 0.4, MechanismKind.CLASS: 0.3, MechanismKind.FEATURES: 0.3}

BIASES = (0.8, 2.0)
"""Prior deviations of the log propensities, if the class decided: a mild and a strong bias."""

SOFTENING = 0.7
"""Scores are raised to this power: the mean of softer scores varies less between samples."""

HEAVIEST_ROW = 10.0
"""No labelled row stands for more than this many times the median one."""

VAGUEST_SHARE = 0.5
"""The scores identify the shares if no 95% interval under a strong bias is wider than this."""


def guarded_mechanism(
    scores: FloatArray,
    codes: IntArray,
    rng: np.random.Generator,
    features: FloatArray | None = None,
    columns: Sequence[str] = (),
    n_rows: int | None = None,
) -> Mechanism:
    """Estimate the mechanism from (n, K) p(k | x, labelled), held out for the labelled rows.

    `features` (n, d) may explain the labelling instead; `columns` names the source of each.
    If the unlabelled rows are a uniform sample, `n_rows` counts all rows, labelled ones too.
    """
    counts, n_rows = class_counts(codes, scores.shape[1]), n_rows or len(codes)
    if counts.sum() == len(codes):
        return mechanism_from_shares(counts, n_rows, counts / n_rows, None, MechanismKind.RANDOM, 1)
    rows = thin_unlabeled(codes, rng)
    scores, codes = normalize(scores[rows] + 1e-6), codes[rows]
    labeled, n_unlabeled = codes != UNLABELED, n_rows - counts.sum()

    selections = [select_by_ambiguity(scores, labeled)]
    if features is not None and features.shape[1]:
        selections.append(select_by_features(features[rows], labeled))
    selection = max(selections, key=lambda candidate: candidate.log_evidence)
    by_features = _log_mean_exp([candidate.log_evidence for candidate in selections])
    by_class = _log_mean_exp([class_evidence(scores, labeled, bias) for bias in BIASES])
    belief = softmax(np.log(list(PRIOR.values())) + np.array([0, by_class, by_features]))
    kind = list(PRIOR)[belief.argmax()]
    n_random, n_class, n_features = rng.multinomial(N_DRAWS, belief)

    soft = normalize(scores**SOFTENING)
    mixture = ScoreMixture(soft[labeled], codes[labeled], np.ones(counts.sum()), soft[~labeled])
    at_random = [mixture.draw([0], n_random, rng)] if n_random else []
    mixture.expect(mixture.draw(BIASES[-1:], N_DRAWS // 4, rng).mean(axis=0))
    class_draws = mixture.draw(BIASES, N_DRAWS, rng)
    draws = [rng.permutation(class_draws)[:n_class], *at_random]
    odds = np.exp(-selection.log_odds[labeled]) * n_unlabeled / np.count_nonzero(~labeled)
    odds = np.minimum(odds, HEAVIEST_ROW * np.median(odds))
    if n_features:
        reweighted = ScoreMixture(soft[labeled], codes[labeled], odds, soft[~labeled])
        draws.append(reweighted.draw([0], n_features, rng))

    share_draws = normalize(counts + n_unlabeled * np.concatenate(draws))
    weight_draws = np.ones_like(share_draws)
    weight_draws[:n_class] = share_draws[:n_class] / counts
    class_weights = softmax(np.log(weight_draws).mean(axis=0))
    # The posterior median and a count by the shifted model err differently; their mean is better.
    unlabeled_weights = np.maximum(n_rows * normalize(class_weights * counts) / counts - 1, TINY)
    predicted = shift(scores[~labeled], unlabeled_weights).mean(axis=0)
    counted = normalize(counts + n_unlabeled * predicted)
    drivers = selection.chosen if kind == MechanismKind.FEATURES and columns else ()
    # A Bayes factor is an e-value, so its inverse is a p-value; the two tests share the level.
    p_value = min(
        1, randomness_p_value(scores, codes, rng) / 0.8, np.exp(-max(by_features, 0)) / 0.2
    )
    widths = np.diff(np.quantile(class_draws, TAILS, axis=0), axis=0) * n_unlabeled / n_rows
    return Mechanism(
        kind=kind,
        p_value=float(p_value),
        counts=counts,
        n_rows=n_rows,
        class_shares=(normalize(np.median(share_draws, axis=0)) + counted) / 2,
        share_draws=share_draws,
        class_weights=class_weights,
        class_weight_draws=normalize(weight_draws),
        row_weights=1 + belief[2] * ((1 + odds) / (1 + odds).mean() - 1),
        drivers=tuple(dict.fromkeys(columns[feature] for feature in drivers)),
        identified=bool(widths.max() <= VAGUEST_SHARE),
    )


def _log_mean_exp(evidence: list[float]) -> float:
    return float(logsumexp(evidence, b=1 / len(evidence)))
