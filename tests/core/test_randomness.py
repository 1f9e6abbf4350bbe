from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2
from simulated import simulate

from fewlabels.core.arrays import normalize, softmax
from fewlabels.core.randomness import likelihood_ratio, randomness_p_value, thin_unlabeled


def test_matches_a_count_of_every_choice_of_rows():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(3), 10)
    centered = (scores - scores.mean(axis=0))[:, 1:]
    precision = np.linalg.inv(centered.T @ centered)
    choices = list(combinations(range(10), 3))
    sums = np.array([centered[list(rows)].sum(axis=0) for rows in choices])
    distances = np.einsum("ij,jk,ik->i", sums, precision, sums)
    for rank in (3, 24, 60):
        codes = np.full(10, -1)
        codes[list(choices[np.argsort(-distances)[rank - 1]])] = 0
        mean = np.mean([randomness_p_value(scores, codes, rng) for _ in range(30)])
        assert mean == pytest.approx(rank / len(choices), rel=0.08)


def test_level_holds_with_few_labels_skewed_scores_and_unlike_folds():
    rng = np.random.default_rng(0)
    folds, codes = np.repeat([0, 1], [40, 160]), np.full(200, -1)
    codes[[0, 1, 2, 3, 4, 5, 198, 199]] = 0
    p_values = [
        randomness_p_value(
            softmax(rng.normal(size=(200, 3)) + np.outer(1 + 2 * folds, [2, 0, 0])),
            codes,
            rng,
            folds,
        )
        for _ in range(1000)
    ]
    assert 0.03 < np.mean(np.array(p_values) <= 0.05) < 0.07


def test_many_rows_follow_the_likelihood_ratio():
    data = simulate(12_000, propensity=(0.3, 0.32))
    expected = chi2.sf(likelihood_ratio(data.scores, data.codes >= 0), 1)
    p_value = randomness_p_value(data.scores, data.codes, np.random.default_rng(0))
    assert p_value == pytest.approx(expected, rel=0.1)


def test_nothing_to_test():
    rng, codes = np.random.default_rng(0), np.arange(30) % 3 - 1
    assert randomness_p_value(np.tile([0.3, 0.7], (30, 1)), codes, rng) == 1
    assert randomness_p_value(rng.dirichlet([1, 1], 30), np.abs(codes), rng) == 1


def test_statistic_is_the_gain_in_the_posters_likelihood():
    data = simulate(1000)
    labeled = data.codes >= 0

    def cost(propensity):
        proba = normalize(data.scores / propensity)
        seen = (proba * propensity)[labeled, data.codes[labeled]]
        return -np.log(seen).sum() - np.log(proba[~labeled] @ (1 - propensity)).sum()

    best = minimize(cost, [0.1, 0.1], method="Nelder-Mead", bounds=[(1e-4, 0.999)] * 2).fun
    expected = 2 * (cost(np.full(2, labeled.mean())) - best)
    assert likelihood_ratio(data.scores, labeled) == pytest.approx(expected, rel=1e-4)


def test_thinning_keeps_every_label():
    codes = np.where(np.arange(1000) % 100, -1, 0)
    kept = codes[thin_unlabeled(codes, np.random.default_rng(0), enough=200)]
    assert np.bincount(kept + 1).tolist() == [200, 10]
