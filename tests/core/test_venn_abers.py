import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

from fewlabels.core.shift import shift_intervals
from fewlabels.core.venn_abers import fit_class_intervals, fit_interval_table

GRID = np.arange(-1, 18) / 2


def algorithm_2(scores, labels, new_score, weights=None, new_weights=(1, 1)):
    """Two isotonic fits: one with the new point labelled 0, one with it labelled 1."""
    weights = np.ones(len(scores)) if weights is None else weights
    return [
        IsotonicRegression()
        .fit([*scores, new_score], [*labels, label], [*weights, new_weights[label]])
        .predict([new_score])[0]
        for label in (0, 1)
    ]


points = st.lists(
    st.tuples(st.integers(0, 8), st.booleans(), st.sampled_from([0, 0.1, 0.5, 1, 3, 9.7])),
    min_size=1,
    max_size=30,
)


@settings(max_examples=60)
@given(points, st.booleans())
def test_equals_algorithm_2_with_ties(points, weighted):
    scores, labels, weights = (np.array(column) for column in zip(*points, strict=True))
    weights = weights if weighted else None
    expected = [algorithm_2(scores, labels, new, weights) for new in GRID]
    actual = fit_interval_table(scores, labels, weights).predict(GRID)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_equals_algorithm_2_on_many_points(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(2000).round(3 + seed)
    labels = rng.random(2000) < scores
    weights = rng.exponential(seed**2 / 10, 2000) if seed % 2 else None
    breaks = rng.choice(fit_interval_table(scores, labels, weights).breaks, 10)
    new = np.concatenate([scores[:10], rng.random(20), breaks + 1e-10, breaks - 1e-10])
    expected = [algorithm_2(scores, labels, score, weights) for score in new]
    actual = fit_interval_table(scores, labels, weights).predict(new)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@settings(max_examples=20)
@given(points)
def test_shifting_two_classes_equals_weighting_every_point(points):
    scores, labels, _ = (np.array(column) for column in zip(*points, strict=True))
    class_weights = np.array([5.0, 1.25])
    codes = labels.astype(int)
    calibrated = fit_class_intervals(np.column_stack([-scores, scores]), codes)
    shifted = shift_intervals(calibrated.predict(np.column_stack([-GRID, GRID])), class_weights)
    expected = [algorithm_2(scores, codes, s, class_weights[codes], class_weights) for s in GRID]
    np.testing.assert_allclose(shifted[:, 1], expected, atol=1e-6)


@given(st.integers(2, 12), st.integers(1, 80), st.integers(0, 1000))
def test_class_intervals_admit_a_distribution_and_reach_every_bound(n_classes, n_rows, seed):
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet(np.full(n_classes, 0.4), n_rows)
    codes = (scores + rng.random(scores.shape) / 2).argmax(axis=1)
    intervals = fit_class_intervals(scores, codes).predict(rng.dirichlet(np.ones(n_classes), 50))
    for bounds in (intervals, shift_intervals(intervals, rng.lognormal(0, 2, n_classes))):
        lower, upper = bounds[..., 0], bounds[..., 1]
        assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all()
        assert (upper - lower).max(axis=1).min() > 0
        assert (lower.sum(axis=1, keepdims=True) - lower + upper <= 1 + 1e-9).all()
        assert (upper.sum(axis=1, keepdims=True) - upper + lower >= 1 - 1e-9).all()
