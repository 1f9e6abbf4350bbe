import numpy as np
import pytest
from simulated import simulate

from fewlabels import InputError, estimate_mechanism

DATA = simulate(10_000)


@pytest.mark.parametrize("method", ["auto", "likelihood", "moments"])
def test_finds_the_mechanism(method):
    mechanism = estimate_mechanism(DATA.scores, DATA.y, method)
    assert mechanism.kind == "class"
    assert mechanism.class_shares == pytest.approx(DATA.shares, abs=0.03)
    lower, upper = mechanism.propensity_interval.T
    truth = mechanism.counts / np.bincount(DATA.truth)
    assert ((lower < truth) & (truth < upper)).all()


@pytest.mark.parametrize("method", ["auto", "likelihood", "moments"])
def test_nothing_is_shifted_without_unlabeled_rows(method):
    mechanism = estimate_mechanism(DATA.proba, DATA.truth, method)
    assert mechanism.propensity == pytest.approx([1, 1])
    assert mechanism.class_weights == pytest.approx([0.5, 0.5])


def test_known_values_replace_the_estimate_and_are_still_tested():
    mechanism = estimate_mechanism(DATA.scores, DATA.y, class_shares=[0.7, 0.3])
    assert mechanism.class_shares == pytest.approx([0.7, 0.3])
    assert mechanism.p_value < 0.001
    given = estimate_mechanism(DATA.scores, DATA.y, propensity=[0.04, 0.2])
    assert given.propensity == pytest.approx([0.04, 0.2])


@pytest.mark.parametrize(
    ("proba", "message"),
    [
        (DATA.scores[:, 1], r"proba must have shape \(10000, 2\)"),
        (DATA.scores[DATA.codes >= 0], r"proba must have shape \(10000, 2\)"),
        (DATA.X, "row of proba must be probabilities"),
        (DATA.scores * [2, 2] - 0.5, "row of proba must be probabilities"),
        (np.where(np.arange(10_000)[:, None] == 7, np.nan, DATA.scores), "row 7"),
        ([["a", "b"]], "proba must hold"),
    ],
)
def test_bad_probabilities_are_named(proba, message):
    with pytest.raises(InputError, match=message):
        estimate_mechanism(proba, DATA.y)


def test_unknown_method():
    with pytest.raises(InputError, match="method must be one of"):
        estimate_mechanism(DATA.scores, DATA.y, "em")
