from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta
from simulated import simulate
from sklearn import metrics

from fewlabels.core.arrays import normalize, one_hot
from fewlabels.core.known import random_mechanism
from fewlabels.core.mechanism import mechanism_from_shares
from fewlabels.core.poster import poster_mechanism
from fewlabels.evaluation.bootstrap import DEPENDENCE
from fewlabels.evaluation.held_out import evaluate_held_out

NAMES = ["accuracy", "balanced_accuracy", "log_loss", "brier", "auc"]


def evaluate(scores, codes, mechanism, baseline=None):
    return evaluate_held_out(scores, codes, mechanism, np.random.default_rng(0), baseline)


def reference(codes, proba, weights=None):
    predicted, options = proba.argmax(axis=1), {"sample_weight": weights}
    ranked = proba[:, 1] if proba.shape[1] == 2 else proba
    return [
        metrics.accuracy_score(codes, predicted, **options),
        metrics.balanced_accuracy_score(codes, predicted, **options),
        metrics.log_loss(codes, proba, **options),
        metrics.brier_score_loss(codes, ranked, **options),
        metrics.roc_auc_score(codes, ranked, multi_class="ovr", **options),
    ]


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 90), (5, 90), (2, 5000)])
def test_values_equal_scikit_learns_with_weights(n_classes, n_rows):
    rng = np.random.default_rng(0)
    codes = rng.permutation(n_rows) % n_classes
    distinct = rng.dirichlet(np.ones(n_classes), 12)
    scores = distinct[rng.integers(12, size=n_rows)]  # with ties
    shares, row_weights = rng.dirichlet(np.full(n_classes, 5)), rng.uniform(0.2, 5, n_rows)
    mechanism = mechanism_from_shares(np.bincount(codes), 10 * n_rows, shares)
    result = evaluate(scores, codes, replace(mechanism, row_weights=row_weights))

    proba = normalize(scores * mechanism.class_weights)
    weights = row_weights * (shares / np.bincount(codes, row_weights))[codes]
    values = [getattr(result, name).value for name in NAMES]
    assert values == pytest.approx(reference(codes, proba, weights))
    pair, options = (codes, proba.argmax(axis=1)), {"sample_weight": weights}
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        *pair, zero_division=0, **options
    )
    assert [each.value for each in result.precision] == pytest.approx(precision)
    assert [each.value for each in result.recall] == pytest.approx(recall)
    assert result.confusion == pytest.approx(metrics.confusion_matrix(*pair, **options))
    curve = result.reliability
    overall = shares[1] if n_classes == 2 else result.accuracy.value
    assert curve.share @ curve.observed == pytest.approx(overall)
    assert (np.diff(curve.predicted) > 0).all()


@pytest.mark.parametrize("gap", [1.5, 3])
def test_intervals_cover_the_populations_figures(gap):
    population = simulate(100_000, gap=gap)
    truth = reference(population.truth, population.proba)
    predicted = population.proba.argmax(axis=1)
    truth += [metrics.precision_score(population.truth, predicted)]
    truth += [metrics.recall_score(population.truth, predicted)]
    covered = []
    for seed in range(150):
        data = simulate(1500, gap=gap, seed=seed + 1)
        codes, scores = data.codes[data.codes >= 0], data.scores[data.codes >= 0]
        mechanism = mechanism_from_shares(np.bincount(codes), 1500, np.array([0.8, 0.2]))
        result = evaluate(scores, codes, replace(mechanism, class_weights=np.array([5.0, 1.0])))
        found = [*(getattr(result, name) for name in NAMES), result.precision[1], result.recall[1]]
        covered.append([e.lower <= t <= e.upper for e, t in zip(found, truth, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.88


@pytest.mark.parametrize("n_classes", [2, 20])
@pytest.mark.parametrize("errors", [0, 1, 3])
def test_few_errors_give_about_jeffreys_interval_for_any_number_of_classes(n_classes, errors):
    codes = np.arange(100) % n_classes
    predicted = np.where(np.arange(100) < errors, (codes + 1) % n_classes, codes)
    mechanism = random_mechanism(np.bincount(codes), 4000)
    accuracy = evaluate(one_hot(predicted, n_classes), codes, mechanism).accuracy
    expected = beta.ppf(0.975, errors / DEPENDENCE + 0.5, (100 - errors) / DEPENDENCE + 0.5)
    assert 1 - accuracy.lower == pytest.approx(expected, rel=0.25)
    assert accuracy.lower < accuracy.value <= accuracy.upper <= 1


def test_doubt_about_the_shares_widens_the_intervals():
    data = simulate(20_000)
    codes, scores = data.codes[data.codes >= 0], data.scores[data.codes >= 0]
    sure = mechanism_from_shares(np.bincount(codes), 20_000, data.shares)
    unsure = replace(sure, share_draws=np.random.default_rng(0).dirichlet([8, 2], 400))
    narrow, wide = (evaluate(scores, codes, each).precision[1] for each in (sure, unsure))
    assert wide.value == narrow.value
    assert wide.upper - wide.lower > 2 * (narrow.upper - narrow.lower)


def test_shares_estimated_from_the_same_labels_add_to_the_doubt_about_precision():
    data = simulate(20_000, propensity=(0.01, 0.05), gap=1)
    mechanism = poster_mechanism(data.scores, data.codes, "likelihood", np.random.default_rng(0))
    elsewhere = replace(mechanism, class_weight_draws=mechanism.class_weights[None])
    codes, scores = data.codes[data.codes >= 0], data.scores[data.codes >= 0]
    paired, apart = (evaluate(scores, codes, each).precision[1] for each in (mechanism, elsewhere))
    assert paired.value == apart.value
    assert paired.upper - paired.lower > 1.08 * (apart.upper - apart.lower)


def test_gain_is_paired_and_needs_unlabeled_rows():
    codes = np.arange(400) % 2
    scores, baseline = (one_hot(codes ^ (np.arange(400) < n), 2) for n in (100, 120))
    gain = evaluate(scores, codes, random_mechanism(np.bincount(codes), 4000), baseline)
    assert gain.unlabeled_gain.value == pytest.approx(0.05)
    assert 0.015 < gain.unlabeled_gain.lower < gain.unlabeled_gain.upper < 0.095
    alone = evaluate(scores, codes, random_mechanism(np.bincount(codes), 400), baseline)
    assert alone.unlabeled_gain is None


def test_a_shift_is_credited_to_the_unlabeled_rows_only_if_they_revealed_it():
    data = simulate(20_000)
    codes, scores = data.codes[data.codes >= 0], data.scores[data.codes >= 0]
    given = (np.bincount(codes), 20_000, data.shares)
    known = mechanism_from_shares(*given)
    estimated = mechanism_from_shares(*given, np.tile(data.shares, (400, 1)))
    assert evaluate(scores, codes, known, scores).unlabeled_gain.value == 0
    assert evaluate(scores, codes, estimated, scores).unlabeled_gain.lower > 0


def test_a_class_with_one_label_is_left_in_doubt():
    codes = np.array([0] * 30 + [1] * 30 + [2])
    result = evaluate(one_hot(codes, 3), codes, random_mechanism(np.bincount(codes), 1000))
    assert result.recall[2].lower < 0.25
    assert result.recall[0].lower > 0.8
    assert np.isfinite([getattr(result, name).upper for name in NAMES]).all()
