"""What the three classifiers for partly labelled tables must all withstand."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fewlabels import (
    CredalNetworkClassifier,
    DebiasedClassifier,
    FewLabelsClassifier,
    InputError,
    SelfLearningClassifier,
)

NETWORK = CredalNetworkClassifier(16, steps=40)
MODELS = [
    FewLabelsClassifier(random_state=0),
    SelfLearningClassifier(NETWORK, max_iter=2, random_state=0),
    DebiasedClassifier(NETWORK, random_state=0),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def table(n_features=4, n_labels=12, noise=1):
    """60 rows sorted by class, and the labels -1 and 1."""
    rng = np.random.default_rng(0)
    truth = np.repeat([-1, 1], 30)
    X = 3 * truth[:, None] + noise * rng.normal(size=(60, n_features))
    return X, np.where(rng.permutation(60) < n_labels, truth, np.nan), truth


@pytest.mark.parametrize(
    "shape",
    [{"n_labels": 59}, {"n_labels": 58}, {"n_features": 1}, {"n_features": 600}, {"noise": 0}],
    ids=["one unlabelled row", "two", "one feature", "wide", "duplicated rows"],
)
def test_unusual_tables(model, shape):
    X, y, truth = table(**shape)
    model.fit(X, y)
    assert np.mean(model.transduction_ == truth) > 0.95
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.isfinite(model.label_intervals_).all()
    assert np.isfinite(model.mechanism_.propensity_interval).all()
    assert 0 < model.evaluation_.accuracy.lower < 1


def test_a_refit_or_a_pickle_equals_a_fresh_fit(model):
    X, y, _ = table(noise=6)
    fresh = clone(model).fit(X, y)
    earlier = model.fit(*table(7, 30)[:2]).evaluation_
    copy = pickle.loads(pickle.dumps(model.fit(X, y)))
    np.testing.assert_array_equal(copy.predict_interval(X), fresh.predict_interval(X))
    assert copy.evaluation_.log_loss == fresh.evaluation_.log_loss != earlier.log_loss


def test_a_failed_fit_leaves_the_model_unfitted():
    X, model = table()[0], SelfLearningClassifier()
    with pytest.raises(InputError, match="Too few labels"):
        model.fit(X, [0, 1, *[None] * 58])
    with pytest.raises(NotFittedError):
        model.predict(X)
