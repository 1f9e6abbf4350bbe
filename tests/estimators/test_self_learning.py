import logging
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_blobs
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import fewlabels
from fewlabels import CredalNetworkClassifier, InputError, SelfLearningClassifier
from fewlabels.estimators import self_learning_loop
from fewlabels.model_selection import LabeledKFold

SMALL = CredalNetworkClassifier(16, steps=60)


def blobs(n_classes=2, n_labels=40, n_rows=300):
    centers = 4 * np.eye(4)[:n_classes]
    X, truth = make_blobs(n_rows, centers=centers, random_state=0)
    return X, np.where(np.arange(n_rows) < n_labels, truth, np.nan), truth


def model(estimator=SMALL, **parameters):
    return SelfLearningClassifier(estimator, **{"random_state": 0, "max_iter": 3} | parameters)


@pytest.fixture
def fits(monkeypatch):
    """The rows, labels, weights and result of each training."""
    calls, original = [], self_learning_loop.fit_learner

    def record(learner, rows, labels, weights, rng, start):
        calls.append((rows, labels, weights, original(learner, rows, labels, weights, rng, start)))
        return calls[-1][-1]

    monkeypatch.setattr(self_learning_loop, "fit_learner", record)
    return calls


@parametrize_with_checks(
    [SelfLearningClassifier(n_folds=2), SelfLearningClassifier(LogisticRegression(), n_folds=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("pseudo_labels", ["credal", "soft", "hard"])
@pytest.mark.parametrize("calibration", ["cross", "fixed", "redrawn", "growing"])
def test_every_strategy_and_scheme_learns_three_classes(pseudo_labels, calibration):
    X, y, truth = blobs(3)
    fitted = model(pseudo_labels=pseudo_labels, calibration=calibration, n_iter_no_change=None)
    assert fitted.fit(X, y).score(X, truth) > 0.95
    widths = [entry.interval_width for entry in fitted.history_]
    assert len(widths) == fitted.n_iter_ == 3
    assert min(widths) > 0 if pseudo_labels == "credal" else max(widths) == 0


def paper(pseudo_labels):
    network = CredalNetworkClassifier(3, optimizer="sgd", epochs=2, noise=0, encode=False)
    return model(
        network,
        pseudo_labels=pseudo_labels,
        calibration="fixed",
        calibration_size=12,
        n_folds=1,
        n_iter_no_change=None,
        unlabeled_weight=1,
        n_neighbors=0,
        keep_confidence=False,
        propensity=[0.4, 0.4],
    )


def test_credal_labels_are_those_of_algorithm_1(fits):
    X, y, truth = blobs(n_rows=100)
    X = X.astype(np.float32)
    paper("credal").fit(X, y)
    calibrating = ~np.isin(X[:40, 0], fits[0][0][:, 0])
    assert calibrating.sum() == 12
    for (*_, teacher), (rows, labels, weights, _) in pairwise(fits):
        np.testing.assert_array_equal(rows, np.concatenate([X[:40][~calibrating], X[40:]]))
        assert (weights == 1).all()
        scores = teacher.predict_proba(X)[:, 1]
        known, classes = scores[:40][calibrating], truth[:40][calibrating]
        expected = [
            [IsotonicRegression().fit([*known, s], [*classes, g]).predict([s])[0] for g in (0, 1)]
            for s in scores[40:]
        ]
        np.testing.assert_allclose(labels[28:, 1], np.clip(expected, 0.001, 0.999), atol=1e-9)


def test_hard_labels_come_two_percent_at_a_time(fits):
    paper("hard").fit(*blobs(n_rows=100)[:2])
    assert [len(rows) for rows, *_ in fits] == [28, 30, 32]


def test_unlabeled_rows_help_on_digits():
    X, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    X, truth = X[order], truth[order]
    y = np.where(np.arange(1300) < 100, truth[:1300], np.nan)
    taught = SelfLearningClassifier(random_state=0).fit(X[:1300], y)
    alone = SelfLearningClassifier(CredalNetworkClassifier(steps=1200), random_state=0)
    alone.fit(X[:100], y[:100])
    assert taught.score(X[1300:], truth[1300:]) > alone.score(X[1300:], truth[1300:])
    losses = [log_loss(truth[1300:], each.predict_proba(X[1300:])) for each in (taught, alone)]
    assert losses[0] < losses[1]


@pytest.mark.parametrize("calibration", ["cross", "redrawn", "growing"])
def test_held_out_labels_do_not_leak(calibration):
    """Labels are noise, and each labelled row has unlabelled twins that could carry its label."""
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((120, 40)), (6, 1)) + rng.normal(0, 0.01, (720, 40))
    y = np.r_[rng.integers(2, size=120), np.full(600, np.nan)]
    fitted = model(calibration=calibration, n_iter_no_change=None).fit(X, y)
    assert np.mean(fitted.scorer_.predict_proba(X[:120].astype("f4")).argmax(1) == y[:120]) > 0.7
    assert fitted.evaluation_.accuracy.value < 0.63


def test_stops_on_held_out_loss_and_keeps_the_best():
    X, y, _ = blobs()
    fitted = model(max_iter=40, n_iter_no_change=2).fit(X, y)
    losses = [entry.held_out_loss for entry in fitted.history_]
    assert fitted.best_iteration_ == np.argmin(losses) == fitted.n_iter_ - 3
    shorter = model(max_iter=fitted.best_iteration_ + 1, n_iter_no_change=None).fit(X, y)
    np.testing.assert_array_equal(fitted.predict_proba(X), shorter.predict_proba(X))


def test_no_weight_on_unlabeled_rows_is_the_supervised_model():
    X, y, _ = blobs()
    neutral, first = model(unlabeled_weight=0).fit(X, y), model(max_iter=1).fit(X, y)
    np.testing.assert_array_equal(neutral.predict_proba(X), first.predict_proba(X))
    assert neutral.n_iter_ == model().fit(X[:40], y[:40]).n_iter_ == 1


@pytest.mark.parametrize("estimator", [SMALL, LogisticRegression()])
@pytest.mark.parametrize("given", [{}, {"class_shares": [0.85, 0.15]}])
def test_biased_labels_are_corrected_once(estimator, given):
    rng = np.random.default_rng(0)
    truth = (rng.random(4000) < 0.15).astype(int)
    X = rng.standard_normal((4000, 2)) + 1.5 * truth[:, None]
    y = np.where(rng.random(4000) < np.where(truth, 0.3, 0.05), truth, np.nan)
    fitted = model(estimator, n_iter_no_change=None, keep_stages=True, **given).fit(X, y)
    assert fitted.mechanism_.class_shares[1] == pytest.approx(0.15, abs=0.04)
    for proba in [fitted.predict_proba(X), *fitted.staged_predict_proba(X)]:
        assert proba[:, 1].mean() == pytest.approx(0.15, abs=0.04)


def test_batches_follow_a_drift_that_turns_the_classes_around():
    rng = np.random.default_rng(0)
    batches, truth = np.repeat(np.arange(7), 100), np.arange(700) % 2
    angles = np.radians(20 * batches + 180 * truth)
    X = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (700, 2))
    y = np.where(batches == 0, truth, np.nan)
    shuffled = rng.permutation(700)
    dates = np.datetime64("2024-01-01") + batches[shuffled]
    gradual = SelfLearningClassifier(random_state=0).fit(X[shuffled], y[shuffled], dates)
    assert gradual.n_iter_ == 1 + 6 * 5
    assert gradual.score(X[600:], truth[600:]) > 0.9
    assert model().fit(X[:100], y[:100]).score(X[600:], truth[600:]) < 0.3


@pytest.mark.parametrize("batches", [[1, 2], ["a"] * 300, [np.nan] * 300])
def test_bad_batches_are_named(batches):
    with pytest.raises(InputError, match="batches"):
        model().fit(*blobs()[:2], batches)


@pytest.mark.parametrize("missing", [None, np.nan, "-1"])
def test_text_labels(missing):
    X, y, truth = blobs()
    names = np.array(["no", "yes"], dtype=object)[truth]
    fitted = model().fit(X, np.where(np.isnan(y), missing, names))
    assert fitted.classes_.tolist() == ["no", "yes"]
    assert np.mean(fitted.transduction_ == names) > 0.95


def test_minus_one_and_one_are_two_classes():
    X, _, truth = blobs()
    assert model().fit(X, 2 * truth - 1).classes_.tolist() == [-1, 1]


def test_grid_search_scores_labeled_rows_only():
    X, y, _ = blobs()
    search = GridSearchCV(
        model(n_folds=2), {"estimator__hidden_units": [8, 16]}, cv=LabeledKFold(2)
    )
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.9


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_pipeline_gets_its_text(container):
    truth = np.arange(120) % 2
    texts = container([f"{['dull slow', 'fine quick'][k]} film {i}" for i, k in enumerate(truth)])
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    fitted = model(pipeline).fit(texts, np.where(np.arange(120) < 30, truth, np.nan))
    assert fitted.predict(["so dull", "quick and fine"]).tolist() == [0, 1]


def test_a_fitted_pipeline_gets_its_frame_and_never_changes():
    X, y, truth = blobs()
    table = pd.DataFrame(X, columns=list("abcd"), index=np.arange(300)[::-1])
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "b"])), LogisticRegression()
    ).fit(table * 9, truth)
    before = pickle.dumps(pipeline)
    assert model(pipeline).fit(table, y).score(table, truth) > 0.95
    assert pickle.dumps(pipeline) == before


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(n_estimators=15, min_child_samples=3, verbose=-1, n_jobs=1),
        StackingClassifier([("logistic", LogisticRegression())], cv=2),
    ],
    ids=["LightGBM", "predict_proba only when fitted"],
)
def test_other_learners(estimator):
    X, y, truth = blobs(3)
    assert model(estimator, max_iter=2, n_folds=3).fit(X, y).score(X, truth) > 0.9


