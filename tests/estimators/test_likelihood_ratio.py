import numpy as np
import pandas as pd
import pytest
from simulated import simulate
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fewlabels import InputError, likelihood_ratio_test

DATA = simulate(2000)


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier()])
def test_rejects_labeling_by_class(estimator):
    result = likelihood_ratio_test(DATA.X, DATA.y, estimator)
    assert result.p_value < 0.01
    assert result.statistic > 20


def test_a_model_that_memorizes_does_not_break_the_level():
    p_values = []
    for seed in range(100):
        data = simulate(300, propensity=(0.15, 0.15), seed=seed)
        result = likelihood_ratio_test(data.X, data.y, DecisionTreeClassifier(), random_state=seed)
        p_values.append(result.p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1
    assert 0.4 < np.mean(p_values) < 0.65


def test_takes_a_table_or_text():
    words = np.where(DATA.X[:, 1] > DATA.X[:, 0], "fever cough", "rest walk")
    table = pd.DataFrame({"sign": words, "level": np.where(DATA.X[:, 0] > 2, np.nan, DATA.X[:, 1])})
    assert likelihood_ratio_test(table, DATA.y).p_value < 0.01
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    assert likelihood_ratio_test(words.tolist(), DATA.y, pipeline).p_value < 0.01
    assert not hasattr(pipeline[0], "vocabulary_")


def test_one_label_of_each_class_proves_nothing():
    assert likelihood_ratio_test(DATA.X[:50], [0, 1] + [None] * 48).p_value == 1


def test_needs_unlabeled_rows():
    with pytest.raises(InputError, match="Every row has a label"):
        likelihood_ratio_test(DATA.X, DATA.truth)
