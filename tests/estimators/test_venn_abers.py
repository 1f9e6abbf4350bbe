import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabels import InputError, VennAbers, VennAbersClassifier


def table(n_classes=2, n_rows=300):
    return make_classification(
        n_rows, 12, n_informative=4, n_redundant=8, n_classes=n_classes, random_state=0
    )


@pytest.mark.parametrize(
    ("scores", "labels", "weights", "new", "expected"),
    [
        ([0.2], [0], None, 0.3, (0, 1)),
        ([0.2], [1], None, 0.2, (1 / 2, 1)),
        ([0.2, 0.2], [0, 1], None, 0.3, (1 / 3, 1)),
        ([0.2, 0.4], [0, 1], None, 0.2, (0, 1 / 2)),
        (np.float32([1e-8, 2e-7]), [0, 1], None, np.float32(5e-7), (1 / 2, 1)),
        ([0.2, 0.8], [1, 0], [9, 1], 0.5, (9 / 11, 10 / 11)),
    ],
)
def test_known_intervals(scores, labels, weights, new, expected):
    calibrator = VennAbers().fit(scores, labels, weights)
    np.testing.assert_allclose(calibrator.predict_interval([new]), [expected], atol=1e-12)
    merged = expected[1] / (1 - expected[0] + expected[1])
    np.testing.assert_allclose(calibrator.predict_proba([new]), [[1 - merged, merged]])


@pytest.mark.parametrize("names", [(1, 2), (-1, 1), ("no", "yes"), (False, True)])
def test_any_two_labels_act_as_zero_and_one(names):
    scores, codes = np.arange(6.0), np.array([0, 0, 1, 0, 1, 1])
    named = VennAbers().fit(scores, np.array(names)[codes])
    assert named.classes_.tolist() == list(names)
    expected = VennAbers().fit(scores, codes).predict_interval(scores)
    np.testing.assert_array_equal(named.predict_interval(scores), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.1, np.nan], [0, 1]), "NaN"),
        (([], []), "no calibration rows"),
        (([[0.1, 0.9]], [1]), "second column"),
        (([1, 2, 3], [0, 1, 2]), "3 classes"),
        (([1, 2, 3], [0, 1, np.nan]), "missing labels"),
        (([1, 2], [0, 1], [1, -1]), "sample_weight"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        VennAbers().fit(*arguments)


@parametrize_with_checks([VennAbersClassifier(), VennAbersClassifier(LogisticRegression(), 0.3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cv", [3, 0.3, KFold(3, shuffle=True, random_state=0)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_overconfident_model_is_calibrated(cv, n_classes):
    X, y = table(n_classes, 3000)
    train, test = slice(1000), slice(1000, None)
    model = VennAbersClassifier(GaussianNB(), cv, random_state=0).fit(X[train], y[train])
    proba, intervals = model.predict_proba(X[test]), model.predict_interval(X[test])
    assert ((intervals[..., 0] <= proba + 1e-9) & (proba <= intervals[..., 1] + 1e-9)).all()
    raw = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])
    assert log_loss(y[test], proba) < 0.9 * log_loss(y[test], raw)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_fitted_pipeline_is_calibrated_and_left_unchanged(frozen):
    X, y = table()
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:100], y[:100])
    before = pickle.dumps(fitted)
    arguments = (FrozenEstimator(fitted),) if frozen else (fitted, "prefit")
    model = VennAbersClassifier(*arguments).fit(X[100:], y[100:])
    assert pickle.dumps(fitted) == before
    bare = VennAbers().fit(fitted.predict_proba(X[100:])[:, 1], y[100:])
    expected = bare.predict_interval(fitted.predict_proba(X)[:, 1])
    np.testing.assert_array_equal(model.predict_interval(X)[:, 1], expected)


def test_texts_are_handed_on_and_unlabelled_rows_skipped():
    texts = ["good film", "bad film", "good book", "bad book"] * 10
    y = pd.Series(["up", "down", "up", None] * 10)
    model = VennAbersClassifier(make_pipeline(CountVectorizer(), LogisticRegression()))
    assert model.fit(texts, y).predict(["good", "bad"]).tolist() == ["up", "down"]
    assert model.score(texts, y) == 1


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), StackingClassifier([("bayes", GaussianNB())], cv=2)]
)
def test_decision_functions_and_late_probabilities(estimator):
    X, y = table(3)
    assert VennAbersClassifier(estimator, 2, random_state=0).fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("n_labels", [1, 2])
def test_a_class_with_few_labels_gets_wide_intervals(n_labels):
    X, y = table()
    X[:n_labels] += 10
    y[:n_labels] = 2
    intervals = VennAbersClassifier(random_state=0).fit(X, y).predict_interval(X[:1])
    assert np.ptp(intervals[0, 2]) > 0.3


@pytest.mark.parametrize("names", [(1, 2), ("no", "yes")])
def test_class_weights_reach_the_class_that_they_name(names):
    X, y = table()

    def intervals(labels, favored):
        estimator = LogisticRegression(class_weight={favored: 50})
        return VennAbersClassifier(estimator, random_state=0).fit(X, labels).predict_interval(X)

    np.testing.assert_array_equal(intervals(np.array(names)[y], names[0]), intervals(y, 0))


def test_grades_are_classes():
    X, y = table(3)
    assert set(VennAbersClassifier().fit(X, y / 2).predict(X)) == {0, 0.5, 1}


def test_a_split_without_labels_is_named():
    X, y = table()
    with pytest.raises(InputError, match="no labelled row on one side"):
        VennAbersClassifier(cv=KFold(3)).fit(X, np.where(np.arange(len(y)) < 50, y, np.nan))
