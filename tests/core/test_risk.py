import numpy as np
import pytest
from simulated import simulate

from fewlabels.core.arrays import softmax
from fewlabels.core.risk import risk_weights, surrogate_labels, unlabeled_loss

LOSSES = ["pseudo_labels", "entropy", "credal"]
PROPENSITY = np.array([0.1, 0.2, 0.6])
DATA = simulate(300, (0.6, 0.3, 0.1), PROPENSITY)
INTERVALS = np.stack([0.8 * DATA.scores, 0.8 * DATA.scores + 0.2], axis=-1)


def risk(proba, codes, weights, name):
    cross_entropy = -np.log(proba[np.arange(len(codes)), codes])
    loss = unlabeled_loss(name, proba, 0.7, INTERVALS)
    return weights[0] @ cross_entropy + weights[1] @ loss.values


@pytest.mark.parametrize("name", LOSSES)
def test_debiased_risk_is_unbiased_and_the_classical_one_is_not(name):
    # The risk is a sum over rows, each labelled or not, so its expectation is exact.
    chance = PROPENSITY[DATA.truth]
    seen = risk_weights(DATA.truth, PROPENSITY, 1.0)
    hidden = risk_weights(np.full(300, -1), PROPENSITY, 1.0)
    expected = [chance * a + (1 - chance) * b for a, b in zip(seen, hidden, strict=True)]
    full = -np.log(DATA.proba[np.arange(300), DATA.truth]).mean()
    assert risk(DATA.proba, DATA.truth, expected, name) == pytest.approx(full)

    classical, labeled_only = (risk_weights(DATA.codes, PROPENSITY, w, False) for w in (1, 0))
    assert risk(DATA.proba, DATA.codes, classical, name) > risk(
        DATA.proba, DATA.codes, labeled_only, name
    )


def test_equal_propensities_give_plain_means():
    codes, equal = np.array([0, 1, -1, -1, -1]), np.full(2, 0.4)
    labeled, classical = risk_weights(codes, equal, 2.0, debiased=False)
    assert labeled == pytest.approx([0.5, 0.5, 0, 0, 0])
    assert classical == pytest.approx(2 * np.array([0, 0, 1, 1, 1]) / 3)
    # DeFixMatch: the mean over all rows less the mean over the labelled ones.
    assert risk_weights(codes, equal, 2.0)[1] == pytest.approx(2 * (1 / 5 - labeled))


@pytest.mark.parametrize("name", LOSSES)
def test_surrogate_has_no_negative_weight_and_the_risks_gradient(name):
    logits, weights = np.log(DATA.proba), risk_weights(DATA.codes, PROPENSITY, 1.0)
    assert weights[1].min() < 0
    loss = unlabeled_loss(name, DATA.proba, 0.7, INTERVALS)
    labels = surrogate_labels(DATA.proba, DATA.codes, weights, loss)
    assert labels.min() >= 0
    gradient = labels.sum(axis=1, keepdims=True) * DATA.proba - labels
    for step in 1e-6 * np.random.default_rng(0).standard_normal((3, *logits.shape)):
        up, down = (risk(softmax(logits + s), DATA.codes, weights, name) for s in (step, -step))
        assert np.vdot(gradient, step) == pytest.approx((up - down) / 2, rel=1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_losses_are_bounded_so_the_risk_cannot_run_away(name):
    wild = softmax(np.random.default_rng(0).normal(scale=30, size=(300, 3)))
    values = unlabeled_loss(name, wild, 0.0, INTERVALS).values
    assert values.min() >= -1e-9
    assert values.max() <= np.log(3)