@pytest.mark.parametrize("estimator", [SMALL, LogisticRegression()])
@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_class_with_one_or_two_labels_gets_wide_intervals(estimator, n_rare):
    X, y, truth = blobs(3, n_labels=90)
    kept = np.setdiff1d(np.arange(300), np.flatnonzero(truth == 2)[n_rare:-3])
    X, y, truth = X[kept], y[kept], truth[kept]
    intervals = model(estimator).fit(X, y).predict_interval(X)
    widths = intervals[..., 1] - intervals[..., 0]
    assert widths[truth == 2, 2].mean() > 1.5 * widths[truth == 0, 0].mean()


def test_unscaled_columns_and_far_rows():
    X, y, truth = blobs()
    fitted = model().fit(X * [1e7, 1e-7, 1, 1], y)
    assert fitted.score(X * [1e7, 1e-7, 1, 1], truth) > 0.95
    np.testing.assert_allclose(fitted.predict_proba(np.full((1, 4), 1e30)).sum(), 1)


def test_many_rows_are_sampled_and_all_get_a_label(caplog, fits):
    X, y, truth = (part[::-1] for part in blobs(n_rows=40_000))
    with caplog.at_level(logging.INFO, "fewlabels"):
        fitted = model(max_iter=2, n_folds=2).fit(X, y)
    assert np.mean(fitted.transduction_ == truth) > 0.98
    assert len(fits[-1][0]) == 20 + 20_000
    assert fitted.mechanism_.n_rows == 40_000
    assert fitted.evaluation_.accuracy.value > 0.9
    assert "round 1 of at most 1" in caplog.text


