import numpy as np
import pandas as pd
import pytest
from simulated import simulate

from fewlabels import InputError
from fewlabels.datasets import hide_labels

DATA = simulate(20_000)


def kept(n_labels=4000, **how):
    y = hide_labels(DATA.truth, n_labels, random_state=0, **how)
    labeled = ~np.isnan(y)
    assert labeled.sum() == n_labels
    assert (y[labeled] == DATA.truth[labeled]).all()
    return labeled


def odds(labeled, group):
    return labeled[group].mean() / labeled[~group].mean()


def test_each_way_of_hiding_has_its_ratio():
    positive, high = DATA.truth == 1, DATA.X[:, 0] > 0
    assert odds(kept(), positive) == pytest.approx(1, rel=0.1)
    assert odds(kept(by_class={1: 5, 0: 1}), positive) == pytest.approx(5, rel=0.1)
    assert odds(kept(by_column=high, ratio=3), high) == pytest.approx(3, rel=0.1)
    clear = DATA.proba.max(axis=1) > np.median(DATA.proba.max(axis=1))
    assert odds(kept(by_ambiguity=DATA.X), clear) == pytest.approx(10**0.5, rel=0.1)


def test_every_class_keeps_two_labels():
    assert DATA.truth[kept(10, by_class=[1, 1e-9])].sum() == 2


def test_a_series_keeps_its_index_and_the_original_is_untouched():
    y = pd.Series(["a", "b", None] * 10, index=range(100, 130), name="kind")
    hidden = hide_labels(y, 6, random_state=0)
    assert hidden.dropna().equals(y[hidden.notna()])
    assert (hidden.count(), y.count()) == (6, 20)


@pytest.mark.parametrize("y", [["a", "b"] * 5, np.array(["a", "b"] * 5), [True, False] * 5])
def test_other_containers(y):
    assert pd.notna(hide_labels(y, 4)).sum() == 4


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"n_labels": 3}, "n_labels must be a whole number from 4"),
        ({"n_labels": 11}, "n_labels"),
        ({"n_labels": 0.5}, "n_labels"),
        ({"by_class": [1, 0]}, "by_class"),
        ({"by_column": "age"}, "by_column"),
        ({"by_column": [1, 2]}, "by_column"),
        ({"ratio": 0}, "ratio"),
    ],
)
def test_bad_arguments_are_named(how, message):
    with pytest.raises(InputError, match=message):
        hide_labels([0, 1] * 5, **({"n_labels": 5} | how))
