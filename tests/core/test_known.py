import numpy as np
import pandas as pd
import pytest

from fewlabels.core.known import known_mechanism, read_shares
from fewlabels.errors import InputError

CLASSES = np.array(["ill", "well"])
COUNTS = np.array([50, 50])


def known(class_shares=None, propensity=None):
    return known_mechanism(COUNTS, 1000, class_shares, propensity, CLASSES)


@pytest.mark.parametrize(
    "given", [[0.2, 0.8], {"well": 0.8, "ill": 0.2}, pd.Series({"well": 0.8, "ill": 0.2})]
)
def test_shares_in_class_order_or_by_name(given):
    mechanism = known(given)
    assert mechanism.class_shares == pytest.approx([0.2, 0.8])
    assert mechanism.propensity == pytest.approx([0.25, 0.0625])


def test_numeric_classes_may_be_named_by_text():
    assert read_shares({"1": 0.3, "0": 0.7}, np.arange(2)) == pytest.approx([0.7, 0.3])


def test_rounded_shares_will_do():
    assert read_shares([0.33] * 3, np.arange(3)) == pytest.approx([1 / 3] * 3)
    assert known([0.045, 0.955]).propensity[0] == 1


def test_known_propensities_fix_the_weights_but_not_the_shares():
    mechanism = known(propensity=[0.25, 0.0625])
    assert mechanism.class_weight_draws == pytest.approx(np.array([[0.2, 0.8]]))
    lower, upper = mechanism.class_shares_interval[0]
    assert 0.13 < lower < 0.17
    assert 0.23 < upper < 0.29


def test_propensities_are_scaled_down_only_if_plainly_too_high():
    assert known(propensity=[1, 0.25]).propensity == pytest.approx([0.25, 0.0625])
    for plausible in ([0.28, 0.07], [0.04, 0.01], [1, 0.05]):
        assert known(propensity=plausible).propensity.tolist() == plausible


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"propensity": [0, 0.5]}, r"propensity must lie in \(0, 1\]"),
        ({"propensity": [1.2, 0.5]}, r"propensity must lie in \(0, 1\]"),
        ({"propensity": [np.nan, 0.5]}, r"propensity must lie in \(0, 1\]"),
        ({"propensity": 0.5}, "propensity must be 2 numbers"),
        ({"class_shares": [20, 80]}, "class_shares must sum to 1"),
        ({"class_shares": [-0.5, 1.5]}, "class_shares must all be above 0"),
        ({"class_shares": [0.2, 0.3, 0.5]}, "class_shares must be 2 numbers"),
        ({"class_shares": "equal"}, "class_shares must be one number for each"),
        ({"class_shares": {"ill": 0.2, "Well": 0.8}}, "must name exactly the classes"),
        ({"class_shares": [0.02, 0.98]}, "contradict the label counts: class 'ill' has 50"),
        ({"class_shares": [0.2, 0.8], "propensity": [0.1, 0.1]}, "only one"),
    ],
)
def test_bad_values_are_named(given, message):
    with pytest.raises(InputError, match=message):
        known(**given)