def test_the_seed_fixes_the_result_on_any_number_of_threads():
    X, y, _ = blobs()
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            results.append(model().fit(X, y).predict_proba(X))
    np.testing.assert_allclose(*results, atol=1e-6)


@pytest.mark.parametrize("estimator", [None, SMALL])
def test_saved_with_the_built_in_network(estimator, tmp_path):
    X, y, _ = blobs()
    fitted = model(estimator).fit(X, y)
    fitted.save(tmp_path / "model.fewlabels")
    loaded = fewlabels.load(tmp_path / "model.fewlabels")
    np.testing.assert_array_equal(loaded.predict_interval(X), fitted.predict_interval(X))
    assert loaded.history_ == fitted.history_


def test_stages_must_be_kept():
    X, y, _ = blobs()
    with pytest.raises(InputError, match="keep_stages"):
        model().fit(X, y).staged_predict_proba(X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": KNeighborsClassifier()}, "takes no sample_weight"),
        ({"pseudo_labels": "fuzzy"}, "pseudo_labels must be one of 'credal', 'soft', 'hard'"),
        ({"calibration": "fixed", "calibration_size": 40}, "Too few labels to calibrate"),
        ({"calibration_size": 2.5}, "calibration_size"),
        ({"n_folds": 1}, "no label would stay held out"),
        ({"max_iter": 0}, "max_iter"),
        ({"unlabeled_weight": -1}, "unlabeled_weight"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        model(**parameters).fit(*blobs()[:2])


def test_one_label_a_class_is_too_few():
    with pytest.raises(InputError, match="Too few labels to calibrate"):
        model().fit(blobs()[0], [0, 1] + [None] * 298)
