import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from simulated import simulate
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewlabels
from fewlabels import DebiasedClassifier, InputError
from fewlabels.core.arrays import softmax
from fewlabels.core.risk import risk_weights, unlabeled_loss

DATA, TEST = simulate(3000), simulate(4000, seed=1)
LABELED = DATA.codes >= 0
LOSSES = ["pseudo_labels", "entropy", "credal"]


def fit(*arguments, X=DATA.X, y=DATA.y, **options):
    return DebiasedClassifier(*arguments, random_state=0, **options).fit(X, y)


def excess_loss(model):
    return log_loss(TEST.truth, model.predict_proba(TEST.X)) - log_loss(TEST.truth, TEST.proba)


@parametrize_with_checks([DebiasedClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize(
    "options",
    [{"unlabeled_loss": name} for name in LOSSES]
    + [{"mechanism": name} for name in ("likelihood", "moments", [0.04, 0.2])]
    + [{"class_shares": {0: 0.8, 1: 0.2}}],
    ids=str,
)
def test_removes_the_bias(estimator, options):
    model = fit(estimator, **options)
    uncorrected = fit(estimator, "random", unlabeled_weight=0)
    assert excess_loss(model) < excess_loss(uncorrected) / 2
    assert model.mechanism_.class_shares == pytest.approx(DATA.shares, abs=0.07)


def test_equal_propensities_leave_the_bias():
    assert excess_loss(fit(LogisticRegression(), "random")) > 0.08


def test_the_neutral_setting_equals_the_plain_model():
    plain = LogisticRegression().fit(DATA.X[LABELED], DATA.truth[LABELED])
    model = fit(LogisticRegression(), "random", unlabeled_weight=0)
    proba, intervals = model.predict_proba(TEST.X), model.predict_interval(TEST.X)
    assert proba == pytest.approx(plain.predict_proba(TEST.X))
    assert ((intervals[..., 0] <= proba + 1e-9) & (proba <= intervals[..., 1] + 1e-9)).all()
    assert model.evaluation_.unlabeled_gain.value == 0


def test_defaults_do_not_hurt_random_labels():
    ratios = []
    for seed in range(6):
        data = simulate(2000, propensity=(0.08, 0.08), seed=seed + 2)
        plain = LogisticRegression().fit(data.X[data.codes >= 0], data.truth[data.codes >= 0])
        models = (fit(LogisticRegression(), X=data.X, y=data.y), plain)
        ratios.append(np.divide(*(log_loss(TEST.truth, m.predict_proba(TEST.X)) for m in models)))
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize("risk", ["debiased", "classical"])
def test_rounds_reach_the_minimum_of_the_risk_itself(risk):
    counts = np.bincount(DATA.codes[LABELED])
    propensity = counts / np.bincount(DATA.truth)
    weights = risk_weights(DATA.codes, propensity, 0.3, risk == "debiased")

    def predict(line):
        return softmax(np.outer(DATA.X @ line[:2] + line[2], [0, 1]))

    def objective(line):
        proba = predict(line)
        entropy = unlabeled_loss("entropy", proba, 0).values
        return weights[1] @ entropy - weights[0] @ np.log(proba[np.arange(3000), DATA.codes])

    learner = LogisticRegression(C=1e9, tol=1e-7)
    options = {"unlabeled_loss": "entropy", "unlabeled_weight": 0.3, "n_rounds": 10}
    model = fit(learner, propensity, risk=risk, **options)
    best = predict(minimize(objective, np.zeros(3)).x)
    assert np.abs(model.predict_proba(DATA.X) - best).max() < 0.01


@pytest.mark.parametrize("name", LOSSES)
def test_negative_weights_reach_no_learner_and_nothing_runs_away(name):
    class Strict(RandomForestClassifier):
        def fit(self, X, y, sample_weight=None):
            assert sample_weight is None or sample_weight.min() >= 0
            return super().fit(X, y, sample_weight)

    for estimator in (Strict(3, max_depth=4), None):
        model = fit(
            estimator, X=DATA.X[:800], y=DATA.y[:800], unlabeled_loss=name, unlabeled_weight=3
        )
        assert model.predict_proba(TEST.X).sum(axis=1) == pytest.approx(1)
        assert np.mean(model.predict(TEST.X) == TEST.truth) > 0.7


def test_held_out_scores_never_saw_their_labels():
    noise = np.random.default_rng(0).normal(size=(400, 60))
    y = np.where(np.arange(400) < 120, np.arange(400) % 2, np.nan)
    assert fit(X=noise, y=y).evaluation_.auc.value < 0.65


def test_a_pipeline_gets_its_rows_untouched_and_stays_unfitted():
    notes = np.where(DATA.X[:, 1] > DATA.X[:, 0], "fever cough", "rest walk")
    table = pd.DataFrame({"note": notes}, index=np.arange(3000)[::-1])
    pipeline = make_pipeline(
        make_column_transformer((CountVectorizer(), "note")), LogisticRegression()
    )
    model = fit(pipeline, X=table[:800], y=DATA.y[:800])
    assert np.mean(model.predict(table) == DATA.truth) > 0.78
    assert not hasattr(pipeline[-1], "coef_")


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("options", [{"unlabeled_loss": "credal"}, {"mechanism": "likelihood"}])
def test_a_class_with_one_label_and_a_far_row(estimator, options):
    y = DATA.y[:500].copy()
    y[0] = 2
    model = fit(estimator, X=DATA.X[:500], y=y, **options)
    assert model.predict_proba([[1e9, -1e9]]).sum() == pytest.approx(1)
    assert model.evaluation_.recall[2].upper > 0.7


def test_unscaled_features():
    scale = np.array([1e6, 1e-4])
    model = fit(X=DATA.X * scale + 1e3)
    assert np.mean(model.predict(TEST.X * scale + 1e3) == TEST.truth) > 0.87


def test_the_built_in_network_is_saved(tmp_path):
    model = fit(mechanism=[0.04, 0.2])
    model.save(tmp_path / "model.fewlabels")
    loaded = fewlabels.load(tmp_path / "model.fewlabels")
    assert np.array_equal(loaded.predict_proba(TEST.X), model.predict_proba(TEST.X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mechanism": "em"}, "mechanism must be one of"),
        ({"mechanism": None}, "mechanism must be one of"),
        ({"mechanism": [0.5, 2]}, r"propensity must lie in \(0, 1\]"),
        ({"mechanism": [0.1, 0.2], "propensity": [0.1, 0.2]}, "only one"),
        ({"unlabeled_loss": "soft"}, "unlabeled_loss must be one of"),
        ({"risk": "plain"}, "risk must be one of"),
        ({"unlabeled_weight": -1}, "unlabeled_weight must be"),
        ({"threshold": 95}, "threshold must be"),
        ({"n_rounds": 0}, "n_rounds must be"),
        ({"estimator": KNeighborsClassifier()}, "takes no sample_weight"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)
