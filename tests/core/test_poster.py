import numpy as np
import pytest
from simulated import simulate

from fewlabels.core.arrays import class_counts, normalize
from fewlabels.core.likeliest import likeliest_shares
from fewlabels.core.poster import poster_mechanism

METHODS = ["moments", "likelihood"]
THREE = {"shares": (0.6, 0.3, 0.1), "propensity": (0.05, 0.1, 0.4)}


def estimate(data, method, scores=None):
    scores = data.scores if scores is None else scores
    return poster_mechanism(scores, data.codes, method, np.random.default_rng(0))


def literal_propensity(scores, codes, method):
    counts = class_counts(codes, scores.shape[1])
    propensity = np.full(len(counts), counts.sum() / len(codes))
    for _ in range(1500):
        proba = normalize(scores / propensity)
        if method == "moments":
            propensity = counts / len(codes) / proba.mean(axis=0)
        else:
            hidden = normalize(proba[codes < 0] * (1 - propensity))
            propensity = counts / (counts + hidden.sum(axis=0))
    return propensity


@pytest.mark.parametrize("method", METHODS)
def test_equals_the_posters_iteration(method):
    data = simulate(1500, **THREE)
    expected = literal_propensity(data.scores, data.codes, method)
    assert estimate(data, method).propensity == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_converges_to_the_truth(method):
    def error(n_rows):
        runs = [estimate(simulate(n_rows, **THREE, seed=seed), method) for seed in range(4)]
        return np.mean([np.abs(np.log(run.propensity / THREE["propensity"])) for run in runs])

    assert error(100_000) < error(1000) / 7  # the root-n rate is a factor of 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sharpness", [1, 3])
def test_intervals_cover_even_if_the_scores_are_overconfident(method, sharpness):
    covered, widths = [], []
    for seed in range(60):
        data = simulate(2000, seed=seed)
        mechanism = estimate(data, method, normalize(data.scores**sharpness))
        lower, upper = mechanism.class_shares_interval[1]
        covered.append(lower <= data.shares[1] <= upper)
        widths.append(upper - lower)
    assert np.mean(covered) >= 0.88
    assert np.mean(widths) < 0.25


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_scores_that_say_nothing_identify_nothing(method, noise):
    data = simulate(2000, gap=0)
    scores = normalize(data.scores * np.exp(noise * data.X))
    mechanism = estimate(data, method, scores)
    assert not mechanism.identified
    assert np.ptp(mechanism.class_shares_interval[0]) > 0.5
    assert estimate(simulate(2000), method).identified


@pytest.mark.parametrize("method", METHODS)
def test_a_class_that_is_always_labeled(method):
    mechanism = estimate(simulate(5000, propensity=(0.1, 1), gap=3), method)
    assert mechanism.propensity == pytest.approx([0.1, 1], abs=0.02)
    assert (mechanism.class_shares >= mechanism.counts / 5000 - 1e-12).all()


@pytest.mark.parametrize("seed", range(20))
def test_likeliest_shares_meet_the_conditions_for_a_maximum(seed):
    rng = np.random.default_rng(seed)
    n_classes, n_rows = rng.integers(2, 12), rng.choice([1, 5, 300])
    scores = rng.dirichlet(np.full(n_classes, rng.choice([0.01, 1, 50])), n_rows)
    prior = rng.dirichlet(np.full(n_classes, 3))
    shares = likeliest_shares(scores, np.ones(n_rows, bool), prior)
    slope = (scores / prior / (scores @ (shares / prior))[:, None]).mean(axis=0)
    assert slope.max() < 1 + 1e-3
    assert slope[shares > 1e-3] == pytest.approx(1, abs=1e-3)


def test_a_class_that_the_rough_sample_missed():
    scores = np.eye(2)[(np.arange(100_000) == 1) * 1]
    shares = likeliest_shares(scores, np.ones(len(scores), bool), np.full(2, 0.5))
    assert shares[1] == pytest.approx(1e-5, rel=0.05)
