import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabels import CredalNetworkClassifier, InputError

X, CODES = load_iris(return_X_y=True)
NAMES = np.array(["a", "b", "c"])[CODES]


def network(**parameters):
    return CredalNetworkClassifier(random_state=0, **parameters)


@parametrize_with_checks([CredalNetworkClassifier(16), CredalNetworkClassifier(16, encode=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_defaults_converge():
    images, digits = load_digits(return_X_y=True)
    assert network().fit(images, digits).score(images, digits) > 0.99


def test_unscaled_columns_and_categories():
    table = pd.DataFrame(X * [1e6, 1e-6, 1e9, 1] + 1e3).assign(kind=["x", "y", None] * 50)
    assert network().fit(table, NAMES).score(table, NAMES) > 0.93


def test_sets_that_never_name_one_class_are_resolved():
    others = (CODES + np.random.default_rng(0).integers(1, 3, len(X))) % 3
    sets = [{name, "abc"[other]} for name, other in zip(NAMES, others, strict=True)]
    assert network().fit(X, sets).score(X, NAMES) > 0.9


def test_classes_sets_and_intervals_are_the_same_labels():
    mixed = [None if i % 3 == 0 else name for i, name in enumerate(NAMES)]
    sets = [{"a", "b", "c"} if name is None else {name} for name in mixed]
    intervals = np.array([[[s == {name}, name in s] for name in "cab"] for s in sets], float)
    expected = network().fit(X, mixed).predict_proba(X)
    np.testing.assert_array_equal(network().fit(X, pd.Series(sets)).predict_proba(X), expected)
    marked = network(unlabeled="?").fit(X, [name or "?" for name in mixed])
    np.testing.assert_array_equal(marked.predict_proba(X), expected)
    named = network().fit(X, intervals, classes=["c", "a", "b"])
    assert named.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(named.predict_proba(X), expected)


def test_predictions_end_up_within_two_class_intervals():
    rows = np.tile([[0.0], [1.0], [2.0]], (5, 1))
    intervals = np.tile([[0.1, 0.2], [0.7, 0.8], [0.3, 0.3]], (5, 1))
    proba = network(noise=0, weight_decay=0).fit(rows, intervals).predict_proba(rows)[:, 1]
    np.testing.assert_allclose(proba, proba.clip(*intervals.T), atol=0.005)


def test_warm_start_goes_on_where_plain_sgd_stopped():
    plain = {"optimizer": "sgd", "noise": 0, "shuffle": False}
    twice = network(epochs=3, warm_start=True, **plain).fit(X, NAMES).fit(X, NAMES)
    once = network(epochs=6, **plain).fit(X, NAMES)
    np.testing.assert_array_equal(twice.predict_proba(X), once.predict_proba(X))
    with pytest.raises(InputError, match="'z', which is not among classes"):
        twice.fit(X, np.where(CODES, "a", "z"))


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ([[0.6, 0.4], [0.4, 0.6]], "Row 1 of y has an interval with lower above upper"),
        ([[0.6, 0.7], [0.6, 0.7]], "no distribution satisfies: the lower ones"),
        ([[0.1, 0.2], [0.1, 0.2]], "no distribution satisfies: the upper ones"),
        ([[0, 1.5], [0, 1]], r"outside \[0, 1\]"),
        ([[0, np.nan], [0, 1]], "missing"),
    ],
)
def test_impossible_intervals_are_named(label, message):
    with pytest.raises(InputError, match=message):
        network().fit(X[:2], [[[1, 1], [0, 0]], label])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([{"a"}, set(), {"b"}], "Row 1 of y is an empty set"),
        ([[0, 1]] * 3, "nothing to learn"),
        (np.eye(3), "Intervals are numbers of shape"),
        ([["a"], ["a", "b"], ["b"]], "as sets"),
    ],
)
def test_other_bad_labels_are_named(y, message):
    with pytest.raises(InputError, match=message):
        network().fit(X[::50], y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"hidden_units": 0},
        {"optimizer": "lbfgs"},
        {"learning_rate": 0},
        {"batch_size": 1.5},
        {"noise": "lots"},
        {"epochs": 1, "steps": 1},
    ],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        network(**parameters).fit(X, NAMES)


@pytest.mark.parametrize("mark", [-1, np.nan])
def test_unlabeled_rows_are_not_scored(mark):
    labeled = np.arange(len(X)) % 5 == 0
    y = np.where(labeled, CODES, mark)
    model = network().fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X[labeled]) == CODES[labeled]) > 0.9
