import numpy as np
import pandas as pd
import pytest

from fewlabels import FewLabelsClassifier
from fewlabels.report.summary import summarize

AWKWARD_NAMES = [
    "<script>document.title='ran'</script>",
    "$x$ and $\\frac{$",
    "Chronic obstructive pulmonary disease, stage 1, with an acute exacerbation",
    "Chronic obstructive pulmonary disease, stage 2, with an acute exacerbation",
    "W" * 90,
    "良性の腫瘍と診断された症例の一覧表です",
    "_hidden & {{ 7 * 7 }}",
    "two\nlines\x0b",
]


def fit(X, y, **parameters):
    model = FewLabelsClassifier(random_state=0, **parameters).fit(X, y)
    return model, summarize(model, X, y, "<b>outcome</b>", ["Skipped the title <i>Survey</i>."])


@pytest.fixture(scope="session")
def clinic():
    """Two classes, the rarer one favoured. The first row's label is wrong."""
    rng = np.random.default_rng(0)
    ill = rng.random(1500) < 0.2
    labeled = rng.random(1500) < np.where(ill, 0.3, 0.05)
    X = pd.DataFrame(rng.normal(size=(1500, 3)) + 1.6 * ill[:, None], columns=["a", "b", "c"])
    y = np.where(labeled, np.where(ill, "ill", "well"), None)
    X.iloc[0], y[0] = 2.5, "well"
    X = X.round(3).astype(str).assign(id=np.arange(1500))
    X.loc[7, "b"] = "<img src=x>"
    return X, y


@pytest.fixture(scope="session")
def two_classes(clinic):
    return fit(*clinic)


@pytest.fixture(scope="session")
def all_labeled(clinic):
    X, y = clinic
    return fit(X[pd.notna(y)], y[pd.notna(y)])


@pytest.fixture(scope="session")
def known_shares(clinic):
    return fit(*clinic, class_shares={"ill": 0.2, "well": 0.8})


@pytest.fixture(scope="session")
def many_classes():
    rng = np.random.default_rng(0)
    names = np.array([*AWKWARD_NAMES, *"ABCDEFGHIJKLMNOPQR"], dtype=object)
    codes = np.arange(900) % 26
    X = pd.DataFrame(rng.normal(size=(26, 12))[codes] + rng.normal(size=(900, 12)))
    X.columns = [*AWKWARD_NAMES[:5], *"abcdefg"]
    return fit(X, np.where(np.arange(900) < 125, names[codes], None))
